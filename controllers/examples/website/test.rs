use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab_controllers::simulated_nodes;

use super::controller::Dns;
use super::website::Website;

#[tokio::test(start_paused = true)]
async fn an_old_site_is_served_until_it_is_deleted() -> Result<()> {
    let dns = Dns::default();
    let cluster = TestCluster::start(super::app().given(dns.clone()).with(simulated_nodes(1))).await?;
    let site = json!({
        "apiVersion": "example.com/v1alpha1",
        "kind": "Website",
        "metadata": { "name": "shop" },
        "spec": { "image": "shop:1", "replicas": 2, "host": "shop.example" },
    });
    cluster.apply(site).await?;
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
