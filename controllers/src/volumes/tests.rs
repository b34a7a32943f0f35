use std::collections::BTreeSet;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Fault, Simulation, State, TestCluster};
use trimtab_api::{
    Node, PersistentVolume as Volume, PersistentVolumeClaim as Claim,
    PersistentVolumeClaimPhase as ClaimPhase, PersistentVolumePhase as VolumePhase, Pod, Quantity,
    StorageClass,
};

use super::matching::{claim_uid, storage};
use super::pinning::{PINNED_NODE, RELEASED_CLAIM};
use crate::test_support::*;

const HOSTNAME: &str = "kubernetes.io/hostname";

fn with_modes(mut spec: Value) -> Value {
    if spec["accessModes"].is_null() {
        spec["accessModes"] = json!(["ReadWriteOnce"]);
    }
    json!({"spec": spec})
}

fn claim(name: &str, size: &str, mut spec: Value) -> Value {
    spec["resources"] = json!({"requests": {"storage": size}});
    manifest::<Claim>(name, with_modes(spec))
}

/// It has the label `name=NAME`.
fn volume(name: &str, size: &str, mut spec: Value) -> Value {
    (spec["capacity"], spec["hostPath"]) = (json!({"storage": size}), json!({"path": "/data"}));
    let mut volume = manifest::<Volume>(name, with_modes(spec));
    volume["metadata"]["labels"] = json!({"name": name});
    volume
}

fn local_volume(name: &str, node: &str) -> Value {
    let term = json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]});
    let affinity = json!({"required": {"nodeSelectorTerms": [term]}});
    let spec = json!({"storageClassName": "late", "nodeAffinity": affinity});
    volume(name, "1Gi", spec)
}

fn late_class(provisioner: &str) -> Value {
    let fields = json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
    manifest::<StorageClass>("late", fields)
}

fn late_claim(name: &str) -> Value {
    claim(name, "1Gi", json!({"storageClassName": "late"}))
}

fn user(name: &str, claim: &str, mut spec: Value) -> Value {
    spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
    pod(name, spec)
}

async fn volume_of(cluster: &TestCluster, claim: &str) -> String {
    get::<Claim>(cluster, claim).await.spec.volume_name
}

async fn node_of(cluster: &TestCluster, pod: &str) -> String {
    get::<Pod>(cluster, pod).await.spec.node_name
}

