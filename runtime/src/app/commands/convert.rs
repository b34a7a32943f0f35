//! `convert`.

use std::path::PathBuf;

use serde_json::Value;

use crate::app::failure::{Done, Failure};
use crate::app::input::{self, Findings, Item, Reader};
use crate::app::terminal::Format;
use crate::backend::versions::from_hub;
use crate::resource::Kind;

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
    pub(crate) fn run(self, kinds: Vec<Kind>) -> Done {
        let (mut reader, mut findings) = (Reader::new(kinds), Findings::default());
        let mut converted = Vec::new();
        for manifest in input::read(&self.files)? {
            let item = reader.item(manifest, &mut findings);
            converted.extend(item.and_then(|item| self.convert(item, &mut findings)));
        }
        findings.finish(Failure::bad_input)?;
        match converted.as_slice() {
            [one] => self.output.print_one(one),
            _ => self.output.print_list(converted),
        }
    }

    fn convert(&self, Item { kind, object, subject }: Item, findings: &mut Findings) -> Option<Value> {
        let is_wanted = |api_version: &str| api_version == self.to || api_version.rsplit('/').next() == Some(&self.to);
        if is_wanted(kind.api_version()) {
            return Some(object);
        }
        let versions = &kind.spec().versions;
        let Some(version) = versions.iter().find(|version| is_wanted(&version.api_version)) else {
            let known = [kind.api_version()].into_iter().chain(versions.iter().map(|version| &*version.api_version));
            let known = known.collect::<Vec<_>>().join(", ");
            findings.error(&subject, "kind", format!("{} has no version {:?}; it has {known}", kind.name(), self.to));
            return None;
        };
        from_hub(&kind, &version.api_version, object).map_err(|error| findings.refusal(&subject, &error)).ok()
    }
}
