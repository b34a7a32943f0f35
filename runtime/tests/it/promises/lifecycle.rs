//! Finalizers.

use trimtab::prelude::*;
use trimtab::testing::TestCluster;

use crate::garden::*;

macro_rules! holder {
    ($name:ident, $finalizer:literal, $lets_go:expr) => {
        #[derive(Controller)]
        #[controller(resource = Bed, finalizer = $finalizer)]
        struct $name {
            #[controller(given)]
            diary: Diary,
        }

        impl Handle for $name {
            async fn handle(&self, bed: &Bed) -> Result<Outcome> {
                assert!(
                    bed.metadata
                        .finalizers
                        .iter()
                        .any(|name| name == $finalizer)
                        && !bed.meta().is_deleting()
                );
                Ok(Outcome::done())
            }

            async fn finalize(&self, bed: &Bed) -> Result<Outcome> {
                self.diary.write($finalizer);
                Ok(if $lets_go(bed) {
                    Outcome::done()
                } else {
                    Outcome::waiting("still planted")
                })
            }
        }
    };
}

holder!(Water, "example.com/water", |_| true);
holder!(Soil, "example.com/soil", |bed: &Bed| bed.spec.size == 0);

#[tokio::test(start_paused = true)]
async fn two_controllers_add_their_finalizers_at_once_and_each_removes_only_its_own() -> Result<()>
{
    let diary = Diary::default();
    let cluster = TestCluster::start(
        app()
            .given(diary.clone())
            .controller::<Water>()
            .controller::<Soil>(),
    )
    .await?;
    cluster.apply(bed("a", 1, "")).await?;
    cluster.settle().await?;
    let held = cluster.get::<Bed>("a").await?;
    let mut finalizers = held.metadata.finalizers.clone();
    finalizers.sort();
    assert_eq!(finalizers, ["example.com/soil", "example.com/water"]);
    assert!(
        cluster
            .metrics()
            .contains("controller_runtime_reconcile_panics_total{controller=\"soil\"} 0")
    );

    Bed::client(&cluster).delete(&held).await?;
    assert_eq!(
        cluster.until_quiet().await?,
        ["Bed default/a: soil is waiting: still planted"]
    );
    assert_eq!(
        cluster.get::<Bed>("a").await?.metadata.finalizers,
        ["example.com/soil"]
    );
    Bed::client(&cluster)
        .update(&held, |bed| bed.spec.size = 0)
        .await?;
    cluster.settle().await?;
    assert!(Bed::client(&cluster).get("a").await?.is_none());
    assert_eq!(
        diary
            .read()
            .iter()
            .filter(|name| name.ends_with("water"))
            .count(),
        1
    );
    Ok(())
}
