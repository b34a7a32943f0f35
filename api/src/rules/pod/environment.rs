//! The defaults and validation of a container's variables, and of the downward API.

use serde_json::Value;

use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{data_key, dns_subdomain, label_key, variable_name};

const METADATA: [&str; 3] = ["metadata.name", "metadata.namespace", "metadata.uid"];
const MAPS: [&str; 2] = ["metadata.annotations", "metadata.labels"];
const ONLY_IN_VARIABLES: [&str; 7] = [
    "spec.nodeName",
    "spec.host",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

pub(super) fn fill_source(source: &mut Value) {
    source.edit("fieldRef", |field| field.fill("apiVersion", "v1"));
    source.edit("fileKeyRef", |file| file.fill("optional", false));
}

pub(super) fn check(container: Field) {
    container.each("env", |variable| {
        variable.get("name").needed().format(variable_name);
        variable.with("valueFrom", |from| {
            source(from.must(!variable.has("value"), "may not be set together with value"))
        });
    });
    container.each("envFrom", |from| {
        from.get("prefix").format(variable_name);
        from.exactly_one_of(&["configMapRef", "secretRef"]);
        for name in ["configMapRef", "secretRef"] {
            from.with(name, |object| {
                _ = object.get("name").needed().format(dns_subdomain)
            });
        }
    });
}

fn source(source: Field) {
    source.exactly_one_of(&[
        "fieldRef",
        "resourceFieldRef",
        "configMapKeyRef",
        "secretKeyRef",
        "fileKeyRef",
    ]);
    source.with("fieldRef", |field| {
        field_reference(field, &ONLY_IN_VARIABLES)
    });
    source.with("resourceFieldRef", resource_reference);
    source.with("fileKeyRef", |file| {
        file.needs(&["key", "path", "volumeName"])
    });
    for name in ["configMapKeyRef", "secretKeyRef"] {
        source.with(name, |key| {
            key.get("name").needed().format(dns_subdomain);
            key.get("key").needed().format(data_key);
        });
    }
}

/// A file of a volume that shows a part of the pod.
pub(super) fn downward_file(file: Field) {
    file.exactly_one_of(&["fieldRef", "resourceFieldRef"]);
    file.with("fieldRef", |field| field_reference(field, &MAPS));
    file.with("resourceFieldRef", |resource| {
        resource.needs(&["containerName"]);
        resource_reference(resource);
    });
}

fn field_reference(reference: Field, further: &[&str]) {
    reference.get("apiVersion").one_of(&["v1"]);
    let path = reference.get("fieldPath").needed();
    match path
        .text()
        .strip_suffix("']")
        .and_then(|path| path.split_once("['"))
    {
        Some(("metadata.labels", key)) => path.format_of(key, label_key),
        Some(("metadata.annotations", key)) => path.format_of(&key.to_ascii_lowercase(), label_key),
        _ => _ = path.one_of(&[&METADATA, further].concat()),
    }
}

fn resource_reference(reference: Field) {
    let resource = reference.get("resource").needed();
    let name = ["limits.", "requests."]
        .iter()
        .find_map(|side| resource.text().strip_prefix(side))
        .unwrap_or_default();
    let is_known =
        ["cpu", "memory", "ephemeral-storage"].contains(&name) || name.starts_with("hugepages-");
    resource.must(
        is_known,
        "must be limits. or requests. and then cpu, memory, ephemeral-storage or hugepages-SIZE",
    );
    let divisors: &[&str] = match name {
        "cpu" => &["1m", "1"],
        _ => &[
            "1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei",
        ],
    };
    if reference.value["divisor"] != "0" {
        reference.get("divisor").one_of(divisors);
    }
}
