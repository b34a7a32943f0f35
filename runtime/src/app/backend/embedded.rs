//! The default: a database in `--data-dir`.

use std::path::Path;
use std::sync::Arc;

use crate::app::failure::Done;
use crate::store::Store;

#[cfg(feature = "sqlite")]
pub(super) fn open(data_dir: &Path) -> Done<Arc<dyn Store>> {
    Ok(Arc::new(crate::store::SqliteStore::open(data_dir)?))
}

#[cfg(not(feature = "sqlite"))]
pub(super) fn open(_: &Path) -> Done<Arc<dyn Store>> {
    let advice = "this program was built without the embedded store; use --in-memory, or trimtab's feature `sqlite`";
    Err(crate::app::failure::Failure::usage(advice))
}
