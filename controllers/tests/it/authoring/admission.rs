//! Admission functions.

use std::time::Duration;

use trimtab::admission::{Admission, Operation, Review, Verdict};
use trimtab_api::{ConfigMap, Container, Pod};

use super::*;

async fn inject(mut review: Review<Pod>) -> Result<Verdict> {
    let settings = review
        .client::<ConfigMap>()?
        .get(review.object.key().sibling("sidecar"))
        .await?;
    let image = settings
        .ok_or_else(|| Error::new("no settings"))?
        .label("image")
        .unwrap_or_default()
        .to_owned();
    review
        .object
        .spec
        .containers
        .insert(0, Container::new("sidecar", image));
    Ok(review.allow())
}

#[tokio::test(start_paused = true)]
async fn a_mutation_reads_the_cluster_minds_its_selectors_and_keeps_other_fields() -> Result<()> {
    let sidecar = Admission::mutating("sidecar.example.com", inject)
        .on([Operation::Create])
        .labels("inject");
    let cluster = TestCluster::start(
        App::new("a").admission(
            sidecar
                .namespace_labels("kubernetes.io/metadata.name=default")
                .reads::<ConfigMap>(),
        ),
    )
    .await?;
    let pod = |key, label: &str| {
        let mut pod = object(
            "v1",
            "Pod",
            key,
            json!({ "spec": { "containers": [{ "name": "main", "image": "a", "stdin": true }] } }),
        );
        pod["metadata"]["labels"] = json!({ label: "" });
        pod
    };
    let refusal = cluster
        .apply(pod("a", "inject"))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("failed calling webhook \"sidecar.example.com\"")
            && refusal.contains("no settings"),
        "{refusal}"
    );
    apply(
        &cluster,
        [
            config("sidecar", json!({ "image": "proxy" })),
            pod("a", "inject"),
            pod("b", "other"),
            pod("kube-system/a", "inject"),
        ],
    )
    .await?;
    let containers = json!(cluster.get::<Pod>("a").await?.spec.containers);
    assert_eq!(
        json!([
            containers[0]["image"],
            containers[0]["imagePullPolicy"],
            containers[0]["stdin"],
            containers[1]["stdin"]
        ]),
        json!(["proxy", "Always", null, true])
    );
    for key in ["b", "kube-system/a"] {
        assert_eq!(cluster.get::<Pod>(key).await?.spec.containers.len(), 1);
    }
    Ok(())
}

async fn judge(mut review: Review<Shop>) -> Result<Verdict> {
    let old = review
        .old
        .as_ref()
        .map(|old| old.spec.word.clone())
        .unwrap_or_default();
    review.warn(format!("{} wrote", review.user.username));
    match (review.operation, review.object.spec.word.as_str()) {
        (Operation::Delete, "kept") => return Ok(review.deny("it is kept")),
        (Operation::Update, _) if old == "kept" => return Ok(review.deny("it was kept")),
        (_, "panic") => panic!("as asked"),
        (_, "hang") => tokio::time::sleep(Duration::from_secs(60)).await,
        (_, "read") => drop(review.client::<Pod>()?),
        (_, "change") => review.object.spec.word.clear(),
        _ => {}
    }
    Ok(review.allow())
}

fn admission() -> Admission<Shop> {
    Admission::validating("judge.example.com", judge).on([
        Operation::Create,
        Operation::Update,
        Operation::Delete,
    ])
}

#[tokio::test(start_paused = true)]
async fn a_denial_always_holds_and_a_failure_follows_the_policy() -> Result<()> {
    for (admission, ignores) in [(admission(), false), (admission().ignore_failures(), true)] {
        let cluster = TestCluster::start(App::new("a").admission(admission)).await?;
        cluster.apply(shop("a", "kept")).await?;
        assert!(
            delete::<Shop>(&cluster, "a")
                .await
                .unwrap_err()
                .to_string()
                .ends_with("denied the request: it is kept")
        );
        assert!(
            cluster
                .apply(shop("a", "other"))
                .await
                .unwrap_err()
                .to_string()
                .ends_with("it was kept")
        );
        for (word, cause) in [
            ("panic", "as asked"),
            ("hang", "deadline"),
            ("read", ".reads::<Pod>()"),
            ("change", "only `Admission::mutating`"),
        ] {
            let answer = cluster
                .apply(shop(word, word))
                .await
                .map_err(|error| error.to_string());
            assert!(
                answer
                    .as_ref()
                    .map_or_else(|why| !ignores && why.contains(cause), |()| ignores),
                "{word}: {answer:?}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn what_kubernetes_would_refuse_stops_the_app() {
    for (app, cause) in [
        (
            App::new("a").admission(Admission::validating("short", judge)),
            "three parts",
        ),
        (
            App::new("a").admission(admission().labels("a in b")),
            "brackets",
        ),
        (
            App::new("a").admission(admission().timeout(Duration::from_secs(31))),
            "1 to 30",
        ),
        (
            App::new("a").admission(admission()).admission(admission()),
            "two admissions",
        ),
    ] {
        let error = TestCluster::start(app).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn kubectl_shows_a_warning_that_names_its_user() -> Result<()> {
    if !crate::support::have(&["kubectl"]) {
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    let running = App::new("a")
        .admission(admission())
        .start(["--in-memory", "--data-dir", dir.path().to_str().unwrap()])
        .await?;
    std::fs::write(dir.path().join("shop.json"), shop("a", "").to_string())?;
    let output = crate::support::kubectl(&dir.path().join("kubeconfig"))
        .args(["create", "-f"])
        .arg(dir.path().join("shop.json"))
        .output()?;
    assert_eq!(String::from_utf8(output.stderr)?, "Warning: admin wrote\n");
    running.stop().await
}
