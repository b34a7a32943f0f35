use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::{Failure, Simulation, State, TestCluster};
use trimtab::{DeleteOptions, Propagation};
use trimtab_api::{Job, JobStatus, Pod, PodPhase, PodStatus};

use super::backoff::{self, Failures};
use super::indexes::Indexes;
use super::plan::Plan;
use super::pods::{FAILURE_COUNT, INDEX, IndexFailures, is_tracked, new_indexed_pod, new_pod};
use crate::workloads::fixtures::*;

fn work(spec: Value) -> Value {
    let template = merged(
        template("work"),
        json!({"spec": {"restartPolicy": "Never", "schedulerName": BY_HAND}}),
    );
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "work"}, "spec": merged(json!({"template": template}), spec)})
}

fn indexed(completions: u32, spec: Value) -> Value {
    work(merged(
        json!({"completionMode": "Indexed", "completions": completions, "parallelism": completions}),
        spec,
    ))
}

fn named(name: &str, mut pod: Pod, status: PodStatus) -> Arc<Pod> {
    (pod.metadata.name, pod.metadata.uid) = (name.to_owned(), name.to_owned());
    Arc::new(Pod { status, ..pod })
}

fn of_index(job: &Job, index: usize, status: PodStatus) -> Arc<Pod> {
    named(
        &format!("pod-{index}"),
        new_indexed_pod(job, index, IndexFailures::default()),
        status,
    )
}

/// At second 100.
fn plan(job: &Job, pods: &[Arc<Pod>]) -> Plan {
    super::plan::plan(job, pods, &mut Failures::default(), at(100))
}

fn conditions(status: &JobStatus) -> Vec<String> {
    status
        .conditions
        .iter()
        .map(|it| format!("{} {}", it.type_, it.reason))
        .collect()
}

async fn status(cluster: &TestCluster) -> JobStatus {
    cluster.get::<Job>("work").await.unwrap().status.clone()
}

async fn active(cluster: &TestCluster) -> Vec<Arc<Pod>> {
    all::<Pod>(cluster)
        .await
        .into_iter()
        .filter(|pod| pod.is_active())
        .collect()
}

async fn running(job: Value) -> TestCluster {
    let cluster = cluster(0).await;
    cluster.apply(job).await.unwrap();
    cluster.settle().await.unwrap();
    cluster
}

#[test]
fn indexes_merge_into_runs_and_bad_text_is_left_out() {
    let mut indexes = Indexes::parse("7-99999999999,x,3-1,-4,0,,4,2", 10);
    assert_eq!(indexes.to_string(), "0,2,4,7-9");
    indexes.insert(3);
    indexes.insert(8);
    assert_eq!(
        (indexes.to_string().as_str(), indexes.count()),
        ("0,2-4,7-9", 7)
    );
    assert_eq!(indexes.absent().take(4).collect::<Vec<_>>(), [1, 5, 6, 10]);
    assert_eq!(Indexes::parse("0-5", 2).to_string(), "0,1");
}

#[test]
fn the_delay_doubles_up_to_ten_minutes_and_a_success_ends_it() {
    let delays = [0, 1, 2, 6, 7, 99]
        .map(|count| backoff::wait(count, at(0), at(0)).map_or(0, |wait| wait.left.as_secs()));
    assert_eq!(delays, [0, 10, 20, 320, 600, 600]);
    let job = unchecked(work(json!({"completions": 5})));
    let pod = |name, code, second| named(name, new_pod(&job), exited(code, at(second)));
    let mut pods = vec![pod("a", 1, 90), pod("b", 1, 95)];
    assert_eq!(
        plan(&job, &pods).backoff.unwrap().left,
        Duration::from_secs(15)
    );
    pods.push(pod("c", 0, 96));
    assert_eq!(plan(&job, &pods).create.len(), 1);
}

#[test]
fn a_pod_that_is_being_deleted_is_replaced_as_the_policy_says() {
    for (policy, count) in [("TerminatingOrFailed", 1), ("Failed", 0)] {
        let job = unchecked(work(json!({"podReplacementPolicy": policy})));
        let mut pod = new_pod(&job);
        pod.metadata.deletion_timestamp = Some(at(0));
        let plan = plan(&job, &[named("a", pod, ready_since(0))]);
        let failed = plan.status.uncounted_terminated_pods.unwrap().failed;
        assert_eq!([plan.create.len(), failed.len()], [count; 2]);
        assert_eq!((plan.status.active, plan.status.terminating), (0, Some(1)));
    }
}

