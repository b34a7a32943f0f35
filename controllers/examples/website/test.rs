use trimtab::prelude::*;
use trimtab::testing::{Fake, Simulation, TestCluster};
use trimtab_controllers::simulated_nodes;

use super::controller::{Dns, Websites};
use super::website::Website;

fn old_site() -> serde_json::Value {
    let spec = json!({ "image": "shop:1", "replicas": 2, "host": "shop.example" });
    json!({ "apiVersion": "example.com/v1alpha1", "kind": "Website", "metadata": { "name": "shop" }, "spec": spec })
}

#[tokio::test(start_paused = true)]
async fn an_old_site_is_served_until_it_is_deleted() -> Result<()> {
    let dns = Dns::default();
    let cluster =
        TestCluster::start(super::app().given(dns.clone()).with(simulated_nodes(1))).await?;
    cluster.apply(old_site()).await?;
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

fn edit_and_delete(app: App) {
    Simulation::new(app)
        .fake(|_: Fake<()>| Dns::default())
        .apply(old_site())
        .update("shop", |site: &mut Website| {
            site.spec.image = "shop:2".into()
        })
        .delete::<Website>("shop")
        .run()
        .unwrap();
}

#[test]
fn simulation_of_the_controller_alone() {
    edit_and_delete(App::new("website").controller::<Websites>());
}

#[test]
fn simulation_with_pods_on_a_node() {
    edit_and_delete(super::app().with(simulated_nodes(1)));
}
