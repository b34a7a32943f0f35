//! Pods and all that is inside them.

use serde_json::{Value, json};
use trimtab::convert::{Version, assert_converts};

use super::{read, refusal};
use crate::model as hub;
use crate::v1beta1::{self, Pod};

fn with_manifest(manifest: Value) -> Value {
    json!({ "desiredState": { "manifest": manifest } })
}

fn read_container(container: Value) -> Value {
    read::<Pod>(with_manifest(json!({ "containers": [container] })))["spec"]["containers"][0]
        .clone()
}

fn container_refusal(container: Value) -> String {
    refusal::<Pod>(with_manifest(json!({ "containers": [container] })))
}

fn old_container() -> Value {
    let security = json!({ "privileged": true, "capabilities": { "add": ["NET_ADMIN"] } });
    json!({
        "name": "web", "image": "web:1", "entrypoint": ["serve"], "command": ["--fast"], "workingDir": "/srv",
        "cpu": 250, "memory": 1048576,
        "resources": { "limits": { "cpu": "0.25", "memory": 1048576 }, "requests": { "cpu": "2", "a.b/gpu": 3 } },
        "ports": [{ "name": "dns", "containerPort": 53, "hostPort": 5353, "hostIP": "10.0.0.9", "protocol": "UDP" }],
        "env": [
            { "name": "A", "key": "A", "value": "1" },
            { "name": "B", "key": "B", "valueFrom": { "fieldRef": { "apiVersion": "v1beta1", "fieldPath": "metadata.name" } } },
        ],
        "volumeMounts": [{ "name": "logs", "readOnly": true, "mountPath": "/logs", "path": "/logs" }],
        "livenessProbe": { "exec": { "command": ["alive"] }, "initialDelaySeconds": 5, "timeoutSeconds": 7 },
        "readinessProbe": { "httpGet": { "path": "/ready", "port": "dns" }, "timeoutSeconds": 2 },
        "lifecycle": { "preStop": { "exec": { "command": ["bye"] } } },
        "terminationMessagePath": "/end", "imagePullPolicy": "PullNever",
        "privileged": true, "capabilities": { "add": ["NET_ADMIN"] }, "securityContext": security,
    })
}

fn new_container() -> Value {
    json!({
        "name": "web", "image": "web:1", "command": ["serve"], "args": ["--fast"], "workingDir": "/srv",
        "resources": { "limits": { "cpu": "250m", "memory": "1Mi" }, "requests": { "cpu": "2", "a.b/gpu": "3" } },
        "ports": [{ "name": "dns", "containerPort": 53, "hostPort": 5353, "hostIP": "10.0.0.9", "protocol": "UDP" }],
        "env": [
            { "name": "A", "value": "1" },
            { "name": "B", "valueFrom": { "fieldRef": { "apiVersion": "v1", "fieldPath": "metadata.name" } } },
        ],
        "volumeMounts": [{ "name": "logs", "readOnly": true, "mountPath": "/logs" }],
        "livenessProbe": { "exec": { "command": ["alive"] }, "initialDelaySeconds": 5, "timeoutSeconds": 7 },
        "readinessProbe": { "httpGet": { "path": "/ready", "port": "dns" }, "timeoutSeconds": 2 },
        "lifecycle": { "preStop": { "exec": { "command": ["bye"] } } },
        "terminationMessagePath": "/end", "imagePullPolicy": "Never",
        "securityContext": { "privileged": true, "capabilities": { "add": ["NET_ADMIN"] } },
    })
}

