//! A database, an etcd prefix and an export of format 1. They are never made again: every release
//! must open them as they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::*;

const DATABASE: &[u8] = include_bytes!("../../format-1/store.db");
const EXPORT: &str = include_str!("../../format-1/export.json");

fn trimtab(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(TRIMTAB)
        .current_dir(folder)
        .args(arguments)
        .args(["--data-dir", "data"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn path(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").unwrap();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = text("/metadata/namespace")
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    format!(
        "/{root}/{version}{namespace}/{}s/{}",
        text("/kind").unwrap().to_lowercase(),
        text("/metadata/name").unwrap()
    )
}

fn is_whole(folder: TempDir, store: &[&str]) -> Server {
    let expected: Value = serde_json::from_str(EXPORT).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&trimtab(folder.path(), &[&["export"], store].concat()))
            .unwrap(),
        expected
    );

    // A controller with nothing to do, so that only this test writes.
    let server = Server::start_in(folder, &[&["--controllers", "replication"], store].concat());
    let (admin, mut kinds) = (server.admin(), BTreeSet::new());
    // Events expire.
    for object in expected["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|object| object["kind"] != "Event")
    {
        let (path, served) = (path(object), admin.get(&path(object)));
        // An export adds annotations of its own.
        let metadata = [
            "uid",
            "generation",
            "labels",
            "ownerReferences",
            "finalizers",
            "managedFields",
        ];
        for field in metadata {
            assert_eq!(
                served["metadata"][field], object["metadata"][field],
                "{field} of {path}"
            );
        }
        for (field, value) in object
            .as_object()
            .unwrap()
            .iter()
            .filter(|(field, _)| *field != "metadata")
        {
            assert_eq!(&served[field], value, "{field} of {path}");
        }
        // The records of the kinds must still allow writes.
        if object["kind"] != "BoundPod" {
            admin.expect(
                200,
                &format!("PATCH {path}"),
                &json!({ "metadata": { "annotations": { "seen": "1" } } }),
            );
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
        assert!(
            refusal["message"].as_str().unwrap().contains("already"),
            "{refusal}"
        );
    }
    let mut late = pod("late", "");
    late["spec"]["containers"][0]["ports"] = json!([{ "containerPort": 80, "hostPort": 80 }]);
    admin.create(PODS, &late);
    let binding = json!({ "metadata": { "name": "late" }, "target": { "kind": "Node", "name": "simulated-1" } });
    admin.expect(409, &format!("POST {PODS}/late/binding"), &binding);
    server
}

#[test]
fn a_database_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/store.db"), DATABASE).unwrap();
    is_whole(folder, &[]);
}

#[test]
fn an_export_of_format_1_imports_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("export.json"), EXPORT).unwrap();
    trimtab(folder.path(), &["import", "-f", "export.json"]);
    is_whole(folder, &[]);
}

#[cfg(feature = "etcd")]
#[test]
fn an_etcd_prefix_of_format_1_opens_whole_and_its_credentials_hold() {
    use std::collections::BTreeMap;

    use base64::prelude::{BASE64_STANDARD, Engine};

    /// The token for the namespace `shop` that format 1 derives from the admin's.
    const SCOPED_TOKEN: &str = "namespace:shop:X2nIoIYp0s44giRZdAyLSN36hgGwq6cBqdSvhVWqglg";

    let Some(etcd) = crate::support::have(&["etcdctl"])
        .then(crate::support::Etcd::start)
        .flatten()
    else {
        return;
    };
    // The fixture has no private key, so one is made here in the form that format 1 stores.
    let (key, mut params) = (
        rcgen::KeyPair::generate().unwrap(),
        rcgen::CertificateParams::default(),
    );
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, "trimtab authority");
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Constrained(0));
    let certificate = params.self_signed(&key).unwrap().pem();
    let authority = json!({ "certificate": certificate, "key": key.serialize_pem() });
    let secrets = json!({ "token": "only-for-tests", "authority": authority }).to_string();

    let entries: BTreeMap<String, String> =
        serde_json::from_str(include_str!("../../format-1/etcd.json")).unwrap();
    let (heads, others): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|(path, _)| path.ends_with("/_head"));
    // Every transaction writes the head, so it is the newest key.
    for (path, value) in others
        .into_iter()
        .chain([("/registry/_secrets/server".into(), secrets)])
        .chain(heads)
    {
        let put = Command::new("etcdctl")
            .args(["--endpoints", &etcd.url(), "put", &path, &value])
            .output()
            .unwrap();
        assert!(
            put.status.success(),
            "{path}: {}",
            String::from_utf8_lossy(&put.stderr)
        );
    }

    let server = is_whole(tempfile::tempdir().unwrap(), &["--etcd", &etcd.url()]);
    assert!(
        fs::read_to_string(server.kubeconfig())
            .unwrap()
            .contains(&BASE64_STANDARD.encode(certificate))
    );
    for (token, elsewhere) in [("only-for-tests", 200), (SCOPED_TOKEN, 403)] {
        let client = Client {
            token: Some(token.to_owned()),
            ..server.admin()
        };
        client.get("/api/v1/namespaces/shop/pods");
        client.expect(elsewhere, &format!("GET {PODS}"), &Value::Null);
    }
}

#[test]
fn a_service_keeps_the_address_that_the_kubernetes_service_would_get() {
    let (folder, mut export) = (
        tempfile::tempdir().unwrap(),
        serde_json::from_str::<Value>(EXPORT).unwrap(),
    );
    let mut items = export["items"].as_array_mut().unwrap().iter_mut();
    let web = items.find(|it| it["kind"] == "Service").unwrap();
    (web["spec"]["clusterIP"], web["spec"]["clusterIPs"]) =
        (json!("10.96.0.1"), json!(["10.96.0.1"]));
    let web = path(web);
    fs::write(folder.path().join("export.json"), export.to_string()).unwrap();
    trimtab(folder.path(), &["import", "-f", "export.json"]);
    let server = Server::start_in(folder, &[]);
    let address = |path| server.admin().get(path)["spec"]["clusterIP"].clone();
    assert_eq!(address(&web), "10.96.0.1");
    assert_ne!(
        address("/api/v1/namespaces/default/services/kubernetes"),
        "10.96.0.1"
    );
}
