//! The defaults and validation of volumes.

use serde_json::{Map, Value};
use trimtab::resource::ViolationKind;

use super::environment;
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{
    absolute_path, dns_label, dns_subdomain, file_in_volume, no_backsteps, relative_path,
};
use crate::rules::image::default_pull_policy;
use crate::rules::storage::{check_claim_spec, default_claim_spec};

/// The sources that are made of files with a mode.
const FILES: [&str; 4] = ["configMap", "downwardAPI", "projected", "secret"];

/// Source, field and value.
const TEXT_DEFAULTS: [(&str, &str, &str); 10] = [
    ("azureDisk", "cachingMode", "ReadWrite"),
    ("azureDisk", "fsType", "ext4"),
    ("azureDisk", "kind", "Shared"),
    ("hostPath", "type", ""),
    ("iscsi", "iscsiInterface", "default"),
    ("rbd", "keyring", "/etc/ceph/keyring"),
    ("rbd", "pool", "rbd"),
    ("rbd", "user", "admin"),
    ("scaleIO", "fsType", "xfs"),
    ("scaleIO", "storageMode", "ThinProvisioned"),
];

fn needed_fields(source: &str) -> &'static [&'static str] {
    match source {
        "awsElasticBlockStore" | "cinder" | "portworxVolume" => &["volumeID"],
        "azureDisk" => &["diskName", "diskURI"],
        "azureFile" => &["secretName", "shareName"],
        "cephfs" => &["monitors"],
        "configMap" => &["name"],
        "csi" | "flexVolume" => &["driver"],
        "ephemeral" => &["volumeClaimTemplate"],
        "gcePersistentDisk" => &["pdName"],
        "gitRepo" => &["repository"],
        "glusterfs" => &["endpoints", "path"],
        "hostPath" => &["path"],
        "iscsi" => &["targetPortal", "iqn"],
        "nfs" => &["server", "path"],
        "persistentVolumeClaim" => &["claimName"],
        "photonPersistentDisk" => &["pdID"],
        "quobyte" => &["registry", "volume"],
        "rbd" => &["monitors", "image"],
        "scaleIO" => &["gateway", "system", "volumeName"],
        "secret" => &["secretName"],
        "storageos" => &["volumeName"],
        "vsphereVolume" => &["volumePath"],
        _ => &[],
    }
}

fn sources(volume: &Value) -> impl Iterator<Item = &str> {
    volume
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .map(String::as_str)
        .filter(|name| *name != "name")
}

pub(super) fn fill(volume: &mut Value) {
    if sources(volume).next().is_none() {
        volume.set("emptyDir", Map::new());
    }
    fill_source(volume);
    for source in FILES {
        volume.edit(source, |source| source.fill("defaultMode", 0o644));
    }

    volume.edit("downwardAPI", fill_downward);
    volume.edit("image", |image| {
        image.fill("pullPolicy", default_pull_policy(image["reference"].text()))
    });
    volume.edit("ephemeral", |source| {
        source.edit("volumeClaimTemplate", |claim| {
            claim.within("spec", default_claim_spec)
        })
    });
    for part in volume
        .get_mut("projected")
        .into_iter()
        .flat_map(|projected| projected.list_mut("sources"))
    {
        part.edit("downwardAPI", fill_downward);
        part.edit("serviceAccountToken", |token| {
            token.fill("expirationSeconds", 3600)
        });
    }
}

/// The defaults that the source of a PersistentVolume gets too.
pub(crate) fn fill_source(volume: &mut Value) {
    for (source, name, value) in TEXT_DEFAULTS {
        volume.edit(source, |source| source.fill(name, value));
    }
    volume.edit("azureDisk", |disk| disk.fill("readOnly", false));
}

fn fill_downward(source: &mut Value) {
    source
        .list_mut("items")
        .iter_mut()
        .for_each(environment::fill_source);
}

pub(super) fn check(volume: Field) {
    volume.get("name").needed().format(dns_label);
    for (index, name) in sources(volume.value).enumerate() {
        let source = volume
            .get(name)
            .forbidden_if(index > 0, "a volume has only one source");
        check_source(name, source);
    }
}

