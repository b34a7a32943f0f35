//! The ServiceAccount plug-in: gives a new pod its account, token volume and pull secrets.

use serde_json::{Value, json};
use trimtab_admission::{Attributes, metadata};
use trimtab_core::backend::ApiResult;
use trimtab_core::{Key, env};
use trimtab_store::registry::Registry;

use crate::json::{Json, push};

const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) fn fill(registry: &Registry, attributes: &mut Attributes) -> ApiResult<()> {
    let is_mirror =
        |pod: &Value| !pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_null();
    let Some(mut pod) = attributes
        .object
        .clone()
        .filter(|pod| pod["spec"].is_object() && !is_mirror(pod))
    else {
        return Ok(());
    };
    let named = Some(pod["spec"]["serviceAccountName"].text()).filter(|name| !name.is_empty());
    let key = Key::new(
        metadata::text(&pod, "namespace"),
        named.unwrap_or("default"),
    );
    let account = registry.peek_at("serviceaccounts", &key).ok_or_else(|| {
        attributes.forbidden(format!(
            "error looking up service account {key}: serviceaccount {:?} not found",
            key.name()
        ))
    })?;
    let (account, spec) = (account.shared_value(), &mut pod["spec"]);
    spec["serviceAccountName"] = key.name().into();
    let automount = |of: &Value| of["automountServiceAccountToken"].as_bool();
    if automount(spec).or(automount(&account)) != Some(false) {
        mount_token(spec);
    }
    if spec["imagePullSecrets"].list().is_empty() && !account["imagePullSecrets"].is_null() {
        spec["imagePullSecrets"] = account["imagePullSecrets"].clone();
    }
    attributes.replace_object(pod)
}

fn mount_token(spec: &mut Value) {
    let present = spec["volumes"]
        .list()
        .iter()
        .map(|volume| volume["name"].text())
        .find(|name| name.starts_with(VOLUME_PREFIX))
        .map(str::to_owned);
    let name = present
        .clone()
        .unwrap_or_else(|| format!("{VOLUME_PREFIX}{:05x}", env::random() & 0xf_ffff));
    let mut is_mounted = false;
    for list in ["initContainers", "containers"] {
        for container in spec
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            if !container["volumeMounts"]
                .list()
                .iter()
                .any(|mount| mount["mountPath"] == MOUNT_PATH)
            {
                push(
                    container,
                    "volumeMounts",
                    json!({ "name": name, "readOnly": true, "mountPath": MOUNT_PATH }),
                );
                is_mounted = true;
            }
        }
    }
    if is_mounted && present.is_none() {
        let sources = json!([
            { "serviceAccountToken": { "path": "token", "expirationSeconds": 3607 } },
            { "configMap": { "name": "kube-root-ca.crt", "items": [{ "key": "ca.crt", "path": "ca.crt" }] } },
            { "downwardAPI": { "items": [{ "path": "namespace", "fieldRef": { "fieldPath": "metadata.namespace" } }] } },
        ]);
        push(
            spec,
            "volumes",
            json!({ "name": name, "projected": { "sources": sources } }),
        );
    }
}
