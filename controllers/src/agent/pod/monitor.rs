//! Follows one run to its end: its hooks and its probes.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};
use trimtab::Time;
use trimtab_api::Probe;

use super::probe::{Streak, Target, within};
use super::seconds;
use crate::agent::executor::{Exit, RunId};

/// The first pause of a probe that waits for a container to come up. It grows until it is the probe's period.
const EAGER: Duration = Duration::from_millis(100);
/// What a process has after a preStop hook that used up its grace period.
const AFTER_SLOW_HOOK: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) enum News {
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
    pub(super) news: mpsc::UnboundedSender<(RunId, News)>,
}

/// How much of a run's start is behind it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    New,
    /// An earlier agent ran its postStart hook.
    Adopted,
    Started,
}

impl Monitor {
    /// `stops` brings grace periods.
    pub(super) async fn run(self, stage: Stage, stops: mpsc::UnboundedReceiver<Duration>) {
        tokio::select! {
            biased;
            exit = self.target.executor.ended(&self.target.id) => self.tell(News::Ended(exit)),
            never = self.accompany(stage, stops) => match never {},
        }
    }

    async fn accompany(&self, stage: Stage, mut stops: mpsc::UnboundedReceiver<Duration>) -> Infallible {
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
            self.target.executor.stop(&self.target.id, left).await;
        }
        while let Some(shorter) = stops.recv().await {
            self.target.executor.stop(&self.target.id, shorter).await;
        }
        pending().await
    }

    /// Gives what is left of the grace period.
    async fn pre_stop(&self, grace: Duration) -> Duration {
        let hook = self.target.container.lifecycle.as_ref().and_then(|lifecycle| lifecycle.pre_stop.as_ref());
        let Some(hook) = hook.filter(|_| !grace.is_zero()) else { return grace };
        let began = Instant::now();
        if let Err(cause) = within(grace, self.target.hook(hook)).await {
            self.tell(News::Warning("FailedPreStopHook", format!("The preStop hook failed: {cause}")));
        }
        grace.saturating_sub(began.elapsed()).max(AFTER_SLOW_HOOK)
    }

    async fn watch_health(&self, stage: Stage) {
        let container = &self.target.container;
        let post_start = container.lifecycle.as_ref().and_then(|lifecycle| lifecycle.post_start.as_ref());
        if let Some(hook) = post_start.filter(|_| stage == Stage::New)
            && let Err(cause) = self.target.hook(hook).await
        {
            self.tell(News::Warning("FailedPostStartHook", format!("The postStart hook failed: {cause}")));
            return self.tell(News::Unhealthy(None));
        }
        if let Some(probe) = container.startup_probe.as_ref().filter(|_| stage != Stage::Started)
            && !self.probe_until("Startup", probe, Some).await
        {
            return self.condemn(probe);
        }
        self.tell(News::Started);
        tokio::join!(self.watch_readiness(), self.watch_liveness());
    }

    async fn watch_liveness(&self) {
        if let Some(probe) = &self.target.container.liveness_probe {
            self.probe_until("Liveness", probe, |alive| (!alive).then_some(())).await;
            self.condemn(probe);
        }
    }

    async fn watch_readiness(&self) {
        let Some(probe) = &self.target.container.readiness_probe else { return self.tell(News::Ready(true)) };
        let mut told = None;
        let tell_changes = |ready| {
            if told.replace(ready) != Some(ready) {
                self.tell(News::Ready(ready));
            }
            None::<()>
        };
        self.probe_until("Readiness", probe, tell_changes).await;
    }

    /// Probes once a period, until `judge` makes something of a verdict.
    async fn probe_until<T>(&self, name: &str, probe: &Probe, mut judge: impl FnMut(bool) -> Option<T>) -> T {
        sleep((self.since + seconds(probe.initial_delay_seconds)).since(Time::now())).await;
        let (period, mut streak) = (seconds(probe.period_seconds.max(1)), Streak::default());
        // A first pass is worth learning of early. The extra failures do not count.
        let mut is_eager = name != "Liveness";
        loop {
            let began = Instant::now();
            let mut result = self.target.probe(probe).await;
            let mut pause = EAGER;
            while is_eager && result.is_err() && began.elapsed() + pause < period {
                sleep(pause).await;
                (result, pause) = (self.target.probe(probe).await, pause * 3 / 2);
            }
            is_eager = false;
            if let Err(cause) = &result {
                self.tell(News::Warning("Unhealthy", format!("{name} probe failed: {cause}")));
            }
            if let Some(outcome) = streak.verdict(probe, result.is_ok()).and_then(&mut judge) {
                return outcome;
            }
            sleep(period.saturating_sub(began.elapsed())).await;
        }
    }

    fn condemn(&self, probe: &Probe) {
        self.tell(News::Unhealthy(probe.termination_grace_period_seconds.map(seconds)));
    }

    fn tell(&self, news: News) {
        // The worker outlives its monitors.
        let _ = self.news.send((self.target.id.clone(), news));
    }
}
