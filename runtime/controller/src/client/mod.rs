//! Typed reads and writes over any backend.

mod apply;
mod cluster;
mod difference;
mod dropped;
mod dynamic;
mod metadata;
pub mod pass;
mod query;
mod subresources;
pub(crate) mod trace;
mod typed;
mod update;

pub use cluster::{Cached, Cluster, Observation, WriteListener};
pub use dynamic::{Dynamic, KindSource};
pub use metadata::Metadata;
pub use query::{List, Query, WatchEvent};
pub use subresources::{Exec, ExecOutput, Logs};
pub use trimtab_core::resource::Desired;
pub use typed::{Client, Connect};
pub(crate) use typed::{Permissions, encode};