#[test]
fn a_whole_pod_converts_both_ways() {
    let ended = json!({ "exitCode": 3, "reason": "Error" });
    let old = json!({
        "id": "p", "namespace": "n", "uid": "u", "generateName": "g-", "resourceVersion": 12,
        "creationTimestamp": "2015-01-02T03:04:05Z", "deletionTimestamp": "2015-02-02T03:04:05Z",
        "labels": { "l": "1" }, "annotations": { "a": "2" }, "nodeSelector": { "disk": "ssd" }, "serviceAccount": "robot",
        "desiredState": { "host": "node-1", "manifest": {
            "version": "v1beta2", "containers": [old_container()], "restartPolicy": { "onFailure": {} },
            "dnsPolicy": "Default", "hostNetwork": true, "imagePullSecrets": [{ "name": "pull" }],
            "terminationGracePeriodSeconds": 8, "activeDeadlineSeconds": 9,
        } },
        "currentState": {
            "host": "node-1", "status": "Terminated", "message": "m", "hostIP": "10.0.0.1", "podIP": "10.0.0.2",
            "Condition": [{ "kind": "Ready", "status": "None" }, { "kind": "Other", "status": "Full" }],
            "info": { "web": {
                "state": { "waiting": { "reason": "r" } }, "lastState": { "termination": ended }, "ready": true,
                "restartCount": 4, "image": "i", "imageID": "ii", "containerID": "ci",
            } },
        },
    });
    let new = json!({
        "metadata": {
            "name": "p", "namespace": "n", "uid": "u", "generateName": "g-", "resourceVersion": "12",
            "creationTimestamp": "2015-01-02T03:04:05Z", "deletionTimestamp": "2015-02-02T03:04:05Z",
            "labels": { "l": "1" }, "annotations": { "a": "2" },
        },
        "spec": {
            "nodeName": "node-1", "nodeSelector": { "disk": "ssd" }, "serviceAccountName": "robot",
            "containers": [new_container()], "restartPolicy": "OnFailure", "dnsPolicy": "Default", "hostNetwork": true,
            "imagePullSecrets": [{ "name": "pull" }], "terminationGracePeriodSeconds": 8, "activeDeadlineSeconds": 9,
        },
        "status": {
            "phase": "Failed", "message": "m", "hostIP": "10.0.0.1", "podIP": "10.0.0.2",
            "conditions": [{ "type": "Ready", "status": "False" }, { "type": "Other", "status": "True" }],
            "containerStatuses": [{
                "name": "web", "state": { "waiting": { "reason": "r" } }, "lastState": { "terminated": ended },
                "ready": true, "restartCount": 4, "image": "i", "imageID": "ii", "containerID": "ci",
            }],
        },
    });
    assert_converts::<Pod>(old, new);
}

#[test]
fn every_volume_source_converts_both_ways() {
    let same = [
        "emptyDir",
        "gitRepo",
        "nfs",
        "iscsi",
        "glusterfs",
        "rbd",
        "awsElasticBlockStore",
        "persistentVolumeClaim",
    ];
    let renamed = [
        ("hostDir", "hostPath"),
        ("persistentDisk", "gcePersistentDisk"),
    ];
    let sources = same.map(|name| (name, name)).into_iter().chain(renamed);
    let sources = sources.map(|(old, new)| {
        (
            json!({ old: { "from": old } }),
            json!({ "name": "v", new: { "from": old } }),
        )
    });
    let secret = (
        json!({ "secret": { "target": { "name": "s" } } }),
        json!({ "name": "v", "secret": { "secretName": "s" } }),
    );
    for (source, volume) in sources.chain([secret]) {
        let manifest = json!({
            "version": "v1beta2", "restartPolicy": { "always": {} }, "dnsPolicy": "ClusterFirst",
            "volumes": [{ "name": "v", "source": source }],
        });
        assert_converts::<Pod>(
            with_manifest(manifest),
            json!({ "spec": { "dnsPolicy": "ClusterFirst", "volumes": [volume] } }),
        );
    }
}

#[test]
fn a_manifest_has_its_own_defaults() {
    let manifest = json!({
        "id": "ignored", "hostNetwork": true, "volumes": [{ "name": "v", "source": { "hostDir": null } }],
        "containers": [{ "image": "untagged", "env": null, "ports": [{ "containerPort": 80 }], "livenessProbe": { "httpGet": { "port": 80 } } }],
    });
    let container = json!({
        "image": "untagged", "imagePullPolicy": "IfNotPresent", "terminationMessagePath": "/dev/termination-log",
        "ports": [{ "containerPort": 80, "hostPort": 80, "protocol": "TCP" }], "resources": {},
        "livenessProbe": { "httpGet": { "path": "/", "port": 80 }, "timeoutSeconds": 1 },
    });
    let spec = json!({
        "restartPolicy": "Always", "dnsPolicy": "ClusterFirst", "hostNetwork": true,
        "volumes": [{ "name": "v", "emptyDir": {} }], "containers": [container],
    });
    let pod = read::<Pod>(with_manifest(manifest));
    assert_eq!((&pod["spec"], &pod["metadata"]), (&spec, &json!({})));
    assert_eq!(
        read_container(json!({ "image": "a:latest" }))["imagePullPolicy"],
        "Always"
    );
    assert_eq!(
        read_container(json!({ "imagePullPolicy": "Sometimes" }))["imagePullPolicy"],
        "Sometimes"
    );
}

