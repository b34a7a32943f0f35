//! Handing over the lead.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::json;

use super::api::{items, name, version};
use super::fleet::{DEPLOYMENTS, Fleet, PODS, deployment, is_rolled_out};
use crate::support::wait_until;

const REPLICA_SETS: &str = "/apis/apps/v1/namespaces/default/replicasets";

#[test]
fn a_leader_that_was_paused_past_its_lease_changes_nothing() {
    let Some(mut fleet) = Fleet::start(1, 2, &["--lease-duration", "3s"]) else {
        return;
    };
    // The leader is caught with a create of a pod on its way to etcd. If it gives up its connection
    // first, it is tried again.
    let (old, set, since) = (0..20)
        .find_map(|attempt| catch_creating(&mut fleet, attempt))
        .unwrap();
    let api = fleet.replicas[1 - old].api.clone();
    let of_set = |pod: &&serde_json::Value| pod["metadata"]["labels"]["set"] == set;
    fleet.await_successor(old);
    wait_until("the successor has made the pod", || {
        items(&api.get(PODS)?).iter().find(of_set).map(drop)
    });

    fleet.replicas[old].hold(false, false);
    fleet.replicas[old].process.signal("CONT");
    // A write through the old leader comes after all that it had sent.
    fleet.replicas[old].api.insist(
        "POST",
        PODS,
        &json!({"metadata": {"name": "last"}, "spec": pod_spec()}),
    );
    let events = wait_until("the watch has caught up", || {
        Some(api.watch(PODS, since)).filter(|events| {
            events
                .iter()
                .any(|it| it["object"]["metadata"]["name"] == "last")
        })
    });
    let made: BTreeSet<_> = events
        .iter()
        .map(|event| &event["object"])
        .filter(of_set)
        .map(name)
        .collect();
    assert_eq!(made.len(), 1, "{made:?}");
}

fn pod_spec() -> serde_json::Value {
    json!({"containers": [{"name": "web", "image": "web:1"}]})
}

/// Gives the paused leader, its ReplicaSet, and a version from before that.
fn catch_creating(fleet: &mut Fleet, attempt: usize) -> Option<(usize, String, u64)> {
    let (leader, set) = (fleet.leader(), format!("s{attempt}"));
    let api = fleet.replicas[1 - leader].api.clone();
    wait_until("the controllers run", || {
        api.get("/api/v1/nodes")
            .filter(|nodes| !items(nodes).is_empty())
    });
    let since = version(&wait_until("pods are listed", || api.get(PODS)));
    let template = json!({"metadata": {"labels": {"set": set}}, "spec": pod_spec()});
    let spec = json!({"selector": {"matchLabels": {"set": set}}, "template": template});
    let (replica, began) = (&mut fleet.replicas[leader], Instant::now());
    replica.hold(true, false);
    api.insist(
        "POST",
        REPLICA_SETS,
        &json!({"metadata": {"name": set}, "spec": spec}),
    );
    let caught = wait_until("the leader acts", || {
        let caught = replica.proxies[0].holds(&format!("/registry/pods/default/{set}-"));
        (caught || began.elapsed() > Duration::from_secs(3)).then_some(caught)
    });
    match caught {
        true => replica.process.signal("STOP"),
        false => replica.hold(false, false),
    }
    caught.then_some((leader, set, since))
}

/// Ends the leader with each signal, and gives the time until its successor has acted on a change.
fn hand_over(flags: &[&str], signals: &[&str]) -> Vec<Duration> {
    let Some(mut fleet) = Fleet::start(1, 2, flags) else {
        return Vec::new();
    };
    fleet.replicas[0]
        .api
        .insist("POST", DEPLOYMENTS, &deployment(0, 0));
    let once = |(done, signal): (usize, &&str)| {
        let old = fleet.leader();
        let api = fleet.replicas[1 - old].api.clone();
        wait_until("the leader works", || {
            is_rolled_out(&api, done, 0).then_some(())
        });
        let (process, began) = (&mut fleet.replicas[old].process, Instant::now());
        process.signal(signal);
        let status = wait_until("the leader exits", || process.exit_status());
        assert_eq!(status.success(), *signal == "TERM");
        api.insist(
            "PATCH",
            &format!("{DEPLOYMENTS}/web"),
            &json!({"spec": {"replicas": done + 1}}),
        );
        while api.get(PODS).is_none_or(|pods| items(&pods).len() <= done) {
            assert!(
                began.elapsed() < Duration::from_secs(120),
                "nobody took over"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        let taken = began.elapsed();
        fleet.replicas[old].process.restart();
        fleet.replicas[old].await_serving();
        taken
    };
    signals.iter().enumerate().map(once).collect()
}

#[test]
fn a_leader_that_exits_cleanly_is_followed_without_waiting_for_its_lease() {
    hand_over(&["--lease-duration", "1h"], &["TERM"]);
}

#[test]
#[ignore = "a measurement; `cargo xtask faults` runs it"]
fn time_until_work_resumes() {
    for signal in ["TERM", "KILL"] {
        println!(
            "work resumed after SIG{signal} in {:.2?}",
            hand_over(&[], &[signal; 5])
        );
    }
}
