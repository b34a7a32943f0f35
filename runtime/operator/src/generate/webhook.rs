//! What tells Kubernetes to call the operator's webhook. The operator fills in `caBundle` when it
//! starts.

use serde_json::{Value, json};
use trimtab_controller::admission::Hook;
use trimtab_core::Result;
use trimtab_core::resource::Kind;

use super::crd::without_empty;
use super::{Install, Webhook};
use crate::Bundle;

/// The name of the Service, and of the Secret with the certificates.
pub(super) fn name(install: &Install<'_>) -> String {
    format!("{}-webhook", install.name())
}

/// An operator outside the cluster may not know its namespace, unless it watches that.
pub(super) fn configuration_name(install: &Install<'_>) -> String {
    match install.webhook {
        Some(Webhook::Url(_)) if install.watched.is_empty() => install.name().to_owned(),
        _ => install.unique_name('.'),
    }
}

pub(super) fn client(install: &Install<'_>, path: &str) -> Option<Value> {
    Some(match install.webhook.as_ref()? {
        Webhook::Url(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
        Webhook::Service => {
            json!({"service": {"name": name(install), "namespace": install.namespace, "path": path}})
        }
    })
}

pub(super) fn objects(install: &Install<'_>) -> Result<Vec<Value>> {
    let service = (install.webhook == Some(Webhook::Service)).then(|| service(install));
    let admissions = Bundle::admission_entries(&install.catalog.admissions, &install.watched)?;
    let own = |is_mutating| {
        let of_phase = admissions
            .iter()
            .filter(|(hook, _)| hook.is_mutating == is_mutating);
        of_phase
            .filter_map(|(hook, entry)| admission(install, hook, entry.clone()))
            .collect()
    };
    let defaults = configuration(
        install,
        "MutatingWebhookConfiguration",
        "default",
        own(true),
    );
    let checks = configuration(
        install,
        "ValidatingWebhookConfiguration",
        "validate",
        own(false),
    );
    Ok([service, defaults, checks].into_iter().flatten().collect())
}

fn admission(install: &Install<'_>, hook: &Hook, mut entry: Value) -> Option<Value> {
    entry["clientConfig"] = client(install, &format!("/admit/{}", hook.name))?;
    if hook.kind.spec().builtin && install.webhook == Some(Webhook::Service) {
        let expression = format!("!({})", is_the_operator(install, &hook.kind));
        entry["matchConditions"] = json!([{"name": "not-the-operator", "expression": expression}]);
    }
    Some(entry)
}

/// CEL for a write to a part of the operator, which must pass while the webhook is down. The names
/// in it are DNS labels.
fn is_the_operator(install: &Install<'_>, kind: &Kind) -> String {
    let (namespace, own, service) = (&install.namespace, install.name(), name(install));
    let of_either = |test: &dyn Fn(&str) -> String| {
        ["object", "oldObject"]
            .map(|it| format!("({it} != null && {})", test(it)))
            .join(" || ")
    };
    let is_named = |names: &[&str]| {
        format!(
            "has(request.name) && request.name in ['{}']",
            names.join("', '")
        )
    };
    let is_part = match kind.id() {
        "namespaces" => return is_named(&[namespace]),
        _ if !kind.is_namespaced() => return is_named(&[&install.unique_name(':')]),
        "pods" => of_either(&|it| {
            format!("has({it}.spec.serviceAccountName) && {it}.spec.serviceAccountName == '{own}'")
        }),
        _ => {
            let labelled = of_either(&|it| {
                format!("{it}.metadata.?labels[?'app.kubernetes.io/name'].orValue('') == '{own}'")
            });
            format!(
                "({}) || {labelled}",
                is_named(&[own, &service, "kube-root-ca.crt"])
            )
        }
    };
    format!("request.namespace == '{namespace}' && ({is_part})")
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

fn configuration(
    install: &Install<'_>,
    configuration: &str,
    task: &str,
    admissions: Vec<Value>,
) -> Option<Value> {
    let client = client(install, &format!("/{task}"))?;
    // Only the webhook holds a write in another version to the rules of the hub's schema.
    let checks_versions = |kind: &Kind| task == "validate" && !kind.spec().versions.is_empty();
    let kinds = install
        .custom_kinds()
        .filter(|kind| !kind.spec().hooks.is_empty() || checks_versions(kind));
    let webhooks: Vec<Value> = kinds
        .map(|kind| webhook(install, kind, task, &client))
        .chain(admissions)
        .collect();
    (!webhooks.is_empty()).then(|| {
        let metadata = install.global(&configuration_name(install));
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": configuration, "metadata": metadata, "webhooks": webhooks})
    })
}

fn webhook(install: &Install<'_>, kind: &Kind, task: &str, client: &Value) -> Value {
    let watched = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": install.watched}]});
    without_empty(json!({
        "namespaceSelector": (!install.watched.is_empty()).then_some(watched),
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
    }))
}
