//! Writes that nobody waits for any more.

use tokio::time::{sleep, timeout};
use trimtab_core::kinds::Lease;

use super::*;

/// Gives each note one child, and never waits long enough for it.
#[derive(Controller)]
#[controller(resource = Note)]
struct Hasty {
    leases: Owned<Lease>,
    #[controller(given)]
    passes: Arc<AtomicUsize>,
}

impl Handle for Hasty {
    async fn handle(&self, note: &Note) -> Result<Outcome> {
        self.passes.fetch_add(1, SeqCst);
        if note.name() == "parent" && self.leases.of(note).is_empty() {
            let mut child = Lease::default();
            child.metadata.generate_name = "child-".into();
            timeout(Duration::from_millis(1), self.leases.create(note, &child)).await??;
        }
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_finishes_and_shows_without_a_list() {
    let rig = Rig::new("").await;
    rig.hold();
    rig.switches.slow_writes.store(true, SeqCst);
    rig.switches.pages.store(0, SeqCst);
    assert!(
        timeout(Duration::from_millis(1), rig.ours.create(&note("a")))
            .await
            .is_err()
    );
    assert!(rig.cache.is_listed());
    sleep(SLOW_WRITE * 2).await;
    assert_eq!(
        (rig.names(), rig.switches.pages.load(SeqCst)),
        (vec!["a".to_owned()], 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_dropped_write_holds_up_only_its_own_key_and_ends_with_the_controllers() -> Result<()> {
    for aborts in [false, true] {
        let (rig, passes) = (Rig::new("").await, Arc::<AtomicUsize>::default());
        let manager = manager::<Hasty>(&rig.cluster, passes.clone())?;
        manager.start()?;
        rig.release().await;
        rig.switches.slow_writes.store(true, SeqCst);
        rig.switches.pages.store(0, SeqCst);
        for name in ["parent", "other"] {
            rig.theirs.create(&note(name)).await?;
            sleep(SLOW_WRITE / 4).await;
        }
        assert_eq!(
            (passes.load(SeqCst), rig.switches.pages.load(SeqCst)),
            (2, 0)
        );
        if aborts {
            manager.abort();
        }
        sleep(SLOW_WRITE * 4).await;
        let children = rig
            .registry
            .list(&Lease::kind(), ListOptions::default())
            .await?
            .items;
        assert_eq!(children.len(), usize::from(!aborts));
    }
    Ok(())
}
