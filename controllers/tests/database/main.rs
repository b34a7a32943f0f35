//! The Database operator on Kubernetes, with only the rights that it prints for itself. The operator is this
//! program, started again.
//!
//! `--on KUBECONFIG` plays the scenario on a throw-away cluster without nodes that is running already.

#[path = "../../examples/database/main.rs"]
#[expect(
    unused,
    reason = "its own tests are left out where there is no harness"
)]
mod example;
mod generated;
mod kubelet;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use example::scenario::{self, World};
use serde_json::{Value, json};
use support::{Kubernetes, Process, free_port};
use trimtab::{App, Cluster, Result};
use trimtab_test_support as support;

const NAME: &str = "database_on_kubernetes";
const CONTROLLERS: &str = "garbagecollector,statefulset,job,cronjob,disruption,persistentvolume-binder,pvc-protection,pv-protection";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let mut filters = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .peekable();
    match &arguments[..] {
        [command, _, ..]
            if ["run", "manifests", "chart", "generate"].contains(&command.as_str()) =>
        {
            return example::main();
        }
        [flag, kubeconfig] if flag == "--on" => test(Path::new(kubeconfig), || ()),
        _ if filters.peek().is_some() && !filters.any(|filter| NAME.contains(filter)) => {}
        _ if has("--list") => println!("{NAME}: test"),
        _ if has("--ignored") || !support::have(&["kube-controller-manager"]) => {}
        _ => {
            generated::the_types_are_kept_current();
            generated::the_chart_works();
            if let Some(mut cluster) = Kubernetes::start() {
                test(&cluster.kubeconfig(), || {
                    cluster.start_controllers(CONTROLLERS).unwrap()
                });
            }
        }
    }
    ExitCode::SUCCESS
}

fn kubectl(kubeconfig: &Path, line: &str, input: impl ToString) -> String {
    let mut command = support::kubectl(kubeconfig);
    let mut child = command
        .args(line.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.to_string().as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "kubectl {line}");
    String::from_utf8(output.stdout).unwrap()
}

fn test(admin: &Path, start_controllers: impl FnOnce()) {
    let (dir, program) = (
        tempfile::tempdir().unwrap(),
        std::env::current_exe().unwrap(),
    );
    let webhook = format!("127.0.0.1:{}", free_port());
    let printed = Command::new(&program)
        .args(["manifests", "--webhook-url", &format!("https://{webhook}")])
        .output()
        .unwrap();
    let manifests = String::from_utf8(printed.stdout).unwrap();
    assert!(
        !manifests.contains("name: servicemonitors."),
        "somebody else's definition"
    );
    kubectl(admin, "apply -f -", manifests);
    kubectl(
        admin,
        "wait --for=condition=Established --timeout=2m crd/databases.example.com",
        "",
    );
    kubectl(admin, "apply -f -", kubelet::storage_class());
    start_controllers();

    let mut config: Value = serde_json::from_str(&kubectl(
        admin,
        "config view --raw --flatten --minify -o json",
        "",
    ))
    .unwrap();
    config["users"][0]["user"] =
        json!({ "token": kubectl(admin, "create token database -n database-system", "").trim() });
    config["contexts"][0]["context"]["namespace"] = json!("database-system");
    let [account, data, log] =
        ["account", "data", "log"].map(|name| dir.path().join(name).display().to_string());
    std::fs::write(&account, config.to_string()).unwrap();
    let mut operator = Process::start(
        program,
        &[
            "run",
            "--kubeconfig",
            &account,
            "--webhook",
            &webhook,
            "--data-dir",
            &data,
        ],
        log.as_ref(),
    );
    let started = |log: String| log.contains("started the controllers").then_some(());
    operator.wait_until("it leads", || {
        std::fs::read_to_string(&log).ok().and_then(started)
    });
    let probe = json!({ "apiVersion": "example.com/v1", "kind": "Database", "metadata": { "name": "probe" }, "spec": { "image": "a", "storage": 1 } });
    let file = dir.path().join("probe.json");
    std::fs::write(&file, probe.to_string()).unwrap();
    operator.wait_until("the webhook is trusted", || {
        let created = support::kubectl(admin)
            .args(["create", "--dry-run=server", "-f"])
            .arg(&file)
            .output();
        created.unwrap().status.success().then_some(())
    });

    let played = std::panic::catch_unwind(|| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let flags = [
                "--kubeconfig".as_ref(),
                admin.as_os_str(),
                "--data-dir".as_ref(),
                dir.path().as_os_str(),
            ];
            let user = App::new("user").start(flags).await?;
            scenario::play(&Upstream(user.cluster().clone(), admin.to_owned())).await
        })
    });
    let log = operator.log();
    assert!(
        matches!(played, Ok(Ok(())))
            && !log.contains("cannot get")
            && !log.contains("forbidden: User"),
        "{played:?}\n{log}"
    );
    println!("test {NAME} ... ok");
}

struct Upstream(Cluster, PathBuf);

impl World for Upstream {
    fn cluster(&self) -> &Cluster {
        &self.0
    }

    async fn step(&self) -> Result<()> {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        kubelet::step(&self.0).await
    }

    async fn install_monitors(&self) -> Result<()> {
        let definition = include_str!("../../examples/database/crds/service_monitor.yaml");
        kubectl(&self.1, "apply -f -", definition);
        Ok(())
    }
}
