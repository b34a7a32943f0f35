//! The operator's processes in one run: one leads, and another follows whenever it dies.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use trimtab_controller::{Cluster, Manager, Pending, PendingState};
use trimtab_core::env::Task;
use trimtab_operator::Bundle;

use super::Simulation;
use super::faults::Fault;
use super::faulty::{Client, Faulty};
use super::run::{Halt, RunResult};
use super::world::World;

/// Settling may take this long in virtual time, this many writes, and this many passes.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);
const MOST_WRITES: usize = 3000;
const MOST_WAKES: u64 = 50_000;
const SHORTEST_LAG: Duration = Duration::from_millis(500);
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// After this long without a change, a thorough simulation's user goes on to the next step.
const STALLED: Duration = Duration::from_secs(7 * 60);

/// How long the user waits for keys that poll or retry.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    UntilSettled,
    /// They may be waiting for the user's next step.
    UntilStalled,
}

/// Starts the controllers of one process that are not trimtab's.
pub(super) type Guests<'a> = Box<dyn Fn(usize) -> Vec<Task> + 'a>;

pub(super) struct Processes<'a> {
    simulation: &'a Simulation,
    world: &'a Arc<World>,
    leader: Mutex<Option<Arc<Manager>>>,
    /// In a thorough simulation, what Kubernetes itself runs. It goes on while the operator is down.
    kubernetes: Option<Manager>,
    guests: Option<Guests<'a>>,
}

impl<'a> Processes<'a> {
    pub(super) fn new(
        simulation: &'a Simulation,
        world: &'a Arc<World>,
        guests: Option<Guests<'a>>,
    ) -> RunResult<Self> {
        let mut processes = Self {
            simulation,
            world,
            leader: Mutex::default(),
            kubernetes: None,
            guests,
        };
        if world.is_thorough {
            let manager = processes.launch(Client::Kubernetes)?;
            manager.start()?;
            processes.kubernetes = Some(manager);
        }
        Ok(processes)
    }

    fn bundle(&self, client: Client) -> Bundle {
        let mut bundle = self.simulation.app.bundle.clone();
        let states = self.world.state.fakes.lock().clone();
        for (fake, state) in self.simulation.fakes.iter().zip(states) {
            let caller = match client {
                Client::Process(process) => Some((Arc::downgrade(self.world), process)),
                _ => None,
            };
            (fake.give)(state, caller, &mut bundle.givens);
        }
        bundle
    }

    fn launch(&self, client: Client) -> RunResult<Manager> {
        let backend = Faulty {
            account: self.simulation.account.clone(),
            world: self.world.clone(),
            client,
        };
        let (bundle, cluster) = (self.bundle(client), Cluster::new(Arc::new(backend), None));
        let own = bundle.own_controllers();
        // An app with only built-in controllers is a test of those.
        let is_tested =
            |name: &str| own.contains(&name) || (own.is_empty() && self.guests.is_none());
        Ok(bundle.manager_of(cluster, |name| {
            !self.world.is_thorough || name.is_some_and(is_tested) != (client == Client::Kubernetes)
        })?)
    }

    /// Keeps a leader running. It ends only with a failure.
    pub(super) async fn supervise(&self) -> RunResult<std::convert::Infallible> {
        let (mut standby, mut process, mut lag) = (None::<Manager>, 0, None);
        let is_takeover = |fault| matches!(fault, Fault::LeaderChange | Fault::LateWrite);
        loop {
            let warm = standby.is_some();
            let manager = standby
                .take()
                .map_or_else(|| self.launch(Client::Process(process)), Ok)?;
            self.world.leader.store(process, Ordering::SeqCst);
            if warm {
                manager.take_over()
            } else {
                manager.start()
            }?;
            *self.leader.lock() = Some(Arc::new(manager));
            let guests = self.guests.as_ref().map(|start| start(process));
            process += 1;
            standby = (self.world.plans(Fault::LeaderChange) || self.world.plans(Fault::LateWrite))
                .then(|| self.launch(Client::Process(process)))
                .transpose()?;

            tokio::select! {
                biased;
                () = self.world.alarm.notified() => {}
                () = self.end_lag_after(lag.take()) => {}
            }
            self.world.end_lag();
            self.check_no_panic()?;
            self.leader.lock().take().inspect(|dead| dead.abort());
            drop(guests);
            let (broken, death) = {
                let mut log = self.world.log.lock();
                (log.broken.clone(), log.death.take())
            };
            broken.map_or(Ok(()), Err)?;
            if let Some(crash) = death.filter(|death| !is_takeover(death.fault)) {
                standby = None;
                tokio::select! {
                    biased;
                    () = self.world.alarm.notified() => self.world.log.lock().broken.clone().map_or(Ok(()), Err)?,
                    () = sleep(crash.length) => {}
                }
                if crash.fault == Fault::StaleRestart {
                    let length = SHORTEST_LAG + crash.length;
                    self.world.lag_behind(process, length);
                    lag = Some(length);
                }
            }
        }
    }

