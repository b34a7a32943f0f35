use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Fault, Simulation, State, TestCluster};
use trimtab::{DeleteOptions, Propagation};
use trimtab_api::{
    ControllerRevision, PersistentVolumeClaim, Pod, PodPhase, PodStatus, StatefulSet,
};

use super::claims::new_claim;
use super::identity::{INDEX_LABEL, NAME_LABEL, Version, new_pod, ordinal_of};
use super::plan::{Observed, Plan};
use crate::workloads::BURST;
use crate::workloads::availability::Availability;
use crate::workloads::fixtures::*;
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::REVISION_LABEL;

fn db(spec: Value) -> Value {
    set_manifest(
        "StatefulSet",
        "db",
        merged(json!({"serviceName": "peers"}), spec),
    )
}

/// The pods name their node, so they run although nothing binds their claims.
fn with_claim(spec: Value) -> Value {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let more = json!({
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        "template": {"spec": {"nodeName": "simulated-1"}},
    });
    db(merged(spec, more))
}

fn pod(set: &StatefulSet, ordinal: u32, revision: &str, status: PodStatus) -> Arc<Pod> {
    let version = Version {
        name: revision,
        template: &set.spec.template,
    };
    let mut pod = new_pod(set, ordinal, version);
    pod.metadata.uid = format!("pod-{ordinal}");
    Arc::new(Pod { status, ..pod })
}

fn ready(set: &StatefulSet, ordinal: u32, revision: &str) -> Arc<Pod> {
    pod(set, ordinal, revision, ready_since(0))
}

/// At second 100, while it rolls from `old` to `new`.
fn plan(set: &StatefulSet, pods: &[Arc<Pod>], claims: &[PersistentVolumeClaim]) -> Plan {
    let [current, update] = ["old", "new"].map(|name| Version {
        name,
        template: &set.spec.template,
    });
    Observed {
        set,
        pods: pods
            .iter()
            .map(|pod| (ordinal_of(set, pod).unwrap(), pod))
            .collect(),
        current,
        update,
        current_replicas: 0,
        availability: Availability::new(set.spec.min_ready_seconds, at(100)),
        replacements: &Replacements::default(),
        claim: &|name| {
            claims
                .iter()
                .find(|claim| claim.name() == name)
                .cloned()
                .map(Arc::new)
        },
        is_taken: &|_| false,
    }
    .plan()
}

fn created(plan: &Plan) -> Vec<(&str, &str)> {
    plan.create
        .iter()
        .map(|pod| (pod.name(), pod.label(REVISION_LABEL).unwrap()))
        .collect()
}

fn image(image: &'static str) -> impl Fn(&mut StatefulSet) + Clone {
    move |set| set.spec.template.spec.containers[0].image = image.to_owned()
}

async fn images(cluster: &TestCluster) -> Vec<String> {
    all::<Pod>(cluster)
        .await
        .iter()
        .map(|pod| pod.spec.containers[0].image.clone())
        .collect()
}

#[test]
fn in_order_a_pod_waits_until_the_one_before_is_available() {
    let set = unchecked(db(
        json!({"replicas": 3, "minReadySeconds": 10, "ordinals": {"start": 5}}),
    ));
    assert_eq!(created(&plan(&set, &[], &[])), [("db-5", "new")]);
    let young = plan(&set, &[pod(&set, 5, "new", ready_since(96))], &[]);
    assert!(young.create.is_empty());
    assert_eq!(young.progress.next_available, Some(Duration::from_secs(6)));
    assert_eq!(
        created(&plan(&set, &[ready(&set, 5, "new")], &[])),
        [("db-6", "new")]
    );
}

#[test]
fn in_parallel_a_pass_is_bounded_whatever_the_spec_says() {
    let spec = |replicas: i32| json!({"replicas": replicas, "podManagementPolicy": "Parallel", "ordinals": {"start": i32::MAX}, "updateStrategy": {"rollingUpdate": {"partition": i32::MAX}}});
    assert_eq!(
        plan(&unchecked(db(spec(i32::MAX))), &[], &[]).create.len(),
        BURST
    );
    let set = unchecked(db(spec(-1)));
    let shrunk = plan(&set, &[ready(&set, 0, "new"), ready(&set, 1, "new")], &[]);
    assert_eq!(names(&shrunk.delete), ["db-1", "db-0"]);
}

