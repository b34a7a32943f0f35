//! The rules of claims, volumes and storage classes.

mod claim;
mod class;
mod data_source;
mod volume;

pub(crate) use self::claim::PERSISTENT_VOLUME_CLAIM;
pub(super) use self::claim::{
    check_spec as check_claim_spec, default_spec as default_claim_spec,
    default_status as default_claim_status,
};
pub(crate) use self::class::STORAGE_CLASS;
pub(crate) use self::volume::PERSISTENT_VOLUME;
use super::edit::Json;
use super::field::Field;
use super::formats::dns_subdomain;

const ATTRIBUTES: &str = "volumeAttributesClassName";

/// What the specs of a claim and of a volume have in common.
fn check_shared(spec: Field) {
    const ALL: [&str; 4] = [
        "ReadOnlyMany",
        "ReadWriteMany",
        "ReadWriteOnce",
        "ReadWriteOncePod",
    ];
    let modes = spec.get("accessModes").needed();
    for mode in modes.value.list() {
        spec.child_with("accessModes", mode).if_set_one_of(&ALL);
    }
    let has = |name: &str| modes.value.list().iter().any(|mode| mode.text() == name);
    modes.forbidden_if(
        has(ALL[3]) && ALL[..3].iter().any(|name| has(name)),
        "may not use ReadWriteOncePod with other access modes",
    );
    spec.get("storageClassName").format(dns_subdomain);
    spec.get(ATTRIBUTES).format(dns_subdomain);
    spec.get("volumeMode")
        .if_set_one_of(&["Block", "Filesystem"]);
}

/// Kubernetes names such a field of the spec without `spec`.
fn keep_in_spec(object: Field, old: &serde_json::Value, name: &str) {
    object
        .child_with(name, &object.value["spec"][name])
        .immutable(&old["spec"][name]);
}
