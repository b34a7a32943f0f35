//! What the example generates: its types, and its chart on our server and on Kubernetes.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::kubectl;
use crate::support::{Kubernetes, Process, have};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/database");
const VALUES: &str = "
image: registry.example/database:2
replicas: 2
resources: {limits: {memory: 1Gi}}
imagePullSecrets: [{name: pull}]
env: [{name: MOTTO, value: 'a: {{ b }}'}]
args: [--log-format=json]
nodeSelector: {disk: ssd}
tolerations: [{key: spot, operator: Exists}]
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
priorityClassName: high
";

fn operator(dir: &Path, line: &str) -> Output {
    Command::new(std::env::current_exe().unwrap())
        .args(line.split(' '))
        .current_dir(dir)
        .output()
        .unwrap()
}

fn succeed(output: Output) -> Vec<u8> {
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

pub fn the_types_are_kept_current() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, crd, types) = (
        dir.path(),
        "crds/service_monitor.yaml",
        "types/service_monitor.rs",
    );
    let read = |folder: &Path, name: &str| fs::read_to_string(folder.join(name)).unwrap();
    fs::create_dir(dir.join("crds")).unwrap();
    fs::write(dir.join(crd), read(EXAMPLE.as_ref(), crd)).unwrap();
    succeed(operator(dir, "generate --dir docs"));
    assert_eq!(
        read(dir, types),
        read(EXAMPLE.as_ref(), types),
        "run `generate` in the example's folder"
    );
    succeed(operator(dir, "generate --dir docs --check"));

    fs::write(dir.join(crd), read(dir, crd).replace("interval", "period")).unwrap();
    fs::remove_file(dir.join("docs/chart/values.yaml")).unwrap();
    let stale = operator(dir, "generate --dir docs --check");
    let said = String::from_utf8(stale.stderr).unwrap();
    assert!(
        !stale.status.success() && said.contains(types) && said.contains("chart/values.yaml"),
        "{said}"
    );
    fs::remove_file(dir.join(crd)).unwrap();
    succeed(operator(dir, "generate --dir docs"));
    assert!(!dir.join(types).exists());
}

fn helm(dir: &Path, kubeconfig: &Path, line: &str) -> Output {
    let homes = [
        "HELM_CACHE_HOME",
        "HELM_CONFIG_HOME",
        "HELM_DATA_HOME",
        "KUBECACHEDIR",
    ]
    .map(|name| (name, dir.join("helm")));
    let mut helm = Command::new("helm");
    helm.arg("--kubeconfig")
        .arg(kubeconfig)
        .args(line.split(' '))
        .envs(homes)
        .current_dir(dir)
        .output()
        .unwrap()
}

pub fn the_chart_works() {
    let Some(upstream) = have(&["helm"]).then(Kubernetes::start).flatten() else {
        return;
    };
    let dir = tempfile::tempdir().unwrap();
    let (dir, kubeconfig) = (dir.path(), upstream.kubeconfig());
    fs::write(dir.join("values.yaml"), VALUES).unwrap();
    succeed(operator(dir, "chart chart"));
    succeed(helm(dir, &kubeconfig, "lint --strict chart"));
    assert!(
        !helm(dir, &kubeconfig, "template db chart --set replica=2")
            .status
            .success()
    );

    // A namespace of digits must stay a string.
    for (value, flag) in [("false", ""), ("true", " --namespaced")] {
        let [charted, printed] = [
            helm(dir, &kubeconfig, &format!("template db chart -n 123 -f values.yaml --set installCRDs=false,namespaced={value}")),
            operator(dir, &format!("manifests operator -n 123 --values values.yaml{flag}")),
        ]
        .map(|output| {
            let all = trimtab::manifest::parse("output", &succeed(output)).unwrap();
            let mut objects: Vec<Value> = all.into_iter().map(|it| it.into_value()).collect();
            objects.sort_by_key(|object| object["kind"].to_string());
            objects
        });
        assert_eq!(charted, printed);
        assert!(
            printed
                .iter()
                .any(|object| object["kind"] == "PodDisruptionBudget")
        );
    }

    live_through_releases(dir, &kubeconfig);
    let data = dir.join("data");
    let flags = [
        "run",
        "--listen",
        "127.0.0.1:0",
        "--data-dir",
        data.to_str().unwrap(),
    ];
    let mut ours = Process::start(env!("CARGO_BIN_EXE_trimtab"), &flags, &dir.join("log"));
    ours.wait_until("the kubeconfig", || {
        data.join("kubeconfig").exists().then_some(())
    });
    live_through_releases(dir, &data.join("kubeconfig"));
}

/// No pod serves the webhook, so the object is made while no release has one.
fn live_through_releases(dir: &Path, kubeconfig: &Path) {
    let (helm, get) = (
        |line| succeed(helm(dir, kubeconfig, line)),
        |line: &str| kubectl(kubeconfig, &format!("get {line}"), ""),
    );
    succeed(operator(dir, "chart chart"));
    helm("install db chart -n shop --create-namespace");
    assert_eq!(
        get("deployment,pdb -n shop -o name"),
        "deployment.apps/database\n"
    );
    helm("uninstall db -n shop");
    let object = json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": {"name": "kept"}, "spec": {"image": "a", "storage": 1}});
    kubectl(
        kubeconfig,
        "wait --for=condition=Established --timeout=2m crd/databases.example.com",
        "",
    );
    kubectl(kubeconfig, "create -n shop -f -", object);

    helm("install db chart -n shop");
    helm(
        "install second chart -n other --create-namespace --set installCRDs=false,namespaced=true",
    );
    let crds = dir.join("chart/templates/crds.yaml");
    fs::write(
        &crds,
        fs::read_to_string(&crds)
            .unwrap()
            .replace("- db\n", "- db\n    - pg\n"),
    )
    .unwrap();
    helm("upgrade db chart -n shop -f values.yaml");
    assert_eq!(
        get("crd databases.example.com -o jsonpath={.spec.names.shortNames}"),
        r#"["db","pg"]"#
    );
    assert_eq!(get("deployment,pdb -n shop -o name").lines().count(), 2);

    helm("uninstall db -n shop");
    assert_eq!(
        get("databases,deployment,pdb -n shop -o name"),
        "database.example.com/kept\n"
    );
    assert_eq!(
        get("mutatingwebhookconfigurations -o jsonpath={.items[*].metadata.name}"),
        "database.other"
    );
}
