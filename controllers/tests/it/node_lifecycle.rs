//! Nodes that lose their heartbeat, on a paused clock.

use std::time::Duration;

use serde_json::json;
use trimtab::prelude::*;
use trimtab::testing::{Fault, Simulation, TestCluster};
use trimtab_api::{Node, Pod, PodPhase};

async fn cluster() -> Result<TestCluster> {
    let cluster =
        TestCluster::start(App::new("test").with(trimtab_controllers::builtins())).await?;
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
fn heartbeat(count: u32) -> serde_json::Value {
    heartbeat_of("beating", count)
}

fn heartbeat_of(node: &str, count: u32) -> serde_json::Value {
    let spec = json!({"leaseDurationSeconds": 40, "renewTime": format!("2001-01-01T00:00:00.{count:06}Z")});
    let metadata = json!({"name": node, "namespace": "kube-node-lease"});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec})
}

/// The ready nodes and the pending pods, after some seconds.
async fn after(cluster: &TestCluster, seconds: u64) -> Result<String> {
    cluster.advance(Duration::from_secs(seconds)).await;
    let (nodes, pods) = (
        Node::client(cluster).list(Query::all()).await?,
        Pod::client(cluster).list(Query::all()).await?,
    );
    let ready = nodes
        .iter()
        .filter(|node| node.is_ready())
        .map(Object::name);
    let pending = pods
        .iter()
        .filter(|pod| pod.status.phase == PodPhase::Pending)
        .map(Object::name);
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
    Node::client(&cluster)
        .delete(&*cluster.get("beating").await?)
        .await?;
    assert_eq!(after(&cluster, 41).await?, "silent d e");
    assert_eq!(
        cluster.get::<Pod>("c").await?.status.phase,
        PodPhase::Failed
    );
    Ok(())
}

#[test]
fn simulation_of_a_lost_node_evicts_only_the_pod_that_does_not_tolerate_it() {
    let pod = |name: &str, tolerations| {
        let spec = json!({"nodeName": "beating", "tolerations": tolerations, "containers": [{"name": "c", "image": "i"}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    Simulation::new(App::new("test").with(trimtab_controllers::builtins()))
        .apply(json!(Node::ready("beating", [])))
        .apply(json!(Node::ready("well", [])))
        .apply(pod("goes", json!([])))
        .apply(pod("stays", json!([{"operator": "Exists"}])))
        .apply(heartbeat(0))
        .advance(Duration::from_secs(600))
        .act("remove what no agent will", |cluster| async move {
            let (pods, node) = (
                Pod::client(&cluster),
                Node::client(&cluster).get("beating").await?.unwrap(),
            );
            let left = pods.list(Query::all()).await?.items;
            assert_eq!(
                (
                    node.is_ready(),
                    Vec::from_iter(left.iter().map(Object::name))
                ),
                (false, vec!["stays"])
            );
            Ok(pods
                .delete_with(&left[0], trimtab::DeleteOptions::at_once())
                .await?)
        })
        .without(Fault::Recreation)
        .thorough()
        .seeds(40)
        .run()
        .unwrap();
}

/// Nodes with one pod each, which is evicted as soon as its node has its turn.
struct Fleet {
    cluster: TestCluster,
    seconds: u32,
}

impl Fleet {
    async fn of(nodes: u32) -> Result<Self> {
        let cluster =
            TestCluster::start(App::new("test").with(trimtab_controllers::builtins())).await?;
        for name in (0..nodes).map(|number| format!("n{number}")) {
            cluster.client().create(&Node::ready(&name, [])).await?;
            let tolerations =
                json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]);
            let spec = json!({"nodeName": name, "tolerations": tolerations, "containers": [{"name": "c", "image": "i"}]});
            cluster.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})).await?;
        }
        let mut fleet = Self {
            cluster,
            seconds: 0,
        };
        fleet.pods_after(10, nodes).await?;
        Ok(fleet)
    }

    /// The first `living` nodes send a heartbeat every ten seconds, each at another time.
    async fn pods_after(&mut self, seconds: u32, living: u32) -> Result<usize> {
        for _ in 0..seconds {
            if self.seconds % 10 < living {
                let name = format!("n{}", self.seconds % 10);
                self.cluster
                    .apply(heartbeat_of(&name, self.seconds))
                    .await?;
                let (node, ready) = (
                    self.cluster.get::<Node>(name.as_str()).await?,
                    Node::ready(&name, []).status,
                );
                self.cluster
                    .client()
                    .update_status(&*node, |status| status.clone_from(&ready))
                    .await?;
            }
            self.cluster.advance(Duration::from_secs(1)).await;
            self.seconds += 1;
        }
        Ok(Pod::client(&self.cluster)
            .list(Query::all())
            .await?
            .items
            .len())
    }
}

#[tokio::test(start_paused = true)]
async fn no_pod_goes_while_all_or_most_nodes_are_silent_or_as_they_return() -> Result<()> {
    let mut fleet = Fleet::of(6).await?;
    assert_eq!(fleet.pods_after(300, 0).await?, 6);
    assert_eq!(fleet.pods_after(300, 2).await?, 6);
    assert_eq!(fleet.pods_after(20, 4).await?, 6);
    assert_eq!(fleet.pods_after(100, 5).await?, 5);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn lost_nodes_lose_their_pods_ten_seconds_apart() -> Result<()> {
    let mut fleet = Fleet::of(6).await?;
    assert_eq!(fleet.pods_after(30, 3).await?, 6);
    for left in [5, 4, 3, 3] {
        assert_eq!(fleet.pods_after(10, 3).await?, left);
    }
    Ok(())
}
