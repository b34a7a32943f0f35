//! What a plain process can stand in for.

use std::collections::BTreeMap;

use nix::unistd::{getegid, geteuid};
use serde_json::Value;
use trimtab_api::{Container, Pod};

use crate::agent::claims::claim_of;
use crate::agent::runtime::StartError;

/// The entry points of images, by the image's name.
#[derive(Clone, Debug, Default)]
pub(in crate::agent) struct Images(pub(in crate::agent) BTreeMap<String, Vec<String>>);

impl Images {
    /// A name without a digest stands for every digest, and one without a tag for every tag.
    pub(super) fn entry_point(&self, image: &str) -> Result<&[String], StartError> {
        let tagged = image.split_once('@').map_or(image, |(tagged, _)| tagged);
        let bare = tagged
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or(tagged, |(bare, _)| bare);
        let found = [image, tagged, bare]
            .into_iter()
            .find_map(|name| self.0.get(name));
        found.map(Vec::as_slice).ok_or_else(|| StartError {
            reason: "ImageHasNoProgram",
            message: format!(
                "this node pulls no images and has no program for {image:?}: give the container a command, or start \
                 the node with --image {bare}=PROGRAM"
            ),
        })
    }
}

pub(super) fn check(images: &Images, pod: &Pod, container: &Container) -> Result<(), StartError> {
    if container.command.is_empty() {
        images.entry_point(&container.image)?;
    }
    let refuse = |what: &str| {
        Err(StartError::unsupported(format!(
            "this node runs plain processes and cannot {what}"
        )))
    };
    for mount in &container.volume_mounts {
        let name = &mount.name;
        let Some((_, is_read_only)) = claim_of(pod, mount) else {
            return refuse(&format!(
                "mount the volume {name:?} at {:?}",
                mount.mount_path
            ));
        };
        if is_read_only {
            return refuse(&format!("make the volume {name:?} read-only"));
        }
        if mount.rest.get("subPathExpr").is_some() {
            return refuse(&format!("follow the subPathExpr of the volume {name:?}"));
        }
    }
    if container.rest.get("volumeDevices").is_some() {
        return refuse("attach volumeDevices");
    }
    if container.rest.get("restartPolicyRules").is_some() {
        return refuse("follow restartPolicyRules");
    }
    if !pod.spec.resource_claims.is_empty() {
        return refuse("allocate resourceClaims");
    }
    if let Some(class) = pod.spec.rest.get("runtimeClassName") {
        return refuse(&format!("use the runtime class {class}"));
    }
    unmet_security(pod, container).map_or(Ok(()), |what| refuse(&what))
}

fn unmet_security(pod: &Pod, container: &Container) -> Option<String> {
    let setting = |name: &str| {
        let own = container
            .security_context
            .as_ref()
            .and_then(|context| context.rest.get(name));
        own.or_else(|| pod.spec.security_context.as_ref()?.get(name))
    };
    for (name, own) in [
        ("runAsUser", geteuid().as_raw()),
        ("runAsGroup", getegid().as_raw()),
    ] {
        if let Some(asked) = setting(name).filter(|asked| *asked != own) {
            return Some(format!(
                "honour {name}: {asked}, as all of them have the agent's id, {own}"
            ));
        }
    }
    let is_set = |name| setting(name) == Some(Value::Bool(true));
    if is_set("runAsNonRoot") && geteuid().is_root() {
        return Some("honour runAsNonRoot, as the agent runs as root".to_owned());
    }
    is_set("readOnlyRootFilesystem").then(|| "honour readOnlyRootFilesystem".to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_most_exact_name_of_an_image_wins() {
        let names = ["web", "web:2", "host:5000/app"];
        let images = Images(
            names
                .map(|name| (name.to_owned(), vec![name.to_owned()]))
                .into(),
        );
        let program = |image| {
            images
                .entry_point(image)
                .ok()
                .map(|command| command[0].as_str())
        };
        assert_eq!(
            [program("web:1"), program("web:2@sha256:0")],
            [Some("web"), Some("web:2")]
        );
        assert_eq!(
            [program("host:5000/app"), program("host:5000/app@sha256:0")],
            [Some("host:5000/app"); 2]
        );
        assert_eq!([program("webs"), program("web:5000/other")], [None; 2]);
    }

    #[test]
    fn what_cannot_be_honoured_is_named() {
        let checked = |container: Value| {
            let container: Container = serde_json::from_value(container).unwrap();
            check(
                &Images::default(),
                &Pod::new("p", container.clone()),
                &container,
            )
            .map_err(|why| why.message)
        };
        assert_eq!(
            checked(
                json!({"command": ["true"], "securityContext": {"runAsUser": geteuid().as_raw()}})
            ),
            Ok(())
        );
        for (container, cause) in [
            (json!({"image": "nginx:1"}), "--image nginx=PROGRAM"),
            (
                json!({"command": ["true"], "volumeMounts": [{"name": "data", "mountPath": "/d"}]}),
                "\"data\"",
            ),
            (
                json!({"command": ["true"], "securityContext": {"runAsUser": geteuid().as_raw() + 1}}),
                "runAsUser",
            ),
        ] {
            assert!(checked(container).unwrap_err().contains(cause), "{cause}");
        }
    }
}
