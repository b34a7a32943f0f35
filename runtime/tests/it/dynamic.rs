//! Kinds that are known only at run time.

use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{Dynamic, Kind, KindSource};

struct Widgets;

impl KindSource for Widgets {
    fn kind() -> Kind {
        Kind::external("example.com/v1", "Widget", "widgets")
            .unwrap()
            .with_status()
    }
}

#[derive(Controller)]
#[controller(resource = Dynamic::<Widgets>)]
struct Measurer {
    status: StatusWriter<Dynamic<Widgets>>,
}

impl Handle for Measurer {
    async fn handle(&self, widget: &Dynamic<Widgets>) -> Result<Outcome> {
        self.status
            .update(widget, |status| {
                *status = json!({ "size": widget.at("spec.size") })
            })
            .await?;
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn they_are_found_written_and_handled() -> Result<()> {
    let cluster = TestCluster::start(App::new("widgets").controller::<Measurer>()).await?;
    let kind = cluster.discover("example.com/v1", "Widget").await?;
    let widgets = cluster.dynamic(&kind);
    let mut widget = Dynamic::new(&kind, ObjectMeta::named("a"));
    widget.fields.insert("spec".into(), json!({ "size": 1 }));
    widgets.create(&widget).await?;
    widgets
        .apply(json!({ "metadata": { "name": "b" }, "spec": { "size": 2 } }))
        .await?;
    cluster.settle().await?;
    let sizes: Vec<_> = widgets
        .list(Query::all())
        .await?
        .items
        .iter()
        .map(|it| it.at("status.size").clone())
        .collect();
    assert_eq!(sizes, [1, 2]);
    Ok(())
}

#[test]
fn their_names_are_checked() {
    for (api_version, name, plural) in [
        ("a/b/c", "A", "as"),
        ("/v1", "A", "as"),
        ("v1", "", "as"),
        ("v1", "A", "../as"),
    ] {
        assert!(
            Kind::external(api_version, name, plural).is_err(),
            "{api_version} {name} {plural}"
        );
    }
    assert!(
        !Kind::external("v1", "Node", "nodes")
            .unwrap()
            .cluster_scoped()
            .is_namespaced()
    );
}
