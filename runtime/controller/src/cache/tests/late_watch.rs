//! What handlers and controllers see while the watch is held back, and after it breaks.

use trimtab_core::kinds::Lease;

use super::*;
use crate::controller::Manager;

type Passes = Arc<Mutex<Vec<String>>>;

/// Keeps as many children with generated names as a note's `children` label has letters, each marked once it is seen.
#[derive(Controller)]
#[controller(resource = Note, resync = "1s")]
struct Keeper {
    leases: Owned<Lease>,
}

impl Handle for Keeper {
    async fn handle(&self, note: &Note) -> Result<Outcome> {
        let (children, wanted) = (
            self.leases.of(note),
            note.label("children").map_or(0, str::len),
        );
        for _ in children.len()..wanted {
            let mut child = Lease::default();
            child.metadata.generate_name = "child-".into();
            self.leases.create(note, &child).await?;
        }
        for child in children.iter().skip(wanted) {
            self.leases.delete(child).await?;
        }
        for child in children
            .iter()
            .take(wanted)
            .filter(|child| child.spec.lease_transitions.is_none())
        {
            self.leases
                .update(child, |child| {
                    *child.spec.lease_transitions.get_or_insert(0) += 1
                })
                .await?;
        }
        Ok(Outcome::done())
    }
}

#[derive(Controller)]
#[controller(resource = Note)]
struct Reader {
    #[controller(given)]
    passes: Passes,
}

impl Handle for Reader {
    async fn handle(&self, note: &Note) -> Result<Outcome> {
        self.passes.lock().push(note.uid().to_owned());
        Ok(Outcome::done())
    }
}

async fn run<C: Handle>(rig: &Rig) -> Result<(Manager, Passes)> {
    let passes = Passes::default();
    let manager = manager::<C>(&rig.cluster, passes.clone())?;
    manager.start()?;
    rig.release().await;
    Ok((manager, passes))
}

#[tokio::test(start_paused = true)]
async fn passes_that_repeat_before_the_watch_shows_their_writes_make_none_twice() -> Result<()> {
    let rig = Rig::new("").await;
    let _running = run::<Keeper>(&rig).await?;
    let leases = Cluster::new(Arc::new(rig.registry.clone()), None).client::<Lease>();
    let children = async || {
        tokio::time::sleep(Duration::from_secs(10)).await;
        let all = leases.list(Query::all()).await.unwrap();
        all.iter()
            .map(|child| child.spec.lease_transitions)
            .collect::<Vec<_>>()
    };
    rig.hold();
    let parent = rig.ours.create(&note("a")).await?;
    for wanted in ["xxx", "x", "xx"] {
        rig.ours
            .update(&parent, |note| {
                drop(
                    note.metadata
                        .labels
                        .insert("children".into(), wanted.into()),
                )
            })
            .await?;
        assert_eq!(children().await, vec![Some(1); wanted.len()]);
    }
    rig.release().await;
    assert_eq!(children().await, [Some(1); 2]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_namesake_of_the_same_generation_is_handled_even_if_the_deletion_was_missed() -> Result<()>
{
    for breaks in [false, true] {
        let rig = Rig::new("").await;
        let first = rig.theirs.create(&note("a")).await?;
        let (_running, passes) = run::<Reader>(&rig).await?;
        rig.hold();
        rig.theirs.delete(&first).await?;
        let second = rig.theirs.create(&note("a")).await?;
        assert_eq!(first.metadata.generation, second.metadata.generation);
        // Only the controller's watch is left to meet the break.
        let Rig {
            switches,
            _running: own_cache,
            ..
        } = rig;
        drop(own_cache);
        switches.expire.store(breaks, SeqCst);
        switches.held.store(false, SeqCst);
        tokio::time::sleep(Duration::from_secs(10)).await;
        assert_eq!(*passes.lock(), [first.uid(), second.uid()]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_object_whose_only_event_was_held_is_gone_after_a_relist() -> Result<()> {
    // This process's own create is heard at once, so its end must be heard too.
    for (is_ours, heard) in [(false, &[][..]), (true, &["+a", "?a"])] {
        let rig = Rig::new("").await;
        rig.hold();
        let created = if is_ours { &rig.ours } else { &rig.theirs }
            .create(&note("a"))
            .await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        rig.switches.expire.store(true, SeqCst);
        rig.theirs.delete(&created).await?;
        rig.release().await;
        assert!(rig.cache.is_listed() && rig.names().is_empty());
        assert_eq!(*rig.heard.lock(), heard);
    }
    Ok(())
}
