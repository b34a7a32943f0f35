//! The kind that runs pods to their end.

use trimtab::resource::LabelSelector;
use trimtab::{ObjectMeta, Resource, Time};

use super::declare::{is_unset, parts, words};
use super::{ConditionStatus, PodTemplateSpec, RestartPolicy};
use crate::columns::{job, workload as cell};
use crate::rules;

/// Runs pods until enough of them have succeeded.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "batch", version = "v1", builtin)]
#[resource(category = "all")]
#[resource(hooks = rules::JOB)]
#[resource(column(name = "Status", with = job::status))]
#[resource(column(name = "Completions", with = job::completions))]
#[resource(column(name = "Duration", with = job::duration))]
#[resource(column(name = "Containers", with = |it| cell::containers(&it.spec.template), wide))]
#[resource(column(name = "Images", with = |it| cell::images(&it.spec.template), wide))]
#[resource(column(name = "Selector", with = |it| cell::selector(&it.spec.selector.clone().unwrap_or_default()), wide))]
pub struct Job {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// What is to run, and when to give up.
    #[serde(default)]
    pub spec: JobSpec,
    /// How far it has come.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: JobStatus,
}

parts! {
    /// What a Job runs, and when it gives up. The defaults are filled in for a Job, and not for a
    /// CronJob's template.
    pub struct JobSpec as "batch.JobSpec" {
        /// What its pods are made from. Their restart policy must be `Never` or `OnFailure`.
        template: PodTemplateSpec,
        /// Chooses its pods. The server writes it, unless `manual_selector` is true.
        selector: Option<LabelSelector>,
        /// Whether the selector is the author's own.
        manual_selector: Option<bool>,
        /// The most pods at a time; 1 by default.
        parallelism: Option<i32>,
        /// How many must succeed. Without it, the first success ends the making of pods.
        completions: Option<i32>,
        /// Whether the pods are numbered.
        completion_mode: Option<CompletionMode>,
        /// While it is true, no pod runs.
        suspend: Option<bool>,
        /// It fails this long after its start.
        active_deadline_seconds: Option<i64>,
        /// It fails after more failures than this; 6 by default, and no limit with
        /// `backoff_limit_per_index`.
        backoff_limit: Option<i32>,
        /// An index fails after more failures than this.
        backoff_limit_per_index: Option<i32>,
        /// It fails once more indexes than this have.
        max_failed_indexes: Option<i32>,
        /// What the failure of a pod means.
        pod_failure_policy: Option<PodFailurePolicy>,
        /// Lets an indexed job succeed before all its indexes have.
        success_policy: Option<SuccessPolicy>,
        /// When a pod that is being deleted is replaced.
        pod_replacement_policy: Option<PodReplacementPolicy>,
        /// It is deleted this long after its end.
        ttl_seconds_after_finished: Option<i32>,
        /// Its controller. The built-in one is `kubernetes.io/job-controller`, and the default.
        managed_by: Option<String>,
    }

    /// What the failure of a Job's pod means.
    pub struct PodFailurePolicy as "batch.PodFailurePolicy" {
        /// The first that matches decides. If none does, the failure is counted.
        rules: Vec<PodFailurePolicyRule>,
    }

    /// Matches failed pods by their exit codes or by their conditions.
    pub struct PodFailurePolicyRule as "batch.PodFailurePolicyRule" {
        /// What follows from a match.
        action: PodFailurePolicyAction = PodFailurePolicyAction::Count,
        /// The exit codes that match.
        on_exit_codes: Option<PodFailurePolicyOnExitCodes>,
        /// The conditions, any of which matches.
        on_pod_conditions: Vec<PodFailurePolicyOnPodCondition>,
    }

    /// A test of the exit codes of a pod's containers. One that exited with 0 never matches.
    pub struct PodFailurePolicyOnExitCodes as "batch.PodFailurePolicyOnExitCodesRequirement" {
        /// The one container to look at; by default, all.
        container_name: Option<String>,
        /// Whether a code must be among `values`.
        operator: ExitCodesOperator = ExitCodesOperator::In,
        /// The codes, in rising order.
        values: Vec<i32>,
    }

    /// A condition that a failed pod may have.
    pub struct PodFailurePolicyOnPodCondition as "batch.PodFailurePolicyOnPodConditionsPattern" {
        /// Its type, such as `DisruptionTarget`.
        #[serde(rename = "type")]
        type_: String,
        /// Its status.
        status: ConditionStatus = ConditionStatus::True,
    }

    /// Lets an indexed Job succeed before all its indexes have.
    pub struct SuccessPolicy as "batch.SuccessPolicy" {
        /// Any one of them is enough.
        rules: Vec<SuccessPolicyRule>,
    }

    /// The indexes that must have succeeded.
    pub struct SuccessPolicyRule as "batch.SuccessPolicyRule" {
        /// Which, such as `1,3-5`.
        succeeded_indexes: Option<String>,
        /// How many, of `succeeded_indexes` if there are any.
        succeeded_count: Option<i32>,
    }

    /// How far a Job has come.
    pub struct JobStatus as "batch.JobStatus" {
        /// `Suspended`; `SuccessCriteriaMet` and then `Complete`; `FailureTarget` and then
        /// `Failed`.
        conditions: Vec<JobCondition>,
        /// When it was started, or last resumed.
        start_time: Option<Time>,
        /// When it succeeded.
        completion_time: Option<Time>,
        /// Its pods that are pending or running, and not being deleted.
        active: i32,
        /// Those of them that are ready.
        ready: Option<i32>,
        /// Its pods that are being deleted, and have not ended.
        terminating: Option<i32>,
        /// How many have succeeded.
        succeeded: i32,
        /// How many have failed.
        failed: i32,
        /// The indexes that have succeeded, such as `1,3-5`.
        completed_indexes: String,
        /// Those that have failed for good, with `backoff_limit_per_index`.
        failed_indexes: Option<String>,
        /// The pods that have ended and are not yet in the counts.
        uncounted_terminated_pods: Option<UncountedTerminatedPods>,
    }

    /// The uids of pods that have ended, and that their Job has yet to count.
    pub struct UncountedTerminatedPods as "batch.UncountedTerminatedPods" {
        /// Those that succeeded.
        succeeded: Vec<String>,
        /// Those that failed.
        failed: Vec<String>,
    }

    /// One aspect of a Job's state.
    pub struct JobCondition as "batch.JobCondition" {
        /// The aspect.
        #[serde(rename = "type")]
        type_: String,
        /// Whether it holds.
        status: ConditionStatus = ConditionStatus::Unknown,
        /// When it was last checked.
        last_probe_time: Option<Time>,
        /// When `status` last changed.
        last_transition_time: Option<Time>,
        /// Why, in one word.
        reason: String,
        /// Why, for people.
        message: String,
    }
}

