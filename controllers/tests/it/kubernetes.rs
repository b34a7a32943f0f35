//! The scheduler, replication and deployment controllers in place of a real cluster's own.

use std::ffi::OsString;

use serde_json::{Value, json};
use trimtab_api::{Node, Pod, Quantity};

use crate::settle::{binary, example};
use crate::support::{Kubernetes, Process};

fn pods(cluster: &Kubernetes) -> Vec<Pod> {
    let mut list: Value =
        serde_json::from_str(&cluster.kubectl(&["get", "pods", "-o", "json"], "")).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Does a node's part: reports bound pods as ready and removes deleted ones. Gives the pods if that
/// left nothing to do.
fn play_the_nodes(cluster: &Kubernetes) -> Option<Vec<Pod>> {
    let ready =
        json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}).to_string();
    let pods = pods(cluster);
    for pod in &pods {
        let name = pod.metadata.name.as_str();
        if !pod.is_active() {
            cluster.kubectl(
                &["delete", "pod", name, "--force", "--ignore-not-found"],
                "",
            );
        } else if !pod.spec.node_name.is_empty() && !pod.is_ready() {
            cluster.kubectl(
                &["patch", "pod", name, "--subresource=status", "-p", &ready],
                "",
            );
        }
    }
    pods.iter()
        .all(|pod| pod.is_active() && pod.is_ready())
        .then_some(pods)
}

fn start(cluster: &Kubernetes, folder: &std::path::Path) -> Process {
    let flags = "run --controllers scheduler,replication,deployment --scheduler-name default-scheduler --listen 127.0.0.1:0";
    let mut arguments: Vec<OsString> = flags.split(' ').map(Into::into).collect();
    arguments.extend([
        "--kubeconfig".into(),
        cluster.kubeconfig().into(),
        "--data-dir".into(),
        folder.into(),
    ]);
    Process::start(binary(), &arguments, &folder.join("log"))
}

/// Kubernetes takes any word as a pod's phase and as the status of a condition.
#[test]
fn a_pod_with_unknown_words_is_counted_and_keeps_them_through_a_write() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    let node = Node::ready("a", [("pods", Quantity::from(1))]);
    cluster.kubectl(
        &["create", "-f", "-"],
        &serde_json::to_string(&node).unwrap(),
    );
    cluster.kubectl(
        &["patch", "node", "a", "-p", r#"{"spec": {"taints": null}}"#],
        "",
    );
    let odd =
        json!({"status": {"phase": "Dormant", "conditions": [{"type": "Odd", "status": "Maybe"}]}})
            .to_string();
    for (name, node) in [("placed", "a"), ("waiting", "")] {
        let spec = json!({"nodeName": node, "containers": [{"name": "c", "image": "i"}]});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        cluster.kubectl(&["create", "-f", "-"], &pod.to_string());
        cluster.kubectl(
            &["patch", "pod", name, "--subresource=status", "-p", &odd],
            "",
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let verdict = start(&cluster, folder.path()).wait_until("the scheduler has spoken", || {
        pods(&cluster)[1].status.condition("PodScheduled").cloned()
    });
    assert!(verdict.message.contains("Too many pods"), "{verdict:?}");
    let words = "jsonpath={.status.phase} {.status.conditions[?(@.type=='Odd')].status}";
    assert_eq!(
        cluster
            .kubectl(&["get", "pod", "waiting", "-o", words], "")
            .trim(),
        "Dormant Maybe"
    );
}

#[test]
fn they_place_and_roll_the_example_on_kube_apiserver() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    for name in ["a", "b"] {
        let room = [
            ("cpu", Quantity::from(4)),
            ("memory", Quantity::from_bytes(8 << 30)),
            ("pods", Quantity::from(20)),
        ];
        cluster.kubectl(
            &["create", "-f", "-"],
            &serde_json::to_string(&Node::ready(name, room)).unwrap(),
        );
        cluster.kubectl(
            &["patch", "node", name, "-p", r#"{"spec": {"taints": null}}"#],
            "",
        );
    }
    let folder = tempfile::tempdir().unwrap();
    let mut trimtab = start(&cluster, folder.path());

    for version in ["storefront:1", "storefront:2"] {
        cluster.kubectl(
            &["apply", "-f", "-"],
            &example("shop.yaml").replace("storefront:1", version),
        );
        let pods = trimtab.wait_until(version, || {
            let current = |pod: &&Pod| pod.spec.containers[0].image.ends_with(version);
            play_the_nodes(&cluster)
                .filter(|pods| pods.len() == 6 && pods.iter().filter(current).count() == 3)
        });
        let gateways: Vec<_> = pods
            .iter()
            .filter(|pod| pod.metadata.name.starts_with("gateway-"))
            .collect();
        assert_ne!(gateways[0].spec.node_name, gateways[1].spec.node_name);
        cluster.kubectl(
            &[
                "rollout",
                "status",
                "deployment/storefront",
                "--timeout=120s",
            ],
            "",
        );
    }
}
