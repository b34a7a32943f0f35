//! An operator framework that runs on an embedded store, on etcd or on Kubernetes.
//!
//! A kind derives [`Resource`](macro@Resource). A controller derives [`Controller`](macro@Controller) and implements
//! [`Handle`], and the types of its fields say what it may read and write. An [`App`] holds them: [`App::main`] makes it
//! a program, and [`testing`] runs the same value in tests.
//!
//! ```
//! use trimtab::{kinds::Lease, prelude::*, testing::TestCluster};
//!
//! #[derive(Resource, Clone)]
//! #[resource(group = "example.com", version = "v1")]
//! struct Seat {
//!     metadata: ObjectMeta,
//!     holder: String,
//! }
//!
//! #[derive(Controller)]
//! #[controller(resource = Seat)]
//! struct Seats {
//!     leases: Owned<Lease>,
//! }
//!
//! impl Handle for Seats {
//!     async fn handle(&self, seat: &Seat) -> Result<Outcome> {
//!         self.leases.apply(seat, Desired::new().set("spec.holderIdentity", &seat.holder)).await?;
//!         Ok(Outcome::done())
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<()> {
//! let cluster = TestCluster::start(App::new("seats").controller::<Seats>()).await?;
//! cluster.apply("{apiVersion: example.com/v1, kind: Seat, metadata: {name: front}, holder: ada}").await?;
//! cluster.settle().await?;
//! assert_eq!(cluster.get::<Lease>("front").await?.spec.holder_identity, "ada");
//! # Ok(())
//! # }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Read and write from a controller | [`Cache`], [`Owned`], [`Client`], [`StatusWriter`], [`Recorder`], [`Trigger`] |
//! | End a pass | [`Outcome`], [`Error`] |
//! | Use conditions, quantities, selectors and hooks | [`resource`] |
//! | Serve a kind in several versions | [`convert`] |
//! | Add flags and subcommands | [`cli`] |
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `sqlite` | yes | The embedded store |
//! | `server` | yes | The Kubernetes API over a store |
//! | `kubernetes` | yes | Running on a real cluster |
//! | `etcd` | no | The etcd store. Building it needs `protoc`. |
//! | `k8s-openapi-0_29` | no | That crate's types as resources |
//!
//! # Compatibility
//!
//! What these pages show is kept; what they hide, such as `__private`, is not. Signatures name these other crates:
//! `serde` 1, `serde_json` 1, `schemars` 1, `clap` 4 (in [`cli`]), `tokio` 1 (in [`resource::ByteStream`]) and
//! `futures-core` 0.3 (in [`Client::watch`]).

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

#[doc(hidden)]
mod declaration;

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

#[cfg(test)]
#[path = "../tests/support/fuzz.rs"]
mod fuzz;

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

    pub use crate::{App, Bundle, Cache, Client, Connect, Controller, Desired, Handle, Outcome, Owned, Query};
    pub use crate::{Recorder, StatusWriter, Trigger};

    pub use crate::{Error, Key, Meta, Object, ObjectMeta, Resource, Result, Time};
}
