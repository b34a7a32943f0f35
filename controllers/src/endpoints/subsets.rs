//! Keeps the Endpoints of each Service.

use trimtab::DeleteOptions;
use trimtab::prelude::*;
use trimtab_api::{Endpoints, Pod, Service};

use super::backend::{Frontend, selector};
use super::subset_plan::{MANAGED_BY, Members, write};
use crate::selected::Selected;
use crate::terminating::unless_terminating;

/// Keeps the Endpoints of each Service.
#[derive(Controller)]
#[controller(resource = Service, name = "endpoint", backoff(max = "60s"))]
pub(super) struct EndpointsController {
    services: Cache<Service>,
    pods: Cache<Pod>,
    endpoints: Cache<Endpoints>,
    #[controller(verbs(create, update))]
    client: Client<Endpoints>,
    trigger: Trigger<Service>,
    #[controller(default)]
    selected: Selected<Members>,
}

impl Handle for EndpointsController {
    async fn start(&self) -> Result<()> {
        self.selected
            .follow(&self.services, &self.pods, &self.trigger);
        Ok(())
    }

    async fn handle(&self, service: &Service) -> Result<Outcome> {
        let (key, frontend) = (service.key(), Frontend::of(service));
        let Some(selector) = selector(service) else {
            self.selected.forget(&key);
            return Ok(Outcome::done());
        };
        let published = |members: &mut Members| members.published(&frontend);
        let pods = (self.selected).with((&key, &selector), &self.services, &self.pods, published);
        let Some(pods) = pods else {
            return Ok(Outcome::done());
        };
        let stored = self.endpoints.get(&key);
        let mut wanted = Endpoints {
            metadata: match &stored {
                Some(stored) => stored.metadata.clone(),
                None => ObjectMeta::named(key.name()).in_namespace(key.namespace()),
            },
            ..Endpoints::default()
        };
        write(&mut wanted, &frontend, &pods);
        match stored {
            None => drop(unless_terminating(self.client.create(&wanted).await)?),
            Some(stored) if *stored == wanted => {}
            Some(stored) => {
                let replace = |endpoints: &mut Endpoints| endpoints.clone_from(&wanted);
                self.client.update_exact(&stored, replace).await?;
            }
        }
        super::pause_for(pods.len()).await;
        Ok(Outcome::done())
    }
}

/// Deletes the Endpoints of a Service that is gone. As in Kubernetes, they have no owner.
#[derive(Controller)]
#[controller(resource = Endpoints, name = "endpoint", only = is_managed, backoff(max = "60s"))]
pub(super) struct Leftovers {
    services: Cache<Service>,
    #[controller(verbs(get))]
    service_client: Client<Service>,
    #[controller(verbs(delete))]
    client: Client<Endpoints>,
}

fn is_managed(endpoints: &Endpoints) -> bool {
    endpoints.label(MANAGED_BY.0) == Some(MANAGED_BY.1)
}

impl Handle for Leftovers {
    async fn handle(&self, endpoints: &Endpoints) -> Result<Outcome> {
        let key = endpoints.key();
        if self.services.get(&key).is_some() {
            return Ok(Outcome::done());
        }
        if self.service_client.get(&key).await?.is_some() {
            return Err(Error::transient("the cache lacks its Service"));
        }
        let mut unchanged = DeleteOptions::default();
        unchanged.resource_version = Some(endpoints.metadata.resource_version.clone());
        self.client.delete_with(endpoints, unchanged).await?;
        Ok(Outcome::done())
    }
}
