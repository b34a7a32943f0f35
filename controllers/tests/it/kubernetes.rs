//! The scheduler, replication and deployment controllers in place of a real cluster's own.

use std::ffi::OsString;

use serde_json::{Value, json};
use trimtab_api::{Node, Pod, Quantity};

use crate::settle::{binary, example};
use crate::support::{Kubernetes, Process};

fn pods(cluster: &Kubernetes) -> Vec<Pod> {
    let mut list: Value = serde_json::from_str(&cluster.kubectl(&["get", "pods", "-o", "json"], "")).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Does a node's part: reports bound pods as ready and removes deleted ones. Gives the pods if that left nothing to do.
fn play_the_nodes(cluster: &Kubernetes) -> Option<Vec<Pod>> {
    let ready =
        json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}).to_string();
    let pods = pods(cluster);
    for pod in &pods {
        let name = pod.metadata.name.as_str();
        if !pod.is_active() {
            cluster.kubectl(&["delete", "pod", name, "--force", "--ignore-not-found"], "");
        } else if !pod.spec.node_name.is_empty() && !pod.is_ready() {
            cluster.kubectl(&["patch", "pod", name, "--subresource=status", "-p", &ready], "");
        }
    }
    pods.iter().all(|pod| pod.is_active() && pod.is_ready()).then_some(pods)
}

#[test]
fn they_place_and_roll_the_example_on_kube_apiserver() {
    let Some(cluster) = Kubernetes::start() else { return };
    for name in ["a", "b"] {
        let room =
            [("cpu", Quantity::from(4)), ("memory", Quantity::from_bytes(8 << 30)), ("pods", Quantity::from(20))];
        cluster.kubectl(&["create", "-f", "-"], &serde_json::to_string(&Node::ready(name, room)).unwrap());
        cluster.kubectl(&["patch", "node", name, "-p", r#"{"spec": {"taints": null}}"#], "");
    }
    let folder = tempfile::tempdir().unwrap();
    let flags =
        "run --controllers scheduler,replication,deployment --scheduler-name default-scheduler --listen 127.0.0.1:0";
    let mut arguments: Vec<OsString> = flags.split(' ').map(Into::into).collect();
    arguments.extend(["--kubeconfig".into(), cluster.kubeconfig().into(), "--data-dir".into(), folder.path().into()]);
    let mut trimtab = Process::start(binary(), &arguments, &folder.path().join("log"));

    for version in ["storefront:1", "storefront:2"] {
        cluster.kubectl(&["apply", "-f", "-"], &example("shop.yaml").replace("storefront:1", version));
        let pods = trimtab.wait_until(version, || {
            let current = |pod: &&Pod| pod.spec.containers[0].image.ends_with(version);
            play_the_nodes(&cluster).filter(|pods| pods.len() == 6 && pods.iter().filter(current).count() == 3)
        });
        let gateways: Vec<_> = pods.iter().filter(|pod| pod.metadata.name.starts_with("gateway-")).collect();
        assert_ne!(gateways[0].spec.node_name, gateways[1].spec.node_name);
        cluster.kubectl(&["rollout", "status", "deployment/storefront", "--timeout=120s"], "");
    }
}
