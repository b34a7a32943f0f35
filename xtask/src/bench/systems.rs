//! Builds and starts what is measured, and reads what its processes use.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::api::{Api, Fallible};
use super::support::{Kubernetes, Process};
use crate::{build, shell};

/// Release builds, made at their first use.
pub(super) struct Programs {
    folder: PathBuf,
    trimtab: OnceCell<PathBuf>,
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Trimtab,
    KubeRs,
}

fn plain<T>(result: crate::Result<T>) -> Fallible<T> {
    result.map_err(|error| error.to_string().into())
}

impl Programs {
    pub(super) fn new(binary: Option<PathBuf>) -> crate::Result<Self> {
        let folder = build::target_dir()?.join("bench");
        fs::create_dir_all(&folder)?;
        Ok(Self {
            folder,
            trimtab: binary.map(OnceCell::from).unwrap_or_default(),
        })
    }

    pub(super) fn trimtab(&self) -> Fallible<&Path> {
        if self.trimtab.get().is_none() {
            plain(shell::run(plain(build::cargo())?.args([
                "build",
                "--release",
                "--features",
                "etcd",
            ])))?;
        }
        Ok(self
            .trimtab
            .get_or_init(|| self.folder.with_file_name("release").join("trimtab")))
    }

    /// Builds an Echo operator as a crate of its own, from nothing if `clean`. Gives it, and the
    /// seconds that it took.
    pub(super) fn operator(&self, operator: Operator, clean: bool) -> Fallible<(PathBuf, f64)> {
        let (name, manifest) = match operator {
            Operator::KubeRs => ("kube-rs-echo", shell::root().join("xtask/peer/Cargo.toml")),
            Operator::Trimtab => ("trimtab-echo", self.write_echo_crate()?),
        };
        let target = self.folder.join(name);
        if clean && target.exists() {
            fs::remove_dir_all(&target)?;
        }
        let cargo = |verb: &str| {
            let mut cargo = shell::cargo();
            cargo
                .args([verb, "--quiet", "--manifest-path"])
                .arg(&manifest);
            cargo
                .env("CARGO_TARGET_DIR", &target)
                .env("CARGO_BUILD_BUILD_DIR", &target);
            cargo
        };
        plain(shell::run(&mut cargo("fetch")))?;
        let started = Instant::now();
        plain(shell::run(cargo("build").arg("--release")))?;
        Ok((
            target.join("release").join(name),
            started.elapsed().as_secs_f64(),
        ))
    }

    /// With only the Kubernetes backend, and the peer's profile.
    fn write_echo_crate(&self) -> Fallible<PathBuf> {
        let (root, manifest) = (shell::root(), self.folder.join("echo/Cargo.toml"));
        let (runtime, main) = (root.join("runtime"), root.join("runtime/examples/echo.rs"));
        let text = format!(
            "[package]\nname = 'trimtab-echo'\nedition = '2024'\n[workspace]\n\
             [[bin]]\nname = 'trimtab-echo'\npath = {main:?}\n\
             [dependencies]\ntrimtab = {{ path = {runtime:?}, default-features = false, features = ['kubernetes'] }}\n\
             [profile.release]\nlto = 'thin'\nstrip = true\n"
        );
        fs::create_dir_all(self.folder.join("echo"))?;
        fs::write(&manifest, text)?;
        fs::copy(root.join("Cargo.lock"), manifest.with_extension("lock"))?;
        Ok(manifest)
    }
}

/// `trimtab run` with default settings.
pub(super) struct Trimtab {
    pub(super) process: Process,
    pub(super) ready_after: Duration,
    data: TempDir,
}

impl Trimtab {
    pub(super) fn start(programs: &Programs, flags: &[&str]) -> Fallible<Self> {
        let (binary, data) = (programs.trimtab()?, TempDir::new()?);
        let folder = format!("--data-dir={}", data.path().display());
        let (arguments, started) = (
            [&["run", &folder, "--listen=127.0.0.1:0"], flags].concat(),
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
