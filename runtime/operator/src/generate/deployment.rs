//! The Deployment of an operator, and its disruption budget.

use serde_json::{Value, json};

use trimtab_core::{Error, Kind, Result};
use trimtab_fields::Shape;

use super::crd::without_empty;
use super::{Install, Values, Webhook};

const HTTP_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 9443;
const DATA_DIR: &str = "/data";
/// The `nonroot` user of distroless images.
const USER: u32 = 65532;

/// There are none without an image.
pub(super) fn objects(install: &Install<'_>, values: &Values) -> Result<Vec<Value>> {
    if values.image.is_none() {
        return Ok(Vec::new());
    }
    let has_several = values.replicas.is_some_and(|replicas| replicas > 1);
    let deployment = deployment(install, values, has_several.then(|| spread(install)));
    check(&deployment)?;
    Ok([deployment]
        .into_iter()
        .chain(has_several.then(|| budget(install)))
        .collect())
}

fn check(deployment: &Value) -> Result<()> {
    let shape = Shape::of(&Kind::external("apps/v1", "Deployment", "deployments")?)?;
    let found = shape.normalize(&mut deployment.clone());
    if let Some(wrong) = found.unknown.iter().chain(&found.wrong).next() {
        return Err(Error::new(format!(
            "a value does not fit the Deployment: {wrong}"
        )));
    }
    let variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array();
    let mut names = std::collections::BTreeSet::new();
    match variables
        .into_iter()
        .flatten()
        .find(|variable| !names.insert(variable["name"].as_str()))
    {
        Some(again) => Err(Error::new(format!(
            "the variable {} is set already; leave it out",
            again["name"]
        ))),
        None => Ok(()),
    }
}

/// It meets the `restricted` Pod Security Standard.
pub(super) fn deployment(install: &Install<'_>, values: &Values, spread: Option<Value>) -> Value {
    let pod = without_empty(json!({
        "serviceAccountName": install.name(),
        "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container(install, values)],
        "volumes": [{"name": "data", "emptyDir": {}}],
        "imagePullSecrets": values.image_pull_secrets,
        "nodeSelector": values.node_selector,
        "tolerations": values.tolerations,
        "affinity": values.affinity,
        "priorityClassName": values.priority_class_name,
        "topologySpreadConstraints": spread,
    }));
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": install.local(install.name()),
        "spec": without_empty(json!({
            "replicas": values.replicas,
            "selector": {"matchLabels": install.labels()},
            "template": {"metadata": {"labels": install.labels()}, "spec": pod},
        })),
    })
}

/// It is a preference, so that a cluster of one node still runs every replica.
pub(super) fn spread(install: &Install<'_>) -> Value {
    let over = |key| json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": install.labels()}});
    json!(["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(over))
}

pub(super) fn budget(install: &Install<'_>) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": install.local(install.name()),
        // An operator that is broken must not hold up a drain.
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": install.labels()}, "unhealthyPodEvictionPolicy": "AlwaysAllow"},
    })
}

fn container(install: &Install<'_>, values: &Values) -> Value {
    let mut ports = vec![json!({"name": "http", "containerPort": HTTP_PORT})];
    ports.extend(
        has_webhook(install).then(|| json!({"name": "webhook", "containerPort": WEBHOOK_PORT})),
    );
    let from_pod =
        |name, field| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
    // For `status`, through `kubectl exec`.
    let data_dir = json!({"name": "TRIMTAB_DATA_DIR", "value": DATA_DIR});
    let own = [
        from_pod("POD_NAME", "metadata.name"),
        from_pod("POD_NAMESPACE", "metadata.namespace"),
        data_dir,
    ];
    let (args, env) = (
        [&arguments(install)[..], &values.args].concat(),
        [&own[..], &values.env].concat(),
    );
    let probe = |path| json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10, "timeoutSeconds": 5});
    json!({
        "name": "operator",
        "image": values.image,
        "args": args,
        "env": env,
        "ports": ports,
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": values.resources,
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