    /// It never returns. The caches catch up between two passes: one that began on the old state and
    /// went on with the new could be blamed for nothing.
    async fn end_lag_after(&self, length: Option<Duration>) {
        if let Some(length) = length {
            sleep(length).await;
            let is_running = |leader: Arc<Manager>| {
                leader
                    .pending()
                    .iter()
                    .any(|it| it.state == PendingState::Running)
            };
            let waited = Instant::now();
            while self.leader().is_some_and(is_running) && waited.elapsed() < length {
                sleep(Duration::from_millis(1)).await;
            }
            self.world.end_lag();
        }
        std::future::pending().await
    }

    fn leader(&self) -> Option<Arc<Manager>> {
        let is_alive =
            !self.world.is_thorough || self.world.leader.load(Ordering::SeqCst) != usize::MAX;
        self.leader.lock().clone().filter(|_| is_alive)
    }

    fn check_no_panic(&self) -> RunResult {
        let leader = self.leader.lock().clone();
        let mut managers = leader.as_deref().into_iter().chain(&self.kubernetes);
        match managers
            .find_map(Manager::first_panic)
            .filter(|_| self.world.is_thorough)
        {
            Some(panic) => Err(format!("it panics: {panic}").into()),
            None => Ok(()),
        }
    }

    /// How many writes and wakes there have been.
    pub(super) fn work(&self) -> (usize, u64) {
        (
            self.world.log.lock().writes,
            self.leader().map_or(0, |manager| manager.wakes()),
        )
    }

    pub(super) fn pending(&self) -> Vec<Pending> {
        let leader = self.leader();
        leader
            .as_deref()
            .into_iter()
            .chain(&self.kubernetes)
            .flat_map(Manager::pending)
            .collect()
    }

    /// Ends when the managers have settled with nothing written in between.
    async fn until_settled(&self, leader: &Manager) {
        loop {
            let writes = self.work().0;
            leader.settle().await;
            let Some(kubernetes) = &self.kubernetes else {
                return;
            };
            kubernetes.settle().await;
            if self.work().0 == writes && leader.unsettled() == 0 {
                return;
            }
        }
    }

    /// Waits until a leader has nothing left to do, and tells whether it came to that.
    pub(super) async fn settle(&self, wait: Wait) -> RunResult<bool> {
        let (started, (writes, wakes)) = (Instant::now(), self.work());
        loop {
            let Some(manager) = self.leader() else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            // A thorough run has long waits, and looking all the while would be most of its cost.
            let (more, is_thorough) = (started.elapsed() / 4, self.world.is_thorough);
            let window = if is_thorough {
                LOOK_AGAIN
            } else {
                LOOK_AGAIN + more
            };
            let has_settled = timeout(window, self.until_settled(&manager)).await.is_ok();
            self.check_no_panic()?;
            let still_leads = self
                .leader()
                .is_some_and(|leader| Arc::ptr_eq(&leader, &manager));
            let (is_undisturbed, is_awaited, quiet) = {
                let disruptions = self.world.disruptions.lock();
                let quiet = disruptions.last_change.elapsed().min(started.elapsed());
                let is_awaited =
                    quiet < Duration::from_secs(1) || Instant::now() < disruptions.awaited_until;
                (
                    disruptions.have_ended(),
                    is_awaited && self.guests.is_some(),
                    quiet,
                )
            };
            let (writes_now, wakes_now) = self.work();
            let only_polls = || {
                self.pending()
                    .iter()
                    .all(|pending| !matches!(pending.state, PendingState::BackingOff))
                    && quiet > PATIENCE / 2
            };
            let problem = match wait {
                _ if has_settled && still_leads && is_undisturbed && !is_awaited => {
                    return Ok(true);
                }
                _ if writes_now - writes > MOST_WRITES => {
                    format!("it loops hot: no rest after {MOST_WRITES} writes")
                }
                _ if wakes_now.saturating_sub(wakes) > MOST_WAKES => {
                    "it loops hot: passes follow each other".to_owned()
                }
                Wait::UntilStalled if is_thorough && quiet > STALLED => return Ok(false),
                Wait::UntilStalled if started.elapsed() > PATIENCE && only_polls() => {
                    return Ok(false);
                }
                _ if started.elapsed() > PATIENCE => {
                    format!("it does not settle within {PATIENCE:?}")
                }
                _ => {
                    if is_thorough || has_settled && still_leads {
                        sleep(more + Duration::from_millis(10)).await;
                    }
                    continue;
                }
            };
            let pending = self
                .pending()
                .into_iter()
                .take(4)
                .map(|pending| format!("\n  {pending}"));
            return Err(Halt::Failed([problem].into_iter().chain(pending).collect()));
        }
    }
}
