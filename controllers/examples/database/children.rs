//! What a Database is made of. These functions read and write nothing.

use serde_json::Value;
use trimtab::prelude::*;
use trimtab_api::PersistentVolumeClaim;

use super::database::Database;
use super::types::service_monitor::{Endpoint, ServiceMonitor};

pub const LABEL: &str = "example.com/database";
pub const PASSWORD: &str = "PGPASSWORD";

// A trimtab node has no mounts, and names a claim's directory in a variable.
const SERVE: &str = r#"set -eu
export PGDATA="${TRIMTAB_VOLUME_DATA:-/data}/pg"
[ -s "$PGDATA/PG_VERSION" ] || initdb -U postgres --pwfile=<(echo "$PGPASSWORD")
echo 'host all all all scram-sha-256' > "$PGDATA/pg_hba.conf"
printf '%s\n' "$CONFIG" > "$PGDATA/postgresql.auto.conf"
exec postgres -h "$PGHOST" -k ''"#;
const BACK_UP: &str = r#"set -eu
file="${TRIMTAB_VOLUME_DATA:-/data}/$HOSTNAME.sql"
pg_dumpall --file "$file.part"
mv "$file.part" "$file""#;

/// A pod that runs a script, with the password and a volume `data`.
fn pod_spec(db: &Database, script: &str, host: Value) -> Value {
    let secrets = [Some(db.name()), db.spec.env_secret.as_deref()];
    let secret = |name| json!({ "secretRef": { "name": name } });
    let mut sources = Vec::from_iter(secrets.into_iter().flatten().map(secret));
    sources.push(json!({ "configMapRef": { "name": db.name() } }));
    json!({
        "serviceAccountName": db.name(),
        "securityContext": { "runAsUser": db.spec.run_as_user, "fsGroup": db.spec.run_as_user },
        "containers": [{
            "name": "postgres",
            "image": db.spec.image,
            "command": ["bash", "-c", script],
            "env": [host, { "name": "PGUSER", "value": "postgres" }],
            "envFrom": sources,
            "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
        }],
    })
}

pub fn server(db: &Database) -> Value {
    let address = json!({ "fieldRef": { "fieldPath": "status.podIP" } });
    let mut spec = pod_spec(db, SERVE, json!({ "name": "PGHOST", "valueFrom": address }));
    spec["containers"][0]["readinessProbe"] = json!({ "exec": { "command": ["pg_isready"] } });
    spec
}

pub fn stateful_set(db: &Database, server: Value, checksum: &str) -> Value {
    // A change of either replaces the pod, and a new pod gets the present exporter.
    let annotations =
        json!({ "example.com/checksum": checksum, "example.com/exporter": db.spec.exporter });
    json!({ "spec": {
        "serviceName": db.name(),
        "selector": { "matchLabels": { LABEL: db.name() } },
        "template": { "metadata": { "labels": { LABEL: db.name() }, "annotations": annotations }, "spec": server },
        "volumeClaimTemplates": [PersistentVolumeClaim::new("data", db.spec.storage)],
        "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Delete" },
    } })
}

pub fn service(db: &Database) -> Value {
    let ports = json!([{ "name": "postgres", "port": 5432 }, { "name": "metrics", "port": 9187 }]);
    json!({
        "metadata": { "labels": { LABEL: db.name() } },
        "spec": { "clusterIP": "None", "selector": { LABEL: db.name() }, "ports": ports },
    })
}

/// It has no owner, since backups must outlive their database.
pub fn backups(db: &Database) -> PersistentVolumeClaim {
    let mut claim = PersistentVolumeClaim::new(format!("{}-backups", db.name()), db.spec.storage);
    claim.metadata.namespace = db.namespace().to_owned();
    claim
}

/// The spec of a Job.
pub fn backup(db: &Database) -> Value {
    let mut spec = pod_spec(db, BACK_UP, json!({ "name": "PGHOST", "value": db.name() }));
    spec["restartPolicy"] = json!("Never");
    spec["volumes"] =
        json!([{ "name": "data", "persistentVolumeClaim": { "claimName": backups(db).name() } }]);
    json!({ "template": { "spec": spec } })
}

pub fn schedule(db: &Database) -> Value {
    let (schedule, job) = (&db.spec.backup_schedule, json!({ "spec": backup(db) }));
    json!({ "spec": { "schedule": schedule, "concurrencyPolicy": "Forbid", "jobTemplate": job } })
}

/// Its pods may look at each other.
pub fn role() -> Value {
    json!({ "rules": [{ "apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"] }] })
}

pub fn binding(db: &Database) -> Value {
    json!({
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": db.name() },
        "subjects": [{ "kind": "ServiceAccount", "name": db.name(), "namespace": db.namespace() }],
    })
}

pub fn monitor(db: &Database) -> ServiceMonitor {
    let mut monitor = ServiceMonitor::default();
    monitor
        .spec
        .selector
        .match_labels
        .insert(LABEL.into(), db.name().into());
    monitor.spec.endpoints.push(Endpoint {
        port: Some("metrics".into()),
        interval: None,
    });
    monitor
}
