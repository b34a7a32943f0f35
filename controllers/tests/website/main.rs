//! One scenario for the Website operator, on every backend. The operator is this program, started
//! again.

#[path = "../../examples/website/main.rs"]
#[expect(
    unused,
    reason = "its own tests are left out where there is no harness"
)]
mod example;
mod scenario;
use std::path::Path;
use std::process::{Command, ExitCode};

use support::{Kubernetes, Process, free_port};
use trimtab_test_support as support;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments
        .first()
        .is_some_and(|command| ["run", "manifests"].contains(&command.as_str()))
        && arguments.len() > 1
    {
        return example::main();
    }
    let backends: &[(&str, fn())] = &[
        ("website_on_memory", || on_store(&["--in-memory"])),
        ("website_on_sqlite", || on_store(&[])),
        #[cfg(feature = "etcd")]
        ("website_on_etcd", || {
            support::Etcd::start()
                .iter()
                .for_each(|etcd| on_store(&["--etcd", &etcd.url()]))
        }),
        ("website_on_kubernetes", || {
            Kubernetes::start().into_iter().for_each(on_kubernetes)
        }),
    ];
    let filters: Vec<_> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    for (name, test) in backends
        .iter()
        .filter(|(name, _)| filters.is_empty() || filters.iter().any(|f| name.contains(*f)))
    {
        if arguments.iter().any(|argument| argument == "--list") {
            println!("{name}: test");
        } else if !arguments.iter().any(|argument| argument == "--ignored") {
            test();
            println!("test {name} ... ok");
        }
    }
    ExitCode::SUCCESS
}

fn start_operator(dir: &Path, flags: &[&str]) -> Process {
    let arguments = [&["run", "--data-dir", dir.to_str().unwrap()], flags].concat();
    Process::start(
        std::env::current_exe().unwrap(),
        &arguments,
        &dir.join("operator.log"),
    )
}

/// Without the built-in controllers, so that the scenario reports ready pods itself, as it must on
/// the API server.
fn on_store(flags: &[&str]) {
    if !support::have(&["kubectl"]) {
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let mut operator = start_operator(
        dir.path(),
        &[flags, &["--controllers", "websites"]].concat(),
    );
    let kubeconfig = dir.path().join("kubeconfig");
    operator.wait_until("the kubeconfig", || kubeconfig.exists().then_some(()));
    scenario::play(&kubeconfig, &mut operator);
}

/// The operator has only the rights that it printed for itself.
fn on_kubernetes(mut cluster: Kubernetes) {
    let (dir, webhook) = (
        tempfile::tempdir().unwrap(),
        format!("127.0.0.1:{}", free_port()),
    );
    let mut print = Command::new(std::env::current_exe().unwrap());
    let printed = print
        .args([
            "manifests",
            "all",
            "--webhook-url",
            &format!("https://{webhook}"),
        ])
        .output()
        .unwrap();
    let manifests = String::from_utf8(printed.stdout).unwrap();
    assert!(
        printed.status.success(),
        "{}",
        String::from_utf8_lossy(&printed.stderr)
    );
    assert!(
        !manifests.contains("- pods") && !manifests.contains("BoundPod"),
        "the built-in controllers' rights:\n{manifests}"
    );
    cluster.kubectl(&["apply", "-f", "-"], &manifests);
    cluster.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "--timeout=2m",
            "crd/websites.example.com",
        ],
        "",
    );
    if cluster.start_controllers("garbagecollector").is_none() {
        return;
    }

    let token = cluster.kubectl(
        &[
            "create",
            "token",
            "website",
            "--namespace",
            "website-system",
        ],
        "",
    );
    let account = cluster.kubeconfig_with("operator", &token);
    let config = [
        "config",
        "set-context",
        "--current",
        "--namespace",
        "website-system",
    ];
    assert!(
        support::kubectl(&account)
            .args(config)
            .output()
            .unwrap()
            .status
            .success()
    );
    let mut operator = start_operator(
        dir.path(),
        &[
            "--kubeconfig",
            account.to_str().unwrap(),
            "--webhook",
            &webhook,
        ],
    );
    scenario::play(&cluster.kubeconfig(), &mut operator);
    assert!(
        !operator.log().to_lowercase().contains("forbidden"),
        "{}",
        operator.log()
    );
}
