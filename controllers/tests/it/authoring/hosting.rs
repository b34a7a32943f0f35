//! An app within its author's own `main`, with its own namespaces, metrics and readiness.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use trimtab_api::{ConfigMap, Namespace};

use super::*;
use crate::support::{free_port, http_get};

#[derive(Controller)]
#[controller(resource = Shop)]
struct Counting {
    configs: Owned<ConfigMap>,
    shops: Cache<Shop>,
}

impl Handle for Counting {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let all = Vec::from_iter(self.shops.list().iter().map(|it| it.key().to_string())).join(" ");
        self.configs
            .apply(shop, Desired::new().set("data.all", all))
            .await?;
        Ok(Outcome::done())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn it_watches_only_its_namespaces_and_stops_when_its_caller_says() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let app = || App::new("shops").controller::<Counting>();
    let flags = [
        "--data-dir",
        dir.path().to_str().unwrap(),
        "--namespace",
        "a,a-b",
    ];
    let running = app().start(flags).await?;
    for name in ["c", "a", "a-b"] {
        Namespace::client(running.cluster())
            .apply(namespace(name))
            .await?;
        Shop::client(running.cluster())
            .apply(shop(&format!("{name}/shop"), ""))
            .await?;
    }
    let configs = ConfigMap::client(running.cluster());
    let seen = async || {
        Vec::from_iter(
            configs
                .list(Query::all())
                .await
                .unwrap()
                .iter()
                .map(|it| format!("{}: {}", it.key(), it.data["all"])),
        )
    };
    let both = async {
        while seen().await != ["a-b/shop: a-b/shop a/shop", "a/shop: a-b/shop a/shop"] {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let locked = app().start(flags).await.unwrap_err();
    assert!(
        locked.to_string().contains(dir.path().to_str().unwrap()),
        "{locked}"
    );
    tokio::time::timeout(Duration::from_secs(120), running.run_until(both)).await??;

    assert!(app().start(["--no-such-flag"]).await.is_err());
    app().start(flags).await?.stop().await
}

#[tokio::test(flavor = "multi_thread")]
async fn its_own_metrics_and_checks_are_served() -> Result<()> {
    let (dir, is_up, port) = (
        tempfile::tempdir()?,
        Arc::new(AtomicBool::new(false)),
        free_port(),
    );
    let data = dir.path().to_str().unwrap();
    let store = App::new("store")
        .start(["--in-memory", "--data-dir", data])
        .await?;
    let checked = is_up.clone();
    let app = App::new("shops")
        .metrics(|| "# TYPE sales counter\nsales_total 3\n\n# EOF\n".to_owned())
        .readiness("till", move || {
            checked
                .load(Ordering::SeqCst)
                .then_some(())
                .ok_or_else(|| Error::new("it is jammed"))
        });
    assert_eq!(
        TestCluster::start(app.clone())
            .await?
            .readiness()
            .unwrap_err()
            .to_string(),
        "till: it is jammed"
    );
    let running = app
        .start([
            "--kubeconfig",
            &format!("{data}/kubeconfig"),
            "--data-dir",
            data,
            "--listen",
            &format!("127.0.0.1:{port}"),
        ])
        .await?;

    let metrics = http_get(port, "/metrics").unwrap();
    assert!(
        metrics.contains("sales_total 3\n# ") && metrics.matches("# EOF").count() == 1,
        "{metrics}"
    );
    assert!(http_get(port, "/readyz").is_none() && http_get(port, "/healthz").is_some());
    is_up.store(true, Ordering::SeqCst);
    assert!(http_get(port, "/readyz").is_some());
    running.stop().await.and(store.stop().await)
}

#[test]
fn manifests_give_each_watched_namespace_a_role() {
    let flags = [
        "manifests",
        "--controllers",
        "replication",
        "--watch",
        "b,a",
        "--image",
        "x",
        "-o",
        "json",
    ];
    let output = std::process::Command::new(crate::settle::binary())
        .args(flags)
        .output()
        .unwrap();
    let list: Value = serde_json::from_slice(&output.stdout).unwrap();
    let of_kind = |kind: &'static str| {
        list["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |it| it["kind"] == kind)
    };
    let roles = of_kind("Role").map(|it| {
        (
            it["metadata"]["namespace"].as_str().unwrap(),
            it["rules"].to_string().contains("\"pods\""),
        )
    });
    assert_eq!(
        Vec::from_iter(roles),
        [("trimtab-system", false), ("a", true), ("b", true)]
    );
    assert_eq!(
        (
            of_kind("RoleBinding").count(),
            of_kind("ClusterRole").count()
        ),
        (3, 0)
    );
    assert!(of_kind("Deployment").any(|it| it.to_string().contains("--namespace=a,b")));
}
