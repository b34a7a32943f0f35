//! Retries, giving up, panics and hangs.

use trimtab::kinds::Event;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{Attempts, Polled};

use crate::garden::*;

/// A controller that fails as its bed's colour says.
macro_rules! failing {
    ($name:ident, $($attribute:tt)*) => {
        #[derive(Controller)]
        #[controller(resource = Bed, $($attribute)*)]
        struct $name {
            status: StatusWriter<Bed>,
            #[controller(given)]
            diary: Diary,
        }

        impl Handle for $name {
            async fn handle(&self, bed: &Bed) -> Result<Outcome> {
                self.diary.write(bed.name());
                self.status.update(bed, |status| status.planted += 1).await?;
                match bed.spec.colour.as_str() {
                    "ordinary" => Err(std::io::Error::other("frost"))?,
                    "fatal" => Err(Error::fatal("frost")),
                    "transient" => Err(Error::transient("frost")),
                    "panic" => panic!("frost"),
                    "hang" => std::future::pending().await,
                    _ => Ok(Outcome::done()),
                }
            }

            async fn gave_up(&self, bed: &Bed, error: &Error) -> Result<()> {
                self.status.update(bed, |status| status.note = error.to_string()).await?;
                Ok(())
            }
        }
    };
}

failing!(Forever, backoff(min = "1s", max = "8s"));
failing!(Never, retry(limit = 0), timeout = "30s");
failing!(Thrice, retry(limit = 3), backoff(min = "1s", max = "1s"));
failing!(
    Window,
    retry(within = "10s"),
    backoff(min = "3s", max = "3s")
);
failing!(Choosy, retry(policy = up_to_size));
failing!(
    Rationed,
    backoff(min = "1ms", max = "1ms"),
    rate(per_second = 1, burst = 10)
);

fn up_to_size(bed: &Bed, _: &Error, attempts: &Attempts) -> bool {
    attempts.retries < bed.spec.size
}

async fn attempts<C: Handle>(colour: &str, seconds: u64) -> usize {
    let (cluster, diary) = start::<C>().await;
    cluster.apply(bed("a", 5, colour)).await.unwrap();
    cluster.advance(secs(seconds) + secs(1) / 2).await;
    diary.read().len()
}

#[tokio::test(start_paused = true)]
async fn each_policy_allows_exactly_its_attempts() {
    assert_eq!(attempts::<Never>("ordinary", 100).await, 1);
    assert_eq!(attempts::<Thrice>("ordinary", 100).await, 4);
    assert_eq!(attempts::<Window>("ordinary", 100).await, 5);
    assert_eq!(attempts::<Choosy>("ordinary", 100).await, 6);
    assert_eq!(attempts::<Forever>("fatal", 100).await, 1);
    assert_eq!(attempts::<Thrice>("transient", 20).await, 21);
}

#[tokio::test(start_paused = true)]
async fn the_delay_doubles_to_its_cap_although_each_pass_writes_its_status() {
    // At 0, 1, 3, 7, 15, 23 and 31 seconds.
    assert_eq!(attempts::<Forever>("ordinary", 31).await, 7);
}