#[test]
fn the_first_rule_that_matches_says_what_a_failure_means() {
    let rule = |action: &str, operator: &str, code: i32| json!({"action": action, "onExitCodes": {"operator": operator, "values": [code]}});
    let rules = [
        rule("Ignore", "In", 1),
        rule("FailIndex", "In", 2),
        rule("FailJob", "NotIn", 3),
    ];
    let job = unchecked(indexed(
        2,
        json!({"backoffLimitPerIndex": 1, "podFailurePolicy": {"rules": rules}}),
    ));
    let after = |code| plan(&job, &[of_index(&job, 0, exited(code, at(0)))]);
    assert_eq!(after(1).create[0].annotation(FAILURE_COUNT), Some("0"));
    assert_eq!(after(3).create[0].annotation(FAILURE_COUNT), Some("1"));
    assert_eq!(
        (
            after(2).status.failed_indexes.unwrap().as_str(),
            after(2).create.len()
        ),
        ("0", 1)
    );
    assert_eq!(
        after(4).status.conditions[0].message,
        "Container main for pod default/pod-0 failed with exit code 4 matching FailJob rule at index 2"
    );
}

#[test]
fn a_success_policy_stops_the_other_pods_without_failing_them() {
    let rules =
        json!([{"succeededIndexes": "0,1"}, {"succeededIndexes": "1-3", "succeededCount": 2}]);
    let job = unchecked(indexed(4, json!({"successPolicy": {"rules": rules}})));
    let with = |done: [usize; 2]| {
        let pod = |index| {
            of_index(
                &job,
                index,
                if done.contains(&index) {
                    exited(0, at(0))
                } else {
                    ready_since(0)
                },
            )
        };
        plan(&job, &[0, 1, 2, 3].map(pod))
    };
    assert!(with([0, 2]).status.conditions.is_empty());
    let met = with([1, 3]);
    assert_eq!(met.status.conditions[0].message, "Matched rules at index 1");
    assert_eq!(names(&met.discard), ["pod-0", "pod-2"]);
    assert!(
        met.status
            .uncounted_terminated_pods
            .unwrap()
            .failed
            .is_empty()
    );
}

#[test]
fn restarts_in_place_count_towards_the_limit() {
    let job = unchecked(work(
        json!({"backoffLimit": 2, "template": {"spec": {"restartPolicy": "OnFailure"}}}),
    ));
    let after = |restarts: i32| {
        let status = json!({"phase": "Running", "containerStatuses": [{"restartCount": restarts}]});
        conditions(
            &plan(
                &job,
                &[named(
                    "a",
                    new_pod(&job),
                    serde_json::from_value(status).unwrap(),
                )],
            )
            .status,
        )
    };
    assert!(after(1).is_empty());
    assert_eq!(after(2), ["FailureTarget BackoffLimitExceeded"]);
}

