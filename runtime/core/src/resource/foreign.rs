//! Kinds of Kubernetes that the runtime reads and writes as plain JSON.

use super::Kind;
use super::kind::KindSpec;

fn kind(group: &str, name: &str, namespaced: bool) -> Kind {
    Kind::from_spec(KindSpec {
        group: group.to_owned(),
        version: "v1".to_owned(),
        name: name.to_owned(),
        plural: format!("{}s", name.to_lowercase()),
        namespaced,
        builtin: true,
        ..KindSpec::default()
    })
}

pub fn secrets() -> Kind {
    kind("", "Secret", true)
}

pub fn definitions() -> Kind {
    kind("apiextensions.k8s.io", "CustomResourceDefinition", false)
}

pub fn webhook_configurations() -> [Kind; 2] {
    [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ]
    .map(|name| kind("admissionregistration.k8s.io", name, false))
}
