//! The kinds other than Pod.

use serde_json::json;
use trimtab::convert::assert_converts;

use super::read;
use crate::v1beta1::{Binding, Minion, Namespace, ReplicationController, Service};

#[test]
fn a_replication_controller_converts_both_ways() {
    let manifest =
        json!({ "version": "v1beta2", "restartPolicy": { "always": {} }, "dnsPolicy": "Default" });
    let old = json!({
        "id": "rc", "labels": { "own": "1" }, "currentState": { "replicas": 2 },
        "desiredState": { "replicas": 3, "replicaSelector": { "select": "2" }, "podTemplate": {
            "labels": { "pod": "3" }, "annotations": { "note": "4" }, "nodeSelector": { "node": "5" },
            "serviceAccount": "robot", "desiredState": { "host": "node-1", "manifest": manifest },
        } },
    });
    let new = json!({
        "metadata": { "name": "rc", "labels": { "own": "1" } }, "status": { "replicas": 2 },
        "spec": { "replicas": 3, "selector": { "select": "2" }, "template": {
            "metadata": { "labels": { "pod": "3" }, "annotations": { "note": "4" } },
            "spec": { "nodeSelector": { "node": "5" }, "serviceAccountName": "robot", "nodeName": "node-1", "dnsPolicy": "Default" },
        } },
    });
    assert_converts::<ReplicationController>(old, new);
}

#[test]
fn absent_replicas_are_zero_and_the_template_lends_its_labels() {
    let labels = json!({ "uses": "a,b" });
    let new = read::<ReplicationController>(
        json!({ "desiredState": { "podTemplate": { "labels": labels } } }),
    );
    assert_eq!(
        (
            &new["spec"]["replicas"],
            &new["spec"]["selector"],
            &new["metadata"]["labels"]
        ),
        (&json!(0), &labels, &labels)
    );
}

#[test]
fn a_service_converts_both_ways() {
    let old = json!({
        "id": "s", "port": 53, "portName": "dns", "protocol": "UDP", "containerPort": "named",
        "ports": [
            { "name": "dns", "port": 53, "protocol": "UDP", "containerPort": "named", "nodePort": 30053 },
            { "name": "web", "port": 80, "protocol": "TCP", "containerPort": 8080 },
        ],
        "selector": { "a": "b" }, "sessionAffinity": "ClientIP", "portalIP": "10.0.0.7", "publicIPs": ["192.0.2.1"],
        "type": "LoadBalancer", "createExternalLoadBalancer": true,
    });
    let spec = json!({
        "ports": [
            { "name": "dns", "port": 53, "protocol": "UDP", "targetPort": "named", "nodePort": 30053 },
            { "name": "web", "port": 80, "protocol": "TCP", "targetPort": 8080 },
        ],
        "selector": { "a": "b" }, "sessionAffinity": "ClientIP", "clusterIP": "10.0.0.7", "externalIPs": ["192.0.2.1"],
        "type": "LoadBalancer",
    });
    assert_converts::<Service>(old, json!({ "metadata": { "name": "s" }, "spec": spec }));
}

#[test]
fn a_services_earlier_forms_count_only_alone() {
    let spec = |old| read::<Service>(old)["spec"].clone();
    let ports = json!([{ "port": 80, "protocol": "TCP", "targetPort": 80 }]);
    assert_eq!(
        spec(json!({ "port": 80, "proxyPort": 1 })),
        json!({ "type": "ClusterIP", "ports": ports, "sessionAffinity": "None" })
    );
    assert_eq!(
        spec(json!({ "port": 1, "ports": [{ "port": 80 }] }))["ports"],
        ports
    );
    assert_eq!(spec(json!({ "portName": "none" })).get("ports"), None);
    assert_eq!(
        spec(json!({ "createExternalLoadBalancer": true }))["type"],
        "LoadBalancer"
    );
    assert_eq!(
        spec(json!({ "createExternalLoadBalancer": true, "type": "NodePort" }))["type"],
        "NodePort"
    );
}

#[test]
fn a_minion_converts_both_ways() {
    let (probed, changed) = ("2015-01-01T00:00:00Z", "2015-02-02T00:00:00Z");
    let addresses = json!([{ "type": "Hostname", "address": "h" }, { "type": "InternalIP", "address": "10.0.0.1" }]);
    let old = json!({
        "id": "n", "hostIP": "10.0.0.1", "podCIDR": "10.1.0.0/24", "unschedulable": true, "externalID": "x",
        "resources": { "capacity": { "cpu": "0.5", "memory": 1073741824, "pods": 10 } },
        "status": { "phase": "Running", "addresses": addresses, "nodeInfo": { "osImage": "os" }, "conditions": [
            { "kind": "Ready", "status": "Full", "lastProbeTime": probed, "lastTransitionTime": changed, "reason": "r", "message": "m" },
        ] },
    });
    let new = json!({
        "metadata": { "name": "n" }, "spec": { "podCIDR": "10.1.0.0/24", "unschedulable": true, "externalID": "x" },
        "status": {
            "capacity": { "cpu": "500m", "memory": "1Gi", "pods": "10" },
            "phase": "Running", "addresses": addresses, "nodeInfo": { "osImage": "os" }, "conditions": [
                { "type": "Ready", "status": "True", "lastHeartbeatTime": probed, "lastTransitionTime": changed, "reason": "r", "message": "m" },
            ],
        },
    });
    assert_converts::<Minion>(old, new);
}

#[test]
fn a_minions_cpu_is_in_cores_and_its_address_is_internal() {
    let node = read::<Minion>(
        json!({ "id": "n", "hostIP": "10.0.0.1", "resources": { "capacity": { "cpu": 1000 } } }),
    );
    assert_eq!(node["spec"], json!({ "externalID": "n" }));
    assert_eq!(
        node["status"],
        json!({ "capacity": { "cpu": "1k" }, "addresses": [{ "type": "InternalIP", "address": "10.0.0.1" }] })
    );
}

#[test]
fn a_namespace_converts_both_ways() {
    let (spec, status) = (
        json!({ "finalizers": ["kubernetes"] }),
        json!({ "phase": "Terminating" }),
    );
    let new = json!({ "metadata": { "name": "n" }, "spec": spec, "status": status });
    assert_converts::<Namespace>(json!({ "id": "n", "spec": spec, "status": status }), new);
    assert_eq!(read::<Namespace>(json!({}))["status"]["phase"], "Active");
}

#[test]
fn a_binding_names_its_pod_apart_from_its_id() {
    let new = json!({ "metadata": { "name": "p", "namespace": "n" }, "target": { "kind": "Node", "name": "h" } });
    assert_converts::<Binding>(json!({ "podID": "p", "namespace": "n", "host": "h" }), new);
    assert_eq!(
        read::<Binding>(json!({ "id": "other", "podID": "p" }))["metadata"]["name"],
        "p"
    );
}

#[test]
fn the_registered_kinds_have_the_version() {
    let mut names = Vec::new();
    for kind in crate::kinds() {
        for version in kind
            .spec()
            .versions
            .iter()
            .filter(|version| version.api_version == "v1beta1")
        {
            (version.schema)().unwrap();
            names.push(version.kind_names.join("/"));
        }
    }
    names.sort();
    assert_eq!(
        names,
        [
            "BoundPod",
            "Minion/Node",
            "Namespace",
            "Pod",
            "ReplicationController",
            "Service"
        ]
    );
}
