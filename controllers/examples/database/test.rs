use trimtab::testing::{Failure, Simulation, State, TestCluster};
use trimtab::{Cluster, prelude::*};
use trimtab_api::{Job, PersistentVolume, PersistentVolumeClaim, Secret};
use trimtab_controllers::{PodBehavior, simulated_nodes, simulated_pods};

use super::database::Database;
use super::scenario::{self, World};
use super::types::service_monitor::ServiceMonitor;

const SHOP: &str = "{apiVersion: example.com/v1, kind: Database, metadata: {name: shop},
    spec: {image: 'postgres:17', storage: 1Gi, exporter: 'exporter:1', backupSchedule: '0 3 1 6 *'}}";

fn app() -> App {
    super::app().with(simulated_nodes(1))
}

impl World for TestCluster {
    fn cluster(&self) -> &Cluster {
        self
    }

    async fn step(&self) -> Result<()> {
        self.until_quiet().await.map(drop)
    }

    async fn install_monitors(&self) -> Result<()> {
        self.install::<ServiceMonitor>().await
    }
}

#[tokio::test(start_paused = true)]
async fn the_scenario_passes_on_a_test_cluster() -> Result<()> {
    scenario::play(&TestCluster::start(app()).await?).await
}

#[tokio::test(start_paused = true)]
async fn a_failed_final_backup_keeps_the_database_until_it_is_waived() -> Result<()> {
    let failing = simulated_pods(|pod| {
        pod.name()
            .starts_with("shop-final")
            .then_some(PodBehavior::Exit(1))
    });
    let cluster = TestCluster::start(app().with(failing)).await?;
    cluster.apply(SHOP).await?;
    cluster.settle().await?;
    let db = TestCluster::get::<Database>(&cluster, "shop").await?;
    cluster.client().delete(&*db).await?;
    cluster.advance(std::time::Duration::from_secs(3600)).await;
    let stuck = cluster.settle().await.unwrap_err().to_string();
    assert!(stuck.contains("Job shop-final: Job has reached"), "{stuck}");

    cluster
        .client()
        .update(&*db, |db| db.spec.final_backup = false)
        .await?;
    cluster.settle().await?;
    assert!(Database::client(&cluster).get("shop").await?.is_none());
    Ok(())
}

#[test]
fn the_scenario_passes_in_a_simulation() -> Result<(), Failure> {
    let (mut secret, mut claim, mut is_backed_up) = (None, None, false);
    let data_is_safe = move |state: &State| {
        is_backed_up |= state
            .get::<Job>("shop-final")
            .is_some_and(|job| job.status.succeeded == 1);
        // Until there is a claim there is no data, and a user may waive the backup.
        is_backed_up |= state
            .get::<Database>("shop")
            .is_some_and(|db| !db.spec.final_backup);
        if claim.is_none() && state.get::<PersistentVolumeClaim>("data-shop-0").is_none() {
            return Ok(());
        }
        let uids = [
            (
                &mut secret,
                state.get::<Secret>("shop").map(|it| it.uid().to_owned()),
            ),
            (
                &mut claim,
                state
                    .get::<PersistentVolumeClaim>("data-shop-0")
                    .map(|it| it.uid().to_owned()),
            ),
        ];
        for (first, now) in uids {
            if first.is_some() && *first != now && !is_backed_up {
                return Err("the password or the claim went before the final backup".to_owned());
            }
            *first = now;
        }
        Ok(())
    };
    Simulation::new(app().resource::<ServiceMonitor>())
        .ignore_objects(|claim: &PersistentVolumeClaim| claim.name() == "shop-backups")
        .ignore_objects(|_: &PersistentVolume| true)
        .invariant("the data is safe", data_is_safe)
        .apply(SHOP)
        .settle()
        .update("shop", |db: &mut Database| {
            db.spec.storage = "2Gi".parse().unwrap()
        })
        .settle()
        .update("shop", |db: &mut Database| {
            db.spec.config = vec!["max_connections = 50".into()]
        })
        .settle()
        .delete::<Database>("shop")
        .explore::<Database>()
        .seeds(10)
        .run()
}
