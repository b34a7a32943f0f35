//! Does what nodes and a provisioner would: binds claims, readies pods and finishes Jobs.

use serde_json::Value;
use trimtab::{ApiReason, Cluster, prelude::*};
use trimtab_api::{
    PersistentVolume, PersistentVolumeClaim, Pod, PodPhase, PodStatus, RestartPolicy,
};

pub fn storage_class() -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": "test", "annotations": { "storageclass.kubernetes.io/is-default-class": "true" } },
        "provisioner": "test.example.com",
        "allowVolumeExpansion": true,
    })
}

pub async fn step(cluster: &Cluster) -> Result<()> {
    let here = || Query::all().namespace("default");
    for claim in PersistentVolumeClaim::client(cluster).list(here()).await? {
        if claim.spec.volume_name.is_empty() {
            let spec = json!({
                "storageClassName": "test",
                "accessModes": ["ReadWriteOnce"],
                "capacity": claim.spec.resources.requests,
                "csi": { "driver": "test.example.com", "volumeHandle": claim.uid() },
                "claimRef": { "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid() },
            });
            PersistentVolume::client(cluster)
                .apply(json!({ "metadata": { "name": claim.uid() }, "spec": spec }))
                .await?;
        }
    }
    let pods = Pod::client(cluster);
    for pod in pods.list(here()).await? {
        let serves = pod.spec.restart_policy == RestartPolicy::Always;
        let report = |status: &mut PodStatus| {
            status.phase = if serves {
                PodPhase::Running
            } else {
                PodPhase::Succeeded
            };
            status.set_condition("Ready", serves, "", "");
        };
        match pods.update_status(&pod, report).await {
            Err(error) if !error.is(ApiReason::NotFound) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
