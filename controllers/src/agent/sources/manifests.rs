//! From the manifests of a file or a URL to pods.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trimtab::Object;
use trimtab::manifest::{self, Manifest};
use trimtab_api::{Pod, v1beta1};

use super::{HASH_ANNOTATION, MIRROR_ANNOTATION, SOURCE_ANNOTATION, Source};
use crate::agent::environment::references;
use crate::agent::tls;
use crate::volumes::users::has_claims;

/// What one read of a source gave.
#[derive(Debug, Default)]
pub(super) struct ReadResult {
    /// `None` if the source has nothing to report, and its last set stands.
    pub(super) pods: Option<Vec<Pod>>,
    pub(super) problems: BTreeSet<String>,
}

impl ReadResult {
    pub(super) fn nothing(problem: impl ToString) -> Self {
        Self {
            pods: None,
            problems: [problem.to_string()].into(),
        }
    }

    /// Drops what is invalid, and the second pod of a name.
    pub(super) fn of(manifests: &[Manifest], source: Source, node: &str) -> Self {
        let (mut pods, mut keys, mut problems) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for manifest in manifests {
            let place = || format!("{}:{}", manifest.file(), manifest.line_of(""));
            match pod_of(manifest, source, node) {
                Ok(pod) if keys.insert(pod.key()) => pods.push(pod),
                Ok(pod) => drop(problems.insert(format!("{}: {SECOND} {}", place(), pod.key()))),
                Err(cause) => drop(problems.insert(format!("{}: {cause}", place()))),
            }
        }
        Self {
            pods: Some(pods),
            problems,
        }
    }

    /// Like [`ReadResult::of`], but one invalid manifest rejects the whole set.
    pub(super) fn all_or_nothing(manifests: &[Manifest], source: Source, node: &str) -> Self {
        let result = Self::of(manifests, source, node);
        let is_valid = |manifest| pod_of(manifest, source, node).is_ok();
        Self {
            pods: result
                .pods
                .filter(|_| result.problems.is_empty() || manifests.iter().all(is_valid)),
            ..result
        }
    }
}

const SECOND: &str = "dropped the second pod named";

fn pod_of(manifest: &Manifest, source: Source, node: &str) -> Result<Pod, String> {
    let mut origin = json!([source, node, manifest.file(), manifest.value()]);
    origin.sort_all_objects();
    let hash: String = tls::digest(origin.to_string().as_bytes())
        .chars()
        .take(32)
        .collect();
    let mut sent = in_v1(manifest.value())?;
    let given_uid = sent["metadata"]["uid"]
        .as_str()
        .filter(|uid| !uid.is_empty())
        .unwrap_or(&hash)
        .to_owned();
    if let Some(Value::Object(metadata)) = sent
        .as_object_mut()
        .map(|pod| pod.entry("metadata").or_insert(json!({})))
        && metadata
            .get("name")
            .and_then(Value::as_str)
            .is_none_or(str::is_empty)
    {
        metadata.insert("name".to_owned(), given_uid.as_str().into());
    }
    let mut pod: Pod = manifest::admit(sent).map_err(|error| error.to_string())?;
    let mut containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
    if let Some(reference) = containers.find_map(|container| references(container).pop_first()) {
        return Err(format!(
            "it uses {reference}, which only a pod that is created through the API may do"
        ));
    }
    if has_claims(&pod) {
        return Err(
            "it uses a claim, which only a pod that is created through the API may do".to_owned(),
        );
    }
    (
        pod.metadata.uid,
        pod.metadata.creation_timestamp,
        pod.spec.node_name,
    ) = (given_uid, None, node.to_owned());
    pod.metadata.annotations.remove(MIRROR_ANNOTATION);
    pod.metadata
        .annotations
        .insert(SOURCE_ANNOTATION.to_owned(), source.as_str().to_owned());
    pod.metadata
        .annotations
        .insert(HASH_ANNOTATION.to_owned(), hash);
    Ok(pod)
}

fn in_v1(sent: &Value) -> Result<Value, String> {
    let pod = match (sent["kind"].as_str(), sent["apiVersion"].as_str()) {
        (Some("Pod"), Some("v1")) => return Ok(sent.clone()),
        (Some("Pod"), Some("v1beta1")) => v1beta1::read_pod(sent),
        (None | Some("ContainerManifest"), _) => v1beta1::read_manifest(sent),
        (Some(kind), version) => {
            let version = version.unwrap_or_default();
            return Err(format!(
                "it is a {kind:?} in {version:?}, and not a Pod in v1 or v1beta1 or a container manifest"
            ));
        }
    };
    serde_json::to_value(pod.map_err(|violation| violation.to_string())?)
        .map_err(|error| error.to_string())
}
