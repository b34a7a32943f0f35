use trimtab::prelude::*;
use trimtab::testing::{Failure, Fake, Simulation, TestCluster};
use trimtab_controllers::simulated_nodes;

use super::{app, controller::*, website::Website};

const OLD_SITE: &str = "{apiVersion: example.com/v1alpha1, kind: Website, metadata: {name: shop},
    spec: {image: 'shop:1', replicas: 2, host: shop.example}}";

#[tokio::test(start_paused = true)]
async fn an_old_site_is_served_until_it_is_deleted() -> Result<()> {
    let dns = Dns::default();
    let cluster = TestCluster::start(app().given(dns.clone()).with(simulated_nodes(1))).await?;
    cluster.apply(OLD_SITE).await?;
    cluster.settle().await?;
    let site = cluster.get::<Website>("shop").await?;
    assert_eq!(site.status.ready, 2);
    assert!(site.status.conditions.is_true("Available"));
    assert_eq!(dns.lock()[&site.key()], ["shop.example"]);

    cluster.client().delete(&*site).await?;
    cluster.settle().await?;
    assert!(dns.lock().is_empty());
    Ok(())
}

fn edit_and_delete(app: App) -> Simulation {
    Simulation::new(app)
        .fake(|_: Fake<()>| Dns::default())
        .apply(OLD_SITE)
        .update("shop", |it: &mut Website| it.spec.image = "shop:2".into())
        .delete::<Website>("shop")
}

#[test]
fn simulation_of_the_controller_alone() -> Result<(), Failure> {
    edit_and_delete(App::new("website").controller::<Websites>()).run()
}

#[test]
fn simulation_with_pods_on_a_node() -> Result<(), Failure> {
    edit_and_delete(app().with(simulated_nodes(1))).run()
}

#[test]
fn thorough_simulation_of_all_edits() -> Result<(), Failure> {
    edit_and_delete(app().with(simulated_nodes(1)))
        .explore::<Website>()
        .seeds(20)
        .run()
}
