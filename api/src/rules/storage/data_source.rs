//! What a claim's volume is filled from, which its spec says in an older and a newer field.

use serde_json::Value;

use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{dns_label, dns_subdomain};

const OLDER: &str = "dataSource";
const NEWER: &str = "dataSourceRef";

/// Copies each field to the other, unless the older one has a kind that came after it.
pub(super) fn reconcile(spec: &mut Value) {
    // The feature gate for sources in other namespaces is off.
    if !spec[NEWER]["namespace"].text().is_empty() {
        spec.unset(NEWER);
    }
    let is_known = matches!(
        (spec[OLDER]["apiGroup"].text(), spec[OLDER]["kind"].text()),
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    if is_known {
        spec.fill(NEWER, spec[OLDER].clone());
    }
    spec.fill(OLDER, spec[NEWER].clone());
    spec.edit(OLDER, |source| _ = source.unset("namespace"));
}

/// Kubernetes ignores such a kind there, unless the claim already has a source.
pub(super) fn settle(spec: &mut Value, old: &Value) {
    if !old[NEWER].is_null() {
        spec.fill(NEWER, spec[OLDER].clone());
    } else if spec[NEWER].is_null() && old[OLDER].is_null() {
        spec.unset(OLDER);
    }
}

pub(super) fn check(spec: Field) {
    for name in [OLDER, NEWER] {
        spec.with(name, |source| {
            source.needs(&["name", "kind"]);
            source.get("namespace").format(dns_label);
            source.must(
                !source.get("apiGroup").format(dns_subdomain).is_empty()
                    || source.value["kind"] == "PersistentVolumeClaim",
                "must be 'PersistentVolumeClaim' when referencing the default apiGroup",
            );
        });
    }
    if spec.has(OLDER) && spec.has(NEWER) {
        let agree = |name: &&str| spec.value[OLDER][name].text() == spec.value[NEWER][name].text();
        spec.must(
            ["apiGroup", "kind", "name", "namespace"].iter().all(agree),
            "dataSource must match dataSourceRef",
        );
    }
}
