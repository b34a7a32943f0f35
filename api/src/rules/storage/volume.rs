//! The rules of PersistentVolumes.

use serde_json::Value;
use trimtab::Time;
use trimtab::resource::ViolationKind;

use super::{ATTRIBUTES, check_shared, keep_in_spec};
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{dns_label, dns_subdomain, no_backsteps};
use crate::rules::plain::Rules;
use crate::rules::pod::{
    check_node_selector, check_volume_source, default_volume_source, round_resources,
};

pub(crate) const PERSISTENT_VOLUME: Rules = Rules {
    defaults: |volume| volume.within("spec", defaults),
    prepare: |volume, old| {
        volume.within("status", |status| {
            date_phase(status, old.map_or(&Value::Null, |old| &old["status"]))
        })
    },
    check: |volume| check(volume.get("spec")),
    check_update: update,
    ..Rules::without_generations("persistentvolume")
};

/// In the order in which Kubernetes takes the first and refuses the others.
const SOURCES: [&str; 22] = [
    "hostPath",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "glusterfs",
    "flocker",
    "nfs",
    "rbd",
    "quobyte",
    "cephfs",
    "iscsi",
    "cinder",
    "fc",
    "flexVolume",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "scaleIO",
    "local",
    "storageos",
    "csi",
];
const RECLAIM: &str = "persistentVolumeReclaimPolicy";

fn defaults(spec: &mut Value) {
    spec.fill(RECLAIM, "Retain");
    spec.fill("volumeMode", "Filesystem");
    spec.edit("capacity", round_resources);
    default_volume_source(spec);
}

/// A writer that brings a time of its own keeps it.
fn date_phase(status: &mut Value, old: &Value) {
    const SINCE: &str = "lastPhaseTransitionTime";
    status.fill("phase", "Pending");
    status.fill(SINCE, old[SINCE].clone());
    if status["phase"] != old["phase"] && status[SINCE] == old[SINCE] {
        status.set(SINCE, Time::now().to_string());
    }
}

fn check(spec: Field) {
    check_shared(spec);
    let capacity = spec.get("capacity").needed();
    if !capacity.has("storage") || capacity.entries().count() > 1 {
        capacity.report(
            ViolationKind::NotSupported,
            r#"supported values: "storage""#,
        );
    }
    capacity
        .entries()
        .for_each(|(_, amount)| amount.positive_quantity());
    let path = spec.value["hostPath"]["path"].text();
    let is_root = path.starts_with('/') && path.split('/').all(|part| matches!(part, "" | "."));
    let policy = spec.get(RECLAIM).one_of(&["Delete", "Recycle", "Retain"]);
    policy.forbidden_if(
        is_root && policy.text() == "Recycle",
        "may not be 'recycle' for a hostPath mount of '/'",
    );
    spec.with("nodeAffinity", |affinity| {
        affinity.needs(&["required"]);
        affinity.with("required", check_node_selector);
    });
    spec.with(ATTRIBUTES, |class| {
        class.needed();
        spec.needs(&["csi"]);
    });
    let mut sources = SOURCES.into_iter().filter(|name| spec.has(name));
    match sources.next() {
        None => spec.required("must specify a volume type"),
        Some("csi") => csi(spec.get("csi")),
        Some("local") => {
            spec.get("local").get("path").needed().format(no_backsteps);
            spec.needs(&["nodeAffinity"]);
        }
        Some(name) => check_volume_source(name, spec.get(name)),
    }
    sources.for_each(|name| {
        spec.get(name)
            .forbidden("may not specify more than 1 volume type")
    });
}

fn csi(source: Field) {
    check_volume_source("csi", source);
    source.needs(&["volumeHandle"]);
    for name in [
        "controllerPublishSecretRef",
        "controllerExpandSecretRef",
        "nodePublishSecretRef",
        "nodeExpandSecretRef",
    ] {
        source.with(name, |secret| {
            secret.get("name").needed().format(dns_subdomain);
            secret.get("namespace").needed().format(dns_label);
        });
    }
}

fn update(volume: Field, old: &Value) {
    let (spec, old_spec) = (volume.get("spec"), &old["spec"]);
    let source = |spec: &Value, name: &str| {
        let mut source = spec[name].clone();
        // A volume from before expansion may gain the secret for it.
        if old_spec["csi"]["controllerExpandSecretRef"].is_null() {
            source.unset("controllerExpandSecretRef");
        }
        source
    };
    if SOURCES
        .iter()
        .any(|name| source(spec.value, name) != source(old_spec, name))
    {
        spec.get("persistentvolumesource")
            .forbidden("spec.persistentvolumesource is immutable after creation");
    }
    keep_in_spec(volume, old, "volumeMode");
    if !old_spec["nodeAffinity"].is_null()
        && !is_relabelled(&old_spec["nodeAffinity"], &spec.value["nodeAffinity"])
    {
        keep_in_spec(volume, old, "nodeAffinity");
    }
    if !old_spec[ATTRIBUTES].is_null() && !spec.has(ATTRIBUTES) {
        spec.get(ATTRIBUTES)
            .forbidden("update from non-nil value to nil is forbidden");
    }
}

/// Whether an affinity differs only by having the successors of beta labels.
fn is_relabelled(old: &Value, new: &Value) -> bool {
    const TERMS: &str = "nodeSelectorTerms";
    let successor = |key: &str| match key {
        "failure-domain.beta.kubernetes.io/zone" => "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region" => "topology.kubernetes.io/region",
        "beta.kubernetes.io/instance-type" => "node.kubernetes.io/instance-type",
        "beta.kubernetes.io/arch" => "kubernetes.io/arch",
        "beta.kubernetes.io/os" => "kubernetes.io/os",
        _ => "",
    };
    let mut old = old.clone();
    old.edit("required", |required| {
        for (old, new) in required
            .list_mut(TERMS)
            .iter_mut()
            .zip(new["required"][TERMS].list())
        {
            for (old, new) in old
                .list_mut("matchExpressions")
                .iter_mut()
                .zip(new["matchExpressions"].list())
            {
                if new["key"] == successor(old["key"].text()) {
                    old.set("key", new["key"].clone());
                }
            }
        }
    });
    old == *new
}
