//! etcd, and replicas that reach each member through a proxy of their own.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use crate::support::{Etcd, Process, Proxy, free_port, wait_until};

pub const TRIMTAB: &str = env!("CARGO_BIN_EXE_trimtab");
pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/trimtab";

pub struct Replica {
    pub process: Process,
    pub proxies: Vec<Proxy>,
    pub api: Api,
}

pub struct Fleet {
    pub replicas: Vec<Replica>,
    pub etcd: Etcd,
    _dir: TempDir,
}

impl Replica {
    pub fn hold(&self, requests: bool, answers: bool) {
        self.proxies
            .iter()
            .for_each(|proxy| proxy.hold(requests, answers));
    }

    pub fn cut(&self) {
        self.proxies.iter().for_each(Proxy::cut);
    }

    pub fn await_serving(&mut self) {
        let api = &self.api;
        self.process
            .wait_until("the replica serves", || api.get(PODS));
    }
}

impl Fleet {
    /// All clients have the first replica's credential.
    pub fn start(members: usize, replicas: usize, flags: &[&str]) -> Option<Self> {
        let (etcd, dir) = (Etcd::cluster(members, &[])?, TempDir::new().unwrap());
        let launch = |number: usize| {
            let (home, port) = (dir.path().join(format!("r{number}")), free_port());
            let mut proxies: Vec<_> = etcd.ports.iter().map(|port| Proxy::to(*port)).collect();
            proxies.rotate_left(number % members);
            let urls = proxies.iter().map(Proxy::url).collect::<Vec<_>>().join(",");
            let (listen, data_dir) = (format!("127.0.0.1:{port}"), home.to_str().unwrap());
            let own = [
                "run",
                "--data-dir",
                data_dir,
                "--listen",
                &listen,
                "--etcd",
                &urls,
                "--simulated-nodes",
                "4",
            ];
            (
                Process::start(
                    TRIMTAB,
                    &[&own, flags].concat(),
                    &home.with_extension("log"),
                ),
                proxies,
                port,
            )
        };
        // All at once, so that they race to set the store up.
        let launched: Vec<_> = (0..replicas).map(launch).collect();
        let kubeconfig = dir.path().join("r0/kubeconfig");
        let join = |(mut process, proxies, port): (Process, _, _)| {
            process.wait_until("there is a kubeconfig", || {
                kubeconfig.exists().then_some(())
            });
            let mut replica = Replica {
                process,
                proxies,
                api: Api::new(&kubeconfig, port),
            };
            replica.await_serving();
            replica
        };
        Some(Self {
            replicas: launched.into_iter().map(join).collect(),
            etcd,
            _dir: dir,
        })
    }

    /// The running replica that holds the Lease, as the replica `asked` sees it.
    pub fn holder(&self, asked: usize) -> Option<usize> {
        let lease = self.replicas[asked].api.get(LEASE)?;
        let holder = lease["spec"]["holderIdentity"].as_str()?;
        self.replicas
            .iter()
            .position(|replica| holder.contains(&format!("_{}_", replica.process.id())))
    }

    pub fn leader(&self) -> usize {
        wait_until("a replica leads", || {
            (0..self.replicas.len()).find_map(|asked| self.holder(asked))
        })
    }

    pub fn await_successor(&self, old: usize) {
        let asked = (old + 1) % self.replicas.len();
        wait_until("another replica leads", || {
            self.holder(asked).filter(|holder| *holder != old)
        });
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for replica in self.replicas.iter().filter(|_| std::thread::panicking()) {
            let log = replica.process.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "replica {}:\n{}",
                replica.process.id(),
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}

/// The Deployment `web`, whose pods each take a core.
pub fn deployment(replicas: usize, release: usize) -> Value {
    let container = json!({"name": "web", "image": format!("web:{release}"), "resources": {"requests": {"cpu": "1"}}});
    let template =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
}

/// Whether the pods are exactly these, all running.
pub fn is_rolled_out(api: &Api, replicas: usize, release: usize) -> bool {
    let image = format!("web:{release}");
    let is_wanted = |pod: &Value| {
        pod["spec"]["containers"][0]["image"] == image && pod["status"]["phase"] == "Running"
    };
    let pods = api.get(PODS);
    pods.as_ref()
        .map(super::api::items)
        .is_some_and(|pods| pods.len() == replicas && pods.iter().all(is_wanted))
}
