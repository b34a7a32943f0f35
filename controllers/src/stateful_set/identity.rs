//! What makes a pod the one of its ordinal: its name, labels, host name and volumes.

use std::ops::Range;

use serde_json::json;
use trimtab::{Object, ObjectMeta};
use trimtab_api::{PersistentVolumeClaim, Pod, PodTemplateSpec, StatefulSet, Volume};

use crate::workloads::revisions::REVISION_LABEL;
use crate::workloads::templates::{part, pod_from, with_fields};

pub(super) const NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
pub(super) const INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";

/// A ControllerRevision, as pods are made from it.
#[derive(Clone, Copy)]
pub(super) struct Version<'a> {
    pub(super) name: &'a str,
    pub(super) template: &'a PodTemplateSpec,
}

/// Those that should have a pod.
pub(super) fn ordinals(set: &StatefulSet) -> Range<u32> {
    let start = set
        .spec
        .ordinals
        .as_ref()
        .map_or(0, |ordinals| ordinals.start);
    let [start, replicas] = [start, set.spec.replicas].map(|it| u32::try_from(it).unwrap_or(0));
    start..start + replicas
}

pub(super) fn pod_name(set: &StatefulSet, ordinal: u32) -> String {
    format!("{}-{ordinal}", set.name())
}

/// `None` unless the pod has a name that the set would give.
pub(super) fn ordinal_of(set: &StatefulSet, pod: &Pod) -> Option<u32> {
    let digits = pod.name().strip_prefix(set.name())?.strip_prefix('-')?;
    let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
    digits.parse().ok().filter(|_| is_plain)
}

pub(super) fn claim_name(template: &PersistentVolumeClaim, pod: &str) -> String {
    format!("{}-{pod}", template.name())
}

pub(super) fn is_labelled(pod: &Pod, ordinal: u32) -> bool {
    pod.label(NAME_LABEL) == Some(pod.name())
        && pod.label(INDEX_LABEL).and_then(|index| index.parse().ok()) == Some(ordinal)
}

pub(super) fn label(pod: &mut ObjectMeta, ordinal: u32) {
    pod.labels.insert(NAME_LABEL.to_owned(), pod.name.clone());
    pod.labels
        .insert(INDEX_LABEL.to_owned(), ordinal.to_string());
}

pub(super) fn new_pod(set: &StatefulSet, ordinal: u32, version: Version<'_>) -> Pod {
    let (mut pod, name) = (
        pod_from(version.template, &set.metadata),
        pod_name(set, ordinal),
    );
    pod.spec = with_fields(
        &pod.spec,
        &[("hostname", &name), ("subdomain", &set.spec.service_name)],
    );
    // A claim takes the place of the template's volume of its name.
    let claims = &set.spec.volume_claim_templates;
    pod.spec
        .volumes
        .retain(|volume| claims.iter().all(|claim| claim.name() != volume.name));
    let volume = |claim: &PersistentVolumeClaim| -> Volume {
        part(
            json!({"name": claim.name(), "persistentVolumeClaim": {"claimName": claim_name(claim, &name)}}),
        )
    };
    pod.spec.volumes.splice(..0, claims.iter().map(volume));
    pod.metadata.name = name;
    label(&mut pod.metadata, ordinal);
    pod.metadata
        .labels
        .insert(REVISION_LABEL.to_owned(), version.name.to_owned());
    pod
}
