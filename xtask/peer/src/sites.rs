//! The Sites benchmark controller in kube-rs: a ConfigMap, a Deployment and a Service for each Site.
//!
//! `cargo xtask bench` builds it as a crate of its own.

use std::{fmt::Debug, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Service},
};
use kube::{
    Api, Client, Config, CustomResource, CustomResourceExt, Resource, ResourceExt,
    api::{Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{
        Controller,
        controller::{self, Action},
        watcher,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const CONCURRENCY: u16 = 64;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "bench.example.com", version = "v1", kind = "Site")]
#[kube(namespaced, status = "SiteStatus")]
struct SiteSpec {
    image: String,
    page: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SiteStatus {
    observed_generation: Option<i64>,
}

async fn apply<K>(client: &Client, site: &Site, mut child: Value) -> kube::Result<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + DeserializeOwned,
{
    let owners = Vec::from_iter(site.controller_owner_ref(&()));
    (child["apiVersion"], child["kind"]) = (json!(K::api_version(&())), json!(K::kind(&())));
    child["metadata"] = json!({ "name": site.name_any(), "ownerReferences": owners });
    let options = PatchParams::apply("sites").force();
    Api::namespaced(client.clone(), &site.namespace().unwrap_or_default())
        .patch(&site.name_any(), &options, &Patch::Apply(child))
        .await
}

async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> kube::Result<Action> {
    let labels = json!({ "site": site.name_any() });
    let config = json!({ "data": { "page": site.spec.page } });
    apply::<ConfigMap>(&client, &site, config).await?;
    let container =
        json!({ "name": "web", "image": site.spec.image, "ports": [{ "containerPort": 80 }] });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let spec =
        json!({ "replicas": 2, "selector": { "matchLabels": labels }, "template": template });
    apply::<Deployment>(&client, &site, json!({ "spec": spec })).await?;
    let spec = json!({ "selector": labels, "ports": [{ "port": 80 }] });
    apply::<Service>(&client, &site, json!({ "spec": spec })).await?;
    let generation = site.metadata.generation;
    if site.status.as_ref().and_then(|it| it.observed_generation) != generation {
        let patch = Patch::Merge(json!({ "status": { "observedGeneration": generation } }));
        Api::<Site>::namespaced(
            Client::clone(&client),
            &site.namespace().unwrap_or_default(),
        )
        .patch_status(&site.name_any(), &PatchParams::default(), &patch)
        .await?;
    }
    Ok(Action::await_change())
}

fn retry(_: Arc<Site>, _: &kube::Error, _: Arc<Client>) -> Action {
    Action::requeue(Duration::from_millis(100))
}

async fn connect(kubeconfig: impl AsRef<std::path::Path>) -> anyhow::Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).context("cannot load the kubeconfig")?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(Client::try_from(config)?)
}

async fn operate(client: Client) {
    let all = watcher::Config::default;
    Controller::new(Api::<Site>::all(client.clone()), all())
        .owns(Api::<ConfigMap>::all(client.clone()), all())
        .owns(Api::<Deployment>::all(client.clone()), all())
        .owns(Api::<Service>::all(client.clone()), all())
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .run(reconcile, retry, Arc::new(client))
        .for_each(|outcome| async {
            if let Err(error) = outcome {
                eprintln!("{:#}", anyhow::Error::from(error));
            }
        })
        .await;
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["crd"] => println!("{}", serde_json::to_string_pretty(&Site::crd())?),
        ["run", "--kubeconfig", file] => operate(connect(file).await?).await,
        _ => bail!("usage: kube-rs-sites crd | kube-rs-sites run --kubeconfig FILE"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use trimtab_test_support::{Kubernetes, wait_until};

    use super::*;

    #[test]
    fn a_site_gets_its_config_map() -> anyhow::Result<()> {
        let Some(cluster) = Kubernetes::start() else {
            return Ok(());
        };
        cluster.kubectl(&["create", "-f-"], &serde_json::to_string(&Site::crd())?);
        let runtime = tokio::runtime::Runtime::new()?;
        let client = runtime.block_on(connect(cluster.kubeconfig()))?;
        let (image, page) = ("example.com/web:1".into(), "Hello".into());
        let (site, options) = (
            Site::new("one", SiteSpec { image, page }),
            Default::default(),
        );
        let sites = Api::<Site>::default_namespaced(client.clone());
        wait_until("Site is served", || {
            runtime.block_on(sites.create(&options, &site)).ok()
        });
        runtime.spawn(operate(client.clone()));
        let configs = Api::<ConfigMap>::default_namespaced(client);
        let config = wait_until("it is made", || runtime.block_on(configs.get("one")).ok());
        assert_eq!(config.data.unwrap()["page"], "Hello");
        Ok(())
    }
}
