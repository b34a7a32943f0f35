//! What the agent knows about a pod, and keeps for the next agent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trimtab::Time;
use trimtab_api::{ContainerStatus, ContainerTerminated, Pod};

use crate::agent::runtime::{Exit, Run, StartError, Termination};
use crate::agent::sources::Source;

/// After a run of this length, earlier crashes no longer count.
const BACK_OFF_RESET: Duration = Duration::from_secs(600);
/// The first and the longest wait before a start that failed is tried again.
const RETRY: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::agent) struct Checkpoint {
    pub(in crate::agent) source: Source,
    pub(in crate::agent) pod: Pod,
    pub(super) state: PodState,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodState {
    pub(super) started: Time,
    pub(super) past_deadline: bool,
    pub(super) containers: BTreeMap<String, ContainerRecord>,
    /// When this agent began to stop the whole pod.
    #[serde(skip)]
    pub(super) stopping_since: Option<Time>,
}

/// What is known about one container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ContainerRecord {
    pub(super) run: Option<Run>,
    pub(super) previous: Option<Run>,
    /// How many short runs in a row came before `run`.
    pub(super) crashes: u32,
    /// Whether `run` is past its postStart hook and its startup probe.
    pub(super) started: bool,
    pub(super) ready: bool,
    /// Whether `run` failed a probe or a hook, so that even exit code 0 is a failure.
    pub(super) unhealthy: bool,
    /// Whether an agent that was stopping ended `run`, which is neither a crash nor a success.
    pub(super) suspended: bool,
    /// Whether `run` was stopped for a new image, which is due a run whatever the restart policy.
    pub(super) replaced: bool,
    /// The grace period that the failed probe names.
    #[serde(skip)]
    pub(super) probe_grace: Option<Duration>,
    /// The grace period with which this agent has told `run` to stop.
    #[serde(skip)]
    pub(super) stopping: Option<Duration>,
    #[serde(skip)]
    pub(super) start_backoff: Option<StartBackoff>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StartBackoff {
    pub(super) error: StartError,
    pub(super) retry_at: Time,
    delay: Duration,
}

impl Checkpoint {
    /// Of a pod that is new to this node's disk. Runs that its status tells of are taken as lost,
    /// so that a container which must run only once does not run again.
    pub(in crate::agent) fn new(source: Source, pod: &Pod, now: Time) -> Self {
        let statuses = pod
            .status
            .init_container_statuses
            .iter()
            .chain(&pod.status.container_statuses);
        let record = |status| ContainerRecord {
            run: reported_run(status, now),
            ..ContainerRecord::default()
        };
        let state = PodState {
            started: pod.status.start_time.unwrap_or(now),
            containers: statuses
                .map(|status| (status.name.clone(), record(status)))
                .collect(),
            ..PodState::default()
        };
        Self {
            source,
            pod: pod.clone(),
            state,
        }
    }

    pub(in crate::agent) fn sandbox(&self) -> &str {
        self.source.sandbox(&self.pod)
    }
}

fn reported_run(status: &ContainerStatus, now: Time) -> Option<Run> {
    let lost = Exit {
        how: Termination::Unknown,
        at: now,
    };
    let ended = |ended: &ContainerTerminated| {
        (
            ended.started_at,
            Exit {
                how: Termination::Code(ended.exit_code),
                at: ended.finished_at.unwrap_or(now),
            },
        )
    };
    let (started, exit) = match &status.state.running {
        Some(running) => (running.started_at, lost),
        None => ended(
            status
                .state
                .terminated
                .as_ref()
                .or(status.last_state.terminated.as_ref())?,
        ),
    };
    let (attempt, id) = (
        status.restart_count.unsigned_abs(),
        status.container_id.clone(),
    );
    Some(Run {
        attempt,
        id,
        image: status.image.clone(),
        started: started.unwrap_or(now),
        exit: Some(exit),
    })
}

impl PodState {
    pub(super) fn record(&self, container: &str) -> &ContainerRecord {
        static UNTOUCHED: std::sync::LazyLock<ContainerRecord> =
            std::sync::LazyLock::new(ContainerRecord::default);
        self.containers.get(container).unwrap_or(&UNTOUCHED)
    }

    pub(super) fn record_mut(&mut self, container: &str) -> &mut ContainerRecord {
        self.containers.entry(container.to_owned()).or_default()
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.containers.values().any(ContainerRecord::is_running)
    }
}

impl ContainerRecord {
    pub(super) fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.exit.is_none())
    }

    pub(super) fn exit(&self) -> Option<Exit> {
        self.run.as_ref()?.exit
    }

    pub(super) fn has_succeeded(&self) -> bool {
        !(self.unhealthy || self.suspended) && self.exit().is_some_and(|exit| exit.how.code() == 0)
    }

    pub(super) fn next_attempt(&self) -> u32 {
        self.run
            .as_ref()
            .map_or(0, |run| run.attempt.saturating_add(1))
    }

    /// The short runs in a row before the one that has ended, which set the back-off.
    pub(super) fn recent_crashes(&self) -> u32 {
        let was_steady = self
            .run
            .as_ref()
            .zip(self.exit())
            .is_some_and(|(run, exit)| exit.at.since(run.started) >= BACK_OFF_RESET);
        if was_steady || self.suspended {
            0
        } else {
            self.crashes
        }
    }

    pub(super) fn begin(&mut self, run: Run) {
        let crashes = if self.run.is_none() || self.suspended {
            0
        } else {
            self.recent_crashes().saturating_add(1)
        };
        *self = Self {
            previous: self.run.take(),
            run: Some(run),
            crashes,
            ..Self::default()
        };
    }

    pub(super) fn end(&mut self, exit: Exit) {
        self.run.iter_mut().for_each(|run| run.exit = Some(exit));
        (self.started, self.ready, self.stopping) = (false, false, None);
    }

    pub(super) fn back_off(&mut self, error: StartError, now: Time) {
        let delay = self
            .start_backoff
            .as_ref()
            .map_or(RETRY.0, |start_backoff| {
                (start_backoff.delay * 2).min(RETRY.1)
            });
        self.start_backoff = Some(StartBackoff {
            error,
            retry_at: now + delay,
            delay,
        });
    }

    /// Catches up with the runtime's runs, oldest first. They may be ahead of a checkpoint.
    pub(super) fn adopt(&mut self, runs: Vec<Run>, now: Time) {
        let is_remembered = self
            .run
            .as_ref()
            .is_none_or(|own| runs.iter().any(|run| run.attempt == own.attempt));
        if !is_remembered && self.is_running() {
            self.end(Exit {
                how: Termination::Unknown,
                at: now,
            });
        }
        for run in runs {
            if run.attempt >= self.next_attempt() {
                self.begin(run);
            } else if let Some(exit) = run
                .exit
                .filter(|_| run.attempt.saturating_add(1) == self.next_attempt())
            {
                self.end(exit);
            }
        }
    }
}
