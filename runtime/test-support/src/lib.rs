//! Real etcd and Kubernetes on loopback, for tests. Whatever is started here is killed when it is
//! dropped.
//!
//! The programs come from `PATH`. If one is missing, a constructor says so and gives `None`, and
//! the test returns; with `CI=true` it panics. Every call blocks.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod etcd;
pub mod fuzz;
mod kubernetes;
mod process;
mod proxy;

pub use etcd::Etcd;
pub use kubernetes::{Kubernetes, kubectl};
pub use process::{Process, free_port, have, http_get, wait_until};
pub use proxy::Proxy;
