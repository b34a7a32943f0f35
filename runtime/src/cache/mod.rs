//! Objects in memory, kept current by list and watch and by this process's own writes.

mod dependents;
mod handle;
mod index;
mod informer;
mod reflector;
mod shared;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use dependents::Dependents;
pub use handle::{Cache, Change};
pub(crate) use informer::{Informer, Notice, Subscription, Synced};
pub(crate) use shared::Caches;
