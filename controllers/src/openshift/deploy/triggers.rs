//! The controllers that raise a config's version.
//!
//! Images go into the spec and the version into the status, which takes two writes. So the second
//! never relies on the first: both controllers compare the config with its latest deployment, and
//! raise the version only from that one's.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::prelude::*;
use trimtab_api::ReplicationController;
use trimtab_api::openshift::{DeploymentConfig, ImageChangeParams, ImageStream};

use super::record::{self, DeploymentAnnotations};
use crate::openshift::unless_gone;

/// Starts a version when a config is new, and when its template changes.
#[derive(Controller)]
#[controller(resource = DeploymentConfig, name = "deployment-config-change", resync = "2m")]
#[controller(retry(limit = 1), rate(per_second = 1, burst = 10))]
pub(super) struct ConfigChange {
    #[controller(verbs(update), subresources(status))]
    configs: Client<DeploymentConfig>,
    #[controller(labels = "openshift.io/deployment-config.name")]
    deployments: Cache<ReplicationController>,
    streams: Cache<ImageStream>,
}

impl Handle for ConfigChange {
    async fn handle(&self, config: &DeploymentConfig) -> Result<Outcome> {
        if config.spec.paused {
            return Ok(Outcome::done());
        }
        let version = config.status.latest_version;
        let unfed = config
            .image_triggers()
            .filter(|trigger| trigger.last_triggered_image.is_empty());
        if let Some(missing) = unfed
            .into_iter()
            .find(|trigger| newest(&self.streams, config, trigger).is_none())
        {
            return Ok(Outcome::waiting(format!(
                "the image stream tag {} has no image",
                missing.from.name
            )));
        }
        if !config.follows_its_template() {
            return Ok(Outcome::done());
        }
        let config = self
            .configs
            .update(config, |config| take_images(config, &self.streams, false))
            .await?;
        if version == 0
            || deployed(&self.deployments, &config)?
                .is_some_and(|old| has_other_template(&config, &old))
        {
            // Either controller may start the first version, and its cause must not depend on
            // which.
            let is_first_image =
                version == 0 && config.image_triggers().any(|trigger| trigger.automatic);
            let cause = if is_first_image {
                "ImageChange"
            } else {
                "ConfigChange"
            };
            self.configs
                .update_status(&config, |status| status.advance_from(version, cause))
                .await?;
        }
        Ok(Outcome::done())
    }
}

/// Feeds the configs that follow a stream with its newest images, and starts a version for them.
#[derive(Controller)]
#[controller(resource = ImageStream, name = "deployment-image-change", resync = "2m")]
#[controller(retry(limit = 1), rate(per_second = 1, burst = 10))]
pub(super) struct ImageChange {
    #[controller(wakes = |config: &DeploymentConfig, _: &Cache<ImageStream>| followed_streams(config))]
    configs: Cache<DeploymentConfig>,
    #[controller(verbs(update), subresources(status))]
    writer: Client<DeploymentConfig>,
    #[controller(labels = "openshift.io/deployment-config.name")]
    deployments: Cache<ReplicationController>,
    streams: Cache<ImageStream>,
}

fn followed_streams(config: &DeploymentConfig) -> Vec<Key> {
    let automatic = config.image_triggers().filter(|trigger| trigger.automatic);
    automatic
        .filter_map(|trigger| Some(ImageStream::tag_of(&trigger.from, config.namespace())?.0))
        .collect()
}

fn followed_names(config: &DeploymentConfig) -> Vec<String> {
    followed_streams(config)
        .iter()
        .map(Key::to_string)
        .collect()
}

impl Handle for ImageChange {
    async fn handle(&self, stream: &ImageStream) -> Result<Outcome> {
        let mut failures = Vec::new();
        for config in self.configs.by(followed_names, &stream.key().to_string()) {
            if let Err(error) = self.feed(&config).await {
                failures.push(format!("deployment config {}: {error}", config.key()));
            }
        }
        if failures.is_empty() {
            Ok(Outcome::done())
        } else {
            Err(Error::fatal(failures.join("; ")))
        }
    }
}