#[test]
fn earlier_forms_are_read() {
    let container = read_container(json!({
        "cpu": 1000, "memory": -1, "resources": { "limits": { "cpu": 7, "memory": "2048" } },
        "env": [{ "key": "K" }, { "name": "N", "key": "K" }], "ports": [{ "protocol": "udp" }],
        "volumeMounts": [{ "path": "/a", "mountType": "HOST" }, { "path": "/a", "mountPath": "/b" }],
        "privileged": true, "capabilities": {},
    }));
    assert_eq!(
        container["resources"],
        json!({ "limits": { "cpu": "1", "memory": "2Ki" } })
    );
    assert_eq!(container["env"], json!([{ "name": "K" }, { "name": "N" }]));
    assert_eq!(
        container["volumeMounts"],
        json!([{ "mountPath": "/a" }, { "mountPath": "/b" }])
    );
    assert_eq!(
        (
            &container["ports"][0]["protocol"],
            &container["securityContext"]
        ),
        (&json!("UDP"), &json!({ "privileged": true }))
    );

    let policy = |set: Value| {
        read::<Pod>(with_manifest(json!({ "restartPolicy": set })))["spec"]["restartPolicy"].clone()
    };
    assert_eq!(policy(json!({ "never": {}, "onFailure": {} })), "Never");
    assert_eq!(policy(json!({ "never": {}, "always": {} })), "Always");
    for (old, new) in [
        ("Waiting", "Pending"),
        ("Pending", "Pending"),
        ("Stopped", "Failed"),
        ("Succeeded", "Succeeded"),
    ] {
        let pod = read::<Pod>(json!({ "currentState": { "status": old, "host": "ignored" } }));
        assert_eq!(
            (&pod["status"]["phase"], pod["spec"].get("nodeName")),
            (&json!(new), None)
        );
    }
    assert_eq!(
        (
            v1beta1::phase("Waiting").as_deref(),
            v1beta1::phase("Failed")
        ),
        (Some("Pending"), None)
    );
}

#[test]
fn a_refusal_names_the_field() {
    let starts = |refusal: String, start: &str| assert!(refusal.starts_with(start), "{refusal}");
    let at = |field: &str| format!("desiredState.manifest.containers[0].{field}: Invalid value");
    starts(
        container_refusal(json!({ "resources": { "limits": { "cpu": "500m" } } })),
        &at("resources.limits[cpu]"),
    );
    starts(
        container_refusal(
            json!({ "privileged": false, "securityContext": { "privileged": true } }),
        ),
        &at("privileged"),
    );
    starts(
        container_refusal(json!({ "ports": [{ "protocol": "ICMP" }] })),
        &at("ports[0].protocol"),
    );
    starts(
        refusal::<Pod>(json!({ "currentState": { "status": "Failed" } })),
        "currentState.status",
    );
    let mut pod = hub::Pod::default();
    pod.metadata.resource_version = "abc".into();
    starts(
        Pod::encode(&pod).unwrap_err().to_string(),
        "resourceVersion: Invalid value: v1beta1 needs a number",
    );
}

