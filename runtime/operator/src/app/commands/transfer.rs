//! `export` and `import`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use trimtab_core::resource::{Kind, json};
use trimtab_store::registry;

use crate::app::backend::BackendFlags;
use crate::app::failure::{CommandResult, Failure};

/// Prints every object of a store as of one moment, as a backup or for `import`
#[derive(clap::Args)]
pub(crate) struct Export {
    #[command(flatten)]
    backend: BackendFlags,
}

/// Restores an export into an empty store
#[derive(clap::Args)]
pub(crate) struct Import {
    /// What `export` printed, or `-` for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    backend: BackendFlags,
}

fn require_store(backend: &BackendFlags) -> CommandResult {
    match !backend.store.in_memory && !backend.is_kubernetes() {
        true => Ok(()),
        false => Err(Failure::usage(
            "`export` and `import` work on a store: use --data-dir or --etcd",
        )),
    }
}

impl Export {
    pub(crate) async fn run(self, kinds: &[Kind]) -> CommandResult {
        require_store(&self.backend)?;
        let snapshot = self.backend.store.snapshot(&self.backend.data_dir).await?;
        let mut out = BufWriter::new(io::stdout().lock());
        let count = registry::export(snapshot, kinds, &mut out)?;
        out.flush()
            .map_err(|error| Failure::failed(format!("cannot write the export: {error}")))?;
        tracing::info!("exported {count} objects");
        Ok(())
    }
}

impl Import {
    pub(crate) async fn run(self, kinds: &[Kind]) -> CommandResult {
        require_store(&self.backend)?;
        let import = self.read(kinds)?;
        let (count, store) = (
            import.count(),
            self.backend.store.open_for_import(&self.backend.data_dir)?,
        );
        let restored = import.restore(store.clone()).await;
        store.close().await;
        restored?;
        tracing::info!("imported {count} objects");
        Ok(())
    }

    /// Takes one object at a time, since a backup can be far larger than any manifest.
    fn read<'a>(&self, kinds: &'a [Kind]) -> CommandResult<registry::Import<'a>> {
        #[derive(Deserialize)]
        struct List {
            #[serde(rename = "items")]
            _items: Vec<IgnoredAny>,
        }
        let (text, file) = (
            trimtab_manifest::read_text(&self.file)?,
            self.file.display(),
        );
        let _: List = serde_json::from_str(&text).map_err(|error| match error.is_eof() {
            true => Failure::usage(format!(
                "{file} is cut short, so it is not a whole export: {error}"
            )),
            false => Failure::usage(format!(
                "{file} is not from `export`: {error}; load manifests with `run -f`"
            )),
        })?;
        let mut import = registry::Import::new(kinds);
        let items = json::raw_field(text.as_bytes(), "items")
            .into_iter()
            .flat_map(json::raw_items);
        for (index, item) in items.enumerate() {
            let added = json::parse(item)
                .map_err(|error| error.to_string())
                .and_then(|it| import.add(it));
            added
                .map_err(|problem| Failure::usage(format!("{file}: items[{index}]: {problem}")))?;
        }
        Ok(import)
    }
}
