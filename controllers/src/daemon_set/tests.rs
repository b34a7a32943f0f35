use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Simulation, State};
use trimtab_api::{ControllerRevision, DaemonSet, Node, Pod, PodPhase, PodStatus};

use super::placement::{Fit, Placement, new_pod, node_of};
use super::plan::Observed;
use crate::workloads::fixtures::*;
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::REVISION_LABEL;
use crate::workloads::templates::part;

fn agent(spec: Value) -> Value {
    set_manifest("DaemonSet", "agent", spec)
}

fn rolling(surge: Value, unavailable: Value) -> Value {
    agent(
        json!({"updateStrategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}),
    )
}

fn node(name: &str, more: Value) -> Arc<Node> {
    let base = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}});
    Arc::new(serde_json::from_value(merged(base, more)).unwrap())
}

fn tainted(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

/// The nodes that get a pod and the pods that go, on the nodes `a` to `d`. A pod is given by its
/// node, its hash and whether it is ready.
fn step(manifest: Value, pods: &[(&str, &str, bool)]) -> (String, String) {
    let set = unchecked(manifest);
    let nodes = ["a", "b", "c", "d"].map(|name| node(name, json!({})));
    let pod = |&(node, hash, is_ready): &(&str, &str, bool)| {
        let mut pod = new_pod(&set, node, hash);
        pod.metadata.name = format!("{node}-{hash}");
        pod.status = if is_ready {
            ready_since(0)
        } else {
            PodStatus::default()
        };
        Arc::new(pod)
    };
    let pods: Vec<_> = pods.iter().map(pod).collect();
    let observed = Observed::new(&set, "new", &nodes, &pods, at(100));
    let plan = observed.plan(&observed.status(), &Replacements::default());
    (plan.create.join(" "), names(&plan.delete).join(" "))
}

fn old_on_all() -> Vec<(&'static str, &'static str, bool)> {
    ["a", "b", "c", "d"].map(|node| (node, "old", true)).into()
}

fn image(set: &mut DaemonSet) {
    set.spec.template.spec.containers[0].image = "app:2".to_owned();
}

#[test]
fn a_node_fits_by_its_labels_name_and_taints() {
    let terms = json!([
        {},
        {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["4"]}]},
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["named"]}]},
    ]);
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    let set = unchecked(agent(json!({"template": {"spec": {"affinity": affinity}}})));
    for (name, more, fit) in [
        ("other", json!({}), Fit::Unwanted),
        (
            "other",
            json!({"metadata": {"labels": {"cores": "8"}}}),
            Fit::Wanted,
        ),
        ("named", tainted("own", "PreferNoSchedule"), Fit::Wanted),
        ("named", tainted("own", "NoSchedule"), Fit::Tolerated),
        ("named", tainted("own", "NoExecute"), Fit::Unwanted),
        (
            "named",
            tainted("node.kubernetes.io/unreachable", "NoExecute"),
            Fit::Wanted,
        ),
        (
            "named",
            tainted("node.kubernetes.io/network-unavailable", "NoSchedule"),
            Fit::Tolerated,
        ),
    ] {
        assert_eq!(
            Placement::of(&set).fit(&node(name, more.clone())),
            fit,
            "{name} {more}"
        );
    }
}

#[test]
fn each_node_gets_one_pod_and_a_node_that_is_gone_none() {
    let pods = [
        ("a", "new", true),
        ("a", "other", true),
        ("b", "new", true),
        ("gone", "new", false),
    ];
    assert_eq!(
        step(agent(json!({})), &pods),
        ("c d".into(), "a-other gone-new".into())
    );
}

#[test]
fn a_rolling_update_counts_the_nodes_that_are_unavailable_already() {
    let (half, mut pods) = (rolling(json!(0), json!("30%")), old_on_all());
    assert_eq!(step(half.clone(), &pods).1, "a-old b-old");
    pods[3].2 = false;
    assert_eq!(step(half.clone(), &pods).1, "d-old a-old");
    pods[0] = ("a", "new", false);
    assert_eq!(step(half, &pods).1, "d-old");
    assert_eq!(
        step(
            agent(json!({"updateStrategy": {"type": "OnDelete"}})),
            &pods
        )
        .1,
        ""
    );
    assert_eq!(
        step(rolling(json!(-1), json!("nonsense")), &old_on_all()).1,
        "a-old"
    );
}

