//! Children with labels, that somebody else made, that live elsewhere, or whose kind may be absent.

use trimtab::testing::Simulation;
use trimtab_api::{ClusterRole, ConfigMap, Secret};

use super::*;

#[derive(Controller)]
#[controller(resource = Shop, retry(never))]
struct Labelled {
    #[controller(labels = "app=shop,tier in (db,web)", adopt = false)]
    configs: Owned<ConfigMap>,
}

impl Handle for Labelled {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        self.configs
            .apply(shop, Desired::new().label("tier", &shop.spec.word))
            .await?;
        assert!(self.configs.get(shop.key()).is_some());
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_gets_the_labels_of_its_cache_or_is_refused() -> Result<()> {
    let (cluster, _) = start::<Labelled>().await;
    apply(&cluster, [shop("a", "db")]).await?;
    assert_eq!(
        cluster.get::<ConfigMap>("a").await?.label("app"),
        Some("shop")
    );
    let refusal = apply(&cluster, [shop("b", "other")])
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("do not meet `tier in (db,web)`"),
        "{refusal}"
    );
    assert!(cluster.get::<ConfigMap>("b").await.is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_users_object_is_not_taken_over_whether_or_not_the_cache_shows_it() -> Result<()> {
    let (cluster, _) = start::<Labelled>().await;
    for labels in [json!({}), json!({ "app": "shop", "tier": "db" })] {
        let refusal = apply(&cluster, [config("a", labels), shop("a", "db")])
            .await
            .unwrap_err()
            .to_string();
        assert!(
            refusal.contains("default/a exists and is not a child of default/a"),
            "{refusal}"
        );
        delete::<Shop>(&cluster, "a").await?;
        assert!(
            cluster
                .get::<ConfigMap>("a")
                .await?
                .metadata
                .owner_references
                .is_empty()
        );
    }
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Shop)]
struct Remote {
    #[controller(remote)]
    secrets: Owned<Secret>,
    #[controller(remote)]
    roles: Owned<ClusterRole>,
}

impl Handle for Remote {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let copy = |namespace| Desired::new().set("metadata.namespace", namespace);
        self.secrets
            .apply_all(shop, Vec::from_iter(shop.spec.word.split(' ').map(copy)))
            .await?;
        self.roles.apply(shop, Desired::new()).await?;
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn remote_children_are_repaired_pruned_and_deleted_with_their_owner() -> Result<()> {
    let (cluster, _) = start::<Remote>().await;
    let secrets = async || {
        Vec::from_iter(
            Secret::client(&cluster)
                .list(Query::all())
                .await
                .unwrap()
                .iter()
                .map(|it| it.key().to_string()),
        )
    };
    apply(&cluster, [shop("a", "kube-public kube-system")]).await?;
    delete::<Secret>(&cluster, "kube-system/a").await?;
    delete::<ClusterRole>(&cluster, "a").await?;
    assert_eq!(secrets().await, ["kube-public/a", "kube-system/a"]);
    cluster.get::<ClusterRole>("a").await?;

    // A namesake in another namespace cannot take them, and deletes none when it goes.
    cluster.apply(shop("kube-public/a", "kube-system")).await?;
    cluster.advance(std::time::Duration::from_secs(1)).await;
    delete::<Shop>(&cluster, "kube-public/a").await?;
    apply(&cluster, [shop("a", "kube-system")]).await?;
    assert_eq!(secrets().await, ["kube-system/a"]);
    delete::<Shop>(&cluster, "a").await?;
    assert!(secrets().await.is_empty() && cluster.get::<ClusterRole>("a").await.is_err());
    assert!(cluster.get::<Shop>("a").await.is_err());
    Ok(())
}

#[test]
fn no_crash_leaks_a_remote_child() {
    let simulation = Simulation::new(App::new("shops").controller::<Remote>())
        .apply(shop("a", "kube-public kube-system"))
        .apply(shop("a", "kube-system"))
        .seeds(30);
    simulation.run().unwrap();
    simulation.crash_at_every_write().unwrap();
}

#[derive(Resource, Clone)]
#[resource(group = "other.example", version = "v1")]
struct Monitor {
    metadata: ObjectMeta,
}

#[derive(Controller)]
#[controller(resource = Shop)]
struct Monitored {
    #[controller(optional)]
    monitors: Owned<Monitor>,
    configs: Owned<ConfigMap>,
}

impl Handle for Monitored {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        self.configs.apply(shop, Desired::new()).await?;
        if self.monitors.is_served() {
            self.monitors.apply(shop, Desired::new()).await?;
        }
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_optional_kind_holds_nothing_up_and_is_used_once_it_appears() -> Result<()> {
    let (cluster, _) = start::<Monitored>().await;
    apply(&cluster, [shop("a", "")]).await?;
    assert!(
        cluster.get::<ConfigMap>("a").await.is_ok() && cluster.get::<Monitor>("a").await.is_err()
    );
    cluster.install::<Monitor>().await?;
    cluster.settle().await?;
    delete::<Monitor>(&cluster, "a").await?;
    cluster.get::<Monitor>("a").await.map(drop)
}
