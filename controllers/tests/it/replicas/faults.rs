//! Three members and three replicas under writes, rollouts and every fault in turn.
//!
//! `TRIMTAB_FAULT_ROUNDS` and `TRIMTAB_FAULT_SEED` make a longer or another run;
//! `cargo xtask faults` sets them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::{Value, json};

use super::api::{Api, items, version};
use super::clients::{Clients, KEYS, REPLICAS, check_pods, state};
use super::fleet::{Fleet, PODS};
use super::history::{ListAndWatch, OperationResult, check_operations, check_watcher};
use crate::support::wait_until;

const NAMESPACES: &str = "/api/v1/namespaces";

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillLeader,
    PauseLeader,
    KillEtcdLeader,
    PauseEtcdLeader,
    /// Writes reach etcd, and their answers reach nobody.
    LoseAnswers,
    /// A replica is cut off until what it missed is compacted.
    Isolate,
}

impl Fault {
    const ALL: [Self; 6] = [
        Self::KillLeader,
        Self::PauseLeader,
        Self::KillEtcdLeader,
        Self::PauseEtcdLeader,
        Self::LoseAnswers,
        Self::Isolate,
    ];

    /// Causes the fault, lets the others carry on for a while, and mends it.
    fn strike(self, fleet: &mut Fleet, rng: &mut fastrand::Rng) {
        let (leader, member) = (
            fleet.leader(),
            wait_until("etcd has a leader", || fleet.etcd.leader()),
        );
        let mut linger = |millis| sleep(Duration::from_millis(rng.u64(millis..millis * 3 / 2)));
        match self {
            Self::KillLeader => {
                fleet.replicas[leader].process.kill();
                linger(500);
                fleet.replicas[leader].process.restart();
            }
            Self::PauseLeader => {
                fleet.replicas[leader].process.signal("STOP");
                fleet.await_successor(leader);
                linger(300);
                fleet.replicas[leader].process.signal("CONT");
            }
            Self::KillEtcdLeader => {
                fleet.etcd.members[member].kill();
                linger(2000);
                fleet.etcd.members[member].restart();
            }
            Self::PauseEtcdLeader => {
                fleet.etcd.members[member].signal("STOP");
                linger(3000);
                fleet.etcd.members[member].signal("CONT");
            }
            Self::LoseAnswers => (0..4).for_each(|_| {
                fleet
                    .replicas
                    .iter()
                    .for_each(|replica| replica.hold(false, true));
                linger(100);
                fleet.replicas.iter().for_each(|replica| replica.cut());
                fleet
                    .replicas
                    .iter()
                    .for_each(|replica| replica.hold(false, false));
                linger(300);
            }),
            Self::Isolate => {
                fleet.replicas[leader].hold(true, true);
                fleet.replicas[leader].cut();
                linger(4000);
                fleet.replicas[leader].hold(false, false);
            }
        }
        fleet
            .replicas
            .iter_mut()
            .for_each(|replica| replica.await_serving());
        linger(500);
    }
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |text| text.parse().unwrap())
}

/// Lets the clients end if the test fails.
struct Abort<'a>(&'a Clients);

impl Drop for Abort<'_> {
    fn drop(&mut self) {
        self.0.has_failed.store(true, Ordering::SeqCst);
    }
}

#[test]
fn nothing_is_lost_doubled_or_reordered_under_faults() {
    let Some(mut fleet) = Fleet::start(3, 3, &["--lease-duration", "3s", "--etcd-history", "1s"])
    else {
        return;
    };
    let (rounds, seed) = (
        setting("TRIMTAB_FAULT_ROUNDS"),
        setting("TRIMTAB_FAULT_SEED"),
    );
    let (mut rng, apis) = (
        fastrand::Rng::with_seed(seed),
        fleet.replicas.iter().map(|it| it.api.clone()).collect(),
    );
    let clients = &Clients {
        apis,
        clock: 0.into(),
        is_working: true.into(),
        goals: Default::default(),
        has_failed: false.into(),
    };
    thread::scope(|scope| {
        let _abort = Abort(clients);
        let seeds: [u64; 10] = std::array::from_fn(|_| rng.u64(..));
        let writers =
            [0, 1, 2, 3, 8, 9].map(|n| scope.spawn(move || clients.read_and_append(seeds[n])));
        let watchers = [(KEYS, 4), (KEYS, 5), (PODS, 6)]
            .map(|(path, n)| scope.spawn(move || clients.watch(path, seeds[n])));
        let roller = scope.spawn(move || clients.roll(seeds[7]));
        for _ in 0..rounds {
            let mut faults = Fault::ALL;
            rng.shuffle(&mut faults);
            faults
                .into_iter()
                .for_each(|fault| fault.strike(&mut fleet, &mut rng));
        }

        clients.is_working.store(false, Ordering::SeqCst);
        let operations: Vec<_> = writers
            .into_iter()
            .flat_map(|writer| writer.join().unwrap())
            .collect();
        let releases = roller.join().unwrap() + 1;
        // A request that its client gave up could still land. One write through each replica goes
        // behind those.
        let touch = |(n, api): (usize, &Api)| {
            api.insist(
                "POST",
                NAMESPACES,
                &json!({"metadata": {"name": format!("end-{n}")}}),
            )
        };
        clients.apis.iter().enumerate().for_each(touch);
        let [keys, pods] =
            [KEYS, PODS].map(|path| wait_until("the end is read", || clients.apis[0].get(path)));
        let newest = |list: &Value| items(list).iter().map(version).max().unwrap();
        *clients.goals.lock().unwrap() = [(KEYS, newest(&keys)), (PODS, newest(&pods))].into();

        let last: BTreeMap<_, _> = items(&keys)
            .iter()
            .map(state)
            .map(|state| (state.key, state.list))
            .collect();
        check_operations(&operations, &last).unwrap();
        let [first, second, of_pods] = watchers.map(|watcher| watcher.join().unwrap());
        for watches in [&first, &second] {
            let states = |objects: &[Value]| objects.iter().map(state).collect();
            let read = |it: &ListAndWatch<_>| ListAndWatch {
                version: it.version,
                listed: states(&it.listed),
                events: states(&it.events),
            };
            check_watcher(&watches.iter().map(read).collect::<Vec<_>>(), &last).unwrap();
        }
        let pods_seen = check_pods(&of_pods);

        let answered = operations
            .iter()
            .filter(|operation| matches!(operation.outcome, OperationResult::Saw(_)))
            .count();
        let events: usize = first
            .iter()
            .chain(&second)
            .map(|list_and_watch| list_and_watch.events.len())
            .sum();
        let (faults, all) = (rounds * Fault::ALL.len() as u64, operations.len());
        println!(
            "seed {seed}: {faults} faults, {answered} of {all} operations answered, {events} events, {releases} releases, {pods_seen} pods"
        );
        assert!(
            answered > 0 && events > 0 && pods_seen >= REPLICAS,
            "the clients did no work"
        );
    });
}
