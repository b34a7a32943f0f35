//! `cargo xtask types`.

mod corpus;
mod equivalence;
mod package;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use self::corpus::{Corpus, Crd};
use self::package::{Module, Package};
use crate::{Result, build, shell};

const KOPIUM_NEEDS: &str = r#"k8s-openapi = { version = "0.29", features = ["v1_34"] }
kube = { version = "5.3", default-features = false, features = ["derive"] }
serde = { version = "1", features = ["derive"] }"#;

#[derive(clap::Args)]
pub(crate) struct Types {
    /// Each has the folders `crds` and `examples`.
    #[arg(required = true)]
    projects: Vec<PathBuf>,
    /// Compares with this build of kopium.
    #[arg(long, value_name = "PROGRAM")]
    kopium: Option<PathBuf>,
    /// Also runs rustdoc, and looks for doctests.
    #[arg(long)]
    rustdoc: bool,
    /// Writes the CRDs that `--own` gives back to this file.
    #[arg(long, value_name = "FILE")]
    regenerated: Option<PathBuf>,
}

impl Types {
    pub(crate) fn run(self) -> Result {
        let (corpus, binary) = (Corpus::read(&self.projects)?, build::trimtab()?);
        let path = |part: &str| Value::from(shell::root().join(part).to_string_lossy());
        let needs = format!(
            "trimtab = {{ path = {} }}\ntrimtab-api = {{ path = {} }}\nk8s-openapi = {{ version = \"0.29\", features = [\"v1_34\"] }}",
            path("runtime"),
            path("api")
        );
        let mut rows = Vec::new();
        let mut problems = Vec::new();
        for (name, flags) in [("external", &[][..]), ("own", &["--own"])] {
            let module = |crd: &Crd| {
                let text = shell::output(
                    Command::new(binary.get_program())
                        .args(["types", "-f"])
                        .arg(&crd.file)
                        .args(flags),
                )?;
                let root = text
                    .lines()
                    .find_map(|line| line.strip_prefix("pub struct ")?.split(' ').next())
                    .unwrap_or_default();
                let path = |version: &str| match text.contains(&format!("\npub mod {version} {{")) {
                    true => format!("{version}::{root}"),
                    false => root.to_owned(),
                };
                Ok(Module {
                    crd: crd.name(),
                    roots: crd
                        .served()
                        .map(|version| (crd.type_id(version), path(version)))
                        .collect(),
                    text,
                })
            };
            let package = Package::build(
                name,
                &needs,
                corpus.crds.iter().map(module).collect::<Result<_>>()?,
                true,
            )?;
            let (row, faults) = package.judge(&corpus)?;
            rows.push(row);
            problems.extend(faults);
            if self.rustdoc {
                package.check_docs()?;
            }
            let regenerated = package.definitions()?;
            match name {
                "own" => problems.extend(
                    corpus
                        .crds
                        .iter()
                        .filter_map(|crd| equivalence::difference(&crd.object, &regenerated)),
                ),
                _ => problems.extend(
                    (regenerated["items"] != serde_json::json!([]))
                        .then(|| "an external kind got a CRD".to_owned()),
                ),
            }
            self.regenerated
                .iter()
                .try_for_each(|file| std::fs::write(file, regenerated.to_string()))?;
        }
        if let Some(kopium) = &self.kopium {
            let mut modules = Vec::new();
            for (crd, version) in corpus
                .crds
                .iter()
                .flat_map(|crd| crd.served().map(move |version| (crd, version)))
            {
                let text = shell::output(
                    Command::new(kopium)
                        .args(["--docs", "--api-version", version, "-f"])
                        .arg(&crd.file),
                );
                let text = text.unwrap_or_else(|_| "compile_error!(\"kopium failed\");".to_owned());
                // For a kind without a spec it writes no type.
                let root = ["root = \"", "kind = \""].iter().find_map(|start| {
                    text.lines()
                        .find(|line| line.starts_with("#[kube(group"))?
                        .split_once(start)?
                        .1
                        .split('"')
                        .next()
                });
                let roots =
                    Vec::from_iter(root.map(|root| (crd.type_id(version), root.to_owned())));
                modules.push(Module {
                    crd: crd.name(),
                    roots,
                    text,
                });
            }
            let (row, faults) =
                Package::build("kopium", KOPIUM_NEEDS, modules, false)?.judge(&corpus)?;
            rows.push(row);
            faults.iter().for_each(|fault| eprintln!("{fault}"));
        }
        println!(
            "| | CRDs that compile | Examples that survive | Lines | Without comments | Compile time |\n|---|---|---|---|---|---|"
        );
        rows.iter().for_each(|row| println!("{row}"));
        if problems.is_empty() {
            Ok(())
        } else {
            Err(problems.join("\n").into())
        }
    }
}
