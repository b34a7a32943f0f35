//! CRDs, and their examples as kube-apiserver stores them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use trimtab_test_support::{Kubernetes, kubectl};

use crate::Result;

pub(super) struct Crd {
    pub(super) object: Value,
    /// It holds this one alone.
    pub(super) file: PathBuf,
}

pub(super) struct Corpus {
    pub(super) crds: Vec<Crd>,
    pub(super) examples: Vec<Value>,
    _files: TempDir,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Crd {
    pub(super) fn name(&self) -> String {
        text(&self.object["metadata"]["name"]).to_owned()
    }

    pub(super) fn kind(&self) -> &str {
        text(&self.object["spec"]["names"]["kind"])
    }

    pub(super) fn served(&self) -> impl Iterator<Item = &str> {
        let versions = self.object["spec"]["versions"]
            .as_array()
            .into_iter()
            .flatten();
        versions
            .filter(|version| version["served"] == true)
            .map(|version| text(&version["name"]))
    }

    pub(super) fn type_id(&self, version: &str) -> String {
        format!(
            "{}/{version} {}",
            text(&self.object["spec"]["group"]),
            self.kind()
        )
    }
}

pub(super) fn type_id(object: &Value) -> String {
    format!("{} {}", text(&object["apiVersion"]), text(&object["kind"]))
}

/// What a dry run makes of the files in a folder. Those that it refuses are left out.
fn dry_run(cluster: &Kubernetes, side: &str, folder: &Path) -> Result<Vec<Value>> {
    let flags = [
        "create",
        &format!("--dry-run={side}"),
        "--validate=false",
        "-o",
        "json",
        "--recursive",
        "-f",
    ];
    let output = kubectl(&cluster.kubeconfig())
        .args(flags)
        .arg(folder)
        .output()?;
    Ok(serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .collect::<serde_json::Result<_>>()?)
}

impl Corpus {
    pub(super) fn read(projects: &[PathBuf]) -> Result<Self> {
        let cluster = Kubernetes::start_with(&["--disable-admission-plugins=NamespaceLifecycle"]);
        let (cluster, files) = (
            cluster.ok_or("it needs etcd, kube-apiserver and kubectl on PATH")?,
            TempDir::new()?,
        );

        let mut crds = Vec::new();
        for project in projects {
            let objects = dry_run(&cluster, "client", &project.join("crds"))?.into_iter();
            for mut object in objects.filter(|object| object["kind"] == "CustomResourceDefinition")
            {
                // The server would call that webhook.
                object["spec"]
                    .as_object_mut()
                    .map(|spec| spec.remove("conversion"));
                let file = files.path().join(format!("{}.json", crds.len()));
                fs::write(&file, object.to_string())?;
                cluster.kubectl(&["create", "-f", "-"], &object.to_string());
                crds.push(Crd { object, file });
            }
        }
        if crds.is_empty() {
            return Err("no project has a CRD in its folder `crds`".into());
        }
        cluster.kubectl(
            &[
                "wait",
                "--for=condition=Established",
                "--timeout=5m",
                "crds",
                "--all",
            ],
            "",
        );
        let is_custom = |object: &Value| {
            crds.iter().any(|crd| {
                crd.served()
                    .any(|version| crd.type_id(version) == type_id(object))
            })
        };
        let mut distinct = BTreeMap::new();
        for project in projects {
            for object in dry_run(&cluster, "server", &project.join("examples"))?
                .into_iter()
                .filter(is_custom)
            {
                let mut key = object.clone();
                key["metadata"] = object["metadata"]["name"].clone();
                distinct.insert(key.to_string(), object);
            }
        }
        Ok(Self {
            crds,
            examples: distinct.into_values().collect(),
            _files: files,
        })
    }
}
