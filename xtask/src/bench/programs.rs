//! Builds what is measured.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use super::api::Fallible;
use crate::{build, shell};

/// Release builds, made at their first use.
pub(super) struct Programs {
    folder: PathBuf,
    trimtab: OnceCell<PathBuf>,
}

#[derive(Clone, Copy)]
pub(super) enum Framework {
    Trimtab,
    KubeRs,
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Echo,
    Sites,
}

/// An operator as a crate of its own.
pub(super) struct Crate {
    name: String,
    folder: PathBuf,
    target: PathBuf,
}

pub(super) fn plain<T>(result: crate::Result<T>) -> Fallible<T> {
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
            let arguments = ["build", "--release", "--features", "etcd"];
            plain(shell::run(plain(build::cargo())?.args(arguments)))?;
        }
        Ok(self
            .trimtab
            .get_or_init(|| self.folder.with_file_name("release").join("trimtab")))
    }

    /// Ours is for Kubernetes alone. Both have the same profiles, and that of tests is the scaffold's.
    pub(super) fn operator(&self, framework: Framework, operator: Operator) -> Fallible<Crate> {
        let root = shell::root();
        let (name, source) = match (framework, operator) {
            (Framework::Trimtab, Operator::Echo) => ("trimtab-echo", "runtime/examples/echo.rs"),
            (Framework::Trimtab, Operator::Sites) => {
                ("trimtab-sites", "controllers/examples/sites.rs")
            }
            (Framework::KubeRs, Operator::Echo) => ("kube-rs-echo", "xtask/peer/src/main.rs"),
            (Framework::KubeRs, Operator::Sites) => ("kube-rs-sites", "xtask/peer/src/sites.rs"),
        };
        let path = |part: &str| format!("path = {}", serde_json::json!(root.join(part)));
        let (mut dependencies, lock) = match framework {
            Framework::Trimtab => (
                format!(
                    "trimtab = {{ package = 'trimtab-operator', {} }}\n",
                    path("runtime/operator")
                ),
                "Cargo.lock",
            ),
            Framework::KubeRs => (peer_dependencies()?, "xtask/peer/Cargo.lock"),
        };
        dependencies += &match (framework, operator) {
            (_, Operator::Echo) => String::new(),
            (Framework::Trimtab, _) => format!("trimtab-api = {{ {} }}\n", path("api")),
            (Framework::KubeRs, _) => format!(
                "[dev-dependencies]\ntrimtab-test-support = {{ {} }}\n",
                path("runtime/test-support")
            ),
        };
        let made = self.place(name, framework);
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n\
             [dependencies]\n{dependencies}[profile.release]\nlto = 'thin'\nstrip = true\n\
             [profile.dev.package.'*']\ndebug = false\n"
        );
        made.write("Cargo.toml", &manifest)?;
        made.write("src/main.rs", &fs::read_to_string(root.join(source))?)?;
        fs::copy(root.join(lock), made.folder.join("Cargo.lock"))?;
        Ok(made)
    }

    /// What `trimtab new` writes.
    pub(super) fn scaffold(&self) -> Fallible<Crate> {
        let made = self.place("scaffold", Framework::Trimtab);
        if made.folder.exists() {
            fs::remove_dir_all(&made.folder)?;
        }
        plain(shell::output(
            shell::command(self.trimtab()?).arg("new").arg(&made.folder),
        ))?;
        fs::copy(
            shell::root().join("Cargo.lock"),
            made.folder.join("Cargo.lock"),
        )?;
        Ok(made)
    }

    fn place(&self, name: &str, framework: Framework) -> Crate {
        let target = match framework {
            Framework::Trimtab => "trimtab-target",
            Framework::KubeRs => "kube-rs-target",
        };
        Crate {
            name: name.to_owned(),
            folder: self.folder.join(name),
            target: self.folder.join(target),
        }
    }
}

fn peer_dependencies() -> Fallible<String> {
    let manifest = fs::read_to_string(shell::root().join("xtask/peer/Cargo.toml"))?;
    let table = manifest
        .lines()
        .skip_while(|line| *line != "[dependencies]")
        .skip(1);
    Ok(table
        .take_while(|line| !line.starts_with('['))
        .flat_map(|line| [line, "\n"])
        .collect())
}

impl Crate {
    pub(super) fn cargo(&self, verb: &str) -> Command {
        let mut cargo = shell::cargo();
        cargo
            .args([verb, "--quiet", "--manifest-path"])
            .arg(self.folder.join("Cargo.toml"))
            .env("CARGO_TARGET_DIR", &self.target)
            .env("CARGO_BUILD_BUILD_DIR", &self.target);
        cargo
    }

    pub(super) fn release(&self) -> Fallible<PathBuf> {
        plain(shell::run(self.cargo("build").arg("--release")))?;
        Ok(self.target.join("release").join(&self.name))
    }

    pub(super) fn seconds_of_clean_build(&self) -> Fallible<f64> {
        plain(shell::run(&mut self.cargo("fetch")))?;
        plain(shell::run(self.cargo("clean").arg("--release")))?;
        let started = Instant::now();
        self.release()?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// Replaces text in `main.rs`.
    pub(super) fn edit(&self, old: &str, new: &str) -> Fallible {
        let main = fs::read_to_string(self.folder.join("src/main.rs"))?;
        let (before, after) = main
            .split_once(old)
            .ok_or_else(|| format!("{} has no {old:?} to edit", self.name))?;
        self.write("src/main.rs", &[before, new, after].concat())
    }

    /// A file that is as it should be is left alone, so that cargo does not build it again.
    fn write(&self, file: &str, text: &str) -> Fallible {
        let file = self.folder.join(file);
        if fs::read_to_string(&file).is_ok_and(|old| old == text) {
            return Ok(());
        }
        fs::create_dir_all(self.folder.join("src"))?;
        Ok(fs::write(file, text)?)
    }
}
