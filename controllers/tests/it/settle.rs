//! Runs the `trimtab` binary on the embedded store until it settles.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use trimtab::Resource;

/// The binary of this build, or the one that `TRIMTAB_BIN` names.
pub fn binary() -> OsString {
    std::env::var_os("TRIMTAB_BIN").unwrap_or_else(|| env!("CARGO_BIN_EXE_trimtab").into())
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("manifests")
            .join(name),
    )
    .unwrap()
}

pub struct Store {
    folder: TempDir,
    pub nodes: u32,
}

pub struct Settled {
    pub code: Option<i32>,
    pub errors: String,
    items: Vec<Value>,
}

impl Store {
    pub fn new(nodes: u32) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            nodes,
        }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn command(&self, manifests: &str) -> Command {
        let file = self.folder.path().join("manifests.yaml");
        std::fs::write(&file, manifests).unwrap();
        let mut command = Command::new(binary());
        command.args([
            "run",
            "--until-settled",
            "--timeout",
            "300s",
            "-o",
            "json",
            "--listen",
            "127.0.0.1:0",
        ]);
        command
            .args(["--simulated-nodes", &self.nodes.to_string()])
            .arg("--data-dir")
            .arg(self.data_dir());
        command.arg("-f").arg(file).stdin(Stdio::null());
        command
    }

    pub fn settle(&self, manifests: &str) -> Settled {
        let output = self.command(manifests).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        let list: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{errors}"));
        Settled {
            code: output.status.code(),
            errors,
            items: list["items"].as_array().unwrap().clone(),
        }
    }

    pub fn succeed(&self, manifests: &str) -> Settled {
        let settled = self.settle(manifests);
        assert_eq!(settled.code, Some(0), "{}", settled.errors);
        settled
    }
}

impl Settled {
    pub fn all<K: Resource + DeserializeOwned>(&self) -> Vec<K> {
        let items = self
            .items
            .iter()
            .filter(|item| item["kind"] == K::kind().name());
        items
            .map(|item| serde_json::from_value(item.clone()).unwrap())
            .collect()
    }
}
