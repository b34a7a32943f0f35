//! The command `envtest`.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use trimtab_core::{Error, Result};
use trimtab_operator::Bundle;

use crate::{API_SERVER, ETCD};

/// Fills a directory with stand-ins for envtest's etcd and kube-apiserver, and prints its path
///
/// Use it as: KUBEBUILDER_ASSETS=$(trimtab envtest DIR) go test ./...
#[derive(clap::Args)]
struct Envtest {
    /// It is made if it is missing
    dir: PathBuf,
}

pub fn bundle() -> Bundle {
    Bundle::new().command("envtest", |Envtest { dir }, _| async move {
        let filled = fill(&dir).map_err(|error| error.context(format!("cannot fill {dir:?}")))?;
        Ok(io::stdout().write_all(&[filled.as_os_str().as_bytes(), b"\n"].concat())?)
    })
}

fn fill(dir: &Path) -> Result<PathBuf> {
    fs::create_dir_all(dir)?;
    let (dir, program) = (dir.canonicalize()?, env::current_exe()?);
    let is_file = |name: &&str| dir.join(name).exists() && !dir.join(name).is_symlink();
    if let Some(real) = [ETCD, API_SERVER].into_iter().find(is_file) {
        return Err(Error::new(format!(
            "it has its own {real}, which would be lost; name another directory"
        )));
    }
    link(&program, &dir, ETCD)?;
    link(&program, &dir, API_SERVER)?;
    if let Some(kubectl) = on_path("kubectl").filter(|_| !is_file(&"kubectl")) {
        link(&kubectl, &dir, "kubectl")?;
    }
    Ok(dir)
}

/// By renaming, since another run may be using the link, or making it too.
fn link(target: &Path, dir: &Path, name: &str) -> io::Result<()> {
    let (fresh, link) = (
        dir.join(format!(".{name}.{}", std::process::id())),
        dir.join(name),
    );
    if target
        .parent()
        .and_then(|parent| parent.canonicalize().ok())
        .as_deref()
        == Some(dir)
        && target.ends_with(name)
    {
        return Ok(());
    }
    symlink(target, &fresh)?;
    fs::rename(&fresh, link).inspect_err(|_| drop(fs::remove_file(&fresh)))
}

fn on_path(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let found = env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(is_program)?;
    std::path::absolute(found).ok()
}
