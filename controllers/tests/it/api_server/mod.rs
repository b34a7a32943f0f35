//! The API server of the `trimtab` binary, as clients see it.

mod access;
mod admission;
mod backup;
mod client;
mod differential;
mod envtest;
mod faults;
mod format;
mod limits;
mod protocol;
mod rbac;
mod references;
mod startup;
mod tools;
mod v1beta1;
mod webhooks;

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::client::Client;
use crate::support::{Kubernetes, Process, wait_until};

const TRIMTAB: &str = env!("CARGO_BIN_EXE_trimtab");
const PODS: &str = "/api/v1/namespaces/default/pods";
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

struct Server {
    process: Process,
    folder: TempDir,
}

impl Server {
    fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap(), &["--in-memory"])
    }

    /// Nothing but the test writes to it, so it has no `kube-root-ca.crt`.
    fn start_quiet() -> Self {
        Self::start_in(
            tempfile::tempdir().unwrap(),
            &["--in-memory", "--controllers", "none"],
        )
    }

    fn start_in(folder: TempDir, flags: &[&str]) -> Self {
        let data_dir = folder.path().join("data");
        let arguments = [
            &[
                "run",
                "--listen",
                "127.0.0.1:0",
                "--data-dir",
                data_dir.to_str().unwrap(),
            ],
            flags,
        ]
        .concat();
        let mut process = Process::start(TRIMTAB, &arguments, &folder.path().join("log"));
        process.wait_until("the kubeconfig appears", || {
            data_dir.join("kubeconfig").exists().then_some(())
        });
        Self { process, folder }
    }

    fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("data/kubeconfig")
    }

    fn admin(&self) -> Client {
        Client::new(&std::fs::read(self.kubeconfig()).unwrap())
    }

    /// A client with what `trimtab kubeconfig FLAG NAME` prints.
    fn scoped(&self, flag: &str, name: &str) -> Client {
        let mut command = std::process::Command::new(TRIMTAB);
        let output = command
            .args(["kubeconfig", flag, name, "--data-dir"])
            .arg(self.folder.path().join("data"));
        let output = output.output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Client::new(&output.stdout)
    }

    /// Stops it as Ctrl-C would, and gives its folder back.
    fn stop(mut self) -> TempDir {
        self.process.signal("TERM");
        assert!(wait_until("it exits", || self.process.exit_status()).success());
        self.folder
    }
}

/// Runs a test on trimtab, and on kube-apiserver to show that it expects what Kubernetes does.
fn on_both(test: impl Fn(&Client)) {
    println!("on trimtab");
    test(&Server::start().admin());
    if let Some(reference) = Kubernetes::start() {
        println!("on Kubernetes");
        test(&Client::of(&reference));
    }
}

fn message(status: &Value) -> &str {
    status["message"].as_str().unwrap()
}

fn named(name: &str) -> Value {
    json!({ "metadata": { "name": name } })
}

/// A pod that the scheduler leaves alone.
fn pod(name: &str, node: &str) -> Value {
    let containers = json!([{ "name": "main", "image": "app:1" }]);
    json!({ "metadata": { "name": name }, "spec": { "nodeName": node, "schedulerName": "nobody", "containers": containers } })
}