#[tokio::test(start_paused = true)]
async fn retries_take_tokens_and_first_attempts_do_not() -> Result<()> {
    let (cluster, diary) = start::<Rationed>().await;
    cluster.apply(bed("bad", 1, "ordinary")).await?;
    cluster.advance(secs(3) + secs(1) / 2).await;
    assert_eq!(diary.read().len(), 1 + 10 + 3);
    cluster.apply(bed("good", 1, "")).await?;
    cluster.advance(secs(1) / 10).await;
    assert_eq!(diary.read().last().unwrap(), "good");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_change_does_not_wait_for_a_back_off() -> Result<()> {
    let (cluster, diary) = start::<Forever>().await;
    cluster.apply(bed("a", 1, "ordinary")).await?;
    cluster.advance(secs(16)).await;
    cluster.apply(bed("a", 1, "")).await?;
    cluster.advance(secs(1)).await;
    assert_eq!(diary.read().len(), 6);
    cluster.advance(secs(100)).await;
    assert_eq!(diary.read().len(), 6, "the planned retry is dropped");
    Ok(())
}

failing!(Patient, backoff(min = "5ms", max = "1000s"));

#[tokio::test(start_paused = true)]
async fn events_during_an_outage_do_not_drive_the_delay_to_its_cap() -> Result<()> {
    let (cluster, diary) = start::<Patient>().await;
    for size in 0..300 {
        cluster.apply(bed("a", size, "ordinary")).await?;
        cluster.advance(secs(1) / 5).await;
    }
    let during = diary.read().len();
    cluster.advance(secs(120)).await;
    assert!(
        diary.read().len() > during,
        "the wait after one minute of failures is at most two"
    );
    cluster.apply(bed("a", 0, "")).await?;
    cluster.settle().await?;
    cluster.apply(bed("a", 0, "ordinary")).await?;
    let before = diary.read().len();
    cluster.advance(secs(1)).await;
    assert!(
        diary.read().len() > before + 3,
        "a success takes the delay back to its least"
    );
    Ok(())
}

async fn reasons(cluster: &TestCluster) -> Vec<(String, String)> {
    let events = Event::client(cluster).list(Query::all()).await.unwrap();
    events
        .into_iter()
        .map(|event| (event.reason, event.message))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn giving_up_shows_in_an_event_a_metric_and_the_hook_and_a_change_starts_afresh() -> Result<()>
{
    let (cluster, diary) = start::<Thrice>().await;
    cluster.apply(bed("a", 1, "ordinary")).await?;
    assert_eq!(
        cluster.until_quiet().await?,
        ["Bed default/a: thrice gave up: frost"]
    );
    assert_eq!(
        reasons(&cluster).await,
        [("GaveUp".to_owned(), "frost".to_owned())]
    );
    assert!(
        cluster.metrics().contains(
            "controller_runtime_terminal_reconcile_errors_total{controller=\"thrice\"} 1"
        )
    );
    assert_eq!(cluster.get::<Bed>("a").await?.status.note, "frost");
    cluster.apply(bed("a", 2, "ordinary")).await?;
    cluster.until_quiet().await?;
    assert_eq!(diary.read().len(), 8);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_new_object_of_the_same_name_inherits_no_failures() -> Result<()> {
    let (cluster, diary) = start::<Thrice>().await;
    cluster.apply(bed("a", 1, "ordinary")).await?;
    cluster.advance(secs(2) + secs(1) / 2).await;
    Bed::client(&cluster)
        .delete(&*cluster.get("a").await?)
        .await?;
    cluster.apply(bed("a", 1, "ordinary")).await?;
    cluster.until_quiet().await?;
    assert_eq!(diary.read().len(), 3 + 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_panic_or_a_hang_costs_one_key_and_is_reported() -> Result<()> {
    let (cluster, _) = start::<Never>().await;
    for (name, colour) in [("a", "panic"), ("b", "hang"), ("c", "")] {
        cluster.apply(bed(name, 1, colour)).await?;
    }
    let unfinished = cluster.until_quiet().await?;
    assert_eq!(unfinished.len(), 2);
    assert!(
        unfinished[0].contains("default/a") && unfinished[0].contains("panicked: frost"),
        "{unfinished:?}"
    );
    assert!(
        unfinished[1].contains("default/b") && unfinished[1].contains("within 30s"),
        "{unfinished:?}"
    );
    assert_eq!(cluster.get::<Bed>("c").await?.status.planted, 1);
    Ok(())
}

/// A Bed as a program reads it that knows only small ones.
#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1", kind = "Bed")]
struct SmallBed {
    metadata: ObjectMeta,
    spec: SmallSpec,
}

#[data(default)]
struct SmallSpec {
    size: u8,
}

#[derive(Controller)]
#[controller(resource = SmallBed)]
struct Narrow {
    #[controller(given)]
    diary: Diary,
}

impl Handle for Narrow {
    async fn handle(&self, bed: &SmallBed) -> Result<Outcome> {
        self.diary
            .write(format!("{} {}", bed.name(), bed.spec.size));
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_object_is_named_holds_up_no_other_and_recovers() -> Result<()> {
    let (mut cluster, diary) = start::<Narrow>().await;
    cluster.apply(bed("a", 1000, "")).await?;
    cluster.apply(bed("b", 1, "")).await?;
    for _ in 0..2 {
        let unfinished = cluster.until_quiet().await?;
        assert!(
            matches!(&unfinished[..], [one] if one.contains("default/a") && one.contains("spec.size")),
            "{unfinished:?}"
        );
        cluster.restart()?;
    }
    cluster.apply(bed("a", 2, "")).await?;
    cluster.settle().await?;
    assert_eq!(diary.read(), ["b 1", "b 1", "a 2", "b 1"]);
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Plant)]
struct Neighbour {
    beds: Cache<SmallBed>,
    #[controller(given)]
    diary: Diary,
}

impl Handle for Neighbour {
    async fn handle(&self, _: &Plant) -> Result<Outcome> {
        self.diary.write(
            self.beds
                .get("default/a")
                .map_or("none".to_owned(), |bed| bed.spec.size.to_string()),
        );
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_stops_fitting_its_type_is_not_taken_as_deleted() -> Result<()> {
    let (cluster, diary) = start::<Neighbour>().await;
    for (size, seen) in [(1, "1"), (1000, "1"), (2, "2")] {
        cluster.apply(bed("a", size, "")).await?;
        cluster.until_quiet().await?;
        let earlier = diary.read().len();
        cluster.apply(plant(&format!("plant-{size}"), "")).await?;
        cluster.until_quiet().await?;
        assert_eq!(diary.read()[earlier..], [seen]);
    }
    assert!(!diary.read().contains(&"none".to_owned()));
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Stormy {
    trigger: Trigger<Bed>,
    #[controller(default)]
    rain: Polled<u32>,
    #[controller(given)]
    diary: Diary,
}

impl Handle for Stormy {
    async fn start(&self) -> Result<()> {
        self.trigger.spawn(async { panic!("lightning") });
        let mut round = 0;
        self.trigger.poll(secs(10), &self.rain, move || {
            round += 1;
            assert_ne!(round, 2, "a panic before the future is made");
            async move {
                assert_ne!(round, 3, "a panic within it");
                Ok([(Key::from("default/a"), round)].into())
            }
        });
        Ok(())
    }

    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary.write(format!("{:?}", self.rain.get(&bed.key())));
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_task_is_counted_and_a_poller_goes_on() -> Result<()> {
    let (cluster, diary) = start::<Stormy>().await;
    cluster.advance(secs(1)).await;
    cluster.apply(bed("a", 1, "")).await?;
    cluster.advance(secs(35)).await;
    assert_eq!(diary.read(), ["Some(1)", "Some(4)"]);
    assert!(
        cluster
            .metrics()
            .contains("controller_runtime_reconcile_panics_total{controller=\"stormy\"} 3")
    );
    Ok(())
}