#[test]
fn a_surge_deletes_an_old_pod_once_the_new_one_is_available() {
    let (set, mut pods) = (rolling(json!(1), json!(0)), old_on_all());
    assert_eq!(step(set.clone(), &pods), ("a".into(), "".into()));
    pods.push(("a", "new", false));
    assert_eq!(step(set.clone(), &pods), ("".into(), "".into()));
    pods[4].2 = true;
    assert_eq!(step(set, &pods), ("".into(), "a-old".into()));
}

#[tokio::test(start_paused = true)]
async fn pods_follow_the_labels_and_taints_of_nodes() -> Result<()> {
    let cluster = cluster(3).await;
    cluster
        .apply(agent(
            json!({"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}),
        ))
        .await?;
    let counts = async || {
        cluster.settle().await.unwrap();
        let status = &cluster.get::<DaemonSet>("agent").await.unwrap().status;
        (
            all::<Pod>(&cluster).await.len(),
            status.number_available,
            status.number_misscheduled,
        )
    };
    assert_eq!(counts().await, (3, 3, 0));
    edit(&cluster, "simulated-1", |node: &mut Node| {
        node.metadata
            .labels
            .retain(|key, _| key != "kubernetes.io/os")
    })
    .await;
    edit(&cluster, "simulated-2", |node: &mut Node| {
        node.spec = part(tainted("own", "NoSchedule")["spec"].take())
    })
    .await;
    edit(&cluster, "simulated-3", |node: &mut Node| {
        node.spec.unschedulable = true
    })
    .await;
    assert_eq!(counts().await, (2, 1, 1));

    edit(&cluster, "agent", image).await;
    assert_eq!(counts().await, (1, 1, 0));
    let (pod, revisions) = (
        all::<Pod>(&cluster).await.remove(0),
        all::<ControllerRevision>(&cluster).await,
    );
    assert_eq!(pod.spec.node_name, "simulated-3");
    let revision = revisions
        .iter()
        .find(|it| it.label(REVISION_LABEL) == pod.label(REVISION_LABEL));
    assert_eq!(revision.map(|it| it.revision), Some(2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_keeps_failing_is_replaced_ever_more_slowly() -> Result<()> {
    let cluster = cluster(1).await;
    cluster
        .apply(agent(
            json!({"template": {"spec": {"schedulerName": BY_HAND}}}),
        ))
        .await?;
    cluster.until_quiet().await?;
    let pod = async || all::<Pod>(&cluster).await.remove(0);
    for (seconds, phase) in [
        (0, PodPhase::Pending),
        (1, PodPhase::Pending),
        (1, PodPhase::Failed),
    ] {
        finish(&cluster, &*pod().await, 1).await;
        cluster.advance(Duration::from_secs(seconds)).await;
        assert_eq!(pod().await.status.phase, phase);
    }
    assert_eq!(messages(&cluster, "FailedDaemonPod").await.len(), 2);
    Ok(())
}

/// No more than `most` pods, and once both nodes had a ready one, never fewer than `fewest` do.
fn stays_within(fewest: usize, most: usize) -> impl FnMut(&State) -> Result<(), String> + Clone {
    let mut was_whole = None;
    move |state| {
        let Some(set) = state.get::<DaemonSet>("agent") else {
            return Ok(());
        };
        let mut pods = state.list::<Pod>();
        pods.retain(|pod| pod.is_active() && pod.metadata.owner_references[0].uid == set.uid());
        let served: BTreeSet<_> = pods
            .iter()
            .filter(|pod| pod.is_ready())
            .map(|pod| node_of(pod))
            .collect();
        if served.len() == 2 && set.metadata.generation == 1 {
            was_whole = Some(set.uid().to_owned());
        }
        // Pods that are not ready are replaced all at once.
        let holds = was_whole.as_deref() != Some(set.uid())
            || (served.len() >= fewest && pods.len() <= most);
        ensure(
            holds,
            format!("{} pods serve {} nodes", pods.len(), served.len()),
        )
    }
}

#[test]
fn rollouts_keep_their_bounds_under_faults() -> Result<(), Failure> {
    for (surge, unavailable) in [(0, 1), (1, 0)] {
        Simulation::new(app(2))
            .apply(rolling(json!(surge), json!(unavailable)))
            .update("agent", image)
            .invariant(
                "surge and availability",
                stays_within(2 - unavailable, 2 + surge),
            )
            .seeds(10)
            .run()?;
    }
    Ok(())
}
