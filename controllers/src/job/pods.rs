//! The pods of a Job: making them, and reading what it wrote on them.

use serde_json::json;
use trimtab::{ApiError, ApiReason, Object};
use trimtab_api::{Job, Pod};

use crate::workloads::owners::controller_uid;
use crate::workloads::templates::{part, pod_from, stem, with_fields};

/// It keeps a pod until its Job has counted it.
pub(super) const TRACKING_FINALIZER: &str = "batch.kubernetes.io/job-tracking";
/// Both an annotation and a label.
pub(super) const INDEX: &str = "batch.kubernetes.io/job-completion-index";
pub(super) const FAILURE_COUNT: &str = "batch.kubernetes.io/job-index-failure-count";
const IGNORED_FAILURE_COUNT: &str = "batch.kubernetes.io/job-index-ignored-failure-count";
const INDEX_VARIABLE: &str = "JOB_COMPLETION_INDEX";
/// The server uses no more of a `generateName`.
const MAX_PREFIX: usize = 58;

pub(super) fn is_tracked(pod: &Pod) -> bool {
    pod.metadata
        .finalizers
        .iter()
        .any(|name| name == TRACKING_FINALIZER)
}

pub(super) fn track(pod: &mut Pod) {
    if !is_tracked(pod) {
        pod.metadata.finalizers.push(TRACKING_FINALIZER.to_owned());
    }
}

pub(super) fn untrack(pod: &mut Pod) {
    pod.metadata
        .finalizers
        .retain(|name| name != TRACKING_FINALIZER);
}

/// A pod that is gone needs no more edits.
pub(super) fn unless_gone<T>(result: Result<T, ApiError>) -> Result<(), ApiError> {
    match result {
        Err(error) if !error.is(ApiReason::NotFound) => Err(error),
        _ => Ok(()),
    }
}

/// The uid of its Job, until it has ended and been counted. So a pass costs nothing for the pods
/// that are done, of which there may be 100,000.
pub(super) fn job_until_counted(pod: &Pod) -> Option<String> {
    controller_uid::<Job, Pod>(pod).filter(|_| is_tracked(pod) || !pod.status.phase.has_ended())
}

/// How often an index has failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct IndexFailures {
    pub(super) counted: usize,
    pub(super) ignored: usize,
}

impl IndexFailures {
    /// Those before this pod.
    pub(super) fn before(pod: &Pod) -> Self {
        let read = |key| {
            pod.annotation(key)
                .and_then(|text| text.parse().ok())
                .map_or(0, crate::workloads::amount)
        };
        Self {
            counted: read(FAILURE_COUNT),
            ignored: read(IGNORED_FAILURE_COUNT),
        }
    }

    pub(super) fn total(self) -> usize {
        self.counted + self.ignored
    }
}

pub(super) fn new_pod(job: &Job) -> Pod {
    let mut pod = pod_from(&job.spec.template, &job.metadata);
    track(&mut pod);
    pod
}

pub(super) fn new_indexed_pod(job: &Job, index: usize, failures: IndexFailures) -> Pod {
    let mut pod = new_pod(job);
    pod.spec = with_fields(
        &pod.spec,
        &[("hostname", &format!("{}-{index}", job.name()))],
    );
    for container in pod
        .spec
        .init_containers
        .iter_mut()
        .chain(&mut pod.spec.containers)
    {
        if container
            .env
            .iter()
            .all(|variable| variable.name != INDEX_VARIABLE)
        {
            let field = json!({"fieldPath": format!("metadata.labels['{INDEX}']")});
            container.env.push(part(
                json!({"name": INDEX_VARIABLE, "valueFrom": {"fieldRef": field}}),
            ));
        }
    }
    let (metadata, suffix) = (&mut pod.metadata, format!("-{index}-"));
    metadata.generate_name = format!("{}{suffix}", stem(job.name(), MAX_PREFIX - suffix.len()));
    metadata.labels.insert(INDEX.to_owned(), index.to_string());
    let mut annotate = |key: &str, value: usize| {
        metadata
            .annotations
            .insert(key.to_owned(), value.to_string())
    };
    annotate(INDEX, index);
    if job.spec.backoff_limit_per_index.is_some() {
        annotate(FAILURE_COUNT, failures.counted);
        if failures.ignored > 0 {
            annotate(IGNORED_FAILURE_COUNT, failures.ignored);
        }
    }
    pod
}
