//! The plug-ins DefaultStorageClass, StorageObjectInUseProtection and PersistentVolumeClaimResize.

use serde_json::{Value, json};
use trimtab_admission::{Attributes, metadata};
use trimtab_core::Key;
use trimtab_core::backend::ApiResult;
use trimtab_store::registry::Registry;

use crate::json::Json;

const CLASSES: &str = "storageclasses.storage.k8s.io";
const DEFAULT: [&str; 2] = [
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
];

fn class_of(claim: &Value) -> Option<&str> {
    claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"]
        .as_str()
        .or(claim["spec"]["storageClassName"].as_str())
}

pub(super) fn default_class(registry: &Registry, attributes: &mut Attributes) {
    let Some(claim) = attributes
        .object
        .as_mut()
        .filter(|claim| class_of(claim).is_none())
    else {
        return;
    };
    if let Some(class) = super::defaults::default_class(registry, CLASSES, &DEFAULT) {
        trimtab_fields::merge_patch(claim, &json!({ "spec": { "storageClassName": class } }));
    }
}

pub(super) fn protect(attributes: &mut Attributes) {
    let finalizer = Value::from(if attributes.kind().is_namespaced() {
        "kubernetes.io/pvc-protection"
    } else {
        "kubernetes.io/pv-protection"
    });
    if let Some(object) = attributes
        .object
        .as_mut()
        .filter(|object| !object["metadata"]["finalizers"].list().contains(&finalizer))
    {
        let all = [object["metadata"]["finalizers"].list(), &[finalizer]].concat();
        metadata::set(object, "finalizers", Some(all.into()));
    }
}

pub(super) fn check_resize(registry: &Registry, attributes: &Attributes) -> ApiResult<()> {
    let size = |claim: &Value| claim["spec"]["resources"]["requests"]["storage"].quantity();
    let Some((_, old)) = attributes
        .object
        .as_ref()
        .zip(attributes.old.as_ref())
        .filter(|(new, old)| size(new) > size(old))
    else {
        return Ok(());
    };
    match class_of(old).and_then(|name| registry.peek_at(CLASSES, &Key::cluster(name))) {
        Some(class) if class.shared_value()["allowVolumeExpansion"] == true => Ok(()),
        _ => Err(attributes.forbidden("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize")),
    }
}