#[test]
fn an_index_keeps_one_pod_and_survives_a_long_name_or_a_bad_spec() {
    let mut job: Job = unchecked(indexed(2, json!({})));
    let twin = named(
        "twin",
        new_indexed_pod(&job, 0, IndexFailures::default()),
        PodStatus::default(),
    );
    let pods = [
        twin,
        of_index(&job, 0, ready_since(0)),
        of_index(&job, 2, PodStatus::default()),
    ];
    assert_eq!(names(&plan(&job, &pods).discard), ["twin", "pod-2"]);
    job.metadata.name = "a".repeat(61);
    assert_eq!(
        plan(&job, &[]).create[1].metadata.generate_name,
        format!("{}-1-", "a".repeat(55))
    );
    let bad = json!({"completions": -1, "parallelism": -1, "backoffLimit": -1, "activeDeadlineSeconds": i64::MAX});
    assert_eq!(
        conditions(&plan(&unchecked(indexed(0, bad)), &[]).status)[1],
        "Complete CompletionsReached"
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_its_completions_and_goes_after_its_time_to_live() -> Result<()> {
    let spec = json!({"parallelism": 2, "ttlSecondsAfterFinished": 60, "template": {"spec": {"schedulerName": "default-scheduler"}}});
    let cluster = cluster(1).await;
    cluster.apply(indexed(3, spec)).await?;
    cluster.settle().await?;
    let (status, pods) = (status(&cluster).await, all::<Pod>(&cluster).await);
    assert_eq!(
        conditions(&status),
        [
            "SuccessCriteriaMet CompletionsReached",
            "Complete CompletionsReached"
        ]
    );
    assert_eq!(
        (
            status.completed_indexes.as_str(),
            status.succeeded,
            pods.len()
        ),
        ("0-2", 3, 3)
    );
    assert!(status.completion_time.is_some() && !pods.iter().any(|pod| is_tracked(pod)));
    assert_eq!(json!(pods[2].spec)["hostname"], "work-2");
    assert_eq!(
        pods[2].spec.containers[0].env[0].name,
        "JOB_COMPLETION_INDEX"
    );
    assert_eq!(messages(&cluster, "Completed").await, ["Job completed"]);
    cluster.advance(Duration::from_secs(50)).await;
    assert_eq!(all::<Job>(&cluster).await.len(), 1);
    cluster.advance(Duration::from_secs(15)).await;
    assert_eq!(
        (
            all::<Job>(&cluster).await.len(),
            all::<Pod>(&cluster).await.len()
        ),
        (0, 0)
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_job_backs_off_and_then_fails_with_the_pods_that_it_stops() {
    let cluster = running(work(
        json!({"completions": 2, "parallelism": 2, "backoffLimit": 1}),
    ))
    .await;
    finish(&cluster, &active(&cluster).await[0], 1).await;
    cluster.advance(Duration::from_secs(8)).await;
    assert_eq!(
        (status(&cluster).await.failed, active(&cluster).await.len()),
        (1, 1)
    );
    cluster.settle().await.unwrap();
    finish(&cluster, &active(&cluster).await[1], 1).await;
    let status = status(&cluster).await;
    assert_eq!(
        conditions(&status),
        [
            "FailureTarget BackoffLimitExceeded",
            "Failed BackoffLimitExceeded"
        ]
    );
    assert_eq!(
        (status.failed, status.active, status.completion_time),
        (3, 0, None)
    );
    assert_eq!(all::<Pod>(&cluster).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_suspension_fails_no_pod_and_starts_the_deadline_anew() {
    let cluster = running(work(json!({"activeDeadlineSeconds": 100}))).await;
    edit(&cluster, "work", |job: &mut Job| {
        job.spec.suspend = Some(true)
    })
    .await;
    cluster.advance(Duration::from_secs(500)).await;
    assert_eq!(
        conditions(&status(&cluster).await),
        ["Suspended JobSuspended"]
    );
    assert_eq!(
        (
            all::<Pod>(&cluster).await.len(),
            status(&cluster).await.failed
        ),
        (0, 0)
    );
    edit(&cluster, "work", |job: &mut Job| {
        job.spec.suspend = Some(false)
    })
    .await;
    cluster.advance(Duration::from_secs(95)).await;
    assert_eq!(status(&cluster).await.active, 1);
    cluster.advance(Duration::from_secs(10)).await;
    assert_eq!(
        conditions(&status(&cluster).await),
        [
            "Suspended JobResumed",
            "FailureTarget DeadlineExceeded",
            "Failed DeadlineExceeded"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn no_pod_keeps_the_finalizer_of_a_deleted_job() -> Result<()> {
    for (propagation, left) in [
        (Propagation::Background, 0),
        (Propagation::Foreground, 0),
        (Propagation::Orphan, 1),
    ] {
        let cluster = running(work(json!({}))).await;
        assert!(is_tracked(&active(&cluster).await[0]));
        let mut options = DeleteOptions::default();
        options.propagation = Some(propagation);
        cluster
            .client()
            .delete_with(&*cluster.get::<Job>("work").await?, options)
            .await?;
        cluster.settle().await?;
        let pods = all::<Pod>(&cluster).await;
        assert_eq!((pods.len(), all::<Job>(&cluster).await.len()), (left, 0));
        assert!(!pods.iter().any(|pod| is_tracked(pod)));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_job_of_another_manager_is_left_alone() {
    let cluster = running(work(json!({"managedBy": "example.com/queue"}))).await;
    assert_eq!(
        (status(&cluster).await, all::<Pod>(&cluster).await.len()),
        (JobStatus::default(), 0)
    );
}

/// Ends each pod: index 0 always fails, index 1 fails once, and all else succeeds.
#[derive(Controller)]
#[controller(resource = Pod, only = Pod::is_active)]
struct Programs {
    status: StatusWriter<Pod>,
}

impl Handle for Programs {
    async fn handle(&self, pod: &Pod) -> Result<Outcome> {
        let fails = matches!(
            (pod.annotation(INDEX), pod.annotation(FAILURE_COUNT)),
            (Some("0"), _) | (Some("1"), Some("0"))
        );
        let ended = exited(fails.into(), Time::now());
        self.status
            .update(pod, |status| status.clone_from(&ended))
            .await?;
        Ok(Outcome::done())
    }
}

fn no_index_runs_twice(state: &State) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    let pods = state.list::<Pod>();
    let mut runs = pods
        .iter()
        .filter(|pod| pod.status.phase != PodPhase::Failed && !pod.metadata.is_deleting());
    runs.try_for_each(|pod| {
        ensure(
            seen.insert((&pod.metadata.owner_references[0].uid, pod.annotation(INDEX))),
            pod.name(),
        )
    })
}

/// The counts never exceed the pods that have ended, and equal them in the end.
fn counts_each_pod_once() -> impl FnMut(&State) -> Result<(), String> + Clone {
    let mut ends = BTreeMap::new();
    move |state| {
        for pod in state
            .list::<Pod>()
            .iter()
            .filter(|pod| pod.status.phase.has_ended())
        {
            ends.insert(
                pod.uid().to_owned(),
                (
                    pod.metadata.owner_references[0].uid.clone(),
                    pod.status.phase,
                ),
            );
        }
        let Some(job) = state.get::<Job>("work") else {
            return Ok(());
        };
        let ended = |phase| {
            ends.values()
                .filter(|(owner, end)| owner == job.uid() && *end == phase)
                .count() as i32
        };
        let (counted, ended) = (
            [job.status.succeeded, job.status.failed],
            [PodPhase::Succeeded, PodPhase::Failed].map(ended),
        );
        let holds = match super::end_of(&job) {
            Some(_) => counted == ended,
            None => counted[0] <= ended[0] && counted[1] <= ended[1],
        };
        ensure(
            holds,
            format!("{counted:?} are counted, and {ended:?} have ended"),
        )
    }
}

fn simulation(job: Value) -> Simulation {
    Simulation::new(app(0).controller::<Programs>())
        .apply(job)
        .invariant("each pod counts once", counts_each_pod_once())
}

#[test]
fn each_pod_counts_once_whenever_the_controller_crashes() -> Result<(), Failure> {
    simulation(work(json!({"completions": 2}))).crash_at_every_write()
}

#[test]
fn each_pod_counts_once_under_faults() -> Result<(), Failure> {
    simulation(work(json!({"completions": 3, "parallelism": 2})))
        .seeds(15)
        .run()
}

#[test]
fn indexes_fail_on_their_own_and_none_runs_twice_under_faults() -> Result<(), Failure> {
    simulation(indexed(3, json!({"backoffLimitPerIndex": 1})))
        .settle()
        .act("look at the end", |cluster| async move {
            let status = &Job::client(&cluster).get("work").await?.unwrap().status;
            assert_eq!(conditions(status)[1], "Failed FailedIndexes");
            assert_eq!(
                (
                    status.completed_indexes.as_str(),
                    status.failed_indexes.as_deref(),
                    status.failed
                ),
                ("1,2", Some("0"), 3)
            );
            Ok(())
        })
        .update("work", |job: &mut Job| {
            job.spec.ttl_seconds_after_finished = Some(0)
        })
        .invariant("no index runs twice", no_index_runs_twice)
        .seeds(15)
        .run()
}
