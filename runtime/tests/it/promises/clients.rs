//! Typed clients.

use futures::StreamExt;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{ApiReason, WatchEvent};

use crate::garden::*;

/// A Plant as an older program knows it.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1", kind = "Plant")]
struct PlainPlant {
    metadata: ObjectMeta,
    spec: PlainSpec,
}

#[data(default)]
struct PlainSpec {
    height: u32,
    leaves: Vec<PlainLeaf>,
}

#[data(default)]
struct PlainLeaf {
    width: u32,
}

#[tokio::test]
async fn an_update_keeps_what_its_type_does_not_model_or_is_refused() -> Result<()> {
    let (cluster, mut rose) = (TestCluster::start(app()).await?, plant("rose", "red"));
    rose["spec"]["leaves"] = json!([{"width": 1, "shade": "dark"}, {"width": 2, "shade": "pale"}]);
    cluster.apply(rose).await?;
    let plain = PlainPlant::client(&cluster);
    let rose = plain
        .update(&*cluster.get("rose").await?, |rose| rose.spec.height = 3)
        .await?;
    let rose = plain
        .update(&rose, |rose| rose.spec.leaves[1].width = 5)
        .await?;
    let rose = plain
        .update(&rose, |rose| rose.spec.leaves.reverse())
        .await?;
    let wanted = json!({"colour": "red", "height": 3, "leaves": [{"width": 5, "shade": "pale"}, {"width": 1, "shade": "dark"}]});
    assert_eq!(json!(cluster.get::<Plant>("rose").await?.spec), wanted);

    let error = plain
        .update(&rose, |rose| {
            rose.spec.leaves.iter_mut().for_each(|leaf| leaf.width += 1)
        })
        .await
        .unwrap_err();
    assert!(error.to_string().contains(".spec.leaves"), "{error}");
    assert_eq!(json!(cluster.get::<Plant>("rose").await?.spec), wanted);
    Ok(())
}

#[tokio::test]
async fn an_update_from_a_stale_copy_edits_the_newest_state_and_never_a_later_object() -> Result<()>
{
    let cluster = TestCluster::start(app()).await?;
    cluster.apply(plant("rose", "red")).await?;
    let (plants, stale) = (Plant::client(&cluster), cluster.get::<Plant>("rose").await?);
    let grow = |plant: &mut Plant| plant.spec.height += 1;
    plants.update(&stale, grow).await?;
    assert_eq!(plants.update(&stale, grow).await?.spec.height, 2);
    assert_eq!(
        plants
            .update_exact(&stale, grow)
            .await
            .unwrap_err()
            .reason(),
        ApiReason::Conflict
    );

    plants.delete(&stale).await?;
    cluster.apply(plant("rose", "white")).await?;
    assert_eq!(
        plants.update(&stale, grow).await.unwrap_err().reason(),
        ApiReason::NotFound
    );
    plants.delete(&stale).await?;
    assert_eq!(cluster.get::<Plant>("rose").await?.spec.height, 0);
    Ok(())
}

#[tokio::test]
async fn a_list_spans_pages_and_a_watch_goes_on_from_it() -> Result<()> {
    let cluster = TestCluster::start(app()).await?;
    let plants = Plant::client(&cluster);
    for number in 0..1100 {
        let parity = if number % 2 == 0 { "even" } else { "odd" };
        let metadata = ObjectMeta::named(format!("p{number:04}")).with_label("parity", parity);
        plants
            .create(&Plant {
                metadata,
                ..Plant::default()
            })
            .await?;
    }
    let even = Query::all().namespace("default").labels("parity in (even)");
    let list = plants.list(even.clone()).await?;
    assert_eq!((list.len(), list[549].name()), (550, "p1098"));
    assert_eq!(
        plants
            .list(even.clone().fields("metadata.name=p0002"))
            .await?
            .len(),
        1
    );

    plants.delete(&*cluster.get("p0001").await?).await?;
    plants.delete(&list[0]).await?;
    let event = plants
        .watch(even, &list.resource_version)?
        .next()
        .await
        .unwrap()?;
    assert!(matches!(event, WatchEvent::Deleted(plant) if plant.name() == "p0000"));
    Ok(())
}

#[tokio::test]
async fn an_invalid_selector_fails_the_call_and_never_matches_all() -> Result<()> {
    let plants = Plant::client(&*TestCluster::start(app()).await?);
    let long = format!("tier={}", "v".repeat(64));
    let labels = [
        long.as_str(),
        "tier in web",
        "tier in (web",
        "=web",
        "a b",
        "a,,b",
        "!",
        "rank>high",
    ];
    let fields = ["spec.colour=red", "metadata.name", "metadata.name=a=b"];
    for query in labels
        .map(|text| Query::all().labels(text))
        .into_iter()
        .chain(fields.map(|text| Query::all().fields(text)))
    {
        assert_eq!(
            plants.list(query.clone()).await.unwrap_err().reason(),
            ApiReason::BadRequest,
            "{query:?}"
        );
        assert!(plants.watch(query, "1").is_err());
    }
    Ok(())
}

#[derive(Controller)]
#[controller(resource = Bed)]
struct BadField {
    #[controller(labels = "tier in web")]
    _plants: Cache<Plant>,
}

#[derive(Controller)]
#[controller(resource = Bed, fields = "spec.absent=1")]
struct BadResource {}

impl Handle for BadField {
    async fn handle(&self, _: &Bed) -> Result<Outcome> {
        Ok(Outcome::done())
    }
}

impl Handle for BadResource {
    async fn handle(&self, _: &Bed) -> Result<Outcome> {
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_cache_with_an_invalid_selector_fails_the_start() {
    for (app, selector) in [
        (app().controller::<BadField>(), "tier in web"),
        (app().controller::<BadResource>(), "spec.absent"),
    ] {
        let error = TestCluster::start(app).await.unwrap_err().to_string();
        assert!(
            error.contains("invalid selector") && error.contains(selector),
            "{error}"
        );
    }
    let too_long = [("tier".to_owned(), "v".repeat(64))].into();
    assert!(trimtab::resource::Selector::from_labels(&too_long).is_err());
    assert!(
        trimtab::resource::LabelSelector::from(too_long)
            .compile()
            .is_err()
    );
}
