//! Starts what is measured, and reads what its processes use.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::api::{Api, Fallible};
use super::programs::Programs;
use super::support::{Kubernetes, Process};

/// `trimtab run` with default settings.
pub(super) struct Trimtab {
    pub(super) process: Process,
    pub(super) ready_after: Duration,
    data: TempDir,
}

impl Trimtab {
    pub(super) fn start(programs: &Programs, flags: &[&str]) -> Fallible<Self> {
        Self::launch(programs.trimtab()?, &[], flags)
    }

    /// With at most 12 GiB, so that a large load ends this process and not the machine.
    pub(super) fn start_capped(programs: &Programs) -> Fallible<Self> {
        let binary = programs.trimtab()?.to_string_lossy();
        Self::launch(
            Path::new("prlimit"),
            &[&format!("--data={}", 12_u64 << 30), &binary],
            &[],
        )
    }

    fn launch(binary: &Path, leading: &[&str], flags: &[&str]) -> Fallible<Self> {
        let data = TempDir::new()?;
        let folder = format!("--data-dir={}", data.path().display());
        let (arguments, started) = (
            [leading, &["run", &folder, "--listen=127.0.0.1:0"], flags].concat(),
            Instant::now(),
        );
        let process = Process::start(binary, &arguments, &data.path().join("log"));
        let mut trimtab = Self {
            process,
            ready_after: Duration::ZERO,
            data,
        };
        trimtab.await_ready(started)?;
        Ok(trimtab)
    }

    /// Kills it and starts it on the same data.
    pub(super) fn restart(&mut self) -> Fallible {
        self.process.kill();
        fs::remove_file(self.kubeconfig())?;
        let started = Instant::now();
        self.process.restart();
        self.await_ready(started)
    }

    fn await_ready(&mut self, started: Instant) -> Fallible {
        while !self.kubeconfig().exists() {
            if self.process.exit_status().is_some() || started.elapsed() > Duration::from_secs(120)
            {
                return Err(format!("trimtab did not get ready: {}", self.process.log()).into());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.ready_after = started.elapsed();
        Ok(())
    }

    pub(super) fn kubeconfig(&self) -> PathBuf {
        self.data.path().join("kubeconfig")
    }

    pub(super) fn api(&self) -> Fallible<Api> {
        Api::connect(&self.kubeconfig())
    }

    /// Of the files at the top of its data directory, less the log.
    pub(super) fn stored_megabytes(&self) -> Fallible<f64> {
        let files = fs::read_dir(self.data.path())?
            .flatten()
            .filter(|file| file.file_name() != "log");
        Ok(files
            .filter_map(|file| file.metadata().ok())
            .map(|file| file.len() as f64 / 1_048_576.0)
            .sum())
    }
}

/// etcd and kube-apiserver; with the workload controllers, and then the scheduler, as `parts`
/// counts them.
pub(super) fn kubernetes(parts: usize) -> Fallible<Kubernetes> {
    let mut cluster = Kubernetes::start().ok_or("etcd or kube-apiserver is missing")?;
    if parts >= 1 {
        let controllers = "replicationcontroller,replicaset,deployment,namespace,garbagecollector";
        cluster
            .start_controllers(controllers)
            .ok_or("kube-controller-manager is missing")?;
    }
    if parts >= 2 {
        cluster
            .start_scheduler()
            .ok_or("kube-scheduler is missing")?;
    }
    Ok(cluster)
}

/// The scheduler, if it runs, is last.
pub(super) fn processes(cluster: &Kubernetes) -> Vec<u32> {
    cluster
        .etcd
        .members
        .iter()
        .chain([&cluster.api_server])
        .chain(&cluster.controllers)
        .map(Process::id)
        .collect()
}

pub(super) fn cpu_seconds(process: u32) -> Fallible<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let user_and_system = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .skip(11)
        .take(2);
    Ok(user_and_system
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / TICKS_PER_SECOND)
}

/// The sum of `VmRSS` (now) or `VmHWM` (at its peak).
pub(super) fn megabytes(processes: &[u32], field: &str) -> Fallible<f64> {
    let of_one = |process: &u32| -> Fallible<f64> {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        Ok(kilobytes
            .ok_or(format!("no {field} for process {process}"))?
            .parse::<f64>()?
            / 1024.0)
    };
    processes.iter().map(of_one).sum()
}
