//! The pod of a build.

use trimtab::prelude::*;
use trimtab_api::openshift::{Build, ImageStream};
use trimtab_api::{Container, EnvVar, ObjectReference, Pod, RestartPolicy};

use super::Builders;
use crate::openshift::{is_mirror, names};

/// An annotation with the build's name, and a label with as much of it as fits.
pub(super) const BUILD_NAME: &str = "openshift.io/build.name";

pub(super) fn key(build: &Build) -> Key {
    build
        .key()
        .sibling(&names::fitted(build.name(), "-build", names::NAME_LIMIT))
}

pub(super) fn build_of(pod: &Pod) -> Option<Key> {
    Some(pod.key().sibling(pod.annotation(BUILD_NAME)?))
}

/// Whether a pod was made for this build, and not for an earlier one of its name.
pub(super) fn belongs_to(pod: &Pod, build: &Build) -> bool {
    pod.annotation(BUILD_NAME) == Some(build.name())
        && !is_mirror(pod)
        && pod
            .meta()
            .controller()
            .is_none_or(|owner| owner.uid == build.uid())
}

/// The build as its builder gets it: with the names of images in place of stream tags.
pub(super) fn resolved(build: &Build, streams: &Cache<ImageStream>) -> Result<Build> {
    let (mut build, namespace) = (build.clone(), build.namespace());
    // It would be stale before the builder starts.
    build.metadata.resource_version.clear();
    let resolve = |reference: &mut ObjectReference,
                   name_in: fn(&ImageStream, &str) -> Option<String>,
                   lacking: &str| {
        if let Some((key, tag)) = ImageStream::tag_of(reference, namespace) {
            let stream = streams
                .get(&key)
                .ok_or_else(|| Error::new(format!("there is no image stream {key}")))?;
            let name = name_in(&stream, tag)
                .ok_or_else(|| Error::new(format!("{} has no {lacking}", reference.name)))?;
            *reference = ObjectReference::new("DockerImage", name);
        }
        Ok::<_, Error>(reference.name.clone())
    };
    if let Some(to) = &mut build.spec.output.to {
        let pushed =
            |stream: &ImageStream, tag: &str| Some(format!("{}:{tag}", stream.repository()?));
        build.status.output_docker_image_reference =
            resolve(to, pushed, "dockerImageRepository to push to")?;
    }
    if let Some(from) = build
        .spec
        .strategy
        .settings_mut()
        .and_then(|settings| settings.from.as_mut())
    {
        resolve(
            from,
            |stream, tag| stream.newest(tag).map(str::to_owned),
            "image yet",
        )?;
    }
    Ok(build)
}

/// The image that runs a build. Without a flag, a Custom build runs its own `from`.
pub(super) fn builder(build: &Build, builders: &Builders) -> Result<String> {
    let strategy = &build.spec.strategy;
    let name = strategy.name().unwrap_or(&strategy.type_);
    let own = strategy
        .base()
        .filter(|_| name == "Custom")
        .map(|from| &from.name);
    builders
        .0
        .get(name)
        .or(own)
        .cloned()
        .ok_or_else(|| match name {
            "Docker" | "Source" | "Custom" => Error::fatal(format!(
                "the {name} strategy has no builder: run with --builder {name}=IMAGE"
            )),
            _ => Error::fatal(format!(
                "the {name} strategy has no builder: use Docker, Source or Custom"
            )),
        })
}

pub(super) fn pod(resolved: &Build, builders: &Builders) -> Result<Pod> {
    let (spec, mut container) = (
        &resolved.spec,
        Container::new("build", builder(resolved, builders)?),
    );
    container.resources = spec.resources.clone();
    container.env = spec
        .strategy
        .custom_strategy
        .iter()
        .flat_map(|custom| custom.env.clone())
        .collect();
    // A node expands `$(NAME)` in a value, and a Dockerfile may well have that.
    container.env.push(EnvVar::new(
        "BUILD",
        serde_json::to_string(resolved)?.replace('$', "$$"),
    ));

    let (name, mut pod) = (resolved.name(), Pod::new(key(resolved).name(), container));
    let label = name[..name.floor_char_boundary(63)].trim_end_matches(['-', '.']);
    pod.metadata
        .labels
        .extend(["build", BUILD_NAME].map(|key| (key.to_owned(), label.to_owned())));
    pod.metadata
        .annotations
        .insert(BUILD_NAME.to_owned(), name.to_owned());
    pod.spec.restart_policy = RestartPolicy::Never;
    pod.spec.active_deadline_seconds = spec.completion_deadline_seconds;
    pod.spec.node_selector = spec.node_selector.clone();
    pod.spec.service_account_name = spec.service_account.clone();
    Ok(pod)
}