#[tokio::test(start_paused = true)]
async fn a_claim_gets_the_smallest_volume_that_suits_it() {
    let cluster = start(app(0)).await;
    let reserved = json!({"claimRef": {"namespace": "default", "name": "expected"}});
    let volumes = [
        volume("small", "1Gi", json!({})),
        volume("large", "10Gi", json!({})),
        volume("medium", "3Gi", json!({})),
        volume("named", "20Gi", json!({})),
        volume("reserved", "2Gi", reserved),
        volume("classed", "2Gi", json!({"storageClassName": "fast"})),
        volume("block", "2Gi", json!({"volumeMode": "Block"})),
        volume("shared", "2Gi", json!({"accessModes": ["ReadOnlyMany"]})),
    ];
    apply(&cluster, volumes).await;
    let selector = json!({"selector": {"matchLabels": {"name": "large"}}});
    for (name, size, spec, bound_to) in [
        ("plain", "2Gi", json!({}), "medium"),
        ("selecting", "1Gi", selector, "large"),
        ("naming", "1Gi", json!({"volumeName": "named"}), "named"),
        ("expected", "1Gi", json!({}), "reserved"),
        (
            "fast",
            "1Gi",
            json!({"storageClassName": "fast"}),
            "classed",
        ),
        ("left", "2Gi", json!({}), ""),
    ] {
        assert_eq!(apply(&cluster, [claim(name, size, spec)]).await, "");
        let claim: Claim = get(&cluster, name).await;
        assert_eq!(claim.spec.volume_name, bound_to);
        assert_eq!(
            claim.status.phase == ClaimPhase::Bound,
            !bound_to.is_empty()
        );
    }
    let (plain, medium) = (
        get::<Claim>(&cluster, "plain").await,
        get::<Volume>(&cluster, "medium").await,
    );
    assert_eq!(plain.status.capacity, medium.spec.capacity);
    assert_eq!(claim_uid(&medium), Some(plain.uid()));
    assert_eq!(medium.status.phase, VolumePhase::Bound);
    let small: Volume = get(&cluster, "small").await;
    assert_eq!(small.status.phase, VolumePhase::Available);

    apply(&cluster, [volume("new", "2Gi", json!({}))]).await;
    assert_eq!(volume_of(&cluster, "left").await, "new");
    let mistaken = claim("mistaken", "5Gi", json!({"volumeName": "small"}));
    assert!(apply(&cluster, [mistaken]).await.contains("too small"));
    assert!(all::<StorageClass>(&cluster).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_is_in_use_outlasts_its_deletion() {
    let cluster = start(app(1)).await;
    let objects = [
        volume("disk", "1Gi", json!({})),
        claim("data", "1Gi", json!({"storageClassName": ""})),
        user("holder", "data", json!({})),
    ];
    assert_eq!(apply(&cluster, objects).await, "");
    delete::<Volume>(&cluster, "disk").await;
    delete::<Claim>(&cluster, "data").await;
    let waits = apply(&cluster, [user("late", "data", json!({}))]).await;
    for reason in ["holder uses it", "bound to a claim", "is being deleted"] {
        assert!(waits.contains(reason), "{waits}");
    }
    delete::<Pod>(&cluster, "holder").await;
    assert!(waiting(&cluster).await.contains("does not exist"));
    assert!(all::<Claim>(&cluster).await.is_empty() && all::<Volume>(&cluster).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_volume_is_reclaimed_by_its_policy_and_a_claim_can_be_lost() {
    let cluster = start(app(0)).await;
    for (policy, phase) in [
        ("Retain", VolumePhase::Released),
        ("Recycle", VolumePhase::Available),
        ("Delete", VolumePhase::Failed),
    ] {
        let name = policy.to_lowercase();
        let disk = volume(
            &name,
            "1Gi",
            json!({"persistentVolumeReclaimPolicy": policy}),
        );
        apply(
            &cluster,
            [disk, claim("data", "1Gi", json!({"volumeName": name}))],
        )
        .await;
        delete::<Claim>(&cluster, "data").await;
        waiting(&cluster).await;
        assert_eq!(get::<Volume>(&cluster, &name).await.status.phase, phase);
    }
    apply(&cluster, [claim("data", "1Gi", json!({}))]).await;
    assert_eq!(volume_of(&cluster, "data").await, "recycle");
    delete::<Volume>(&cluster, "recycle").await;
    edit(&cluster, "recycle", |it: &mut Volume| {
        it.metadata.finalizers.clear()
    })
    .await;
    assert!(
        waiting(&cluster)
            .await
            .contains("lost its PersistentVolume")
    );
    let data: Claim = get(&cluster, "data").await;
    assert_eq!(data.status.phase, ClaimPhase::Lost);
}

#[tokio::test(start_paused = true)]
async fn the_first_node_brings_a_class_whose_volumes_are_made_grown_and_deleted() {
    let cluster = start(app(0)).await;
    assert_eq!(apply(&cluster, [claim("data", "1Gi", json!({}))]).await, "");
    let node = json!({"metadata": {"labels": {"trimtab.dev/simulated": "true"}}});
    assert_eq!(
        apply(&cluster, [manifest::<Node>("simulated-1", node)]).await,
        ""
    );
    let data: Claim = get(&cluster, "data").await;
    assert_eq!(data.spec.storage_class_name.as_deref(), Some("standard"));
    assert_eq!(data.spec.volume_name, format!("pvc-{}", data.uid()));

    assert_eq!(apply(&cluster, [claim("data", "2Gi", json!({}))]).await, "");
    let sizes = [
        get::<Claim>(&cluster, "data").await.status.capacity,
        all::<Volume>(&cluster).await.remove(0).spec.capacity,
    ];
    assert_eq!(
        sizes.map(|it| storage(&it)),
        [Quantity::from_bytes(2 << 30); 2]
    );
    delete::<Claim>(&cluster, "data").await;
    cluster.settle().await.unwrap();
    assert!(all::<Volume>(&cluster).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_waits_for_its_consumer_is_bound_where_the_pod_goes() {
    let cluster = start(app(3)).await;
    let objects = [
        late_class("kubernetes.io/no-provisioner"),
        local_volume("two", "simulated-2"),
        late_claim("a"),
        late_claim("b"),
    ];
    assert_eq!(apply(&cluster, objects).await, "");
    assert_eq!(volume_of(&cluster, "a").await, "");
    apply(&cluster, [user("a", "a", json!({}))]).await;
    assert_eq!(volume_of(&cluster, "a").await, "two");
    assert_eq!(node_of(&cluster, "a").await, "simulated-2");

    let waits = apply(&cluster, [user("b", "b", json!({}))]).await;
    assert!(waits.contains("finds no volume"), "{waits}");
    assert_eq!(
        apply(&cluster, [local_volume("three", "simulated-3")]).await,
        ""
    );
    assert_eq!(node_of(&cluster, "b").await, "simulated-3");

    let elsewhere = json!({"nodeSelector": {HOSTNAME: "simulated-1"}});
    let waits = apply(&cluster, [user("c", "a", elsewhere)]).await;
    assert!(
        waits.contains("1 outside the node affinity of a volume"),
        "{waits}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_pod_is_held_by_an_unbound_claim_and_by_one_that_another_pod_has() {
    let cluster = start(app(2)).await;
    let spec = json!({"storageClassName": "", "accessModes": ["ReadWriteOncePod"]});
    let objects = [
        claim("data", "1Gi", spec.clone()),
        user("a", "data", json!({})),
    ];
    assert!(
        apply(&cluster, objects)
            .await
            .contains("\"data\" is not bound")
    );
    let objects = [volume("disk", "1Gi", spec), user("b", "data", json!({}))];
    assert!(
        apply(&cluster, objects)
            .await
            .contains("another pod has it")
    );
    assert!(get::<Pod>(&cluster, "a").await.is_ready());
    delete::<Pod>(&cluster, "a").await;
    cluster.settle().await.unwrap();
    assert!(get::<Pod>(&cluster, "b").await.is_ready());
}

#[tokio::test(start_paused = true)]
async fn a_volume_is_pinned_to_the_real_node_that_gets_its_directory() {
    let cluster = start(app(0)).await;
    for name in ["a", "b"] {
        let mut node = Node::ready(name, [("pods", Quantity::from(9))]);
        node.metadata = node.metadata.with_label(HOSTNAME, name);
        node.status.node_info.container_runtime_version = "process://1".to_owned();
        cluster.client().create(&node).await.unwrap();
    }
    let claims = ["shared", "direct"].map(|name| claim(name, "1Gi", json!({})));
    let sharing = ["p", "q", "r", "s"].map(|name| user(name, "shared", json!({})));
    let direct = user("direct", "direct", json!({"nodeName": "b"}));
    let objects = sharing.into_iter().chain(claims).chain([direct]);
    assert_eq!(apply(&cluster, objects).await, "");
    for (pod, claim) in ["p", "q", "r", "s"]
        .map(|pod| (pod, "shared"))
        .into_iter()
        .chain([("direct", "direct")])
    {
        let volume: Volume = get(&cluster, &volume_of(&cluster, claim).await).await;
        assert_eq!(
            volume.annotation(PINNED_NODE),
            Some(&*node_of(&cluster, pod).await)
        );
    }

    let (pod, claim) = (
        get::<Pod>(&cluster, "direct").await,
        get::<Claim>(&cluster, "direct").await,
    );
    let at_once = trimtab::DeleteOptions::at_once();
    cluster.client().delete_with(&pod, at_once).await.unwrap();
    delete::<Claim>(&cluster, "direct").await;
    cluster.settle().await.unwrap();
    let released = format!("{RELEASED_CLAIM}{}", claim.uid());
    assert!(
        get::<Node>(&cluster, "b")
            .await
            .annotation(&released)
            .is_some()
    );
}

fn bindings_hold(state: &State) -> Result<(), String> {
    let mut taken = BTreeSet::new();
    for claim in state.list::<Claim>() {
        let name = claim.spec.volume_name.clone();
        let volume = state.get::<Volume>(name.as_str());
        let is_mutual = volume.is_some_and(|volume| claim_uid(&volume) == Some(claim.uid()));
        if !(name.is_empty() || is_mutual && taken.insert(name)) {
            return Err(format!("{} is misbound", claim.name()));
        }
    }
    for pod in state.list::<Pod>() {
        let claim = state.get::<Claim>(pod.name());
        let allows = match claim.as_ref().map_or("", |claim| &claim.spec.volume_name) {
            "" => false,
            "local" => pod.spec.node_name == "simulated-2",
            _ => true,
        };
        if !pod.spec.node_name.is_empty() && !allows {
            return Err(format!("{} is on a node without its volume", pod.name()));
        }
    }
    Ok(())
}

#[test]
fn claims_are_bound_provisioned_and_reclaimed_under_faults() {
    let mut made = late_class("disks.example.com");
    made["metadata"]["name"] = "made".into();
    Simulation::new(app(2))
        .apply(made)
        .apply(claim("made", "1Gi", json!({"storageClassName": "made"})))
        .apply(user("made", "made", json!({})))
        .apply(late_class("kubernetes.io/no-provisioner"))
        .apply(local_volume("local", "simulated-2"))
        .apply(volume("disk", "1Gi", json!({})))
        .apply(claim("static", "1Gi", json!({"storageClassName": ""})))
        .apply(claim("grown", "1Gi", json!({})))
        .apply(late_claim("late"))
        .apply(user("late", "late", json!({})))
        .apply(user("grown", "grown", json!({})))
        .settle()
        .apply(claim("grown", "2Gi", json!({})))
        .invariant("bindings hold", bindings_hold)
        // A volume that is retained would never be bound again.
        .without(Fault::Recreation)
        .seeds(15)
        .run()
        .unwrap();
}
