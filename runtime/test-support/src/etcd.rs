//! An etcd cluster.

use tempfile::TempDir;

use super::{Process, free_port, have, http_get};

pub struct Etcd {
    pub members: Vec<Process>,
    /// Each member's client port.
    pub ports: Vec<u16>,
    scheme: &'static str,
    // After the processes, so that it is removed once they are dead.
    dir: TempDir,
}

impl Etcd {
    /// One member.
    pub fn start() -> Option<Self> {
        Self::cluster(1, &[])
    }

    /// With `--cert-file` among the flags it serves TLS.
    pub fn cluster(size: usize, flags: &[&str]) -> Option<Self> {
        have(&["etcd"]).then_some(())?;
        let dir = TempDir::new().unwrap();
        let scheme = if flags.iter().any(|flag| flag.starts_with("--cert-file")) {
            "https"
        } else {
            "http"
        };
        let [ports, peers, probes] =
            [(); 3].map(|()| (0..size).map(|_| free_port()).collect::<Vec<_>>());
        let peer = |member: usize| format!("http://127.0.0.1:{}", peers[member]);
        let all = (0..size)
            .map(|member| format!("m{member}={}", peer(member)))
            .collect::<Vec<_>>()
            .join(",");
        let start = |member: usize| {
            let (home, client) = (
                dir.path().join(format!("m{member}")),
                format!("{scheme}://127.0.0.1:{}", ports[member]),
            );
            let mut arguments = vec![
                format!("--name=m{member}"),
                format!("--data-dir={}", home.display()),
                format!("--listen-client-urls={client}"),
                format!("--advertise-client-urls={client}"),
                format!("--listen-peer-urls={}", peer(member)),
                format!("--initial-advertise-peer-urls={}", peer(member)),
                format!("--initial-cluster={all}"),
                format!("--listen-metrics-urls=http://127.0.0.1:{}", probes[member]),
            ];
            arguments.extend(flags.iter().map(|flag| (*flag).to_owned()));
            Process::start("etcd", &arguments, &home.with_extension("log"))
        };
        let mut members: Vec<_> = (0..size).map(start).collect();
        for (member, probe) in members.iter_mut().zip(probes) {
            let has_leader = |metrics: &String| metrics.contains("\netcd_server_has_leader 1");
            member.wait_until("etcd has a leader", || {
                http_get(probe, "/metrics").filter(has_leader)
            });
        }
        Some(Self {
            members,
            ports,
            scheme,
            dir,
        })
    }

    /// Takes a snapshot of a cluster of one.
    pub fn save(&mut self) {
        self.copy_while_stopped("m0", "snapshot");
    }

    /// Goes back to the snapshot.
    pub fn restore(&mut self) {
        self.copy_while_stopped("snapshot", "m0");
    }

    /// Writes a key of its own, and compacts the history up to that write.
    pub fn write_and_compact(&self) {
        let etcdctl = |arguments: &[&str]| {
            let mut command = std::process::Command::new("etcdctl");
            let output = command
                .args(["--endpoints", &self.url()])
                .args(arguments)
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let header = etcdctl(&["put", "other", "x", "--write-out=fields"]);
        etcdctl(&[
            "compact",
            header
                .lines()
                .find_map(|line| line.strip_prefix("\"Revision\" : "))
                .unwrap(),
        ]);
    }

    fn copy_while_stopped(&mut self, from: &str, to: &str) {
        self.members[0].kill();
        let [from, to] = [from, to].map(|name| self.dir.path().join(name));
        let _ = std::fs::remove_dir_all(&to);
        assert!(
            std::process::Command::new("cp")
                .arg("-Rp")
                .args([from, to])
                .status()
                .unwrap()
                .success()
        );
        self.members[0].restart();
    }

    pub fn urls(&self) -> Vec<String> {
        self.ports
            .iter()
            .map(|port| format!("{}://127.0.0.1:{port}", self.scheme))
            .collect()
    }

    /// All members' URLs, with commas between.
    pub fn url(&self) -> String {
        self.urls().join(",")
    }

    /// The member that leads, if one that answers does. It needs plain HTTP.
    pub fn leader(&self) -> Option<usize> {
        let leads = |port: &u16| {
            http_get(*port, "/metrics").is_some_and(|it| it.contains("\netcd_server_is_leader 1"))
        };
        self.ports.iter().position(leads)
    }
}
