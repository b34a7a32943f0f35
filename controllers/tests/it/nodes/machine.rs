//! A folder in which servers and agents run. Dropping it ends every process of their pods.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use trimtab_api::{ContainerStatus, Pod};

use crate::settle::binary;
use crate::support::{self, Process, free_port, have, wait_until};

/// Declare it before its [`Process`]es, so that no agent is left to restart what it kills.
pub struct Machine {
    folder: TempDir,
    /// The server's.
    pub port: u16,
}

impl Machine {
    pub fn new() -> Option<Self> {
        have(&["kubectl"]).then(Self::without_kubectl)
    }

    pub fn without_kubectl() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            port: free_port(),
        }
    }

    pub fn path(&self, name: &str) -> String {
        self.folder
            .path()
            .canonicalize()
            .unwrap()
            .join(name)
            .display()
            .to_string()
    }

    pub fn write(&self, name: &str, content: impl ToString) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(self.path(".draft"), content.to_string()).unwrap();
        fs::rename(self.path(".draft"), &path).unwrap();
        path
    }

    /// Starts `run`, and waits until it serves.
    pub fn run(&self, flags: &[&str]) -> Process {
        let (listen, data) = (format!("127.0.0.1:{}", self.port), self.path("data"));
        let _ = fs::remove_file(self.kubeconfig());
        let arguments = [&["run", "--listen", &listen, "--data-dir", &data], flags].concat();
        let mut server = Process::start(binary(), &arguments, self.path("server.log").as_ref());
        server.wait_until("the server is ready", || {
            self.kubeconfig().exists().then_some(())
        });
        server
    }

    /// Starts `agent` with the node's own credential.
    pub fn agent(&self, node: &str, flags: &[&str]) -> Process {
        let arguments = [
            "kubeconfig",
            "--node",
            node,
            "--data-dir",
            &self.path("data"),
        ];
        let credential = self.write(
            &format!("{node}.kubeconfig"),
            text(Command::new(binary()).args(arguments).output()),
        );
        let own = [
            "agent",
            "--node",
            node,
            "--kubeconfig",
            &credential,
            "--data-dir",
            &self.path(node),
        ];
        Process::start(
            binary(),
            &[&own, flags].concat(),
            self.path(&format!("{node}.log")).as_ref(),
        )
    }

    fn kubeconfig(&self) -> PathBuf {
        self.path("data/kubeconfig").into()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = support::kubectl(&self.kubeconfig());
        command.args(line.split(' '));
        command
    }

    pub fn kubectl(&self, line: &str) -> String {
        text(self.command(line).output())
    }

    /// What a command that must fail complains of.
    pub fn refusal(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(!output.status.success(), "kubectl {line} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn apply(&self, objects: impl IntoIterator<Item = Value>) {
        let file = self.write("applied.json", list(objects));
        text(self.command("apply -f").arg(file).output());
    }

    pub fn all<K: DeserializeOwned>(&self, kind: &str) -> Vec<K> {
        let mut list: Value =
            serde_json::from_str(&self.kubectl(&format!("get {kind} -o json"))).unwrap();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    pub fn await_pod(&self, name: &str, what: &str, holds: impl Fn(&Pod) -> bool) -> Pod {
        let find = || {
            self.all::<Pod>("pods")
                .into_iter()
                .find(|pod| pod.metadata.name == name && holds(pod))
        };
        wait_until(&format!("{name} {what}"), find)
    }

    /// Waits until there are just so many pods, all of them ready.
    pub fn await_ready(&self, count: usize, holds: impl Fn(&Pod) -> bool) -> Vec<Pod> {
        let is_done = |pod: &Pod| pod.is_active() && pod.is_ready() && holds(pod);
        wait_until(&format!("{count} pods are ready"), || {
            Some(self.all::<Pod>("pods"))
                .filter(|pods| pods.len() == count && pods.iter().all(is_done))
        })
    }

    /// The pids of all that runs in a pod's directory, in order.
    pub fn pod_processes(&self) -> Vec<u32> {
        let root = self.path("");
        pids(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&root)))
    }

    /// Those and their supervisors.
    pub fn all_processes(&self) -> Vec<u32> {
        let mark = format!("\0supervise\0{}", self.path(""));
        let supervisors = pids(|process| {
            fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(&mark))
        });
        [supervisors, self.pod_processes()].concat()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        while let found @ [_, ..] = &self.all_processes()[..] {
            found.iter().copied().for_each(kill);
        }
        let logs = fs::read_dir(self.folder.path())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for log in logs.filter(|path| {
            std::thread::panicking() && path.extension().is_some_and(|end| end == "log")
        }) {
            eprintln!(
                "{}:\n{}",
                log.display(),
                fs::read_to_string(&log).unwrap_or_default()
            );
        }
    }
}

fn pids(is_wanted: impl Fn(&Path) -> bool) -> Vec<u32> {
    let processes = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| is_wanted(&entry.path()));
    let mut pids: Vec<_> = processes
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    pids.sort_unstable();
    pids
}

fn text(output: std::io::Result<Output>) -> String {
    let output = output.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn kill(pid: u32) {
    let _ = Command::new("sh")
        .args(["-c", r#"kill -s KILL "$0""#, &pid.to_string()])
        .output();
}

/// Stops a server or an agent as Ctrl-C does.
pub fn interrupt(process: &mut Process) {
    process.signal("INT");
    assert_eq!(
        wait_until("it exits", || process.exit_status()).code(),
        Some(0),
        "{}",
        process.log()
    );
}

pub fn list(objects: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)})
}

pub fn shell(name: &str, script: &str) -> Value {
    json!({"name": name, "image": "local", "command": ["sh", "-c", script]})
}

/// A container of exactly one process.
pub fn sleeper(name: &str) -> Value {
    json!({"name": name, "image": "local", "command": ["sleep", "900"]})
}

pub fn pod(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

pub fn deployment(replicas: u32, spec: Value) -> Value {
    let labels = json!({"app": "web"});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    })
}

/// The status of a pod's first container, which is empty before the node reports.
pub fn first(pod: &Pod) -> ContainerStatus {
    pod.status
        .container_statuses
        .first()
        .cloned()
        .unwrap_or_default()
}

/// The pids that the pods report, in order.
pub fn reported_pids<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Vec<u32> {
    let statuses = pods
        .into_iter()
        .flat_map(|pod| &pod.status.container_statuses);
    let mut pids: Vec<_> = statuses
        .map(|each| {
            each.container_id
                .strip_prefix("process://")
                .unwrap()
                .parse()
                .unwrap()
        })
        .collect();
    pids.sort_unstable();
    pids
}
