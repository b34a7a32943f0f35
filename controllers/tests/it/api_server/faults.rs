//! `run --faults`, against operators in kube-rs.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::runtime::controller::Action;
use kube::runtime::{Controller, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::{CONFIG_MAPS, Server, TRIMTAB, named};
use crate::support::wait_until;

const OWNERS: usize = 4;

struct Operator {
    client: kube::Client,
    /// The planted bug: it takes a list that may be stale as proof that there is no Secret yet.
    trusts_any_list: bool,
}

/// Gives each ConfigMap a password that must never change.
async fn reconcile(owner: Arc<ConfigMap>, operator: Arc<Operator>) -> kube::Result<Action> {
    let (name, secrets) = (
        owner.name_any(),
        Api::<Secret>::default_namespaced(operator.client.clone()),
    );
    let step = owner.labels()["step"].parse::<u8>().unwrap();
    let own = ListParams::default().labels(&format!("owner={name}"));
    let own = if operator.trusts_any_list {
        own.match_any()
    } else {
        own
    };
    if secrets.list(&own).await?.items.is_empty() {
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "labels": { "owner": name } }, "stringData": { "password": format!("made in step {step}") } });
        secrets
            .patch(
                &name,
                &PatchParams::apply("operator"),
                &Patch::Apply(secret),
            )
            .await?;
    }
    // In steps, so that each object has several passes.
    let patch = json!({ "metadata": { "resourceVersion": owner.resource_version(), "labels": { "step": (step + 1).min(2).to_string() } } });
    Api::<ConfigMap>::default_namespaced(operator.client.clone())
        .patch(&name, &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(Action::await_change())
}

/// How many Secrets end with their first password, and the server's log.
fn passwords_kept(seed: Option<u64>, trusts_any_list: bool) -> (usize, String) {
    let seed = seed.map(|seed| format!("--faults={seed}"));
    let faults = seed.iter().flat_map(|seed| [seed, "--faults-spare-admin"]);
    let flags: Vec<_> = ["--in-memory", "--controllers", "none"]
        .into_iter()
        .chain(faults)
        .collect();
    let server = Server::start_in(tempfile::tempdir().unwrap(), &flags);
    let scope = trimtab::Scope::Namespace("default".to_owned());
    let kubeconfig = trimtab::Credentials::read(server.folder.path().join("data"))
        .unwrap()
        .kubeconfig(&scope)
        .unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(async move {
        let config = kube::Config::from_custom_kubeconfig(
            Kubeconfig::from_yaml(&kubeconfig).unwrap(),
            &Default::default(),
        )
        .await;
        let client = kube::Client::try_from(config.unwrap()).unwrap();
        Controller::new(
            Api::<ConfigMap>::default_namespaced(client.clone()),
            watcher::Config::default(),
        )
        .run(
            reconcile,
            |_, _, _| Action::requeue(Duration::from_millis(20)),
            Arc::new(Operator {
                client,
                trusts_any_list,
            }),
        )
        .for_each(|_| async {})
        .await;
    });
    let admin = server.admin();
    for number in 0..OWNERS {
        admin.create(CONFIG_MAPS, &json!({ "metadata": { "name": format!("owner-{number}"), "labels": { "step": "0" } } }));
    }
    let count = |path: &str| admin.get(path)["items"].as_array().unwrap().len();
    wait_until("all are done", || {
        (count(&format!("{CONFIG_MAPS}?labelSelector=step%3D2")) == OWNERS).then_some(())
    });
    let first = BASE64_STANDARD.encode("made in step 0");
    let secrets = admin.get("/api/v1/secrets");
    let kept = secrets["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|secret| secret["data"]["password"] == first);
    (kept.count(), server.process.log())
}

#[test]
fn a_stale_read_bug_shows_only_under_faults() {
    assert_eq!(passwords_kept(None, true).0, OWNERS);
    let log = (1..=5)
        .map(|seed| passwords_kept(Some(seed), true))
        .find(|(kept, _)| *kept < OWNERS)
        .unwrap()
        .1;
    assert!(
        log.contains("fault: a stale read")
            && log.contains(r#"list secrets "default/" by "namespace:default""#),
        "{log}"
    );
}

#[test]
fn the_mended_operator_passes_twenty_seeds() {
    let seeds = Vec::from_iter(1..=20);
    let mut logs = String::new();
    for some in seeds.chunks(5) {
        std::thread::scope(|scope| {
            let runs: Vec<_> = some
                .iter()
                .map(|seed| (seed, scope.spawn(|| passwords_kept(Some(*seed), false))))
                .collect();
            for (seed, run) in runs {
                let (kept, log) = run.join().unwrap();
                assert_eq!(kept, OWNERS, "seed {seed}: {log}");
                logs += &log;
            }
        });
    }
    for fault in [
        "too many requests",
        "a conflict",
        "the reply was lost",
        "a watch is",
        "a dropped watch",
        "too old resource version",
    ] {
        assert!(
            logs.contains(&format!("fault: {fault}")),
            "{fault} never struck"
        );
    }
}

#[test]
fn faults_are_refused_where_objects_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    for backend in [
        &[][..],
        &["--etcd", "http://127.0.0.1:1"],
        &["--kubeconfig", "absent"],
    ] {
        let refused = std::process::Command::new(TRIMTAB)
            .args(["run", "--faults", "1"])
            .args(backend)
            .current_dir(&folder)
            .output()
            .unwrap();
        assert_eq!(refused.status.code(), Some(2), "{refused:?}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_list_can_show_an_earlier_revision() {
    super::on_both(|admin| {
        let path = "/api/v1/namespaces/default/secrets";
        let revision = admin.create(path, &named("first"))["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .to_owned();
        admin.create(path, &named("second"));
        admin.expect(200, &format!("DELETE {path}/first"), &Value::Null);
        let list = admin.get(&format!(
            "{path}?resourceVersion={revision}&resourceVersionMatch=Exact"
        ));
        let names: Vec<_> = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| &item["metadata"]["name"])
            .collect();
        assert_eq!(names, ["first"]);
    });
}
