//! What a node reads that has no kind in v1: a manifest alone, a ContainerManifestList and
//! BoundPods.

use serde_json::{Value, json};
use trimtab::convert::Version;
use trimtab::resource::{Violation, ViolationKind};

use super::metadata::version_number;
use crate::model::{BoundPod, Pod};

const IN_A_POD: &str = "desiredState.manifest";

/// Reads a container manifest that stands alone as a pod, whose name and uid are its `id` and `uuid`.
pub fn read_manifest(manifest: &Value) -> Result<Pod, Violation> {
    let version = manifest["version"].as_str().unwrap_or_default();
    if !["v1beta1", "v1beta2"]
        .iter()
        .any(|known| version.eq_ignore_ascii_case(known))
    {
        let message =
            format!("{version:?}: a container manifest has the version v1beta1 or v1beta2");
        return Err(Violation::new(
            ViolationKind::NotSupported,
            "version",
            message,
        ));
    }
    let pod = json!({ "id": manifest["id"], "uid": manifest["uuid"], "desiredState": { "manifest": manifest } });
    super::Pod::decode(pod).map_err(|mut violation| {
        let field = violation
            .field
            .strip_prefix(IN_A_POD)
            .unwrap_or(&violation.field);
        violation.field = field.trim_start_matches('.').to_owned();
        violation
    })
}

/// Reads a Pod in v1beta1, for a node that has no server to convert it.
pub fn read_pod(pod: &Value) -> Result<Pod, Violation> {
    super::Pod::decode(pod.clone())
}

/// Writes a pod as a container manifest that stands alone. That has no annotations, so what it lacks is lost.
pub fn write_manifest(pod: &Pod) -> Result<Value, Violation> {
    let mut manifest = super::Pod::encode(pod)?
        .pointer_mut("/desiredState/manifest")
        .map(Value::take)
        .unwrap_or_default();
    if let Value::Object(fields) = &mut manifest {
        let identity = [("id", &pod.metadata.name), ("uuid", &pod.metadata.uid)].into_iter();
        fields.extend(
            identity
                .filter(|(_, text)| !text.is_empty())
                .map(|(name, text)| (name.to_owned(), json!(text))),
        );
    }
    Ok(manifest)
}

/// Reads a `ContainerManifestList`. Each pod takes the list's resource version.
pub fn read_manifest_list(list: &Value) -> Result<Vec<Pod>, Violation> {
    let version = list["resourceVersion"]
        .as_u64()
        .map(super::metadata::version_text)
        .unwrap_or_default();
    items(list, |manifest| {
        let mut pod = read_manifest(manifest)?;
        pod.metadata.resource_version.clone_from(&version);
        Ok(pod)
    })
}

/// Writes a `ContainerManifestList`.
pub fn write_manifest_list(pods: &[Pod], resource_version: &str) -> Result<Value, Violation> {
    let (version, items) = (
        version_number(resource_version)?,
        pods.iter()
            .map(write_manifest)
            .collect::<Result<Value, _>>()?,
    );
    Ok(
        json!({ "apiVersion": "v1beta1", "kind": "ContainerManifestList", "resourceVersion": version, "items": items }),
    )
}

/// Reads `BoundPods`, all that one node must run. An item that names no node is on the list's.
pub fn read_bound_pods(list: &Value) -> Result<Vec<BoundPod>, Violation> {
    items(list, |item| {
        let mut pod = super::BoundPod::decode(item.clone())?;
        super::values::fill(
            &mut pod.spec.node_name,
            list["host"].as_str().unwrap_or_default(),
        );
        Ok(pod)
    })
}

/// Writes the `BoundPods` of a node.
pub fn write_bound_pods(
    host: &str,
    pods: &[BoundPod],
    resource_version: &str,
) -> Result<Value, Violation> {
    let (version, items) = (
        version_number(resource_version)?,
        pods.iter()
            .map(super::BoundPod::encode)
            .collect::<Result<Value, _>>()?,
    );
    Ok(
        json!({ "apiVersion": "v1beta1", "kind": "BoundPods", "id": host, "host": host, "resourceVersion": version, "items": items }),
    )
}

fn items<T>(
    list: &Value,
    read: impl Fn(&Value) -> Result<T, Violation>,
) -> Result<Vec<T>, Violation> {
    let items = match &list["items"] {
        Value::Array(items) => items.as_slice(),
        Value::Null => &[],
        _ => {
            return Err(Violation::new(
                ViolationKind::WrongType,
                "items",
                "must be a list",
            ));
        }
    };
    let read = |(place, item)| {
        read(item).map_err(|violation| {
            Violation::new(
                violation.kind,
                format!("items[{place}].{}", violation.field),
                violation.message,
            )
        })
    };
    items.iter().enumerate().map(read).collect()
}
