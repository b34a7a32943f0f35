//! What tells Kubernetes to call the operator's webhook. The operator fills in `caBundle` when it
//! starts.

use serde_json::{Value, json};
use trimtab_core::resource::Kind;

use super::{Install, Webhook};

/// The name of the Service, and of the Secret with the certificates.
pub(super) fn name(install: &Install<'_>) -> String {
    format!("{}-webhook", install.name())
}

pub(super) fn client(install: &Install<'_>, path: &str) -> Option<Value> {
    Some(match install.webhook.as_ref()? {
        Webhook::Url(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
        Webhook::Service => {
            json!({"service": {"name": name(install), "namespace": install.namespace, "path": path}})
        }
    })
}

pub(super) fn objects(install: &Install<'_>) -> Vec<Value> {
    let service = (install.webhook == Some(Webhook::Service)).then(|| service(install));
    let defaults = configuration(install, "MutatingWebhookConfiguration", "default");
    [
        service,
        defaults,
        configuration(install, "ValidatingWebhookConfiguration", "validate"),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn service(install: &Install<'_>) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": install.local(&name(install)),
        "spec": {
            "selector": install.labels(),
            "ports": [{"port": 443, "targetPort": "webhook"}],
            // The operator is ready once its caches are filled, and filling them may need
            // conversions.
            "publishNotReadyAddresses": true,
        },
    })
}

fn configuration(install: &Install<'_>, configuration: &str, task: &str) -> Option<Value> {
    let client = client(install, &format!("/{task}"))?;
    // Only the webhook holds a write in another version to the rules of the hub's schema.
    let checks_versions = |kind: &Kind| task == "validate" && !kind.spec().versions.is_empty();
    let kinds = install
        .custom_kinds()
        .filter(|kind| !kind.spec().hooks.is_empty() || checks_versions(kind));
    let webhooks: Vec<Value> = kinds.map(|kind| webhook(kind, task, &client)).collect();
    (!webhooks.is_empty()).then(|| {
        let metadata = install.global(install.name());
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": configuration, "metadata": metadata, "webhooks": webhooks})
    })
}

fn webhook(kind: &Kind, task: &str, client: &Value) -> Value {
    json!({
        "name": format!("{task}.{kind}"),
        "clientConfig": client,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        // Kubernetes converts a write in any other version to the hub's first.
        "matchPolicy": "Equivalent",
        "rules": [{
            "apiGroups": [kind.group()],
            "apiVersions": [kind.version()],
            "resources": [kind.plural()],
            "operations": ["CREATE", "UPDATE"],
        }],
    })
}
