//! Nodes that lose their heartbeat, on a paused clock.

use std::time::Duration;

use serde_json::json;
use trimtab::prelude::*;
use trimtab::testing::{Fault, Simulation, TestCluster};
use trimtab_api::{Node, Pod, PodPhase};

async fn cluster() -> Result<TestCluster> {
    let cluster = TestCluster::start(App::new("test").with(trimtab_controllers::builtins())).await?;
    for name in ["beating", "silent"] {
        cluster.client().create(&Node::ready(name, [])).await?;
    }
    let forever = json!([{"operator": "Exists"}]);
    let longer = json!([{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 200}]);
    let none = json!([]);
    let pods = [
        ("a", "beating", &none),
        ("b", "beating", &longer),
        ("c", "beating", &forever),
        ("d", "silent", &none),
        ("e", "never", &none),
    ];
    for (name, node, tolerations) in pods {
        let spec = json!({"nodeName": node, "tolerations": tolerations, "containers": [{"name": "c", "image": "i"}]});
        cluster.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})).await?;
    }
    cluster.apply(heartbeat(0)).await?;
    Ok(cluster)
}

/// The node's clock is years behind, which must not matter.
fn heartbeat(count: u8) -> serde_json::Value {
    let spec = json!({"leaseDurationSeconds": 40, "renewTime": format!("2001-01-01T00:00:{count:02}.000000Z")});
    let metadata = json!({"name": "beating", "namespace": "kube-node-lease"});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
}

/// The ready nodes and the pending pods, after some seconds.
async fn after(cluster: &TestCluster, seconds: u64) -> Result<String> {
    cluster.advance(Duration::from_secs(seconds)).await;
    let (nodes, pods) =
        (Node::client(cluster).list(Query::all()).await?, Pod::client(cluster).list(Query::all()).await?);
    let ready = nodes.iter().filter(|node| node.is_ready()).map(Object::name);
    let pending = pods.iter().filter(|pod| pod.status.phase == PodPhase::Pending).map(Object::name);
    Ok(ready.chain(pending).collect::<Vec<_>>().join(" "))
}

#[tokio::test(start_paused = true)]
async fn only_a_node_that_had_a_heartbeat_loses_it_and_then_its_pods() -> Result<()> {
    let mut cluster = cluster().await?;
    assert_eq!(after(&cluster, 39).await?, "beating silent a b c d e");
    cluster.apply(heartbeat(1)).await?;
    assert_eq!(after(&cluster, 39).await?, "beating silent a b c d e");
    // The node could not have reached a control plane that was down.
    cluster.restart()?;
    assert_eq!(after(&cluster, 39).await?, "beating silent a b c d e");
    assert_eq!(after(&cluster, 2).await?, "silent a b c d e");
    assert_eq!(after(&cluster, 58).await?, "silent a b c d e");
    assert_eq!(after(&cluster, 2).await?, "silent b c d e");
    assert_eq!(after(&cluster, 140).await?, "silent c d e");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_pods_of_a_deleted_node_fail() -> Result<()> {
    let cluster = cluster().await?;
    Node::client(&cluster).delete(&*cluster.get("beating").await?).await?;
    assert_eq!(after(&cluster, 41).await?, "silent d e");
    assert_eq!(cluster.get::<Pod>("c").await?.status.phase, PodPhase::Failed);
    Ok(())
}

#[test]
fn simulation_of_a_lost_node_evicts_only_the_pod_that_does_not_tolerate_it() {
    let pod = |name: &str, tolerations| {
        let spec =
            json!({"nodeName": "beating", "tolerations": tolerations, "containers": [{"name": "c", "image": "i"}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    Simulation::new(App::new("test").with(trimtab_controllers::builtins()))
        .apply(json!(Node::ready("beating", [])))
        .apply(pod("goes", json!([])))
        .apply(pod("stays", json!([{"operator": "Exists"}])))
        .apply(heartbeat(0))
        .advance(Duration::from_secs(600))
        .act("remove what no agent will", |cluster| async move {
            let (pods, node) = (Pod::client(&cluster), Node::client(&cluster).get("beating").await?.unwrap());
            let left = pods.list(Query::all()).await?.items;
            assert_eq!((node.is_ready(), Vec::from_iter(left.iter().map(Object::name))), (false, vec!["stays"]));
            Ok(pods.delete_with(&left[0], trimtab::DeleteOptions::at_once()).await?)
        })
        .without(Fault::Recreation)
        .run()
        .unwrap();
}
