//! What the failure of a pod means to its Job.

use trimtab::{Meta, Object};
use trimtab_api::{
    ExitCodesOperator, Job, Pod, PodFailurePolicyAction, PodFailurePolicyOnExitCodes,
    PodFailurePolicyRule, PodPhase, PodReplacementPolicy,
};

/// Whether a pod that is being deleted keeps its place until it has ended.
pub(super) fn awaits_end(job: &Job) -> bool {
    job.spec.pod_failure_policy.is_some()
        || job.spec.pod_replacement_policy == Some(PodReplacementPolicy::Failed)
}

pub(super) fn has_failed(job: &Job, pod: &Pod) -> bool {
    match pod.status.phase {
        PodPhase::Failed => true,
        PodPhase::Succeeded => false,
        _ => pod.metadata.is_deleting() && !awaits_end(job),
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Consequence {
    Count,
    Ignore,
    FailIndex,
    /// With the message of the Job's conditions.
    FailJob(String),
}

/// The first rule that matches decides, unless its action is unknown.
pub(super) fn consequence(job: &Job, pod: &Pod) -> Consequence {
    let rules = job
        .spec
        .pod_failure_policy
        .iter()
        .flat_map(|policy| &policy.rules);
    let decide = |(place, rule): (usize, &PodFailurePolicyRule)| {
        let what = matched(rule, pod)?;
        match rule.action {
            PodFailurePolicyAction::Count => Some(Consequence::Count),
            PodFailurePolicyAction::Ignore => Some(Consequence::Ignore),
            PodFailurePolicyAction::FailIndex => Some(Consequence::FailIndex),
            PodFailurePolicyAction::FailJob => Some(Consequence::FailJob(format!(
                "{what} matching FailJob rule at index {place}"
            ))),
            _ => None,
        }
    };
    rules
        .enumerate()
        .find_map(decide)
        .unwrap_or(Consequence::Count)
}

/// What the rule matches in the pod, in words.
fn matched(rule: &PodFailurePolicyRule, pod: &Pod) -> Option<String> {
    if let Some(codes) = &rule.on_exit_codes {
        let (container, code) = matched_exit(codes, pod)?;
        return Some(format!(
            "Container {container} for pod {} failed with exit code {code}",
            pod.key()
        ));
    }
    let condition = pod.status.conditions.iter().find(|condition| {
        let mut patterns = rule.on_pod_conditions.iter();
        patterns
            .any(|pattern| pattern.type_ == condition.type_ && pattern.status == condition.status)
    })?;
    Some(format!(
        "Pod {} has condition {}",
        pod.key(),
        condition.type_
    ))
}

fn matched_exit<'a>(codes: &PodFailurePolicyOnExitCodes, pod: &'a Pod) -> Option<(&'a str, i32)> {
    let containers = pod
        .status
        .container_statuses
        .iter()
        .chain(&pod.status.init_container_statuses);
    let mut containers = containers.filter(|it| {
        codes
            .container_name
            .as_ref()
            .is_none_or(|name| *name == it.name)
    });
    containers.find_map(|container| {
        let code = container.state.terminated.as_ref()?.exit_code;
        let needed = if codes.values.contains(&code) {
            ExitCodesOperator::In
        } else {
            ExitCodesOperator::NotIn
        };
        (code != 0 && codes.operator == needed).then_some((container.name.as_str(), code))
    })
}
