//! Which run of a schedule is due.

use std::time::Duration;

use trimtab::Time;
use trimtab_api::CronJobSpec;

/// To miss more runs than this is worth a warning.
const MANY: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Due {
    pub(super) time: Time,
    pub(super) missed_many: bool,
}

/// The last scheduled time that is later than `after`, and not later than `now`.
pub(super) fn latest(spec: &CronJobSpec, after: Time, now: Time) -> Option<Due> {
    let next = |after: Time| spec.next_run(after).filter(|time| *time <= now);
    let mut time = next(after)?;
    for _ in 0..MANY {
        match next(time) {
            Some(later) => time = later,
            None => {
                return Some(Due {
                    time,
                    missed_many: false,
                });
            }
        }
    }
    // Years of minutes may be left, so the search halves the span. No run is due after `end`.
    let (mut start, mut end) = (time, now);
    while end.since(start) >= Duration::from_secs(1) {
        let middle = start + end.since(start) / 2;
        match next(middle) {
            Some(later) => (start, time) = (later, later),
            None => end = middle,
        }
    }
    Some(Due {
        time: next(time).unwrap_or(time),
        missed_many: true,
    })
}

pub(super) fn has_unknown_zone(spec: &CronJobSpec) -> bool {
    let hourly = CronJobSpec {
        schedule: "@hourly".to_owned(),
        time_zone: spec.time_zone.clone(),
        ..CronJobSpec::default()
    };
    hourly.next_run(Time::default()).is_none()
}
