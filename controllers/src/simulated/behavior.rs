//! What a test has chosen for a simulated pod.

use std::fmt;
use std::sync::Arc;

use trimtab::Object;
use trimtab_api::{Pod, PodPhase};

pub(super) const ANNOTATION: &str = "trimtab.dev/simulate";

/// What the containers of a simulated pod do.
///
/// It is displayed as the value of the annotation `trimtab.dev/simulate`, which also changes a pod
/// that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodBehavior {
    /// They keep running and are ready, whatever the restart policy: `run`.
    Run,
    /// They keep running and are not ready: `unready`.
    Unready,
    /// They exit with this code each time they start, and the restart policy decides what follows:
    /// `exit:1`.
    Exit(i32),
}

impl fmt::Display for PodBehavior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run => write!(f, "run"),
            Self::Unready => write!(f, "unready"),
            Self::Exit(code) => write!(f, "exit:{code}"),
        }
    }
}

impl PodBehavior {
    /// What the pod's annotation asks for, if it has one.
    pub(super) fn of(pod: &Pod) -> Option<Result<Self, String>> {
        let text = pod.annotation(ANNOTATION)?;
        let exit = || Some(Self::Exit(text.strip_prefix("exit:")?.parse().ok()?));
        Some(match text {
            "run" => Ok(Self::Run),
            "unready" => Ok(Self::Unready),
            _ => exit().ok_or_else(|| {
                format!("the annotation {ANNOTATION} is {text:?}: give run, unready or exit:CODE")
            }),
        })
    }
}

type Choose = dyn Fn(&Pod) -> Option<PodBehavior> + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Chooser(pub(super) Option<Arc<Choose>>);

impl Chooser {
    pub(super) fn choice_for(&self, pod: &Pod) -> Option<PodBehavior> {
        let choose = self.0.as_ref()?;
        let is_new = pod.is_active() && pod.status.phase != PodPhase::Running;
        (is_new && pod.annotation(ANNOTATION).is_none()).then(|| choose(pod))?
    }
}
