//! Owned children.

use trimtab::prelude::*;

use crate::garden::*;

#[derive(Controller)]
#[controller(resource = Bed)]
struct Planting {
    plants: Owned<Plant>,
}

impl Handle for Planting {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        let one =
            |number| Desired::named(format!("plant-{number}")).set("spec.colour", &bed.spec.colour);
        self.plants
            .apply_all(bed, (0..bed.spec.size).map(one))
            .await?;
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_is_sent_only_to_create_or_repair_and_leaves_other_fields_alone() -> Result<()> {
    let (cluster, _) = start::<Planting>().await;
    let (plants, applied) = (Plant::client(&cluster), ["apply Plant default/plant-0"]);
    cluster.apply(bed("a", 1, "red")).await?;
    cluster.settle().await?;
    assert_eq!(cluster.take_writes(), applied);

    plants
        .update(&*cluster.get("plant-0").await?, |plant| {
            plant.spec.height = 7
        })
        .await?;
    cluster.settle().await?;
    assert!(cluster.take_writes().is_empty());

    plants
        .update(&*cluster.get("plant-0").await?, |plant| {
            plant.spec.colour = "blue".into()
        })
        .await?;
    cluster.settle().await?;
    assert_eq!(cluster.take_writes(), applied);
    let repaired = cluster.get::<Plant>("plant-0").await?;
    assert_eq!(
        (repaired.spec.colour.as_str(), repaired.spec.height),
        ("red", 7)
    );

    plants.delete(&repaired).await?;
    cluster.settle().await?;
    assert_eq!(cluster.take_writes(), applied);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_child_that_is_no_longer_wanted_is_pruned_and_a_restart_stores_nothing() -> Result<()> {
    let (mut cluster, _) = start::<Planting>().await;
    for size in [3, 1] {
        cluster.apply(bed("a", size, "red")).await?;
        cluster.settle().await?;
    }
    let before = Plant::client(&cluster).list(Query::all()).await?;
    assert_eq!(
        before.iter().map(Object::name).collect::<Vec<_>>(),
        ["plant-0"]
    );
    cluster.restart()?;
    cluster.settle().await?;
    assert_eq!(
        Plant::client(&cluster)
            .list(Query::all())
            .await?
            .resource_version,
        before.resource_version
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_child_of_another_owner_is_not_taken() -> Result<()> {
    let (cluster, _) = start::<Planting>().await;
    cluster.apply(bed("a", 1, "red")).await?;
    cluster.settle().await?;
    cluster.apply(bed("b", 1, "blue")).await?;
    let error = cluster.settle().await.unwrap_err().to_string();
    assert!(error.contains("it belongs to Bed a"), "{error}");
    assert_eq!(cluster.get::<Plant>("plant-0").await?.spec.colour, "red");
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct Overreaching {
    #[controller(verbs(get))]
    plants: Client<Plant>,
}

impl Handle for Overreaching {
    async fn handle(&self, bed: &Bed) -> Result<Outcome> {
        self.plants
            .create(&seedling(bed))
            .await
            .map_err(Error::fatal)?;
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_verb_that_was_not_declared_fails_on_a_store_as_it_would_under_rbac() -> Result<()> {
    let (cluster, _) = start::<Overreaching>().await;
    cluster.apply(bed("a", 1, "")).await?;
    assert!(
        cluster
            .settle()
            .await
            .unwrap_err()
            .to_string()
            .contains("did not declare `create`")
    );
    Ok(())
}
