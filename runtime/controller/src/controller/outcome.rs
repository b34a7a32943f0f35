//! How a pass ends when it does not fail.

use std::time::Duration;

use trimtab_core::resource::Condition;

/// How a pass ended. Whichever it is, the next change starts another pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Outcome {
    pub(crate) progress: Progress,
    pub(crate) again_after: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    Waiting(String),
    Busy(String),
}

/// Done if the condition holds, and otherwise waiting, with its message.
impl From<Condition> for Outcome {
    fn from(condition: Condition) -> Self {
        match condition {
            _ if condition.is_true() => Self::done(),
            _ if condition.message.is_empty() => Self::waiting(condition.reason),
            _ => Self::waiting(condition.message),
        }
    }
}

impl Outcome {
    /// All is as desired.
    pub fn done() -> Self {
        Self {
            progress: Progress::Done,
            again_after: None,
        }
    }

    /// All is as desired, and the key is handled again after this time.
    pub fn again_after(delay: Duration) -> Self {
        Self {
            progress: Progress::Done,
            again_after: Some(delay),
        }
    }

    /// Not as desired, until something else changes. `--until-settled` names the reason and exits
    /// 1.
    pub fn waiting(reason: impl Into<String>) -> Self {
        Self {
            progress: Progress::Waiting(reason.into()),
            again_after: None,
        }
    }

    /// Like [`Outcome::waiting`], and the key is handled again after this time at the latest.
    pub fn waiting_for(reason: impl Into<String>, delay: Duration) -> Self {
        Self {
            progress: Progress::Waiting(reason.into()),
            again_after: Some(delay),
        }
    }

    /// Not as desired yet, but time alone will get it there: the key is handled again after this
    /// time, and `--until-settled` waits for that.
    pub fn busy(reason: impl Into<String>, delay: Duration) -> Self {
        Self {
            progress: Progress::Busy(reason.into()),
            again_after: Some(delay),
        }
    }
}