words! {
    /// Whether the pods of a Job are numbered.
    pub enum CompletionMode {
        /// They are alike, and any success counts.
        #[default]
        NonIndexed = "NonIndexed",
        /// Each has an index below `completions`, and each index must succeed once.
        Indexed = "Indexed",
    }

    /// When a Job replaces a pod that is being deleted.
    pub enum PodReplacementPolicy {
        /// At once.
        #[default]
        TerminatingOrFailed = "TerminatingOrFailed",
        /// Once it has ended.
        Failed = "Failed",
    }

    /// What follows from the failure of a Job's pod.
    pub enum PodFailurePolicyAction {
        /// It counts towards the back-off limit.
        #[default]
        Count = "Count",
        /// It does not count.
        Ignore = "Ignore",
        /// Its index fails for good.
        FailIndex = "FailIndex",
        /// The job fails.
        FailJob = "FailJob",
    }

    /// How an exit code is compared with a list.
    pub enum ExitCodesOperator {
        /// It must be in it.
        #[default]
        In = "In",
        /// It must not.
        NotIn = "NotIn",
    }
}

impl Job {
    /// One that runs a pod to success. The restart policy `Always`, which no job may have, becomes
    /// `Never`.
    pub fn new(name: impl Into<String>, mut template: PodTemplateSpec) -> Self {
        if template.spec.restart_policy == RestartPolicy::Always {
            template.spec.restart_policy = RestartPolicy::Never;
        }
        let spec = JobSpec {
            template,
            ..Default::default()
        };
        Self {
            metadata: ObjectMeta::named(name),
            spec,
            ..Self::default()
        }
    }
}

impl JobStatus {
    /// The condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&JobCondition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }
}
