//! Typed reads and writes over any backend.

mod cluster;
mod desired;
mod difference;
mod dropped;
mod dynamic;
mod metadata;
pub(crate) mod pass;
mod query;
mod typed;
mod update;

pub(crate) use cluster::{Cached, Outcome as WriteOutcome, WriteListener};
pub use cluster::{Cluster, Connect};
pub use desired::Desired;
pub use dynamic::{Dynamic, KindSource};
pub use metadata::Metadata;
pub use query::{List, Query, WatchEvent};
pub use typed::Client;
pub(crate) use typed::{Grant, encode, scoped};
