//! The default: a database in `--data-dir`.

use std::path::Path;
use std::sync::Arc;

use trimtab_store::{Snapshot, SqliteStore, Store};

use crate::app::failure::CommandResult;

pub(super) fn is_missing(data_dir: &Path) -> bool {
    !SqliteStore::exists(data_dir)
}

pub(super) fn open(data_dir: &Path) -> CommandResult<Arc<dyn Store>> {
    Ok(Arc::new(SqliteStore::open(data_dir)?))
}

pub(super) fn open_for_import(data_dir: &Path) -> CommandResult<Arc<dyn Store>> {
    Ok(Arc::new(SqliteStore::open_for_import(data_dir)?))
}

pub(super) fn read(data_dir: &Path) -> CommandResult<Snapshot> {
    Ok(SqliteStore::read(data_dir)?)
}
