//! What to do next with a pod. Nothing here has an effect or reads a clock.

use std::time::Duration;

use trimtab::Time;
use trimtab_api::{Container, Pod, PodPhase, RestartPolicy};

use super::state::{ContainerRecord, PodState};
use super::{DesiredState, Role, containers, grace_period, seconds};
use crate::agent::sources::Source;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// The most grace for a pod that was deleted by force: its successor may be running already.
const GRACE_ONCE_GONE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Start(String),
    Stop(String, Duration),
    /// Note that its `activeDeadlineSeconds` have passed.
    Expire,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    /// When time alone changes the plan.
    pub(super) again_at: Option<Time>,
}

/// A pod at one moment.
#[derive(Clone, Copy)]
pub(super) struct PodSnapshot<'a> {
    pub(super) pod: &'a Pod,
    pub(super) state: &'a PodState,
    pub(super) source: Source,
    pub(super) desired: DesiredState,
    pub(super) now: Time,
}

impl<'a> PodSnapshot<'a> {
    pub(super) fn plan(self) -> Plan {
        let own_grace = grace_period(self.pod);
        match self.desired {
            DesiredState::Hold => Plan::default(),
            DesiredState::Delete(grace) => self.terminate(grace),
            DesiredState::Remove if self.source != Source::Api => self.terminate(own_grace),
            DesiredState::Remove => self.terminate(own_grace.min(GRACE_ONCE_GONE)),
            DesiredState::Suspend => self.terminate(own_grace),
            DesiredState::Run if self.terminal_phase().is_some() => self.terminate(own_grace),
            DesiredState::Run => self.keep_running(),
        }
    }

    /// The phase in which the pod ends once nothing runs, if that is settled.
    pub(super) fn terminal_phase(self) -> Option<PodPhase> {
        if self.pod.status.phase.has_ended() {
            return Some(self.pod.status.phase);
        }
        let is_over = |(container, role): (&Container, Role)| {
            self.record(container).exit().is_some() && !self.restarts(container, role)
        };
        let of_role = |wanted| containers(self.pod).filter(move |(_, role)| *role == wanted);
        let has_succeeded =
            |(container, _): (&Container, Role)| self.record(container).has_succeeded();
        if self.state.past_deadline
            || of_role(Role::Init).any(|init| is_over(init) && !has_succeeded(init))
        {
            return Some(PodPhase::Failed);
        }
        let is_leaving = matches!(self.desired, DesiredState::Delete(_) | DesiredState::Remove);
        let phase = if of_role(Role::Main).all(has_succeeded) {
            PodPhase::Succeeded
        } else {
            PodPhase::Failed
        };
        (is_leaving || of_role(Role::Main).all(is_over)).then_some(phase)
    }

    /// Whether a container that has ended is due another run, by its policy.
    pub(super) fn restarts(self, container: &Container, role: Role) -> bool {
        let record = self.record(container);
        match (
            role,
            container
                .restart_policy
                .unwrap_or(self.pod.spec.restart_policy),
        ) {
            (Role::Main, _) if record.replaced => true,
            (_, RestartPolicy::Never) => false,
            (Role::Init, _) | (_, RestartPolicy::OnFailure) => !record.has_succeeded(),
            _ => true,
        }
    }

    /// When the back-off of a container that has ended is over. The first restart is at once.
    pub(super) fn restart_at(self, container: &Container) -> Option<Time> {
        let record = self.record(container);
        let doublings = record
            .recent_crashes()
            .checked_sub(1)
            .filter(|_| !has_new_image(container, record))?;
        Some(record.exit()?.at + seconds(1_i64 << doublings.min(16)).min(LONGEST_BACK_OFF))
    }

    /// The init container for which all later ones wait.
    pub(super) fn awaited(self) -> Option<usize> {
        let all: Vec<_> = containers(self.pod).collect();
        // A sidecar that restarts holds up nothing that has got past it.
        let reached = all
            .iter()
            .rposition(|(container, _)| self.record(container).run.is_some())
            .unwrap_or(0);
        all.iter()
            .enumerate()
            .skip(reached)
            .find_map(|(index, (container, role))| {
                let is_through = match role {
                    Role::Init => self.record(container).has_succeeded(),
                    Role::Sidecar => self.record(container).started,
                    Role::Main => true,
                };
                (!is_through).then_some(index)
            })
    }

    pub(super) fn record(self, container: &Container) -> &'a ContainerRecord {
        self.state.record(&container.name)
    }

    fn keep_running(self) -> Plan {
        let mut plan = Plan::default();
        if let Some(allowed) = self.pod.spec.active_deadline_seconds {
            plan.at(
                Some(self.state.started + seconds(allowed)),
                self.now,
                Step::Expire,
            );
        }
        if !plan.steps.is_empty() {
            return plan;
        }
        for (container, role) in
            containers(self.pod).take(self.awaited().map_or(usize::MAX, |index| index + 1))
        {
            let record = self.record(container);
            if record.is_running() {
                if record.unhealthy || (role != Role::Init && has_new_image(container, record)) {
                    plan.stop(
                        container,
                        record,
                        record.probe_grace.unwrap_or_else(|| grace_period(self.pod)),
                    );
                }
            } else if record.run.is_none() || self.restarts(container, role) {
                let due = self.restart_at(container).max(
                    record
                        .start_backoff
                        .as_ref()
                        .map(|start_backoff| start_backoff.retry_at),
                );
                plan.at(due, self.now, Step::Start(container.name.clone()));
            }
        }
        plan
    }

    /// Sidecars stop last, in reverse order, and each has what is left of the grace period.
    fn terminate(self, grace: Duration) -> Plan {
        let running =
            containers(self.pod).filter(|(container, _)| self.record(container).is_running());
        let (sidecars, others): (Vec<_>, Vec<_>) =
            running.partition(|(_, role)| *role == Role::Sidecar);
        let mut plan = Plan::default();
        for (container, _) in &others {
            plan.stop(container, self.record(container), grace);
        }
        if let Some((sidecar, _)) = sidecars.last().filter(|_| others.is_empty()) {
            let used = self
                .state
                .stopping_since
                .map_or(Duration::ZERO, |since| self.now.since(since));
            let left = grace.saturating_sub(used).max(GRACE_ONCE_GONE.min(grace));
            if self
                .record(sidecar)
                .stopping
                .is_none_or(|given| grace < given)
            {
                plan.steps.push(Step::Stop(sidecar.name.clone(), left));
            }
        }
        plan
    }
}

pub(super) fn has_new_image(container: &Container, record: &ContainerRecord) -> bool {
    record
        .run
        .as_ref()
        .is_some_and(|run| run.image != container.image)
}

impl Plan {
    fn at(&mut self, due: Option<Time>, now: Time, step: Step) {
        match due.filter(|due| *due > now) {
            Some(due) => self.again_at = Some(self.again_at.map_or(due, |other| other.min(due))),
            None => self.steps.push(step),
        }
    }

    fn stop(&mut self, container: &Container, record: &ContainerRecord, grace: Duration) {
        if record.stopping.is_none_or(|given| grace < given) {
            self.steps.push(Step::Stop(container.name.clone(), grace));
        }
    }
}
