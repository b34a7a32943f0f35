use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab_api::{ConfigMap, Container, Deployment, EnvVar, PodTemplateSpec, Service};

use super::website::{Website, WebsiteStatus};

/// Stands for a DNS provider: something outside the cluster, which only a finalizer can clean up.
pub type Dns = Arc<Mutex<BTreeMap<Key, Vec<String>>>>;

/// Serves each Website.
#[derive(Controller)]
#[controller(resource = Website, finalizer = "example.com/dns")]
pub struct Websites {
    deployments: Owned<Deployment>,
    services: Owned<Service>,
    configs: Cache<ConfigMap>,
    status: StatusWriter<Website>,
    events: Recorder,
    #[controller(given)]
    dns: Dns,
}

impl Handle for Websites {
    async fn handle(&self, site: &Website) -> Result<Outcome> {
        let mut container = Container::new("web", &site.spec.image).with_port(80);
        if let Some(name) = &site.spec.config_map {
            // Reading it is enough for a change of it to wake this site.
            let Some(config) = self.configs.get(site.key().sibling(name)) else {
                return Ok(Outcome::waiting(format!("there is no ConfigMap {name}")));
            };
            container.env.extend(
                config
                    .data
                    .iter()
                    .map(|(name, value)| EnvVar::new(name, value)),
            );
        }
        let labels = [("example.com/website", site.name())];
        let current = self
            .deployments
            .peek(site.key())
            .map_or(0, |deployment| deployment.spec.replicas);
        let template = PodTemplateSpec::new(labels, container);
        let desired = Deployment::new(site.name(), site.spec.scale.clamp(current), template);
        let deployment = self.deployments.apply(site, desired).await?;
        self.services
            .apply(site, Service::new(site.name(), labels, 80))
            .await?;

        let published = self.dns.lock().insert(site.key(), site.spec.hosts.clone());
        if published.as_ref() != Some(&site.spec.hosts) {
            self.events.normal(
                site,
                "Published",
                format!("serving {}", site.spec.hosts.join(", ")),
            );
        }

        let ready = deployment.status.ready_replicas;
        let is_up = ready >= site.spec.scale.min;
        let reason = if is_up { "PodsReady" } else { "PodsStarting" };
        let report = |status: &mut WebsiteStatus| {
            status.ready = ready;
            status
                .conditions
                .set(Condition::new("Available", is_up, reason).observing(site));
        };
        self.status.update(site, report).await?;
        Ok(if is_up {
            Outcome::done()
        } else {
            Outcome::waiting("pods are starting")
        })
    }

    async fn finalize(&self, site: &Website) -> Result<Outcome> {
        self.dns.lock().remove(&site.key());
        Ok(Outcome::done())
    }
}