#[test]
fn an_edit_loses_nothing_that_v1beta1_lacks() {
    let sidecar =
        json!({ "name": "sidecar", "startupProbe": { "grpc": { "port": 1 } }, "stdin": true });
    let web = json!({
        "name": "web", "image": "web:1", "resources": { "limits": { "cpu": "100u", "memory": "100M" } },
        "env": [{ "name": "A", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } }],
        "volumeMounts": [{ "name": "c", "mountPath": "/c", "subPath": "x" }],
    });
    let mut pod: hub::Pod = serde_json::from_value(json!({
        "metadata": { "name": "p", "finalizers": ["a.b/c"], "ownerReferences": [{ "kind": "Job", "name": "j", "uid": "1" }] },
        "spec": {
            "containers": [web, sidecar], "initContainers": [{ "name": "first" }], "hostname": "h",
            "volumes": [{ "name": "c", "configMap": { "name": "c" } }], "tolerations": [{ "operator": "Exists" }],
        },
        "status": { "qosClass": "Burstable", "containerStatuses": [{ "name": "web", "started": true }, { "name": "sidecar" }] },
    }))
    .unwrap();
    let mut old = Pod::encode(&pod).unwrap();
    let containers = old["desiredState"]["manifest"]["containers"]
        .as_array_mut()
        .unwrap();
    containers[0]["image"] = "web:2".into();
    containers.reverse();
    pod.spec.containers[0].image = "web:2".into();
    pod.spec.containers.reverse();
    assert_eq!(json!(Pod::decode(old).unwrap()), json!(pod));
}

#[test]
fn a_manifest_stands_alone() {
    let manifest = json!({
        "version": "v1beta2", "id": "p", "uuid": "u", "containers": [old_container()],
        "restartPolicy": { "never": {} }, "dnsPolicy": "Default",
    });
    let pod = v1beta1::read_manifest(&manifest).unwrap();
    assert_eq!(json!(pod.metadata), json!({ "name": "p", "uid": "u" }));
    assert_eq!(
        json!(pod.spec),
        json!({ "containers": [new_container()], "restartPolicy": "Never", "dnsPolicy": "Default" })
    );
    assert_eq!(v1beta1::write_manifest(&pod).unwrap(), manifest);

    let list = json!({ "apiVersion": "v1beta1", "kind": "ContainerManifestList", "resourceVersion": 7, "items": [manifest] });
    assert_eq!(v1beta1::write_manifest_list(&[pod], "7").unwrap(), list);
    assert_eq!(
        v1beta1::read_manifest_list(&list).unwrap()[0]
            .metadata
            .resource_version,
        "7"
    );

    assert!(v1beta1::read_manifest(&json!({ "version": "V1Beta1" })).is_ok());
    let field = |item: Value| {
        v1beta1::read_manifest_list(&json!({ "items": [item] }))
            .unwrap_err()
            .field
    };
    assert_eq!(field(json!({ "version": "v1" })), "items[0].version");
    assert_eq!(
        field(json!({ "version": "v1beta1", "containers": [{ "cpu": "much" }] })),
        "items[0].containers[0].cpu"
    );
}

#[test]
fn bound_pods_convert_both_ways() {
    let old = json!({
        "apiVersion": "v1beta1", "kind": "BoundPod", "id": "p", "uid": "u", "selfLink": "/api/v1beta1/boundPods/p",
        "spec": {
            "containers": [old_container()], "restartPolicy": { "never": {} }, "dnsPolicy": "Default",
            "nodeSelector": { "a": "b" }, "host": "node-1",
        },
    });
    let spec = json!({
        "containers": [new_container()], "restartPolicy": "Never", "dnsPolicy": "Default",
        "nodeSelector": { "a": "b" }, "nodeName": "node-1",
    });
    assert_converts::<v1beta1::BoundPod>(
        old.clone(),
        json!({ "metadata": { "name": "p", "uid": "u" }, "spec": spec }),
    );

    let list = json!({ "apiVersion": "v1beta1", "kind": "BoundPods", "id": "node-1", "host": "node-1", "resourceVersion": 3, "items": [old] });
    assert_eq!(
        v1beta1::write_bound_pods("node-1", &v1beta1::read_bound_pods(&list).unwrap(), "3")
            .unwrap(),
        list
    );
    assert_eq!(
        v1beta1::read_bound_pods(&json!({ "host": "h", "items": [{}] })).unwrap()[0]
            .spec
            .node_name,
        "h"
    );
}
