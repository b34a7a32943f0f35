//! The operator's processes in one run: one leads, and another follows whenever it dies.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use trimtab_controller::{Cluster, Manager, Pending};

use super::Simulation;
use super::faults::Fault;
use super::faulty::Faulty;
use super::world::World;

/// Settling may take this long in virtual time, this many writes, and this many passes.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);
const MOST_WRITES: usize = 3000;
const MOST_WAKES: u64 = 50_000;
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub(super) struct Processes<'a> {
    simulation: &'a Simulation,
    world: &'a Arc<World>,
    leader: Mutex<Option<Arc<Manager>>>,
}

impl<'a> Processes<'a> {
    pub(super) fn new(simulation: &'a Simulation, world: &'a Arc<World>) -> Self {
        Self {
            simulation,
            world,
            leader: Mutex::default(),
        }
    }

    fn launch(&self, process: usize) -> Result<Manager, String> {
        let mut bundle = self.simulation.app.bundle.clone();
        let states = self.world.state.fakes.lock().clone();
        for (fake, state) in self.simulation.fakes.iter().zip(states) {
            (fake.give)(
                state,
                (Arc::downgrade(self.world), process),
                &mut bundle.givens,
            );
        }
        let backend = Faulty {
            account: self.simulation.account.clone(),
            world: self.world.clone(),
            process,
        };
        bundle
            .manager(Cluster::new(Arc::new(backend), None))
            .map_err(|error| error.to_string())
    }

    /// Keeps a leader running. It ends only with a failure.
    pub(super) async fn supervise(&self) -> Result<std::convert::Infallible, String> {
        let (mut standby, mut process) = (None::<Manager>, 0);
        loop {
            let warm = standby.is_some();
            let manager = standby.take().map_or_else(|| self.launch(process), Ok)?;
            self.world.leader.store(process, Ordering::SeqCst);
            if warm {
                manager.take_over()
            } else {
                manager.start()
            }
            .map_err(|error| error.to_string())?;
            *self.leader.lock() = Some(Arc::new(manager));
            process += 1;
            standby = self
                .world
                .plans(Fault::LeaderChange)
                .then(|| self.launch(process))
                .transpose()?;

            self.world.alarm.notified().await;
            self.leader.lock().take().inspect(|dead| dead.abort());
            let (broken, death) = {
                let mut log = self.world.log.lock();
                (log.broken.clone(), log.death.take())
            };
            broken.map_or(Ok(()), Err)?;
            if let Some(crash) = death.filter(|death| death.fault != Fault::LeaderChange) {
                standby = None;
                tokio::select! {
                    biased;
                    () = self.world.alarm.notified() => self.world.log.lock().broken.clone().map_or(Ok(()), Err)?,
                    () = sleep(crash.length) => {}
                }
            }
        }
    }

    fn leader(&self) -> Option<Arc<Manager>> {
        self.leader.lock().clone()
    }

    /// How many writes and wakes there have been.
    pub(super) fn work(&self) -> (usize, u64) {
        (
            self.world.log.lock().writes,
            self.leader().map_or(0, |manager| manager.wakes()),
        )
    }

    /// Waits until a leader has nothing left to do, and gives the keys that wait or were given up.
    pub(super) async fn settle(&self) -> Result<Vec<Pending>, String> {
        let (started, (writes, wakes)) = (Instant::now(), self.work());
        loop {
            let Some(manager) = self.leader() else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let settled =
                tokio::time::timeout(LOOK_AGAIN + started.elapsed() / 4, manager.settle()).await;
            let still_leads = self
                .leader()
                .is_some_and(|leader| Arc::ptr_eq(&leader, &manager));
            let (writes_now, wakes_now) = self.work();
            let problem = match settled {
                Ok(pending) if still_leads => return Ok(pending),
                _ if writes_now - writes > MOST_WRITES => {
                    format!("it loops hot: no rest after {MOST_WRITES} writes")
                }
                _ if wakes_now.saturating_sub(wakes) > MOST_WAKES => {
                    "it loops hot: passes follow each other".to_owned()
                }
                _ if started.elapsed() > PATIENCE => {
                    format!("it does not settle within {PATIENCE:?}")
                }
                _ => continue,
            };
            let pending = manager
                .pending()
                .into_iter()
                .take(4)
                .map(|pending| format!("\n  {pending}"));
            return Err([problem].into_iter().chain(pending).collect());
        }
    }
}
