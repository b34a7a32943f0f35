//! When passes run, and what they see.

use std::collections::BTreeMap;
use std::time::Duration;

use trimtab::kinds::Event;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{Metadata, Polled};

use crate::garden::*;

#[derive(Controller)]
#[controller(resource = Bed)]
struct Slow {
    #[controller(given)]
    diary: Diary,
}

impl Handle for Slow {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary
            .write(format!("begin {} {}", bed.name(), bed.spec.size));
        tokio::time::sleep(secs(10)).await;
        self.diary.write(format!("end {}", bed.name()));
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn changes_during_a_pass_cause_one_more_on_the_newest_state_while_other_keys_run_beside_it()
-> Result<()> {
    let (cluster, diary) = start::<Slow>().await;
    for (name, size) in [("a", 1), ("a", 2), ("a", 3), ("b", 1)] {
        cluster.apply(bed(name, size, "")).await?;
        cluster.advance(secs(1)).await;
    }
    cluster.settle().await?;
    assert_eq!(
        diary.read(),
        [
            "begin a 1",
            "begin b 1",
            "end a",
            "begin a 3",
            "end b",
            "end a"
        ]
    );
    Ok(())
}

#[tokio::test]
async fn advancing_takes_no_real_time_on_a_running_clock() -> Result<()> {
    let (cluster, diary) = start::<Slow>().await;
    let before = Time::now();
    cluster.apply(bed("a", 1, "")).await?;
    cluster.advance(secs(86_400)).await;
    assert_eq!(diary.read(), ["begin a 1", "end a"]);
    assert!(Time::now().since(before) >= secs(86_400));
    Ok(())
}

#[tokio::test]
async fn a_missing_given_fails_at_start_by_name() {
    let error = TestCluster::start(app().controller::<Slow>())
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("slow") && error.contains("`diary`") && error.contains("Diary"),
        "{error}"
    );
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Stamping {
    status: StatusWriter<Bed>,
    events: Recorder,
}

impl Handle for Stamping {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.status
            .update(bed, |status| status.planted += 1)
            .await?;
        self.status
            .update(bed, |status| status.note = format!("{:?}", Time::now()))
            .await?;
        self.events.normal(bed, "Stamped", "again");
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn own_status_writes_start_no_pass_and_repeated_events_are_counted() -> Result<()> {
    let (cluster, _) = start::<Stamping>().await;
    for size in 1..=3 {
        cluster.apply(bed("a", size, "")).await?;
        cluster.settle().await?;
        assert_eq!(cluster.get::<Bed>("a").await?.status.planted, size);
    }
    let events = Event::client(&cluster).list(Query::all()).await?;
    assert_eq!(
        events
            .iter()
            .map(|event| (event.reason.as_str(), event.count))
            .collect::<Vec<_>>(),
        [("Stamped", 3)]
    );

    Event::client(&cluster).delete(&events[0]).await?;
    cluster.apply(bed("a", 4, "")).await?;
    cluster.settle().await?;
    assert_eq!(
        Event::client(&cluster).list(Query::all()).await?[0].count,
        4
    );
    cluster.advance(secs(3700)).await;
    assert!(
        Event::client(&cluster).list(Query::all()).await?.is_empty(),
        "events expire"
    );
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Reading {
    plants: Cache<Plant>,
    #[controller(labels = "weed", wakes = every_bed)]
    weeds: Cache<Metadata<Plant>>,
    #[controller(given)]
    diary: Diary,
}

fn every_bed(_: &Metadata<Plant>, beds: &Cache<Bed>) -> Vec<Key> {
    beds.list().iter().map(|bed| bed.key()).collect()
}

impl Handle for Reading {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let seen = self
            .plants
            .get(bed.key().sibling(&bed.spec.colour))
            .map(|plant| plant.spec.colour.clone());
        self.diary.write(format!(
            "{} {}",
            seen.unwrap_or("none".to_owned()),
            self.weeds.list().len()
        ));
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_is_woken_by_what_its_last_pass_read_and_by_wakes_and_by_nothing_else() -> Result<()>
{
    let (cluster, diary) = start::<Reading>().await;
    let mut weed = plant("dock", "");
    weed["metadata"]["labels"] = json!({"weed": ""});
    let steps = [
        bed("a", 1, "rose"),
        plant("rose", "red"),
        plant("lily", "white"),
        bed("a", 1, "lily"),
    ];
    for step in steps
        .into_iter()
        .chain([plant("rose", "pink"), weed, plant("dock", "")])
    {
        cluster.apply(step).await?;
        cluster.settle().await?;
    }
    assert_eq!(
        diary.read(),
        ["none 0", "red 0", "white 0", "white 1", "white 0"]
    );
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed, workers = 1, priority = size)]
struct Impatient {
    #[controller(given)]
    diary: Diary,
}

fn size(bed: &Bed) -> i32 {
    bed.spec.size.cast_signed()
}

impl Handle for Impatient {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary.write(bed.name());
        tokio::time::sleep(secs(1)).await;
        Ok(if bed.spec.size > 0 {
            Outcome::again_after(Duration::ZERO)
        } else {
            Outcome::done()
        })
    }
}

#[tokio::test(start_paused = true)]
async fn high_priority_goes_first_and_low_priority_never_means_never() -> Result<()> {
    let (mut cluster, diary) = start::<Impatient>().await;
    for number in 0..20 {
        cluster.apply(bed(&format!("low-{number}"), 0, "")).await?;
        cluster
            .apply(bed(&format!("urgent-{}", number % 3), 1, ""))
            .await?;
    }
    cluster.restart()?;
    cluster.advance(secs(60)).await;
    let passes = diary.read();
    assert!(
        passes[..9].iter().all(|name| name.starts_with("urgent")),
        "{passes:?}"
    );
    assert_eq!(
        passes.iter().filter(|name| name.starts_with("low")).count(),
        20
    );
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed, resync = "2m")]
struct Sleepy {
    #[controller(given)]
    diary: Diary,
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Dormant {
    #[controller(given)]
    diary: Diary,
}

impl Handle for Sleepy {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary.write(bed.name());
        Ok(if bed.spec.size == 0 {
            Outcome::waiting("no room")
        } else {
            Outcome::done()
        })
    }
}

impl Handle for Dormant {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary.write(bed.name());
        Ok(Outcome::again_after(if bed.spec.size == 0 {
            secs(5 * 365 * 86_400)
        } else {
            Duration::MAX
        }))
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_fresh_events_does_not_starve_the_first_list() -> Result<()> {
    let (mut cluster, diary) = start::<Impatient>().await;
    for number in 0..20 {
        cluster.apply(bed(&format!("old-{number}"), 0, "")).await?;
    }
    cluster.restart()?;
    let earlier = diary.read().len();
    // Four new keys for each pass that the worker can make, half of which ask to be handled again.
    for number in 0..480 {
        cluster
            .apply(bed(&format!("new-{number}"), number % 2, ""))
            .await?;
        cluster.advance(secs(1) / 4).await;
    }
    assert_eq!(
        diary.read()[earlier..]
            .iter()
            .filter(|name| name.starts_with("old"))
            .count(),
        20
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_resync_repeats_a_pass_and_a_waiting_key_is_named() -> Result<()> {
    let (cluster, diary) = start::<Sleepy>().await;
    cluster.apply(bed("a", 0, "")).await?;
    assert_eq!(
        cluster.until_quiet().await?,
        ["Bed default/a: sleepy is waiting: no room"]
    );
    cluster.advance(secs(250)).await;
    assert_eq!(diary.read().len(), 3);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_delay_of_years_or_for_ever_harms_nothing() -> Result<()> {
    let (cluster, diary) = start::<Dormant>().await;
    for (name, size) in [("a", 0), ("a", 1), ("b", 1), ("a", 2)] {
        cluster.apply(bed(name, size, "")).await?;
        cluster.settle().await?;
    }
    assert_eq!(diary.read(), ["a", "a", "b", "a"]);
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Weather {
    trigger: Trigger<Bed>,
    #[controller(default)]
    rain: Polled<u32>,
    #[controller(given)]
    diary: Diary,
}

impl Handle for Weather {
    async fn start(&self) -> Result<()> {
        let mut readings = [Some(1), Some(1), None, Some(2)].into_iter();
        self.trigger.poll(secs(10), &self.rain, move || {
            let rain = readings
                .next()
                .flatten()
                .ok_or_else(|| Error::new("the gauge is silent"));
            async { Ok(BTreeMap::from([(Key::from("default/a"), rain?)])) }
        });
        Ok(())
    }

    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.diary.write(format!("{:?}", self.rain.get(&bed.key())));
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_poller_wakes_only_for_a_change_and_a_failed_fetch_changes_nothing() -> Result<()> {
    let (cluster, diary) = start::<Weather>().await;
    cluster.advance(secs(1)).await;
    cluster.apply(bed("a", 1, "")).await?;
    cluster.advance(secs(100)).await;
    assert_eq!(diary.read(), ["Some(1)", "Some(2)"]);
    Ok(())
}
