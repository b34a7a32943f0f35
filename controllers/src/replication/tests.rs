use std::time::Duration;

use serde_json::{Value, json};
use trimtab::{Key, Resource, Time};
use trimtab_api::{Container, Pod, PodTemplateSpec, ReplicaSet};

use super::plan::{BURST, ReplicaCounts, Step};
use super::pod_index::PodIndex;
use super::workload::Workload;

fn set(replicas: i32) -> ReplicaSet {
    let template = PodTemplateSpec::new([("app", "web")], Container::new("main", "web"));
    let mut set = ReplicaSet::new("web", replicas, template);
    (set.metadata.namespace, set.metadata.uid) = ("default".into(), "uid".into());
    set
}

fn at(second: u64) -> Time {
    Time::default() + Duration::from_secs(second)
}

fn pod(name: &str, status: Value) -> Pod {
    let mut pod = set(0).desired().unwrap().new_pod();
    (pod.metadata.name, pod.spec.node_name) = (name.into(), "node".into());
    pod.metadata.owner_references.push(set(0).owner_reference());
    Pod {
        status: serde_json::from_value(status).unwrap(),
        ..pod
    }
}

fn in_phase(phase: &str) -> Pod {
    pod(phase, json!({"phase": phase}))
}

fn ready(name: &str, since: u64) -> Pod {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": at(since)});
    pod(name, json!({"phase": "Running", "conditions": [ready]}))
}

fn edited(mut pod: Pod, edit: impl FnOnce(&mut Pod)) -> Pod {
    edit(&mut pod);
    pod
}

fn index(pods: &[Pod]) -> PodIndex {
    let mut index = PodIndex::default();
    pods.iter()
        .for_each(|pod| index.update(&ReplicaSet::kind(), None, Some(pod)));
    index
}

fn step(set: &ReplicaSet, pods: &[Pod]) -> Step {
    set.desired().unwrap().next_step(&index(pods))
}

fn keys(names: &[&str]) -> Vec<Key> {
    names.iter().map(|name| Key::new("default", name)).collect()
}

#[test]
fn only_active_pods_count() {
    assert_eq!(
        step(
            &set(3),
            &["Running", "Pending", "Failed", "Succeeded"].map(in_phase)
        ),
        Step::Create(1)
    );
    let leaving = edited(ready("a", 0), |pod| {
        pod.metadata.deletion_timestamp = Some(at(1))
    });
    let earlier_owner = edited(ready("b", 0), |pod| {
        pod.metadata.owner_references[0].uid = "earlier".into()
    });
    let elsewhere = edited(ready("c", 0), |pod| pod.metadata.namespace = "other".into());
    assert_eq!(
        step(&set(1), &[leaving, earlier_owner, elsewhere]),
        Step::Create(1)
    );
}

#[test]
fn the_least_advanced_pods_are_deleted_first() {
    let cost = (
        "controller.kubernetes.io/pod-deletion-cost".to_owned(),
        "-1".to_owned(),
    );
    let pods = [
        ready("kept", 1),
        edited(ready("young", 9), |pod| {
            drop(pod.metadata.labels.insert("extra".into(), "label".into()))
        }),
        edited(ready("cheap", 0), |pod| {
            pod.metadata.annotations.extend([cost])
        }),
        in_phase("Running"),
        in_phase("Unknown"),
        in_phase("Pending"),
        edited(ready("unassigned", 0), |pod| pod.spec.node_name.clear()),
    ];
    let order = keys(&[
        "unassigned",
        "Pending",
        "Unknown",
        "Running",
        "cheap",
        "young",
    ]);
    assert_eq!(step(&set(1), &pods), Step::Delete(order));
}

#[test]
fn a_pass_writes_at_most_one_burst() {
    assert_eq!(step(&set(50_000), &[]), Step::Create(BURST));
    let pods: Vec<_> = (0..=BURST)
        .map(|number| ready(&number.to_string(), 0))
        .collect();
    assert!(matches!(step(&set(0), &pods), Step::Delete(keys) if keys.len() == BURST));
}

#[test]
fn ownership_is_settled_before_scaling_unless_the_owner_is_being_deleted() {
    let stray = edited(ready("stray", 0), |pod| {
        pod.metadata.owner_references.clear()
    });
    let unrelated = edited(stray.clone(), |pod| {
        (pod.metadata.name, pod.metadata.labels) = ("x".into(), [].into())
    });
    let pods = [
        stray,
        unrelated,
        edited(ready("relabelled", 0), |pod| pod.metadata.labels.clear()),
    ];
    assert_eq!(
        step(&set(5), &pods),
        Step::Claim {
            adopt: keys(&["stray"]),
            release: keys(&["relabelled"])
        }
    );
    let mut leaving = set(5);
    leaving.metadata.deletion_timestamp = Some(at(1));
    assert_eq!(step(&leaving, &pods), Step::Nothing);
}

#[test]
fn a_pod_is_available_once_it_has_been_ready_for_long_enough() {
    let mut set = set(3);
    set.spec.min_ready_seconds = 10;
    let mut index = index(&[
        ready("a", 0),
        ready("b", 5),
        ready("c", 8),
        in_phase("Pending"),
    ]);
    let count = |index: &PodIndex| set.desired().unwrap().replica_counts(index, at(10));
    let next_available = Some(Duration::from_secs(5));
    assert_eq!(
        count(&index),
        ReplicaCounts {
            replicas: 4,
            fully_labeled: 4,
            ready: 3,
            available: 1,
            next_available
        }
    );
    index.update(
        &ReplicaSet::kind(),
        Some(&ready("b", 5)),
        Some(&pod("b", json!({"phase": "Running"}))),
    );
    index.update(&ReplicaSet::kind(), Some(&ready("c", 8)), None);
    assert_eq!(
        count(&index),
        ReplicaCounts {
            replicas: 3,
            fully_labeled: 3,
            ready: 1,
            available: 1,
            next_available: None
        }
    );
}

#[test]
fn a_template_that_the_selector_would_not_count_is_refused() {
    let mut set = set(1);
    set.spec.template.metadata.labels.clear();
    assert!(set.desired().is_err());
    set.spec.selector = Default::default();
    assert!(set.desired().is_err());
}
