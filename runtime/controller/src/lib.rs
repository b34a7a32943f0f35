//! The part of `trimtab` that runs controllers: clients, caches, work queues, retries and leader
//! election.
//!
//! It sees only the `Backend` trait, so it cannot tell a store from a cluster. Use it through
//! `trimtab`. Only what that crate shows is kept between releases.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

// The derives name `trimtab`, and this crate's tests use them.
#[cfg(test)]
extern crate self as trimtab;

#[warn(missing_docs, missing_debug_implementations)]
pub mod admission;
mod cache;
mod client;
mod controller;
pub mod housekeeping;
pub mod leadership;
#[warn(missing_docs, missing_debug_implementations)]
pub mod offers;
mod workloads;

pub use cache::*;
pub use client::*;
pub use controller::*;
#[cfg(test)]
use trimtab_core::{Kind, Object, Resource, Result};
pub use trimtab_macros::Controller;
pub use workloads::{ConfigSource, Rollout, checksum};

/// What the expansions of the derives call. Nothing here is promised to stay.
#[doc(hidden)]
pub mod __private {
    pub use trimtab_core::__private::*;

    pub use crate::controller::{
        Access, Capability, ControllerSpec, FieldOptions, Pacing, RetryPolicy, Role, Rule, Wiring,
    };
}

/// What declaring a kind and its controller takes.
pub mod prelude {
    pub use trimtab_core::prelude::*;

    pub use crate::{
        Cache, Client, Connect, Controller, Desired, Handle, Outcome, Owned, Query, Recorder,
        StatusWriter, Trigger,
    };
}