#[test]
fn in_order_it_shrinks_from_the_top_and_past_no_sick_pod() {
    let set = unchecked(db(json!({"replicas": 1})));
    let [well, sick] = [ready_since(0), PodStatus::default()]
        .map(|status| [0, 1, 2].map(|ordinal| pod(&set, ordinal, "new", status.clone())));
    assert_eq!(names(&plan(&set, &well, &[]).delete), ["db-2"]);
    for pods in [
        [&sick[0], &well[1], &well[2]],
        [&well[0], &sick[1], &sick[2]],
    ] {
        assert!(plan(&set, &pods.map(Arc::clone), &[]).delete.is_empty());
    }
}

#[test]
fn below_the_partition_a_pod_keeps_its_revision() {
    let strategy = json!({"rollingUpdate": {"partition": 1}});
    let set = unchecked(db(
        json!({"replicas": 2, "podManagementPolicy": "Parallel", "ordinals": {"start": 3}, "updateStrategy": strategy}),
    ));
    assert_eq!(
        created(&plan(&set, &[], &[])),
        [("db-3", "old"), ("db-4", "new")]
    );
    let first = plan(&set, &[ready(&set, 3, "old"), ready(&set, 4, "old")], &[]);
    assert_eq!(names(&first.delete), ["db-4"]);
    let last = plan(&set, &[ready(&set, 3, "old"), ready(&set, 4, "new")], &[]);
    assert_eq!((last.delete.len(), last.progress.lack), (0, None));
}

#[test]
fn a_pod_never_gets_a_claim_that_its_predecessor_is_taking_along() {
    let set: StatefulSet = unchecked(with_claim(json!({})));
    let mut claim = new_claim(&set, &set.spec.volume_claim_templates[0], "db-0");
    assert_eq!(plan(&set, &[], &[claim.clone()]).create.len(), 1);
    claim
        .metadata
        .owner_references
        .push(ready(&set, 0, "new").owner_reference());
    let blocked = plan(&set, &[], &[claim]);
    assert!(blocked.create.is_empty());
    assert_eq!(
        blocked.progress.lack.unwrap(),
        "claim data-db-0 has yet to go"
    );
}

