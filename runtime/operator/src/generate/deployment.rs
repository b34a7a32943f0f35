//! The Deployment of an operator.

use serde_json::{Value, json};

use super::{Install, Webhook};

const HTTP_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 9443;
const DATA_DIR: &str = "/data";
/// The `nonroot` user of distroless images.
const USER: u32 = 65532;

/// It meets the `restricted` Pod Security Standard.
pub(super) fn deployment(install: &Install<'_>, image: &str) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": install.local(install.name()),
        "spec": {
            "selector": {"matchLabels": install.labels()},
            "template": {
                "metadata": {"labels": install.labels()},
                "spec": {
                    "serviceAccountName": install.name(),
                    "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "seccompProfile": {"type": "RuntimeDefault"}},
                    "containers": [container(install, image)],
                    "volumes": [{"name": "data", "emptyDir": {}}],
                },
            },
        },
    })
}

fn container(install: &Install<'_>, image: &str) -> Value {
    let mut ports = vec![json!({"name": "http", "containerPort": HTTP_PORT})];
    ports.extend(
        has_webhook(install).then(|| json!({"name": "webhook", "containerPort": WEBHOOK_PORT})),
    );
    let from_pod =
        |name, field| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
    // For `status`, through `kubectl exec`.
    let data_dir = json!({"name": "TRIMTAB_DATA_DIR", "value": DATA_DIR});
    let probe = |path| json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10, "timeoutSeconds": 5});
    json!({
        "name": "operator",
        "image": image,
        "args": arguments(install),
        "env": [from_pod("POD_NAME", "metadata.name"), from_pod("POD_NAMESPACE", "metadata.namespace"), data_dir],
        "ports": ports,
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "data", "mountPath": DATA_DIR}],
    })
}

fn has_webhook(install: &Install<'_>) -> bool {
    install.webhook == Some(Webhook::Service)
}

fn arguments(install: &Install<'_>) -> Vec<String> {
    let always = [
        "run".into(),
        "--in-cluster".into(),
        format!("--listen=0.0.0.0:{HTTP_PORT}"),
        format!("--data-dir={DATA_DIR}"),
    ];
    let optional = [
        has_webhook(install).then(|| format!("--webhook=0.0.0.0:{WEBHOOK_PORT}")),
        (!install.watched.is_empty()).then(|| format!("--namespace={}", install.watched.join(","))),
        (!install.controllers.is_empty())
            .then(|| format!("--controllers={}", install.controllers.join(","))),
    ];
    always
        .into_iter()
        .chain(optional.into_iter().flatten())
        .collect()
}
