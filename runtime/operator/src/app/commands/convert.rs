//! `convert`.

use std::path::PathBuf;

use serde_json::Value;
use trimtab_core::backend::versions::from_hub;
use trimtab_core::resource::Kind;

use crate::app::failure::{CommandResult, Failure};
use crate::app::input;
use crate::app::input::{Diagnostics, Item, Reader};
use crate::app::terminal::Format;

/// Prints manifests in another version, without defaults and without a store
#[derive(clap::Args)]
pub(crate) struct Convert {
    /// A YAML or JSON file, a directory of them, or `-` for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The version, such as `v1`, with or without its group
    #[arg(long, value_name = "VERSION")]
    to: String,
    /// In JSON, several objects make a v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

impl Convert {
    pub(crate) fn run(self, kinds: Vec<Kind>) -> CommandResult {
        let (mut reader, mut diagnostics) = (Reader::new(kinds), Diagnostics::default());
        let mut converted = Vec::new();
        for manifest in input::read(&self.files)? {
            let item = reader.item(manifest, &mut diagnostics);
            converted.extend(item.and_then(|item| self.convert(item, &mut diagnostics)));
        }
        diagnostics.finish(Failure::bad_input)?;
        match converted.as_slice() {
            [one] => self.output.print_one(one),
            _ => self.output.print_list(converted),
        }
    }

    fn convert(
        &self,
        Item {
            kind,
            object,
            subject,
        }: Item,
        diagnostics: &mut Diagnostics,
    ) -> Option<Value> {
        let is_wanted = |api_version: &str| {
            api_version == self.to || api_version.rsplit('/').next() == Some(&self.to)
        };
        if is_wanted(kind.api_version()) {
            return Some(object);
        }
        let versions = &kind.spec().versions;
        let Some(version) = versions
            .iter()
            .find(|version| is_wanted(&version.api_version))
        else {
            let known = [kind.api_version()]
                .into_iter()
                .chain(versions.iter().map(|version| &*version.api_version));
            let known = known.collect::<Vec<_>>().join(", ");
            diagnostics.error(
                &subject,
                "kind",
                format!(
                    "{} has no version {:?}; it has {known}",
                    kind.name(),
                    self.to
                ),
            );
            return None;
        };
        from_hub(&kind, &version.api_version, object)
            .map_err(|error| diagnostics.refusal(&subject, &error))
            .ok()
    }
}
