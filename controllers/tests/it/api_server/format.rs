//! A database and an export of format 1. They are never made again: every release must open them as they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::*;

const DATABASE: &[u8] = include_bytes!("../../format-1/store.db");
const EXPORT: &str = include_str!("../../format-1/export.json");

fn trimtab(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let output =
        Command::new(TRIMTAB).current_dir(folder).args(arguments).args(["--data-dir", "data"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn path(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").unwrap();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = text("/metadata/namespace").map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!(
        "/{root}/{version}{namespace}/{}s/{}",
        text("/kind").unwrap().to_lowercase(),
        text("/metadata/name").unwrap()
    )
}

fn is_whole(folder: TempDir) {
    let expected: Value = serde_json::from_str(EXPORT).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&trimtab(folder.path(), &["export"])).unwrap(), expected);

    // A controller with nothing to do, so that only this test writes.
    let server = Server::start_in(folder, &["--controllers", "replication"]);
    let (admin, mut kinds) = (server.admin(), BTreeSet::new());
    // Events expire.
    for object in expected["items"].as_array().unwrap().iter().filter(|object| object["kind"] != "Event") {
        let (path, served) = (path(object), admin.get(&path(object)));
        // An export adds annotations of its own.
        let metadata = ["uid", "generation", "labels", "ownerReferences", "finalizers", "managedFields"];
        for field in metadata {
            assert_eq!(served["metadata"][field], object["metadata"][field], "{field} of {path}");
        }
        for (field, value) in object.as_object().unwrap().iter().filter(|(field, _)| *field != "metadata") {
            assert_eq!(&served[field], value, "{field} of {path}");
        }
        // The records of the kinds must still allow writes.
        if object["kind"] != "BoundPod" {
            admin.expect(200, &format!("PATCH {path}"), &json!({ "metadata": { "annotations": { "seen": "1" } } }));
        }
        kinds.insert(object["kind"].as_str().unwrap());
    }
    assert_eq!(kinds.len(), 11, "{kinds:?}");

    // The claims still hold.
    let taken = &admin.get("/api/v1/namespaces/shop/services/web")["spec"];
    for spec in [
        json!({ "clusterIP": taken["clusterIP"], "ports": [{ "port": 1 }] }),
        json!({ "type": "NodePort", "ports": [{ "port": 1, "nodePort": taken["ports"][0]["nodePort"] }] }),
    ] {
        let service = json!({ "metadata": { "name": "late" }, "spec": spec });
        let refusal = admin.expect(422, "POST /api/v1/namespaces/default/services", &service);
        assert!(refusal["message"].as_str().unwrap().contains("already"), "{refusal}");
    }
    let mut late = pod("late", "");
    late["spec"]["containers"][0]["ports"] = json!([{ "containerPort": 80, "hostPort": 80 }]);
    admin.create(PODS, &late);
    let binding = json!({ "metadata": { "name": "late" }, "target": { "kind": "Node", "name": "simulated-1" } });
    admin.expect(409, &format!("POST {PODS}/late/binding"), &binding);
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/store.db"), DATABASE).unwrap();
    is_whole(folder);
}

#[test]
fn an_export_of_format_1_imports_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("export.json"), EXPORT).unwrap();
    trimtab(folder.path(), &["import", "-f", "export.json"]);
    is_whole(folder);
}
