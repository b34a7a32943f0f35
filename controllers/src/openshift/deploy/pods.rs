//! The pods that carry a deployment out: its deployer and its hooks.

use std::collections::BTreeSet;

use serde_json::json;
use trimtab::prelude::*;
use trimtab_api::openshift::{DeploymentConfig, FailurePolicy, LifecycleHook, StrategyType};
use trimtab_api::{Container, EnvVar, Pod, ReplicationController, RestartPolicy};

use super::{DeployerSettings, record};

/// The image that our nodes take for `trimtab deployer`.
pub(crate) const IMAGE: &str = "trimtab/deployer";
pub(crate) const COMMAND: &str = "deployer";
pub(crate) const NAME_VARIABLE: &str = "OPENSHIFT_DEPLOYMENT_NAME";
pub(crate) const NAMESPACE_VARIABLE: &str = "OPENSHIFT_DEPLOYMENT_NAMESPACE";
pub(crate) const KUBECONFIG_VARIABLE: &str = "TRIMTAB_DEPLOYER_KUBECONFIG";
/// The key of the credential in the Secret that has the deployer pod's name.
pub(super) const CREDENTIAL_KEY: &str = "kubeconfig";

fn helper(
    deployment: &ReplicationController,
    config: &DeploymentConfig,
    name: &str,
    mut container: Container,
) -> Pod {
    container
        .env
        .push(EnvVar::new(NAME_VARIABLE, deployment.name()));
    container
        .env
        .push(EnvVar::new(NAMESPACE_VARIABLE, deployment.namespace()));
    let (mut pod, strategy, template) = (
        Pod::new(name, container),
        &config.spec.strategy,
        &deployment.spec.template.spec,
    );
    pod.metadata.namespace = deployment.namespace().to_owned();
    // Not as its controller: a ReplicationController lets go of any such pod that its selector does
    // not match.
    let mut owner = deployment.owner_reference();
    owner.controller = false;
    pod.metadata.owner_references = vec![owner];
    pod.metadata.labels = strategy.labels.clone();
    pod.metadata.labels.insert(
        record::DEPLOYER_FOR.to_owned(),
        deployment.name().to_owned(),
    );
    pod.metadata.annotations = strategy.annotations.clone();
    pod.metadata.annotations.insert(
        record::DEPLOYMENT_NAME.to_owned(),
        deployment.name().to_owned(),
    );
    pod.spec.restart_policy = RestartPolicy::Never;
    pod.spec.active_deadline_seconds = Some(strategy.active_deadline_seconds);
    pod.spec.node_selector = template.node_selector.clone();
    pod.spec.tolerations = template.tolerations.clone();
    pod.spec.image_pull_secrets = template.image_pull_secrets.clone();
    pod
}

pub(super) fn deployer(
    deployment: &ReplicationController,
    config: &DeploymentConfig,
    settings: &DeployerSettings,
) -> Result<Pod> {
    let (key, strategy) = (record::deployer_key(deployment), &config.spec.strategy);
    let custom = strategy
        .custom_params
        .clone()
        .filter(|_| strategy.type_ == StrategyType::Custom)
        .unwrap_or_default();
    let is_ours = custom.image.is_empty() && custom.command.is_empty();
    let image = if custom.image.is_empty() {
        &settings.deployer_image
    } else {
        &custom.image
    };
    let mut container = Container::new("deployment", image).with_command(custom.command);
    if is_ours && image != IMAGE {
        container.args.push(COMMAND.to_owned());
    }
    container.resources = strategy.resources.clone();
    container.env = custom.environment;
    if settings.data_dir.is_some() {
        let source = json!({ "secretKeyRef": { "name": key.name(), "key": CREDENTIAL_KEY } });
        container.env.push(serde_json::from_value(
            json!({ "name": KUBECONFIG_VARIABLE, "valueFrom": source }),
        )?);
    }
    let mut pod = helper(deployment, config, key.name(), container);
    pod.spec.service_account_name = settings
        .deployer_service_account
        .clone()
        .unwrap_or_default();
    Ok(pod)
}

/// `point` is `pre`, `mid` or `post`.
pub(crate) fn hook(
    deployment: &ReplicationController,
    config: &DeploymentConfig,
    point: &str,
    hook: &LifecycleHook,
) -> Result<Pod> {
    let (template, wanted) = (&deployment.spec.template.spec, &hook.exec_new_pod);
    let base = template
        .containers
        .iter()
        .chain(&template.init_containers)
        .find(|each| each.name == wanted.container_name);
    let base = base.ok_or_else(|| {
        Error::fatal(format!(
            "the template has no container {:?}",
            wanted.container_name
        ))
    })?;
    let own_variables: BTreeSet<_> = wanted.env.iter().map(|variable| &variable.name).collect();
    let inherited = base
        .env
        .iter()
        .filter(|variable| !own_variables.contains(&variable.name));
    let volumes: BTreeSet<_> = wanted.volumes.iter().collect();
    let container = Container {
        command: wanted.command.clone(),
        env: inherited.chain(&wanted.env).cloned().collect(),
        env_from: base.env_from.clone(),
        resources: base.resources.clone(),
        working_dir: base.working_dir.clone(),
        image_pull_policy: base.image_pull_policy.clone(),
        security_context: base.security_context.clone(),
        volume_mounts: base
            .volume_mounts
            .iter()
            .filter(|mount| volumes.contains(&mount.name))
            .cloned()
            .collect(),
        ..Container::new("lifecycle", &base.image)
    };
    let mut pod = helper(
        deployment,
        config,
        &format!("{}-hook-{point}", deployment.name()),
        container,
    );
    pod.spec.volumes = template
        .volumes
        .iter()
        .filter(|volume| volumes.contains(&volume.name))
        .cloned()
        .collect();
    pod.spec.service_account_name = template.service_account_name.clone();
    pod.spec.security_context = template.security_context.clone();
    if hook.failure_policy == FailurePolicy::Retry {
        pod.spec.restart_policy = RestartPolicy::OnFailure;
    }
    Ok(pod)
}

/// The deployment that a deployer or hook pod serves. It is an index.
pub(super) fn served(pod: &Pod) -> Option<String> {
    Some(
        pod.key()
            .sibling(pod.label(record::DEPLOYER_FOR)?)
            .to_string(),
    )
}

/// Whether a pod was made for an earlier deployment of the same name, and is about to be collected.
pub(crate) fn is_leftover(pod: &Pod, deployment: &ReplicationController) -> bool {
    pod.metadata
        .owner_references
        .iter()
        .any(|owner| owner.name == deployment.name() && owner.uid != deployment.uid())
}
