//! An operator with three children for each object. The benchmarks compare it with one in kube-rs.

use trimtab::prelude::*;
use trimtab_api::{ConfigMap, Container, Deployment, PodTemplateSpec, Service};

#[derive(Resource, Clone)]
#[resource(group = "bench.example.com", version = "v1")]
struct Site {
    metadata: ObjectMeta,
    spec: SiteSpec,
    status: Option<SiteStatus>,
}

#[data]
struct SiteSpec {
    image: String,
    page: String,
}

#[data]
struct SiteStatus {
    observed_generation: i64,
}

#[derive(Controller)]
#[controller(resource = Site)]
struct Sites {
    configs: Owned<ConfigMap>,
    deployments: Owned<Deployment>,
    services: Owned<Service>,
    status: StatusWriter<Site>,
}

impl Handle for Sites {
    async fn handle(&self, site: &Site) -> Result<Outcome> {
        let labels = [("site", site.name())];
        let config = Desired::new().set("data.page", &site.spec.page);
        self.configs.apply(site, config).await?;
        let container = Container::new("web", &site.spec.image).with_port(80);
        let deployment = Deployment::new(site.name(), 2, PodTemplateSpec::new(labels, container));
        self.deployments.apply(site, deployment).await?;
        let service = Service::new(site.name(), labels, 80);
        self.services.apply(site, service).await?;
        let generation = site.metadata.generation;
        self.status
            .update(site, |status| status.observed_generation = generation)
            .await?;
        Ok(Outcome::done())
    }
}

fn main() -> std::process::ExitCode {
    App::new("sites").controller::<Sites>().main()
}
