//! An operator framework that runs on an embedded store, on etcd or on Kubernetes.

#![cfg_attr(
    not(all(feature = "kubernetes", feature = "server", feature = "sqlite")),
    allow(dead_code, unused_imports, reason = "the lower layers serve every feature, so use is judged with all on")
)]

// The derives name this crate, and its own kinds use them.
extern crate self as trimtab;

mod env;

pub mod resource;

pub mod convert;

pub mod kinds;

pub mod offers;

pub mod manifest;

mod backend;

mod store;

mod registry;

mod client;

mod cache;

mod controller;

mod housekeeping;

#[cfg(feature = "server")]
mod definitions;

mod fields;

#[cfg(feature = "kubernetes")]
mod kubernetes;

mod generate;

mod app;

#[cfg(feature = "http")]
mod http;
pub mod testing;

#[cfg(feature = "server")]
mod server;

#[cfg(feature = "kubernetes")]
mod webhook;

mod migrate;

mod leadership;

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod test_support;

mod error;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;

pub use app::{App, Bundle, cli};
pub use backend::{ApiError, ApiReason, DeleteOptions, Propagation};
pub use cache::{Cache, Change};
pub use client::{Client, Cluster, Connect, Desired, Dynamic, KindSource, List, Metadata, Query, WatchEvent};
pub use controller::{Attempts, Controller, Handle, Outcome, Owned, Polled, Recorder, StatusWriter, Trigger};
pub use env::random;
pub use error::{Error, Result};
pub use resource::{HasStatus, Key, Kind, Meta, Object, ObjectMeta, Resource, Time};
#[cfg(feature = "server")]
pub use server::{Credentials, Scope};
pub use trimtab_macros::{Controller, Resource, data, field_selector};

/// What nearly every operator uses.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;
    pub use trimtab_macros::{data, field_selector};

    pub use crate::convert::{self, Convert};
    pub use crate::resource::{Condition, Conditions, Violations};

    pub use crate::{App, Cache, Client, Connect, Controller, Desired, Handle, Outcome, Owned, Query};
    pub use crate::{Recorder, StatusWriter, Trigger};

    pub use crate::{Error, Key, Meta, Object, ObjectMeta, Resource, Result, Time};
}
