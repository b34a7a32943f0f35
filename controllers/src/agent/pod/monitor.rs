//! Follows one run to its end: its hooks and its probes.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use trimtab::Time;
use trimtab_api::Probe;

use super::probe::{ConsecutiveResults, Target, within};
use super::seconds;
use crate::agent::runtime::{Exit, RunId};

/// The first pause of a probe that waits for a container to come up. It grows until it is the
/// probe's period.
const FIRST_PROBE_RETRY: Duration = Duration::from_millis(100);
/// What a process has after a preStop hook that used up its grace period.
const AFTER_SLOW_HOOK: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) enum ContainerEvent {
    Started,
    Ready(bool),
    /// It must be stopped, with the grace period of the probe that says so.
    Unhealthy(Option<Duration>),
    /// An event's reason and message.
    Warning(&'static str, String),
    Ended(Exit),
}

pub(super) struct Monitor {
    pub(super) target: Target,
    pub(super) since: Time,
    pub(super) events: mpsc::UnboundedSender<(RunId, ContainerEvent)>,
}

/// How far a run has got with its postStart hook and its startup probe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StartStage {
    New,
    /// An earlier agent ran its postStart hook.
    Adopted,
    Started,
}

impl Monitor {
    /// `stops` brings grace periods.
    pub(super) async fn run(self, stage: StartStage, stops: mpsc::UnboundedReceiver<Duration>) {
        tokio::select! {
            biased;
            exit = self.target.runtime.ended(&self.target.id) => self.send(ContainerEvent::Ended(exit)),
            never = self.probe_until_stopped(stage, stops) => match never {},
        }
    }

    async fn probe_until_stopped(
        &self,
        stage: StartStage,
        mut stops: mpsc::UnboundedReceiver<Duration>,
    ) -> Infallible {
        let probing = async {
            self.watch_health(stage).await;
            pending().await
        };
        let first = tokio::select! {
            biased;
            grace = stops.recv() => grace,
            never = probing => never,
        };
        if let Some(grace) = first {
            let left = tokio::select! {
                biased;
                Some(shorter) = stops.recv() => shorter,
                left = self.pre_stop(grace) => left,
            };
            self.target.runtime.stop(&self.target.id, left).await;
        }
        while let Some(shorter) = stops.recv().await {
            self.target.runtime.stop(&self.target.id, shorter).await;
        }
        pending().await
    }

    /// Gives what is left of the grace period.
    async fn pre_stop(&self, grace: Duration) -> Duration {
        let hook = self
            .target
            .container
            .lifecycle
            .as_ref()
            .and_then(|lifecycle| lifecycle.pre_stop.as_ref());
        let Some(hook) = hook.filter(|_| !grace.is_zero()) else {
            return grace;
        };
        let began = Instant::now();
        if let Err(cause) = within(grace, self.target.hook(hook)).await {
            self.send(ContainerEvent::Warning(
                "FailedPreStopHook",
                format!("The preStop hook failed: {cause}"),
            ));
        }
        grace.saturating_sub(began.elapsed()).max(AFTER_SLOW_HOOK)
    }

    async fn watch_health(&self, stage: StartStage) {
        let container = &self.target.container;
        let post_start = container
            .lifecycle
            .as_ref()
            .and_then(|lifecycle| lifecycle.post_start.as_ref());
        if let Some(hook) = post_start.filter(|_| stage == StartStage::New)
            && let Err(cause) = self.target.hook(hook).await
        {
            self.send(ContainerEvent::Warning(
                "FailedPostStartHook",
                format!("The postStart hook failed: {cause}"),
            ));
            return self.send(ContainerEvent::Unhealthy(None));
        }
        if let Some(probe) = container
            .startup_probe
            .as_ref()
            .filter(|_| stage != StartStage::Started)
            && !self.probe_until("Startup", probe, Some).await
        {
            return self.report_unhealthy(probe);
        }
        self.send(ContainerEvent::Started);
        tokio::join!(self.watch_readiness(), self.watch_liveness());
    }

    async fn watch_liveness(&self) {
        if let Some(probe) = &self.target.container.liveness_probe {
            self.probe_until("Liveness", probe, |alive| (!alive).then_some(()))
                .await;
            self.report_unhealthy(probe);
        }
    }

    async fn watch_readiness(&self) {
        let Some(probe) = &self.target.container.readiness_probe else {
            return self.send(ContainerEvent::Ready(true));
        };
        let mut told = None;
        let send_changes = |ready| {
            if told.replace(ready) != Some(ready) {
                self.send(ContainerEvent::Ready(ready));
            }
            None::<()>
        };
        self.probe_until("Readiness", probe, send_changes).await;
    }

    /// Probes once a period, until `judge` returns `Some` for a result that has reached its
    /// threshold.
    async fn probe_until<T>(
        &self,
        name: &str,
        probe: &Probe,
        mut judge: impl FnMut(bool) -> Option<T>,
    ) -> T {
        sleep((self.since + seconds(probe.initial_delay_seconds)).since(Time::now())).await;
        let (period, mut results) = (
            seconds(probe.period_seconds.max(1)),
            ConsecutiveResults::default(),
        );
        // A first pass is worth learning of early. The extra failures do not count.
        let mut is_eager = name != "Liveness";
        loop {
            let began = Instant::now();
            let mut result = self.target.probe(probe).await;
            let mut pause = FIRST_PROBE_RETRY;
            while is_eager && result.is_err() && began.elapsed() + pause < period {
                sleep(pause).await;
                (result, pause) = (self.target.probe(probe).await, pause * 3 / 2);
            }
            is_eager = false;
            if let Err(cause) = &result {
                self.send(ContainerEvent::Warning(
                    "Unhealthy",
                    format!("{name} probe failed: {cause}"),
                ));
            }
            if let Some(outcome) = results.record(probe, result.is_ok()).and_then(&mut judge) {
                return outcome;
            }
            sleep(period.saturating_sub(began.elapsed())).await;
        }
    }

    fn report_unhealthy(&self, probe: &Probe) {
        self.send(ContainerEvent::Unhealthy(
            probe.termination_grace_period_seconds.map(seconds),
        ));
    }

    fn send(&self, event: ContainerEvent) {
        // The worker outlives its monitors.
        let _ = self.events.send((self.target.id.clone(), event));
    }
}
