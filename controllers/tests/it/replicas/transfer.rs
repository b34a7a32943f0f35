//! `export` and `import`.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::items;
use super::fleet::{TRIMTAB, deployment};
use crate::support::Etcd;

fn attempt(dir: &TempDir, arguments: &str) -> Output {
    Command::new(TRIMTAB)
        .current_dir(dir)
        .args(arguments.split(' '))
        .output()
        .unwrap()
}

fn trimtab(dir: &TempDir, arguments: &str) -> Vec<u8> {
    let output = attempt(dir, arguments);
    assert!(
        output.status.success(),
        "{arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// All but Leases, which are heartbeats, and the store's own certificate authority.
fn lasting(export: &[u8]) -> Vec<Value> {
    items(&serde_json::from_slice(export).unwrap())
        .iter()
        .filter(|item| item["kind"] != "Lease" && item["metadata"]["name"] != "kube-root-ca.crt")
        .cloned()
        .collect()
}

/// A settled data directory `first`, with host ports and a Service, and its export in `first.json`.
fn exported() -> (TempDir, Vec<u8>) {
    let (dir, mut web) = (TempDir::new().unwrap(), deployment(3, 0));
    web["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{"containerPort": 80, "hostPort": 80}]);
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    fs::write(
        dir.path().join("in.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": [service, web]}).to_string(),
    )
    .unwrap();
    trimtab(
        &dir,
        "run --data-dir first --simulated-nodes 3 --until-settled -f in.json",
    );
    let export = trimtab(&dir, "export --data-dir first");
    fs::write(dir.path().join("first.json"), &export).unwrap();
    (dir, export)
}

#[test]
fn to_etcd_and_back_gives_the_same_objects_and_the_controllers_change_nothing() {
    let Some(etcd) = Etcd::start() else { return };
    let (dir, first) = exported();
    assert_eq!(
        lasting(&first)
            .iter()
            .filter(|item| item["kind"] == "BoundPod")
            .count(),
        3
    );
    let on_etcd = format!("--data-dir replica --etcd {}", etcd.url());
    trimtab(&dir, &format!("import -f first.json {on_etcd}"));
    fs::write(
        dir.path().join("second.json"),
        trimtab(&dir, &format!("export {on_etcd}")),
    )
    .unwrap();
    trimtab(&dir, "import -f second.json --data-dir third");
    assert!(trimtab(&dir, "export --data-dir third") == first);
    for store in [&on_etcd, "--data-dir third"] {
        trimtab(
            &dir,
            &format!("run --simulated-nodes 3 --until-settled {store}"),
        );
        assert_eq!(
            lasting(&trimtab(&dir, &format!("export {store}"))),
            lasting(&first)
        );
    }
}

#[test]
fn a_file_cut_short_writes_nothing_and_one_saved_by_an_editor_imports_alike() {
    let (dir, first) = exported();
    let last_item = first[..first.len() - 4]
        .iter()
        .rposition(|byte| *byte == b'\n')
        .unwrap();
    for length in [0, last_item - 1, last_item + 1, first.len() / 2] {
        fs::write(dir.path().join("cut.json"), &first[..length]).unwrap();
        assert_eq!(
            attempt(&dir, "import -f cut.json --data-dir second")
                .status
                .code(),
            Some(2),
            "at {length}"
        );
        assert!(!dir.path().join("second").exists());
    }
    let saved = format!(
        "\u{feff}{}",
        String::from_utf8(first.clone())
            .unwrap()
            .replace('\n', "\r\n")
    );
    fs::write(
        dir.path().join("saved.json"),
        saved
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    trimtab(&dir, "import -f saved.json --data-dir second");
    assert!(trimtab(&dir, "export --data-dir second") == first);
}