pub(crate) fn check_source(name: &str, source: Field) {
    source.needs(needed_fields(name));
    source.get("defaultMode").in_range(0..=0o777);
    source.get("partition").in_range(0..=255);
    source.get("lun").in_range(0..=255);
    match name {
        "csi" => {
            _ = source
                .get("driver")
                .at_most(63)
                .always(|name| dns_subdomain(&name.to_ascii_lowercase()))
        }
        "configMap" | "secret" | "downwardAPI" => files(name, source),
        "projected" => projected(source),
        "emptyDir" => {
            let limit = source.get("sizeLimit");
            limit.forbidden_if(
                limit.quantity().is_some_and(|size| size.is_negative()),
                "must not be negative",
            );
        }
        "hostPath" => {
            source.get("path").format(no_backsteps);
            let types = [
                "BlockDevice",
                "CharDevice",
                "Directory",
                "DirectoryOrCreate",
                "File",
                "FileOrCreate",
                "Socket",
            ];
            source.get("type").one_of(&types);
        }
        "gitRepo" => _ = source.get("directory").format(relative_path),
        "nfs" => _ = source.get("path").always(absolute_path),
        "iscsi" => iscsi(source),
        "fc" => {
            source.exactly_one_of(&["targetWWNs", "wwids"]);
            source.with("targetWWNs", |_| source.needs(&["lun"]));
        }
        "flocker" => source.exactly_one_of(&["datasetName", "datasetUUID"]),
        "azureDisk" => azure_disk(source),
        "ephemeral" => source.with("volumeClaimTemplate", |claim| {
            check_claim_spec(claim.get("spec"));
        }),
        _ => {}
    }
}

fn files(name: &str, source: Field) {
    source.each("items", |file| {
        // Kubernetes names no item here.
        let file = if name == "downwardAPI" {
            source.with_value(file.value)
        } else {
            file
        };
        file.get("path").needed().format(file_in_volume);
        file.get("mode").in_range(0..=0o777);
        if name == "downwardAPI" {
            environment::downward_file(file)
        } else {
            file.needs(&["key"])
        }
    });
}

fn projected(source: Field) {
    let mut paths = std::collections::BTreeSet::new();
    for part in source.get("sources").items() {
        part.forbidden_if(
            sources(part.value).count() > 1,
            "a projection has only one source",
        );
        for name in sources(part.value) {
            let inner = part.get(name);
            files(name, inner);
            if matches!(name, "configMap" | "secret") {
                inner.needs(&["name"]);
            }
            let paths_here = part.value[name]["items"]
                .list()
                .iter()
                .map(|file| file["path"].text().to_owned());
            if !paths_here.into_iter().all(|path| paths.insert(path)) {
                source.report(ViolationKind::Invalid, "two files have the same path");
            }
        }
        part.with("serviceAccountToken", |token| {
            source
                .child_with("path", &token.value["path"])
                .needed()
                .format(file_in_volume);
            token.get("expirationSeconds").in_range(600..=1 << 32);
        });
    }
}

fn iscsi(source: Field) {
    for name in [source.get("iqn"), source.get("initiatorName")] {
        let is_known = name.is_empty()
            || ["iqn", "eui", "naa"]
                .iter()
                .any(|prefix| name.text().starts_with(prefix));
        name.must(is_known, "must start with iqn, eui or naa");
    }
    if source.has("chapAuthDiscovery") || source.has("chapAuthSession") {
        source.needs(&["secretRef"]);
    }
}

fn azure_disk(source: Field) {
    source
        .get("cachingMode")
        .one_of(&["None", "ReadOnly", "ReadWrite"]);
    let is_managed = source
        .get("kind")
        .one_of(&["Dedicated", "Managed", "Shared"])
        .text()
        == "Managed";
    let (uri, start) = (
        source.get("diskURI"),
        if is_managed {
            "/subscriptions/"
        } else {
            "https://"
        },
    );
    if !uri.text().starts_with(start) {
        uri.invalid(format_args!(
            "must start with {start} for this kind of disk"
        ));
    }
}
