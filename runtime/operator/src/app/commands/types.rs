//! `types`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trimtab_core::backend::ApiReason;
use trimtab_core::resource::{Key, foreign};
use trimtab_manifest::Manifest;

use crate::App;
use crate::app::backend::kubernetes;
use crate::app::failure::{CommandResult, Failure};
use crate::app::flag_values::object_name;
use crate::app::{input, terminal};
use crate::generate::folder::Folder;
use crate::generate::types::{self, Definition, Owner};

/// Prints Rust types for CustomResourceDefinitions
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["files", "kubeconfig"]))]
pub(crate) struct Types {
    /// A YAML or JSON file, a directory of them, or `-` for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Takes them from the cluster of this file's current context
    #[arg(long, value_name = "FILE", requires = "names")]
    kubeconfig: Option<PathBuf>,
    /// The CRDs to take, such as certificates.cert-manager.io [default for -f: all]
    #[arg(value_name = "NAME", value_parser = object_name)]
    names: Vec<String>,
    /// Writes a file for each kind, and a mod.rs, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The kinds become this operator's, with all that `manifests crds` needs to give them back
    #[arg(long)]
    own: bool,
}

impl Types {
    pub(crate) async fn run(self, app: &App) -> CommandResult {
        let definitions = match &self.kubeconfig {
            Some(kubeconfig) => self.fetch(kubeconfig, app).await?,
            None => self.read()?,
        };
        let (owner, mut warnings) = (
            if self.own {
                Owner::Own
            } else {
                Owner::External
            },
            Vec::new(),
        );
        let printed = match self.out {
            Some(path) => {
                let folder = types::folder(path, &definitions, owner, true, &mut warnings);
                folder.check_is_free().map_err(Failure::usage)?;
                folder.update()?
            }
            None => vec![types::module(&definitions, owner, &mut warnings)],
        };
        warnings
            .iter()
            .for_each(|warning| terminal::warning(warning));
        terminal::print(printed)
    }

    fn read(&self) -> CommandResult<Vec<Definition>> {
        let mut found = definitions(input::read(&self.files)?)?;
        if let Some(name) = self
            .names
            .iter()
            .find(|name| found.iter().all(|it| it.name() != **name))
        {
            return Err(Failure::usage(format!(
                "the input has no CRD {name}; a name is the plural and the group"
            )));
        }
        found.retain(|it| self.names.is_empty() || self.names.contains(&it.name()));
        if found.is_empty() {
            return Err(Failure::usage(
                "the input has no CustomResourceDefinition; a directory is read without its subfolders",
            ));
        }
        Ok(found)
    }

    async fn fetch(&self, kubeconfig: &Path, app: &App) -> CommandResult<Vec<Definition>> {
        let backend = kubernetes::connect(Some(kubeconfig), &app.name)
            .await
            .map_err(Failure::usage)?;
        let mut found = Vec::new();
        for name in std::collections::BTreeSet::from_iter(&self.names) {
            let object = match backend
                .get(&foreign::definitions(), &Key::cluster(name))
                .await
            {
                Err(error) if error.is(ApiReason::NotFound) => {
                    return Err(Failure::usage(format!(
                        "the cluster has no CRD {name}; `kubectl get crds` lists them"
                    )));
                }
                got => got?.value()?,
            };
            found.push(
                Definition::new(object)
                    .map_err(|(field, why)| Failure::usage(format!("{name}: {field}: {why}")))?,
            );
        }
        Ok(found)
    }
}

/// In the order of their names. Other kinds are passed over, so that a whole install can be given.
fn definitions(manifests: Vec<Manifest>) -> CommandResult<Vec<Definition>> {
    let (mut found, mut errors) = (BTreeMap::<String, Definition>::new(), Vec::new());
    for manifest in manifests
        .into_iter()
        .filter(|it| it.value()["kind"] == "CustomResourceDefinition")
    {
        let (object, origin) = manifest.into_parts();
        let at = |field: &str| format!("{}:{}: {field}", origin.file(), origin.locate(field).line);
        match Definition::new(object) {
            Ok(definition) => {
                let name = definition.name();
                if found
                    .get(&name)
                    .is_some_and(|earlier| earlier.spec() != definition.spec())
                {
                    terminal::warning(&format!("{}: it replaces an earlier {name}", at("spec")));
                }
                found.insert(name, definition);
            }
            Err((field, why)) => errors.push(format!("{}: {why}", at(&field))),
        }
    }
    if errors.is_empty() {
        Ok(found.into_values().collect())
    } else {
        Err(Failure::bad_input(errors))
    }
}

/// What `generate` keeps in `path` for the folder `crds`.
pub(super) fn kept_current(crds: &Path, path: &Path) -> CommandResult<Folder> {
    let manifests = if crds.exists() {
        trimtab_manifest::read(crds)?
    } else {
        Vec::new()
    };
    Ok(types::folder(
        path.to_owned(),
        &definitions(manifests)?,
        Owner::External,
        false,
        &mut Vec::new(),
    ))
}
