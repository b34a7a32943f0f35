//! The directories of claims. A process has no mounts, so a variable tells it where each one is.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::Duration;

use trimtab::{Error, Key, Object, Result};
use trimtab_api::{
    Container, Node, PersistentVolumeClaim, PersistentVolumeClaimPhase, Pod, VolumeMount,
};

use super::context::{Context, Retry, with_api_timeout};
use super::environment::Variables;
use super::files;
use super::runtime::StartError;
use crate::volumes::pinning::RELEASED_CLAIM;
use crate::volumes::users::claim_name;

/// The name of the claim that a mount is of, and whether it is to be read-only.
pub(super) fn claim_of(pod: &Pod, mount: &VolumeMount) -> Option<(String, bool)> {
    let volume = (pod.spec.volumes.iter()).find(|volume| volume.name == mount.name)?;
    let read_only = volume.persistent_volume_claim.as_ref()?.get("readOnly");
    Some((
        claim_name(volume)?,
        mount.read_only || read_only == Some(true.into()),
    ))
}

/// The uids of one pod's claims, by name. A claim cannot be replaced while a pod uses it, so each
/// is read once.
#[derive(Default)]
pub(super) struct Claims(BTreeMap<String, String>);

impl Claims {
    /// Makes the directories of a container's mounts, and gives the variables that name them.
    pub(super) async fn mount(
        &mut self,
        context: &Context,
        pod: &Pod,
        container: &Container,
    ) -> Result<Variables, StartError> {
        let mut variables = Variables::new();
        for mount in &container.volume_mounts {
            let Some((name, _)) = claim_of(pod, mount) else {
                continue;
            };
            let uid = match self.0.get(&name) {
                Some(uid) => uid.clone(),
                None => (read_uid(context, Key::new(pod.namespace(), &name)).await)
                    .map_err(|why| StartError::config(format!("the claim {name:?} {why}")))?,
            };
            variables.extend([prepare(&context.claims, &uid, mount)?]);
            self.0.insert(name, uid);
        }
        Ok(variables)
    }
}

async fn read_uid(context: &Context, key: Key) -> Result<String, String> {
    let claims = context.cluster.client::<PersistentVolumeClaim>();
    match with_api_timeout(claims.get(key)).await {
        Ok(Some(claim)) if claim.status.phase == PersistentVolumeClaimPhase::Bound => {
            Ok(claim.uid().to_owned())
        }
        Ok(Some(_)) => Err("is not bound".to_owned()),
        Ok(None) => Err("does not exist".to_owned()),
        Err(error) => Err(format!("cannot be read: {error}")),
    }
}

/// Makes a mount's directory, and gives the name and value of its variable.
fn prepare(claims: &Path, uid: &str, mount: &VolumeMount) -> Result<(String, String), StartError> {
    let sub_path = mount.rest.get("subPath").unwrap_or_default();
    let sub_path = sub_path.as_str().unwrap_or_default();
    let (mut directory, mut name) = (claims.join(uid), format!("TRIMTAB_VOLUME_{}", mount.name));
    let mut stays_within = files::is_plain_name(uid);
    for component in Path::new(sub_path).components() {
        match component {
            Component::Normal(step) => {
                directory.push(step);
                name = format!("{name}_{}", step.display());
            }
            other => stays_within &= other == Component::CurDir,
        }
    }
    if !stays_within {
        let volume = &mount.name;
        let message = format!("the mount of {volume:?} leads out of its claim's directory");
        return Err(StartError::config(message));
    }
    // A `subPath` may name a file.
    if !directory.exists() {
        files::private_folder(&directory).map_err(|it| StartError::cannot_run(it.to_string()))?;
    }
    let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let value = directory.to_string_lossy().into_owned();
    Ok((name.to_ascii_uppercase(), value))
}

/// Removes the directories that the Node's annotations say are released.
pub(super) async fn reclaim(context: Arc<Context>, period: Duration) {
    let mut retry = Retry::default();
    loop {
        tokio::time::sleep(period).await;
        match remove_released(&context).await {
            Ok(()) => retry.succeeded(),
            Err(error) => retry.note("remove the directories of released claims", &error),
        }
    }
}

async fn remove_released(context: &Context) -> Result<()> {
    let nodes = context.cluster.client::<Node>();
    // The heartbeat tells of an API that does not answer.
    let Ok(Some(node)) = with_api_timeout(nodes.get(Key::cluster(&context.node))).await else {
        return Ok(());
    };
    let (mut removed, mut outcome) = (Vec::new(), Ok(()));
    for key in node.metadata.annotations.keys() {
        let uid = key.strip_prefix(RELEASED_CLAIM);
        if let Some(uid) = uid.filter(|uid| files::is_plain_name(uid)) {
            let directory = context.claims.join(uid);
            match tokio::fs::remove_dir_all(&directory).await {
                Err(error) if !files::is_missing(&error) => {
                    outcome = Err(Error::from(files::naming(&directory)(error)));
                }
                _ => removed.push(key),
            }
        }
    }
    if !removed.is_empty() {
        let forget = |node: &mut Node| {
            let annotations = &mut node.metadata.annotations;
            annotations.retain(|key, _| !removed.contains(&key));
        };
        with_api_timeout(nodes.update(&node, forget)).await?;
    }
    outcome
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mount_gets_a_variable_and_a_directory_within_that_of_its_claim() {
        let claims = tempfile::tempdir().unwrap();
        let prepared = |uid, sub_path| {
            let mount = json!({"name": "db-data", "mountPath": "/db", "subPath": sub_path});
            prepare(claims.path(), uid, &serde_json::from_value(mount).unwrap())
        };
        for (sub_path, variable, within) in [
            ("", "TRIMTAB_VOLUME_DB_DATA", "1-2"),
            (
                "./logs/old",
                "TRIMTAB_VOLUME_DB_DATA_LOGS_OLD",
                "1-2/logs/old",
            ),
        ] {
            let directory = claims.path().join(within);
            let expected = (variable.to_owned(), directory.display().to_string());
            assert_eq!(prepared("1-2", sub_path), Ok(expected));
            assert!(directory.is_dir());
        }
        for (uid, sub_path) in [("1-2", "../3-4"), ("1-2", "/logs"), ("..", ""), ("", "")] {
            assert!(prepared(uid, sub_path).is_err(), "{uid} {sub_path}");
        }
    }
}
