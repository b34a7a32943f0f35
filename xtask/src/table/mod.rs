//! Writes the tables of v1 fields and of kinds from a running kube-apiserver and its executable.

mod go;
mod render;
mod resources;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::Result;

const OUTPUT: &str = "../runtime/core/src/v1.txt";

const RESOURCES: &str = "../runtime/controlplane/src/kinds/resources.txt";

#[derive(clap::Args)]
pub struct Table {
    /// The kubeconfig of a kube-apiserver without CustomResourceDefinitions
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// That server's executable, for 64-bit Linux [default: the kube-apiserver on PATH]
    #[arg(long, value_name = "FILE")]
    executable: Option<PathBuf>,
}

impl Table {
    pub fn run(self) -> Result<()> {
        let path = self
            .executable
            .clone()
            .or_else(on_path)
            .ok_or("kube-apiserver is not on PATH: give --executable")?;
        let bytes = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        let executable = go::Executable::new(bytes)
            .ok_or_else(|| format!("{} is not a Go executable for 64-bit Linux", path.display()))?;
        let version = self.get("/version")?;
        let version = format!("{}.{}", text(&version["major"]), text(&version["minor"]));
        let table = render::table(&version, &self.schemas()?, &executable)?;
        let here = Path::new(env!("CARGO_MANIFEST_DIR"));
        fs::write(
            here.join(RESOURCES),
            resources::table(&version, &self.resource_lists()?),
        )?;
        Ok(fs::write(here.join(OUTPUT), table)?)
    }

    fn resource_lists(&self) -> Result<Vec<Value>> {
        let groups = self.get("/apis")?;
        let groups = groups["groups"].as_array().into_iter().flatten();
        let paths = groups
            .map(|group| format!("/apis/{}", text(&group["preferredVersion"]["groupVersion"])));
        paths
            .chain(["/api/v1".to_owned()])
            .map(|path| self.get(&path))
            .collect()
    }

    /// The schemas of every group's stable versions.
    fn schemas(&self) -> Result<BTreeMap<String, Value>> {
        let mut schemas = BTreeMap::new();
        let index = self.get("/openapi/v3")?;
        for path in index["paths"]
            .as_object()
            .into_iter()
            .flat_map(|paths| paths.keys())
        {
            if path.ends_with("/v1") || path.ends_with("/v2") {
                let document = self.get(&format!("/openapi/v3/{path}"))?;
                schemas.extend(
                    document["components"]["schemas"]
                        .as_object()
                        .cloned()
                        .unwrap_or_default(),
                );
            }
        }
        Ok(schemas)
    }

    fn get(&self, path: &str) -> Result<Value> {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .args(["get", "--raw", path]);
        let output = kubectl
            .output()
            .map_err(|error| format!("cannot run kubectl: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "cannot get {path}: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )
            .into());
        }
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

fn on_path() -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join("kube-apiserver"))
        .find(|path| path.is_file())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
