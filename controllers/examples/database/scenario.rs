//! The life of one Database, on any cluster.

use std::sync::Arc;

use trimtab::{ApiReason, Cluster, prelude::*};
use trimtab_api::*;

use super::database::Database;
use super::types::service_monitor::ServiceMonitor;

pub trait World {
    fn cluster(&self) -> &Cluster;
    /// Lets the cluster work for a moment.
    async fn step(&self) -> Result<()>;
    async fn install_monitors(&self) -> Result<()>;

    /// Waits until an object is as wanted.
    async fn until<K: Resource>(
        &self,
        name: &str,
        holds: impl Fn(Option<&K>) -> bool,
    ) -> Result<Option<Arc<K>>> {
        let mut found = None;
        for _ in 0..1500 {
            found = self.cluster().client::<K>().get(name).await?;
            if holds(found.as_deref()) {
                return Ok(found);
            }
            self.step().await?;
        }
        panic!("{} {name} stays {:#}", K::kind(), json!(found));
    }

    async fn get<K: Resource>(&self, name: &str, holds: impl Fn(&K) -> bool) -> Result<Arc<K>> {
        Ok(self
            .until(name, |it| it.is_some_and(&holds))
            .await?
            .unwrap())
    }

    /// Its pod, once the Database is ready at its present generation.
    async fn ready(&self) -> Result<Arc<Pod>> {
        let is_ready = |db: &Database| {
            db.status
                .conditions
                .get("Ready")
                .is_some_and(|it| it.is_true() && it.is_current(db))
        };
        self.get("shop", is_ready).await?;
        self.get("shop-0", Pod::is_ready).await
    }
}

pub async fn play(world: &impl World) -> Result<()> {
    let (cluster, databases) = (world.cluster(), Database::client(world.cluster()));
    let extra = Secret::client(cluster)
        .create(&Secret::new("extra", [("TZ", "UTC")]))
        .await?;
    let spec = json!({ "image": "postgres:17", "storage": "1Gi", "envSecret": "extra", "exporter": "exporter:1" });
    let db = databases
        .apply(json!({ "metadata": { "name": "shop" }, "spec": spec }))
        .await?;

    let first = world.ready().await?;
    assert_eq!(first.spec.containers[1].image, "exporter:1");
    let password = world.get::<Secret>("shop", |_| true).await?.data["PGPASSWORD"].clone();
    assert_eq!(password.0.len(), 32);
    world
        .get("shop", |it: &Service| it.spec.cluster_ip == "None")
        .await?;
    world
        .get("shop", |it: &Role| it.rules[0].resources == ["pods"])
        .await?;
    world
        .get("shop", |it: &RoleBinding| {
            it.subjects[0].name == first.spec.service_account_name
        })
        .await?;
    world
        .get("shop", |it: &CronJob| it.spec.schedule == "0 3 * * *")
        .await?;
    world
        .get("shop", |it: &PodDisruptionBudget| {
            it.status.current_healthy == 1
        })
        .await?;
    let refusal = Pod::client(cluster).evict(&first).await.unwrap_err();
    assert!(refusal.is(ApiReason::TooManyRequests), "{refusal}");

    world.install_monitors().await?;
    world.get::<ServiceMonitor>("shop", |_| true).await?;

    // The volume grows under the same pod, and cannot shrink.
    let [small, large]: [Quantity; 2] = ["1Gi".parse()?, "2Gi".parse()?];
    let size = |claim: &PersistentVolumeClaim| claim.spec.resources.requests.get("storage");
    databases.update(&db, |db| db.spec.storage = large).await?;
    world
        .get("data-shop-0", |it| size(it) == Some(large))
        .await?;
    world
        .get("shop", |it: &StatefulSet| {
            size(&it.spec.volume_claim_templates[0]) == Some(large)
        })
        .await?;
    assert_eq!(world.ready().await?.uid(), first.uid());
    let db = world.get::<Database>("shop", |_| true).await?;
    let refusal = databases
        .update(&db, |db| db.spec.storage = small)
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("cannot shrink"), "{refusal}");

    // Its own configuration rolls the pod, and so does a Secret that it only names.
    databases
        .update(&db, |db| {
            db.spec.config = vec!["max_connections = 50".into()]
        })
        .await?;
    let second = world
        .get("shop-0", |it: &Pod| {
            it.uid() != first.uid() && it.is_ready()
        })
        .await?;
    Secret::client(cluster)
        .update(&extra, |it| it.data.clear())
        .await?;
    world
        .get("shop-0", |it: &Pod| {
            it.uid() != second.uid() && it.is_ready()
        })
        .await?;
    assert_eq!(
        world.get::<Secret>("shop", |_| true).await?.data["PGPASSWORD"],
        password
    );

    let jobs = Job::client(cluster);
    let mut changes = jobs.watch(
        Query::all(),
        &jobs.list(Query::all()).await?.resource_version,
    )?;
    databases.delete(&db).await?;
    world.until::<Database>("shop", |it| it.is_none()).await?;
    world
        .until::<PersistentVolumeClaim>("data-shop-0", |it| it.is_none())
        .await?;
    world.until::<Job>("shop-final", |it| it.is_none()).await?;
    world
        .get::<PersistentVolumeClaim>("shop-backups", |it| !it.metadata.is_deleting())
        .await?;
    loop {
        if let Some(trimtab::WatchEvent::Deleted(job)) =
            futures::TryStreamExt::try_next(&mut changes).await?
            && job.name() == "shop-final"
        {
            assert_eq!(job.status.succeeded, 1);
            return Ok(());
        }
    }
}
