//! Slows down the replacement of pods that keep ending, which a node that refuses them would
//! otherwise turn into a hot loop.

use std::collections::BTreeMap;
use std::time::Duration;

use trimtab::Time;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, PartialEq, Eq)]
struct Replacement {
    generation: i64,
    time: Time,
    delay: Duration,
}

/// The last replacement in each place of one owner. A place is a node or a pod's name.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Replacements(BTreeMap<String, Replacement>);

impl Replacements {
    /// Without those that are long past, or from before a change of the spec that may be the cure.
    pub(crate) fn recent(mut self, generation: i64, now: Time) -> Self {
        self.0.retain(|_, last| {
            last.generation == generation && now.since(last.time) <= 2 * LONGEST_DELAY
        });
        self
    }

    /// `None` if the pod in this place may be replaced now.
    pub(crate) fn wait(&self, place: &str, now: Time) -> Option<Duration> {
        let last = self.0.get(place)?;
        Some((last.time + last.delay).since(now)).filter(|wait| !wait.is_zero())
    }

    pub(crate) fn record(&mut self, place: &str, generation: i64, time: Time) {
        let delay = self
            .0
            .get(place)
            .map_or(FIRST_DELAY, |last| (2 * last.delay).min(LONGEST_DELAY));
        self.0.insert(
            place.to_owned(),
            Replacement {
                generation,
                time,
                delay,
            },
        );
    }
}
