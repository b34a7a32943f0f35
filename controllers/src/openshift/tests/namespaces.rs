use std::collections::BTreeSet;

use trimtab_api::Namespace;

use super::*;
use crate::openshift::allocation::{self, Allocation, MCS, UID_RANGE};
use crate::openshift::namespace::OriginFinalizer;

fn allocating() -> App {
    App::new("test")
        .with(allocation::settings())
        .controller::<Allocation>()
}

fn namespace(name: &str, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": annotations}})
}

async fn block(fixture: &Fixture, name: &str, annotations: Value) -> u64 {
    fixture.put(namespace(name, annotations)).await;
    let range = fixture
        .the::<Namespace>(name)
        .await
        .annotation(UID_RANGE)
        .unwrap()[..10]
        .to_owned();
    (range.parse::<u64>().unwrap() - 1_000_000_000) / 10_000
}

#[tokio::test(start_paused = true)]
async fn a_namespace_gets_the_lowest_free_block_and_only_a_restart_frees_one() {
    let mut fixture = Fixture(TestCluster::start(allocating()).await.unwrap());
    fixture.settle().await.unwrap();
    let first = fixture.names::<Namespace>().await.len() as u64;
    let foreign = format!("{0}-{0}", 1_000_000_000 + (first + 1) * 10_000);
    assert_eq!(
        block(&fixture, "own", json!({UID_RANGE: foreign})).await,
        first + 1
    );
    assert_eq!(block(&fixture, "a", json!({MCS: "s0:c9,c8"})).await, first);
    assert_eq!(
        fixture.the::<Namespace>("a").await.annotation(MCS),
        Some("s0:c9,c8")
    );
    fixture.delete::<Namespace>("a").await;
    assert_eq!(block(&fixture, "b", json!({})).await, first + 2);
    fixture.0.restart().unwrap();
    assert_eq!(
        [
            block(&fixture, "c", json!({})).await,
            block(&fixture, "d", json!({})).await
        ],
        [first, first + 3]
    );
}

#[test]
fn simulation_gives_no_block_twice() {
    let names = ["a", "b", "c", "d"];
    let script = names
        .iter()
        .fold(Simulation::new(allocating()), |script, name| {
            script.apply(namespace(name, json!({})))
        });
    let script = script.invariant("blocks and labels differ", |state| {
        let (namespaces, mut seen) = (state.list::<Namespace>(), BTreeSet::new());
        let mut values = namespaces
            .iter()
            .flat_map(|it| [it.annotation(UID_RANGE), it.annotation(MCS)])
            .flatten();
        values
            .find(|value| !seen.insert(*value))
            .map_or(Ok(()), |twice| Err(twice.to_owned()))
    });
    script.run().unwrap();
    script.crash_at_every_write().unwrap();
    // Blocks go to namespaces in the order in which they are seen.
    let paths = [UID_RANGE, MCS, "openshift.io/sa.scc.supplemental-groups"]
        .map(|name| format!("metadata.annotations.{name}"));
    script
        .ignore_history::<Namespace>(&paths.each_ref().map(String::as_str))
        // Only a store fences an old leader, as the manual says.
        .without(trimtab::testing::Fault::LateWrite)
        .explore::<Namespace>()
        .seeds(20)
        .run()
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_origin_finalizer_empties_a_deleted_namespace_and_removes_only_itself() {
    let fixture = Fixture(
        TestCluster::start(App::new("test").controller::<OriginFinalizer>())
            .await
            .unwrap(),
    );
    let mut shop = namespace("shop", json!({}));
    shop["spec"] = json!({"finalizers": ["example.com/other"]});
    fixture.put(shop).await;
    for (mut manifest, namespace) in [
        (stream("a"), "shop"),
        (stream("b"), "default"),
        (config("app:1", json!({})), "shop"),
    ] {
        manifest["metadata"]["namespace"] = namespace.into();
        fixture.put(manifest).await;
    }
    // This leaves the emptying to the finalizer under test.
    let mut shop = (*fixture.the::<Namespace>("shop").await).clone();
    shop.spec.finalizers.retain(|name| name != "kubernetes");
    assert_eq!(
        shop.spec.finalizers,
        ["example.com/other", "openshift.io/origin"]
    );
    fixture
        .client::<Namespace>()
        .put("shop", "finalize", &shop)
        .await
        .unwrap();
    fixture.delete::<Namespace>("shop").await;
    let shop = fixture.the::<Namespace>("shop").await;
    assert_eq!(
        (&*shop.status.phase, &*shop.spec.finalizers.concat()),
        ("Terminating", "example.com/other")
    );
    assert_eq!(
        (
            fixture.names::<ImageStream>().await.concat(),
            fixture.names::<DeploymentConfig>().await.len()
        ),
        ("b".into(), 0)
    );
}

#[test]
fn simulation_of_a_deleted_namespace_leaves_no_object_and_no_finalizer() {
    let mut inside = stream("app");
    inside["metadata"]["namespace"] = "shop".into();
    let app = App::new("test").controller::<OriginFinalizer>();
    let script = Simulation::new(app)
        .apply(namespace("shop", json!({})))
        .apply(inside)
        .delete::<Namespace>("shop");
    let script = script.invariant("nothing outlives its namespace", |state| {
        let is_stray =
            state.get::<Namespace>("shop").is_none() && !state.list::<ImageStream>().is_empty();
        if is_stray {
            Err("the stream does".to_owned())
        } else {
            Ok(())
        }
    });
    script.run().unwrap();
    script.thorough().seeds(20).run().unwrap();
}
