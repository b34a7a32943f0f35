//! The defaults and validation of a container's variables, and of the downward API.

use serde_json::Value;
use trimtab::resource::ViolationKind;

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

/// Kubernetes knows these, and refuses them for another reason than the unknown.
const NOWHERE: [&str; 3] = ["spec.restartPolicy", "spec.schedulerName", "status.phase"];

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
        container.get("envFrom").must(
            from.has("configMapRef") != from.has("secretRef"),
            "each must specify exactly one of `configMapRef` and `secretRef`",
        );
        for name in ["configMapRef", "secretRef"] {
            from.with(name, |object| {
                _ = object.get("name").needed().format(dns_subdomain)
            });
        }
    });
}

fn source(source: Field) {
    let all = [
        "fieldRef",
        "resourceFieldRef",
        "configMapKeyRef",
        "secretKeyRef",
        "fileKeyRef",
    ];
    if all.iter().filter(|name| source.has(name)).count() != 1 {
        source.invalid(format_args!(
            "must specify exactly one of {}",
            all.join(", ")
        ));
    }
    source.with("fieldRef", |field| {
        field_reference(field, &ONLY_IN_VARIABLES)
    });
    source.with("resourceFieldRef", resource_reference);
    source.with("fileKeyRef", |file| {
        file.needs(&["key", "path", "volumeName"])
    });
    for name in ["configMapKeyRef", "secretKeyRef"] {
        source.with(name, |key| {
            key.get("name").always(dns_subdomain);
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
    let path = reference.get("fieldPath").needed();
    if path.is_empty() {
        return;
    }
    if reference.value["apiVersion"] != "v1" {
        return path.invalid("the only supported apiVersion is v1");
    }
    let is_known = |text| {
        [&METADATA[..], &MAPS, &ONLY_IN_VARIABLES, &NOWHERE]
            .iter()
            .any(|all| all.contains(&text))
    };
    match path
        .text()
        .strip_suffix("']")
        .and_then(|path| path.split_once("['"))
    {
        Some(("metadata.labels", key)) => path.format_of(key, label_key),
        Some(("metadata.annotations", key)) => path.format_of(&key.to_ascii_lowercase(), label_key),
        _ if is_known(path.text()) => _ = path.one_of(&[&METADATA, further].concat()),
        _ => path.invalid(format_args!(
            "must be one of {}",
            [&METADATA, further].concat().join(", ")
        )),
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
    if !is_known {
        if !resource.is_empty() {
            let rule = "must be limits. or requests. and then cpu, memory, ephemeral-storage or hugepages-SIZE";
            resource.report(
                ViolationKind::NotSupported,
                format_args!("{}: {rule}", resource.value),
            );
        }
        return;
    }
    let divisors: &[&str] = match name {
        "cpu" => &["1m", "1"],
        _ => &[
            "1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei",
        ],
    };
    let divisor = reference.get("divisor");
    if !matches!(divisor.text(), "" | "0") && !divisors.contains(&divisor.text()) {
        divisor.invalid(format_args!("must be one of {}", divisors.join(", ")));
    }
}
