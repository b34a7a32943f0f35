//! Objects in memory, kept current by list and watch and by this process's own writes.

mod change;
mod dependents;
mod handle;
mod index;
mod indexer;
mod informer;
mod informers;
mod shared;
mod slot;
#[cfg(test)]
mod tests;

pub use change::Change;
pub use dependents::Dependents;
pub use handle::Cache;
pub(crate) use handle::Missing;
pub(crate) use informer::Synced;
pub use informer::{Informer, Notification, Subscription};
pub use informers::Informers;
pub(crate) use shared::{Caches, Reach};
