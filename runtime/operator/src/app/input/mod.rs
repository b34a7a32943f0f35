//! The objects that `-f` names, each matched to a kind and checked against its version.

mod diagnostics;
mod resolve;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

pub(crate) use diagnostics::{Diagnostics, Subject};
pub(crate) use resolve::may_be_defined_elsewhere;
use serde_json::Value;
use trimtab_core::backend::versions;
use trimtab_core::resource::Kind;
use trimtab_fields::Shape;
use trimtab_manifest as manifest;
use trimtab_manifest::Manifest;

use super::failure::{CommandResult, Failure};

/// Reads every path, and names each file that cannot be read.
pub(crate) fn read(paths: &[PathBuf]) -> CommandResult<Vec<Manifest>> {
    let (mut manifests, mut errors) = (Vec::new(), Vec::new());
    for path in paths {
        let before = (manifests.len(), errors.len());
        let files = if path.as_os_str() == "-" {
            vec![path.clone()]
        } else {
            manifest::files(path)?
        };
        for file in files {
            match manifest::read(file) {
                Ok(read) => manifests.extend(read),
                Err(error) => errors.push(error.to_string()),
            }
        }
        if before == (manifests.len(), errors.len()) {
            let name = if path.as_os_str() == "-" {
                "standard input".into()
            } else {
                path.to_string_lossy()
            };
            super::terminal::warning(&format!("{name} holds no objects"));
        }
    }
    // A failed export leaves an empty file, which must not look like success.
    if errors.is_empty() && manifests.is_empty() && !paths.is_empty() {
        errors.push("the input is empty".to_owned());
    }
    if errors.is_empty() {
        Ok(manifests)
    } else {
        Err(Failure::bad_input(errors))
    }
}

/// An object whose fields fit the version that it is written in.
pub struct Item {
    pub kind: Kind,
    /// In the hub's version, without defaults.
    pub object: Value,
    pub(crate) subject: Subject,
}

pub(crate) struct Reader {
    kinds: Vec<Kind>,
    shapes: BTreeMap<(String, String), Shape>,
}

impl Reader {
    pub(crate) fn new(kinds: Vec<Kind>) -> Self {
        Self {
            kinds,
            shapes: BTreeMap::new(),
        }
    }

    /// `None` if something is wrong with the object, which `diagnostics` then holds.
    pub(crate) fn item(
        &mut self,
        manifest: Manifest,
        diagnostics: &mut Diagnostics,
    ) -> Option<Item> {
        let (mut object, origin) = manifest.into_parts();
        let subject = Subject::new(&object, origin);
        let kind = resolve::kind_of(&object, &self.kinds)
            .map_err(|(field, why)| diagnostics.error(&subject, field, why))
            .ok()?;
        let api_version = object.get("apiVersion")?.as_str()?.to_owned();
        let version = kind
            .spec()
            .versions
            .iter()
            .find(|version| version.api_version == api_version);
        let shape = self
            .shape(&kind, api_version)
            .map_err(|error| diagnostics.refusal(&subject, &error))
            .ok()?;

        // Normalising fills in defaults, which must not look like the user's own choices.
        let found = shape.normalize(&mut object.clone());
        let is_lenient = version.is_some_and(|version| version.lenient);
        for unknown in &found.unknown {
            match is_lenient {
                true => diagnostics.warning(&subject, &unknown.field, &unknown.message),
                false => diagnostics.error(&subject, &unknown.field, &unknown.message),
            }
        }
        found
            .wrong
            .iter()
            .for_each(|wrong| diagnostics.violation(&subject, wrong));
        if !(found.wrong.is_empty() && (is_lenient || found.unknown.is_empty())) {
            return None;
        }
        if let Some(version) = version {
            object = versions::to_hub(&kind, &version.api_version, object)
                .map_err(|error| diagnostics.refusal(&subject, &error))
                .ok()?;
        }
        Some(Item {
            kind,
            object,
            subject,
        })
    }

    fn shape(
        &mut self,
        kind: &Kind,
        api_version: String,
    ) -> Result<&Shape, trimtab_core::ApiError> {
        Ok(
            match self.shapes.entry((kind.id().to_owned(), api_version)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let shape = Shape::of_version(kind, &new.key().1)?;
                    new.insert(shape)
                }
            },
        )
    }
}
