//! The last pass of each key, for `status`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use trimtab_core::resource::{Key, Time};

use super::outcome::Progress;
use super::queue::{PassResult, Source};
use crate::client::trace::Trace;

/// A key that is done is remembered for this many passes of its controller that end so.
const DONE_KEPT: usize = 256;

pub(super) struct LastPass {
    pub(super) woken_by: Source,
    pub(super) ended: Time,
    pub(super) took: Duration,
    pub(super) outcome: &'static str,
    pub(super) message: String,
    pub(super) trace: Trace,
}

#[derive(Default)]
pub(super) struct History(Mutex<Passes>);

#[derive(Default)]
struct Passes {
    /// With the number of each.
    last: BTreeMap<Key, (u64, Box<LastPass>)>,
    done: VecDeque<(u64, Key)>,
    count: u64,
}

impl History {
    pub(super) fn record(
        &self,
        key: &Key,
        result: &PassResult,
        woken_by: Source,
        took: Duration,
        trace: Trace,
    ) {
        let (outcome, message) = match result {
            PassResult::Gone => return self.forget(key),
            PassResult::Retry(error) => ("failed", &**error),
            PassResult::GaveUp(error) => ("gave up", &**error),
            PassResult::Ended(outcome) => match &outcome.progress {
                Progress::Done => ("done", ""),
                Progress::Waiting(reason) => ("waiting", &**reason),
                Progress::Busy(reason) => ("busy", &**reason),
            },
        };
        let pass = Box::new(LastPass {
            woken_by,
            ended: Time::now(),
            took,
            outcome,
            message: message.to_owned(),
            trace,
        });
        let passes = &mut *self.0.lock();
        passes.count += 1;
        passes.last.insert(key.clone(), (passes.count, pass));
        if outcome == "done" {
            passes.done.push_back((passes.count, key.clone()));
        }
        if passes.done.len() > DONE_KEPT
            && let Some((number, oldest)) = passes.done.pop_front()
            && passes
                .last
                .get(&oldest)
                .is_some_and(|(last, _)| *last == number)
        {
            passes.last.remove(&oldest);
        }
    }

    pub(super) fn forget(&self, key: &Key) {
        self.0.lock().last.remove(key);
    }

    pub(super) fn with<T>(&self, key: &Key, read: impl FnOnce(&LastPass) -> T) -> Option<T> {
        self.0.lock().last.get(key).map(|(_, pass)| read(pass))
    }
}
