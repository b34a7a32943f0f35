//! What a manager runs, and what that tells it of its keys.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::Notify;
use trimtab_core::resource::{Key, Kind};

use super::report::{ControllerReport, Wanted};

/// A built controller, or the writer of events.
pub trait Runnable: Send + Sync {
    /// Ends, after its running passes, once `stop` is told.
    fn run(self: Arc<Self>, stop: Arc<Notify>) -> BoxFuture<'static, ()>;

    /// How many keys are unsettled, and a count that grows whenever one is woken.
    fn activity(&self) -> (usize, u64);

    fn pending(&self) -> Vec<Pending>;

    fn measure(&self);

    /// Of the wanted objects, or else of all that are not done. It is `None` for another kind.
    fn report(&self, _wanted: Option<&Wanted>) -> Option<ControllerReport> {
        None
    }
}

/// A key that is not as desired.
#[derive(Clone, Debug)]
pub struct Pending {
    pub controller: &'static str,
    pub kind: Kind,
    pub key: Key,
    pub state: PendingState,
    /// The reason or error of its last pass; may be empty while it runs.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingState {
    /// Or queued.
    Running,
    Busy,
    BackingOff,
    Waiting,
    GaveUp,
}

impl PendingState {
    pub(crate) fn is_settled(self) -> bool {
        matches!(self, Self::Waiting | Self::GaveUp)
    }
}

impl std::fmt::Display for Pending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let state = match self.state {
            PendingState::Running => "is still at work",
            PendingState::Busy => "is busy",
            PendingState::BackingOff => "is retrying",
            PendingState::Waiting => "is waiting",
            PendingState::GaveUp => "gave up",
        };
        let colon = if self.reason.is_empty() { "" } else { ": " };
        write!(
            f,
            "{} {}: {} {state}{colon}{}",
            self.kind.name(),
            self.key,
            self.controller,
            self.reason
        )
    }
}
