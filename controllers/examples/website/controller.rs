use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab_api::{ConfigMap, Container, Deployment, PodTemplateSpec, Service};

use super::website::{Website, WebsiteStatus};

/// Stands for a DNS provider: something outside the cluster, which only a finalizer can clean up.
pub type Dns = Arc<Mutex<BTreeMap<Key, Vec<String>>>>;

/// Serves each Website.
#[derive(Controller)]
#[controller(resource = Website, finalizer = "example.com/dns", adopt = false)]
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
            let config = self.configs.require(site.key().sibling(name))?;
            container = container.with_envs(&config.data);
        }
        let labels = [("example.com/website", site.name())];
        let current = self.deployments.peek(site.key()).map(|it| it.spec.replicas);
        let template = PodTemplateSpec::new(labels, container);
        let desired = Deployment::new(site.name(), site.spec.scale.clamp(current), template);
        let deployment = self.deployments.apply(site, desired).await?;
        let service = Service::new(site.name(), labels, 80);
        self.services.apply(site, service).await?;

        let published = self.dns.lock().insert(site.key(), site.spec.hosts.clone());
        if published.as_ref() != Some(&site.spec.hosts) {
            let message = format!("serving {}", site.spec.hosts.join(", "));
            self.events.normal(site, "Published", message);
        }

        let ready = deployment.status.ready_replicas;
        let is_up = ready >= site.spec.scale.min;
        let reason = if is_up { "PodsReady" } else { "PodsStarting" };
        let available = Condition::new("Available", is_up, reason).observing(site);
        let report = |status: &mut WebsiteStatus| {
            status.ready = ready;
            status.conditions.set(available.clone());
        };
        self.status.update(site, report).await?;
        Ok(available.into())
    }

    async fn finalize(&self, site: &Website) -> Result<Outcome> {
        self.dns.lock().remove(&site.key());
        Ok(Outcome::done())
    }
}
