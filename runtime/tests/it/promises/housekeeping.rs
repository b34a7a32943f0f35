//! Garbage collection and the deletion of namespaces.

use trimtab::kinds::Namespace;
use trimtab::prelude::*;
use trimtab::resource::OwnerReference;
use trimtab::testing::TestCluster;
use trimtab::{DeleteOptions, Propagation};

use crate::garden::*;

async fn grow(cluster: &TestCluster, name: &str, owners: &[OwnerReference]) -> OwnerReference {
    let mut metadata = ObjectMeta::named(name);
    metadata.owner_references = owners.to_vec();
    metadata.finalizers.extend(
        name.starts_with("stubborn")
            .then(|| "example.com/roots".to_owned()),
    );
    let mut reference = Plant::client(cluster)
        .create(&Plant {
            metadata,
            ..Plant::default()
        })
        .await
        .unwrap()
        .owner_reference();
    reference.controller = false;
    reference
}

async fn delete(cluster: &TestCluster, name: &str, propagation: Propagation) {
    let mut options = DeleteOptions::default();
    options.propagation = Some(propagation);
    Plant::client(cluster)
        .delete_with(&cluster.get(name).await.unwrap(), options)
        .await
        .unwrap();
}

async fn left(cluster: &TestCluster) -> Vec<(String, usize)> {
    cluster.until_quiet().await.unwrap();
    let plants = Plant::client(cluster).list(Query::all()).await.unwrap();
    plants
        .into_iter()
        .map(|plant| (plant.metadata.name, plant.metadata.owner_references.len()))
        .collect()
}

fn named(plants: &[(&str, usize)]) -> Vec<(String, usize)> {
    plants
        .iter()
        .map(|(name, owners)| ((*name).to_owned(), *owners))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn descendants_follow_their_last_owner_and_an_unknown_kind_counts_as_alive() -> Result<()> {
    let cluster = TestCluster::start(app()).await?;
    let (root, other) = (
        grow(&cluster, "root", &[]).await,
        grow(&cluster, "other", &[]).await,
    );
    let mut alien = root.clone();
    (alien.kind, alien.uid) = ("Alien".to_owned(), "1".to_owned());
    let child = grow(&cluster, "child", std::slice::from_ref(&root)).await;
    grow(&cluster, "grandchild", &[child]).await;
    grow(&cluster, "shared", &[root.clone(), other]).await;
    grow(&cluster, "foreign", &[alien]).await;
    delete(&cluster, "root", Propagation::Background).await;
    grow(&cluster, "root", &[]).await;
    grow(&cluster, "late", &[root]).await;
    assert_eq!(
        left(&cluster).await,
        named(&[("foreign", 1), ("other", 0), ("root", 0), ("shared", 1)])
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_foreground_deletion_waits_for_descendants_and_an_orphaning_one_frees_them() -> Result<()>
{
    let cluster = TestCluster::start(app()).await?;
    let child = grow(&cluster, "child", &[grow(&cluster, "root", &[]).await]).await;
    grow(&cluster, "stubborn", &[child]).await;
    grow(&cluster, "waif", &[grow(&cluster, "parent", &[]).await]).await;
    delete(&cluster, "root", Propagation::Foreground).await;
    delete(&cluster, "parent", Propagation::Orphan).await;
    assert_eq!(
        left(&cluster).await,
        named(&[("child", 1), ("root", 0), ("stubborn", 1), ("waif", 0)])
    );
    Plant::client(&cluster)
        .update(&*cluster.get("stubborn").await?, |plant| {
            plant.metadata.finalizers.clear()
        })
        .await?;
    assert_eq!(left(&cluster).await, named(&[("waif", 0)]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_deleted_namespace_is_emptied_and_goes_after_its_last_object() -> Result<()> {
    let cluster = TestCluster::start(app()).await?;
    cluster
        .apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "plot"}}))
        .await?;
    for metadata in [
        json!({"name": "a"}),
        json!({"name": "b", "finalizers": ["example.com/roots"]}),
    ] {
        let mut plant = plant("", "");
        plant["metadata"] = metadata;
        plant["metadata"]["namespace"] = "plot".into();
        cluster.apply(plant).await?;
    }
    cluster.apply(plant("elsewhere", "")).await?;
    Namespace::client(&cluster)
        .delete(&*cluster.get("plot").await?)
        .await?;
    assert_eq!(
        cluster.until_quiet().await?,
        ["Namespace plot: housekeeping is waiting: Plant plot/b is still there"]
    );
    Plant::client(&cluster)
        .update(&*cluster.get("plot/b").await?, |plant| {
            plant.metadata.finalizers.clear()
        })
        .await?;
    assert_eq!(left(&cluster).await, named(&[("elsewhere", 0)]));
    assert!(Namespace::client(&cluster).get("plot").await?.is_none());
    Ok(())
}
