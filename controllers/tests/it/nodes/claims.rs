//! The directories of claims.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use trimtab_api::{PersistentVolume, PersistentVolumeClaim, PodPhase};

use super::machine::{Machine, pod};
use crate::support::wait_until;

fn claim(name: &str) -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": resources},
    })
}

/// It adds its name to a file of the claim `data`.
fn writer(name: &str) -> Value {
    let container = json!({
        "name": "main", "image": "local",
        "command": ["sh", "-c", r#"echo "$HOSTNAME" >> "$0""#, "$(TRIMTAB_VOLUME_MY_DATA)/log"],
        "volumeMounts": [{"name": "my-data", "mountPath": "/data"}],
    });
    let volume = json!({"name": "my-data", "persistentVolumeClaim": {"claimName": "data"}});
    let spec = json!({"restartPolicy": "Never", "containers": [container], "volumes": [volume]});
    pod(name, spec)
}

#[test]
fn a_directory_outlasts_its_pods_and_goes_with_its_claim() {
    let Some(machine) = Machine::new() else {
        return;
    };
    let _server = machine.run(&[]);
    let _agent = machine.agent("n", &["--heartbeat", "2s"]);
    machine.apply([claim("data"), claim("unused")]);
    for name in ["first", "second"] {
        machine.apply([writer(name)]);
        machine.await_pod(name, "succeeds", |pod| {
            pod.status.phase == PodPhase::Succeeded
        });
        let as_node = format!("--kubeconfig {}", machine.path("n.kubeconfig"));
        machine.kubectl(&format!("get pvc data {as_node}"));
        let refusal = machine.refusal(&format!("get pvc unused {as_node}"));
        assert!(refusal.contains("Forbidden"), "{refusal}");
        machine.kubectl(&format!("delete pod {name}"));
    }

    let data = machine.all::<PersistentVolumeClaim>("pvc").remove(0);
    let directory = machine.path(&format!("n/nodes/n/claims/{}", data.metadata.uid));
    let directory = Path::new(&directory);
    let log = fs::read_to_string(directory.join("log")).unwrap();
    assert_eq!(log, "first\nsecond\n");
    for volume in machine.all::<PersistentVolume>("pv") {
        let is_used = volume.metadata.name == data.spec.volume_name;
        assert_eq!(volume.spec.node_affinity.is_some(), is_used);
    }

    machine.kubectl("delete pvc data");
    wait_until("the directory is removed", || {
        (!directory.exists()).then_some(())
    });
}
