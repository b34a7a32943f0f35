//! The operator on a test cluster, under its own RBAC rules.

use trimtab::testing::TestCluster;

use super::*;

const RBAC: &str = include_str!("../rbac.yaml");

async fn echoed(rbac: &str) -> trimtab::Result<Option<i64>> {
    let cluster = TestCluster::start(trimtab::App::new("echo")).await?;
    cluster.install_crd(Echo::crd()).await?;
    cluster.apply(rbac).await?;
    let client = cluster.kube_client_as("default", "echo");
    tokio::spawn(operate(controller(client.clone()), client));

    let echoes = Api::<Echo>::default_namespaced(cluster.kube_client());
    let echo = Echo::new(
        "one",
        EchoSpec {
            value: 7,
            payload: String::new(),
        },
    );
    echoes.create(&Default::default(), &echo).await?;
    cluster.settle().await?;
    Ok(echoes.get("one").await?.status.map(|status| status.value))
}

#[tokio::test(start_paused = true)]
async fn the_value_is_echoed() {
    assert_eq!(echoed(RBAC).await.unwrap(), Some(7));
}

#[tokio::test(start_paused = true)]
async fn a_missing_rule_is_named() {
    for (planted, named) in [
        (
            RBAC.replace("[patch]", "[get]"),
            r#"cannot patch resource "echoes/status""#,
        ),
        (
            RBAC.replace("[list, watch]", "[list]"),
            r#"cannot watch resource "echoes""#,
        ),
    ] {
        let error = echoed(&planted).await.unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