#[tokio::test(start_paused = true)]
async fn pods_have_their_identity_and_claims_go_as_the_policy_says() -> Result<()> {
    let cluster = TestCluster::start(app(1).controller::<Unprotect>()).await?;
    for (when_scaled, when_deleted, left) in [
        ("Delete", "Delete", [1, 0]),
        ("Retain", "Delete", [2, 0]),
        ("Delete", "Retain", [1, 1]),
        ("Retain", "Retain", [2, 2]),
    ] {
        let policy = json!({"whenScaled": when_scaled, "whenDeleted": when_deleted});
        cluster
            .apply(with_claim(
                json!({"replicas": 2, "persistentVolumeClaimRetentionPolicy": policy}),
            ))
            .await?;
        cluster.settle().await?;
        let pod = cluster.get::<Pod>("db-1").await?;
        assert_eq!(
            [pod.label(NAME_LABEL), pod.label(INDEX_LABEL)],
            [Some("db-1"), Some("1")]
        );
        let spec = json!(pod.spec);
        assert_eq!([&spec["hostname"], &spec["subdomain"]], ["db-1", "peers"]);
        assert_eq!(
            spec["volumes"],
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-1"}}])
        );
        assert_eq!(
            cluster
                .get::<PersistentVolumeClaim>("data-db-1")
                .await?
                .label("app"),
            Some("app")
        );

        let left_over = async || {
            cluster.settle().await.unwrap();
            all::<PersistentVolumeClaim>(&cluster).await.len()
        };
        edit(&cluster, "db", |set: &mut StatefulSet| {
            set.spec.replicas = 1
        })
        .await;
        let after_scaling = left_over().await;
        cluster
            .client()
            .delete(&*cluster.get::<StatefulSet>("db").await?)
            .await?;
        assert_eq!([after_scaling, left_over().await], left, "{policy}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn revisions_are_patches_that_an_undo_renumbers_and_the_limit_prunes() -> Result<()> {
    let (cluster, name) = (cluster(1).await, "a".repeat(60));
    cluster
        .apply(set_manifest(
            "StatefulSet",
            &name,
            json!({"replicas": 2, "revisionHistoryLimit": 1}),
        ))
        .await?;
    for next in ["app:2", "app:3", "app:2"] {
        cluster.settle().await?;
        edit(&cluster, &name, image(next)).await;
    }
    cluster.settle().await?;
    assert_eq!(images(&cluster).await, ["app:2"; 2]);
    let mut revisions = all::<ControllerRevision>(&cluster).await;
    revisions.sort_by_key(|it| it.revision);
    assert_eq!(
        revisions.iter().map(|it| it.revision).collect::<Vec<_>>(),
        [3, 4]
    );
    let set = cluster.get::<StatefulSet>(name.as_str()).await?;
    let template = merged(json!(set.spec.template), json!({"$patch": "replace"}));
    assert_eq!(revisions[1].data, json!({"spec": {"template": template}}));
    assert_eq!(
        [&set.status.current_revision, &set.status.update_revision],
        [revisions[1].name(); 2]
    );
    assert_eq!(
        [set.status.current_replicas, set.status.available_replicas],
        [2, 2]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn on_delete_updates_a_pod_that_fails_and_slows_down_if_it_goes_on() -> Result<()> {
    let cluster = cluster(0).await;
    let spec = json!({"replicas": 2, "podManagementPolicy": "Parallel", "updateStrategy": {"type": "OnDelete"}, "template": {"spec": {"schedulerName": BY_HAND}}});
    cluster.apply(db(spec)).await?;
    assert!(cluster.until_quiet().await?[0].contains("pod db-0 is not ready"));
    edit(&cluster, "db", image("app:2")).await;
    cluster.until_quiet().await?;
    finish(&cluster, &*cluster.get::<Pod>("db-0").await?, 1).await;
    assert_eq!(images(&cluster).await, ["app:2", "app:1"]);
    finish(&cluster, &*cluster.get::<Pod>("db-0").await?, 1).await;
    assert_eq!(
        cluster.get::<Pod>("db-0").await?.status.phase,
        PodPhase::Failed
    );
    cluster.advance(Duration::from_secs(1)).await;
    assert_eq!(
        cluster.get::<Pod>("db-0").await?.status.phase,
        PodPhase::Pending
    );
    assert_eq!(
        messages(&cluster, "RecreatingFailedPod").await,
        ["StatefulSet default/db is recreating failed Pod db-0"]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_new_set_adopts_what_the_last_one_orphaned_and_steps_around_a_taken_name() -> Result<()> {
    let cluster = cluster(1).await;
    let orphan = async || {
        let mut options = DeleteOptions::default();
        options.propagation = Some(Propagation::Orphan);
        cluster
            .client()
            .delete_with(&*cluster.get::<StatefulSet>("db").await?, options)
            .await?;
        cluster.settle().await
    };
    cluster.apply(db(json!({}))).await?;
    cluster
        .apply(merged(
            template("app"),
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-01"}}),
        ))
        .await?;
    cluster.settle().await?;
    let before = cluster.get::<Pod>("db-0").await?;
    orphan().await?;
    cluster.apply(db(json!({}))).await?;
    cluster.settle().await?;
    let (set, pods) = (
        cluster.get::<StatefulSet>("db").await?,
        all::<Pod>(&cluster).await,
    );
    assert_eq!(pods[0].uid(), before.uid());
    assert_eq!(pods[0].metadata.owner_references, [set.owner_reference()]);
    assert!(pods[1].metadata.owner_references.is_empty());

    edit(
        &cluster,
        &set.status.update_revision,
        |it: &mut ControllerRevision| it.metadata.labels.clear(),
    )
    .await;
    cluster.settle().await?;
    let status = &cluster.get::<StatefulSet>("db").await?.status;
    assert_eq!(
        (status.collision_count, status.updated_replicas),
        (Some(1), 1)
    );
    Ok(())
}

/// Once `ready` pods have been ready together, a rollout takes one at a time.
fn loses_one_at_most(ready: usize) -> impl FnMut(&State) -> Result<(), String> + Clone {
    let mut was_whole = None;
    move |state| {
        let Some(set) = state.get::<StatefulSet>("db") else {
            return Ok(());
        };
        let is_up = |pod: &&Arc<Pod>| {
            pod.is_active() && pod.is_ready() && pod.metadata.owner_references[0].uid == set.uid()
        };
        let count = state.list::<Pod>().iter().filter(is_up).count();
        if count >= ready {
            was_whole = Some(set.uid().to_owned());
        }
        ensure(
            was_whole.as_deref() != Some(set.uid()) || count + 1 >= ready,
            format!("{count} are ready"),
        )
    }
}

#[test]
fn a_rollout_takes_one_pod_at_a_time_under_faults() -> Result<(), Failure> {
    Simulation::new(app(1))
        .apply(db(json!({"replicas": 3})))
        .update("db", image("app:2"))
        .invariant("one at a time", loses_one_at_most(3))
        .seeds(12)
        .run()
}

#[test]
fn a_pod_always_has_its_claim_under_faults() -> Result<(), Failure> {
    let scale = |replicas| move |set: &mut StatefulSet| set.spec.replicas = replicas;
    let policy = json!({"whenScaled": "Delete", "whenDeleted": "Delete"});
    Simulation::new(app(1).controller::<Unprotect>())
        .apply(with_claim(json!({"replicas": 2, "podManagementPolicy": "Parallel", "persistentVolumeClaimRetentionPolicy": policy})))
        .update("db", scale(1))
        .update("db", scale(2))
        .invariant("a pod has its claim", |state| {
            let set = state.get::<StatefulSet>("db");
            let is_kept = |pod: &Pod| pod.is_active() && set.as_ref().is_some_and(|set| pod.metadata.owner_references[0].uid == set.uid());
            let has_claim = |pod: &Pod| state.get::<PersistentVolumeClaim>(format!("data-{}", pod.name()).as_str()).is_some_and(|claim| !claim.metadata.is_deleting());
            state.list::<Pod>().iter().try_for_each(|pod| ensure(!is_kept(pod) || has_claim(pod), pod.name()))
        })
        .seeds(12)
        .run()
}

#[test]
fn orphaned_claims_outlive_their_set_under_faults() -> Result<(), Failure> {
    let policy = json!({"whenDeleted": "Delete"});
    let set = with_claim(json!({"replicas": 2, "persistentVolumeClaimRetentionPolicy": policy}));
    // Few seeds meet the race, which needs a watch that lags. Other faults would thin them out.
    let others = [
        Fault::CrashBefore,
        Fault::CrashAfter,
        Fault::LeaderChange,
        Fault::LostReply,
        Fault::Refusal,
        Fault::Conflict,
        Fault::DroppedWatch,
        Fault::Hurry,
        Fault::Recreation,
    ];
    let simulation = Simulation::new(app(1).controller::<Unprotect>());
    others
        .into_iter()
        .fold(simulation, Simulation::without)
        .apply(set)
        .settle()
        .act("orphan", |cluster| async move {
            let sets = StatefulSet::client(&cluster);
            let mut orphan = DeleteOptions::default();
            orphan.propagation = Some(Propagation::Orphan);
            Ok(sets
                .delete_with(&sets.get("db").await?.unwrap(), orphan)
                .await?)
        })
        .settle()
        .act("count the claims", |cluster| async move {
            let claims = PersistentVolumeClaim::client(&cluster)
                .list(Query::all())
                .await?;
            assert_eq!(
                claims
                    .items
                    .iter()
                    .filter(|it| !it.metadata.is_deleting())
                    .count(),
                2
            );
            Ok(())
        })
        .ignore_objects::<PersistentVolumeClaim>(|_| true)
        .ignore_objects::<Pod>(|_| true)
        .ignore_objects::<ControllerRevision>(|_| true)
        .seeds(500)
        .run()
}

/// Stands in for the controller that protects claims.
#[derive(Controller)]
#[controller(resource = PersistentVolumeClaim)]
struct Unprotect {
    claims: Client<PersistentVolumeClaim>,
}

impl Handle for Unprotect {
    async fn handle(&self, _: &PersistentVolumeClaim) -> Result<Outcome> {
        Ok(Outcome::done())
    }

    async fn finalize(&self, claim: &PersistentVolumeClaim) -> Result<Outcome> {
        self.claims
            .update(claim, |it| it.metadata.finalizers.clear())
            .await?;
        Ok(Outcome::done())
    }
}