impl ImageChange {
    async fn feed(&self, config: &DeploymentConfig) -> Result<()> {
        let is_resolved = |trigger| newest(&self.streams, config, trigger).is_some();
        if config.spec.paused
            || config.meta().is_deleting()
            || !config.image_triggers().all(is_resolved)
        {
            return Ok(());
        }
        let config = self
            .writer
            .update(config, |config| take_images(config, &self.streams, true))
            .await?;
        let version = config.status.latest_version;
        if version == 0
            || deployed(&self.deployments, &config)?
                .is_some_and(|old| has_newer_image(&config, &old))
        {
            unless_gone(
                self.writer
                    .update_status(&config, |status| {
                        status.advance_from(version, "ImageChange")
                    })
                    .await,
            )?;
        }
        Ok(())
    }
}

fn newest(
    streams: &Cache<ImageStream>,
    config: &DeploymentConfig,
    trigger: &ImageChangeParams,
) -> Option<String> {
    let (stream, tag) = ImageStream::tag_of(&trigger.from, config.namespace())?;
    streams.get(stream)?.newest(tag).map(str::to_owned)
}

/// The config as its latest deployment has it, if that exists yet.
fn deployed(
    deployments: &Cache<ReplicationController>,
    config: &DeploymentConfig,
) -> Result<Option<DeploymentConfig>> {
    let is_own = |it: &Arc<ReplicationController>| {
        it.meta()
            .controller()
            .is_some_and(|owner| owner.uid == config.uid())
    };
    deployments
        .get(record::latest_key(config))
        .filter(is_own)
        .map(|deployment| deployment.config())
        .transpose()
}

/// Gives each trigger its first image, and with `also_newer` the automatic ones their newest.
fn take_images(config: &mut DeploymentConfig, streams: &Cache<ImageStream>, also_newer: bool) {
    let found: Vec<_> = config
        .image_triggers()
        .map(|trigger| newest(streams, config, trigger))
        .collect();
    let (pod, triggers) = (
        &mut config.spec.template.spec,
        config.spec.triggers.iter_mut().flatten(),
    );
    let triggers = triggers
        .filter(|it| it.type_ == "ImageChange")
        .filter_map(|it| it.image_change_params.as_mut());
    let containers = pod.containers.iter_mut().chain(&mut pod.init_containers);
    let mut images: BTreeMap<_, _> = containers
        .map(|each| (each.name.as_str(), &mut each.image))
        .collect();
    for (trigger, newest) in triggers.zip(found) {
        let may_move = trigger.last_triggered_image.is_empty() || (also_newer && trigger.automatic);
        let moved = newest.filter(|newest| may_move && *newest != trigger.last_triggered_image);
        let has_moved = moved
            .map(|image| trigger.last_triggered_image = image)
            .is_some();
        for name in &trigger.container_names {
            // A manifest that is applied again may have blanked it.
            if let Some(image) = images
                .get_mut(name.as_str())
                .filter(|image| has_moved || image.trim().is_empty())
            {
                String::clone_from(image, &trigger.last_triggered_image);
            }
        }
    }
}

/// By container.
fn images(config: &DeploymentConfig) -> BTreeMap<&str, &str> {
    let pod = &config.spec.template.spec;
    pod.containers
        .iter()
        .chain(&pod.init_containers)
        .map(|each| (each.name.as_str(), each.image.as_str()))
        .collect()
}

fn has_newer_image(config: &DeploymentConfig, deployed: &DeploymentConfig) -> bool {
    let (wanted, deployed) = (images(config), images(deployed));
    config
        .image_triggers()
        .filter(|trigger| trigger.automatic)
        .any(|trigger| {
            let taken = Some(trigger.last_triggered_image.as_str());
            let mut names = trigger.container_names.iter().map(String::as_str);
            names.any(|name| {
                wanted.get(name).copied() == taken && deployed.get(name).copied() != taken
            })
        })
}

/// A new image of a trigger is the other controller's to announce, whatever else has changed.
fn has_other_template(config: &DeploymentConfig, deployed: &DeploymentConfig) -> bool {
    config.spec.template != deployed.spec.template && !has_newer_image(config, deployed)
}
