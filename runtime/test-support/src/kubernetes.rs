//! Upstream's API server and controllers, with client rate limits lifted.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Etcd, Process, free_port, have};

pub struct Kubernetes {
    pub controllers: Vec<Process>,
    pub api_server: Process,
    pub etcd: Etcd,
    pub port: u16,
    /// The administrator's bearer token.
    pub token: String,
    dir: TempDir,
}

/// A `kubectl` that knows no cluster but this kubeconfig's, and keeps its cache beside it.
pub fn kubectl(kubeconfig: &Path) -> Command {
    let mut command = Command::new("kubectl");
    command
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .arg("--cache-dir")
        .arg(kubeconfig.with_file_name("kubectl-cache"));
    command.stdin(Stdio::null());
    command
}

fn random_hex(digits: usize) -> String {
    (0..digits)
        .map(|_| format!("{:x}", RandomState::new().hash_one(0) % 16))
        .collect()
}

impl Kubernetes {
    /// etcd and kube-apiserver.
    pub fn start() -> Option<Self> {
        Self::start_with(&[])
    }

    /// With more flags for kube-apiserver.
    pub fn start_with(flags: &[&str]) -> Option<Self> {
        have(&["kube-apiserver", "kubectl"]).then_some(())?;
        let (etcd, dir, port, token) = (
            Etcd::start()?,
            TempDir::new().unwrap(),
            free_port(),
            random_hex(32),
        );
        let home = dir.path().display().to_string();
        fs::write(
            dir.path().join("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        )
        .unwrap();
        // A P-256 key is a random number in a fixed frame, and hex digits are valid base64.
        let key = format!("MDECAQEEIAEB{}oAoGCCqGSM49AwEH", random_hex(40));
        let key = format!("-----BEGIN EC PRIVATE KEY-----\n{key}\n-----END EC PRIVATE KEY-----\n");
        fs::write(dir.path().join("accounts.key"), key).unwrap();
        let mut arguments = vec![
            format!("--etcd-servers={}", etcd.url()),
            format!("--cert-dir={home}"),
            format!("--secure-port={port}"),
            format!("--token-auth-file={home}/tokens.csv"),
            format!("--service-account-key-file={home}/accounts.key"),
            format!("--service-account-signing-key-file={home}/accounts.key"),
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--enable-priority-and-fairness=false",
            "--max-requests-inflight=0",
            "--max-mutating-requests-inflight=0",
        ];
        arguments.extend(fixed.iter().chain(flags).map(|flag| (*flag).to_owned()));
        let api_server = Process::start(
            "kube-apiserver",
            &arguments,
            &dir.path().join("kube-apiserver.log"),
        );
        let mut cluster = Self {
            controllers: Vec::new(),
            api_server,
            etcd,
            port,
            token,
            dir,
        };
        cluster.kubeconfig_with("kubeconfig", &cluster.token);
        cluster.await_ready();
        Some(cluster)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    /// Writes a kubeconfig for another token, such as one from `kubectl create token`.
    pub fn kubeconfig_with(&self, file_name: &str, token: &str) -> PathBuf {
        let (path, authority) = (self.dir.path().join(file_name), self.authority());
        let cluster = format!(
            "{{server: 'https://127.0.0.1:{}', certificate-authority: {authority:?}}}",
            self.port
        );
        let lines = [
            "apiVersion: v1\nkind: Config\ncurrent-context: reference".to_owned(),
            format!("clusters: [{{name: reference, cluster: {cluster}}}]"),
            "contexts: [{name: reference, context: {cluster: reference, user: user}}]".to_owned(),
            format!(
                "users: [{{name: user, user: {{token: {:?}}}}}]\n",
                token.trim()
            ),
        ];
        fs::write(&path, lines.join("\n")).unwrap();
        path
    }

    /// The PEM file that vouches for the server.
    pub fn authority(&self) -> PathBuf {
        self.dir.path().join("apiserver.crt")
    }

    /// Runs `kubectl` as the administrator with this standard input, and gives its output. It
    /// panics on failure.
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        let output = kubectl(&self.kubeconfig())
            .args(arguments)
            .stdin(file.reopen().unwrap())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Kills the API server if it runs, starts it on the same port and waits for it.
    pub fn restart_api_server(&mut self) {
        self.api_server.restart();
        self.await_ready();
    }

    /// Starts kube-controller-manager with controllers such as
    /// `garbagecollector,namespace,replicaset,deployment`.
    pub fn start_controllers(&mut self, names: &str) -> Option<()> {
        let kubeconfig = format!("--kubeconfig={}", self.kubeconfig().display());
        let limits = ["--kube-api-qps=10000", "--kube-api-burst=10000"];
        self.start_part(
            "kube-controller-manager",
            &[
                &kubeconfig,
                &format!("--controllers={names}"),
                limits[0],
                limits[1],
            ],
        )
    }

    pub fn start_scheduler(&mut self) -> Option<()> {
        let path = self.dir.path().join("scheduler.yaml");
        let connection = format!(
            "clientConnection: {{kubeconfig: {:?}, qps: 10000, burst: 10000}}",
            self.kubeconfig()
        );
        let kind = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration";
        fs::write(&path, format!("{kind}\n{connection}\n")).unwrap();
        self.start_part("kube-scheduler", &[&format!("--config={}", path.display())])
    }

    fn start_part(&mut self, program: &str, flags: &[&str]) -> Option<()> {
        have(&[program]).then_some(())?;
        let arguments = [flags, &["--leader-elect=false", "--secure-port=0"]].concat();
        self.controllers.push(Process::start(
            program,
            &arguments,
            &self.dir.path().join(format!("{program}.log")),
        ));
        Some(())
    }

    fn await_ready(&mut self) {
        let (port, kubeconfig) = (self.port, self.kubeconfig());
        self.api_server.wait_until("kube-apiserver listens", || {
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            let probe = || {
                kubectl(&kubeconfig)
                    .args(["get", "--raw", path])
                    .output()
                    .ok()
            };
            self.api_server.wait_until("kube-apiserver is ready", || {
                probe().filter(|output| output.status.success())
            });
        }
    }
}
