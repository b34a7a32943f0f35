//! Finds or installs etcd and the Kubernetes programs that tests talk to.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::{Result, build, shell};

const PROGRAMS: [&str; 7] = [
    "etcd",
    "etcdctl",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "helm",
];
const PACKAGES: [&str; 4] = [
    "etcd",
    "kubernetes-server=1.34",
    "kubernetes-client=1.34",
    "kubernetes-helm",
];

/// A search path, and the programs that are not on it.
pub(crate) struct Programs {
    pub(crate) path: OsString,
    pub(crate) missing: Vec<&'static str>,
}

/// Looks under `target/` and on PATH, and installs in the first with micromamba if that leaves some
/// missing.
pub(crate) fn find() -> Result<Programs> {
    let prefix = build::target_dir()?.join("programs");
    let mut folders: Vec<PathBuf> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // What we install is of one version, so it goes before a stray kubectl of another.
    folders.insert(0, prefix.join("bin"));
    let is_there = |program: &str| folders.iter().any(|folder| folder.join(program).is_file());
    if !PROGRAMS.into_iter().all(is_there) && is_there("micromamba") {
        eprintln!("Installing etcd and Kubernetes in {}", prefix.display());
        let mut install = shell::command("micromamba");
        install
            .args([
                "create",
                "--yes",
                "--quiet",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&prefix)
            .args(PACKAGES);
        if let Err(error) = shell::run(&mut install) {
            eprintln!("warning: {error}");
        }
    }
    let missing = PROGRAMS
        .into_iter()
        .filter(|program| !is_there(program))
        .collect();
    Ok(Programs {
        path: env::join_paths(&folders)?,
        missing,
    })
}
