//! `trimtab` for an operator that runs on Kubernetes alone: the same paths, without the stores, the
//! API server and the simulator.
//!
//! The derives name the crate `trimtab`, so depend on this one under that name. Tests get their
//! cluster from `trimtab-testing`, which the program itself does not link.
//!
//! ```toml
//! [dependencies]
//! trimtab = { package = "trimtab-operator", version = "0.1" }
//!
//! [dev-dependencies]
//! trimtab-testing = "0.1"
//! ```

// The derives name `trimtab`, and this crate's tests use them.
#[cfg(test)]
extern crate self as trimtab;

mod app;
pub mod convert;
mod generate;
#[cfg(feature = "kube-5")]
#[doc(hidden)]
pub mod kube_resource;
pub mod manifest;
mod migrate;
pub mod resource;

#[doc(hidden)]
pub use app::Varying;
pub use app::{App, Bundle, RootCa, Running, cli};
#[doc(hidden)]
pub use trimtab_controller::__private;
#[doc(inline)]
pub use trimtab_controller::{
    Attempts, Cache, Change, Client, Cluster, ConfigSource, Connect, Controller, Desired, Dynamic,
    Exec, ExecOutput, Handle, KindSource, List, Logs, Metadata, Outcome, Owned, Polled, Query,
    Recorder, Rollout, StatusWriter, Trigger, WatchEvent, admission, checksum, offers,
};
#[doc(inline)]
pub use trimtab_core::{
    ApiError, ApiReason, DeleteOptions, Error, HasStatus, Key, Kind, Meta, Object, ObjectMeta,
    Propagation, Resource, Result, Time, data, field_selector, kinds, random, round_trip,
};

/// What nearly every operator uses.
pub mod prelude {
    #[doc(no_inline)]
    pub use trimtab_controller::prelude::*;

    #[doc(no_inline)]
    pub use crate::{App, Bundle, convert};
}
