//! A test has Kubernetes' rules and RBAC, whatever types its operator uses.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use k8s_openapi::api::rbac::v1::Role;
use serde_json::Value;
use trimtab::prelude::*;
use trimtab::resource::Violations;
use trimtab::testing::TestCluster;
use trimtab::{Bundle, Dynamic, Kind, KindSource};

mod own {
    use super::*;

    #[derive(Resource, Clone)]
    #[resource(group = "apps", version = "v1", builtin, validate = is_small)]
    pub struct StatefulSet {
        metadata: ObjectMeta,
        spec: Spec,
    }

    #[data]
    struct Spec {
        replicas: i32,
    }

    fn is_small(set: &StatefulSet, _: Option<&StatefulSet>, violations: &mut Violations) {
        if set.spec.replicas > 9 {
            violations.forbidden("spec.replicas", "is more than we run");
        }
    }
}

struct Sets;

impl KindSource for Sets {
    fn kind() -> Kind {
        Kind::external("apps/v1", "StatefulSet", "statefulsets").unwrap()
    }
}

fn set(replicas: i32, service: &str) -> Value {
    let template = json!({ "metadata": { "labels": { "app": "db" } }, "spec": { "containers": [{ "name": "main", "image": "db:1" }] } });
    let spec = json!({ "replicas": replicas, "serviceName": service, "selector": { "matchLabels": { "app": "db" } }, "template": template });
    json!({ "metadata": { "name": "db" }, "spec": spec })
}

async fn start_with<K: Resource>() -> Result<TestCluster> {
    TestCluster::start(App::new("test").with(Bundle::new().kinds([K::kind()]))).await
}

async fn refusal<K: Resource>(cluster: &TestCluster, object: Value) -> String {
    cluster
        .client::<K>()
        .apply(object)
        .await
        .err()
        .expect("a refusal")
        .to_string()
}

async fn has_the_rules<K: Resource>() -> Result<()> {
    let cluster = start_with::<K>().await?;
    let said = refusal::<K>(&cluster, set(-1, "db")).await;
    assert!(
        said.contains("spec.replicas: Invalid value: -1: must be greater than or equal to 0"),
        "{said}"
    );
    cluster.client::<K>().apply(set(1, "db")).await?;
    let stored = cluster.get::<Dynamic<Sets>>("db").await?;
    assert_eq!(stored.at("spec.podManagementPolicy"), "OrderedReady");
    let said = refusal::<K>(&cluster, set(1, "other")).await;
    assert!(
        said.contains("spec: Forbidden: updates to statefulset spec"),
        "{said}"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn every_type_of_a_kind_gets_its_rules() -> Result<()> {
    has_the_rules::<StatefulSet>().await?;
    has_the_rules::<own::StatefulSet>().await?;
    has_the_rules::<Dynamic<Sets>>().await?;

    let cluster = start_with::<Service>().await?;
    let service = json!({ "metadata": { "name": "db" }, "spec": { "ports": [{ "port": 80 }] } });
    let spec = cluster
        .client::<Service>()
        .apply(service)
        .await?
        .spec
        .clone()
        .unwrap();
    assert!(spec.cluster_ip.unwrap().starts_with("10.96."));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_user_s_hooks_run_beside_them() -> Result<()> {
    let cluster = start_with::<own::StatefulSet>().await?;
    let said = refusal::<own::StatefulSet>(&cluster, set(10, "No Name")).await;
    assert!(
        said.contains("is more than we run") && said.contains("spec.serviceName"),
        "{said}"
    );
    Ok(())
}

/// Grants the reading of the resource that a ConfigMap is named after.
#[derive(Controller)]
#[controller(resource = ConfigMap)]
struct Granter {
    roles: Owned<Role>,
}

impl Handle for Granter {
    async fn handle(&self, config: &ConfigMap) -> Result<Outcome> {
        let rule = json!({ "apiGroups": [""], "resources": [config.name()], "verbs": ["list"] });
        self.roles.apply(config, json!({ "rules": [rule] })).await?;
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_operator_grants_only_what_it_holds() -> Result<()> {
    let cluster = TestCluster::start(App::new("granter").controller::<Granter>()).await?;
    let config =
        |name| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } });
    cluster.apply(config("configmaps")).await?;
    cluster.settle().await?;
    cluster.get::<Role>("configmaps").await?;

    cluster.apply(config("secrets")).await?;
    let said = cluster.settle().await.unwrap_err().to_string();
    assert!(
        said.contains("RBAC permissions not currently held") && said.contains("secrets"),
        "{said}"
    );
    assert!(cluster.client::<Role>().get("secrets").await?.is_none());
    Ok(())
}
