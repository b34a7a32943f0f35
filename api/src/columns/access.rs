//! The cells of role bindings and admission policies.

use super::workload::selector;
use crate::{Subject, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};

pub(crate) fn subjects(subjects: &[Subject], kind: &str) -> String {
    let name = |subject: &Subject| match kind {
        "ServiceAccount" => format!("{}/{}", subject.namespace, subject.name),
        _ => subject.name.clone(),
    };
    let chosen = subjects.iter().filter(|subject| subject.kind == kind);
    chosen.map(name).collect::<Vec<_>>().join(", ")
}

pub(crate) fn param_kind(policy: &ValidatingAdmissionPolicy) -> String {
    match &policy.spec.param_kind {
        Some(kind) => format!("{}/{}", kind.api_version, kind.kind),
        None => "<unset>".to_owned(),
    }
}

pub(crate) fn param_ref(binding: &ValidatingAdmissionPolicyBinding) -> String {
    let Some(params) = &binding.spec.param_ref else {
        return "<unset>".to_owned();
    };
    match (&params.selector, params.namespace.as_str()) {
        (Some(labels), _) => selector(labels),
        (None, "") => format!("*/{}", params.name),
        (None, namespace) => format!("{namespace}/{}", params.name),
    }
}
