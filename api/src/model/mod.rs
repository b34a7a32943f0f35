//! The Rust types of the built-in kinds.

mod admission_policy;
mod autoscaler;
mod binding;
mod byte_string;
mod claim;
mod config;
mod controller_revision;
mod cron_job;
mod daemon_set;
pub(crate) mod declare;
mod deployment;
mod disruption;
mod endpoint_slice;
mod endpoints;
mod ingress;
mod job;
mod limit_range;
mod network_policy;
mod node;
mod persistent_volume;
mod pod;
mod priority_class;
mod rbac;
mod replication;
mod resources;
mod service;
mod service_account;
mod stateful_set;
mod storage_class;
mod webhook;

pub use admission_policy::*;
pub use autoscaler::*;
pub use binding::*;
pub use byte_string::*;
pub use claim::*;
pub use config::*;
pub use controller_revision::*;
pub use cron_job::*;
pub use daemon_set::*;
pub use deployment::*;
pub use disruption::*;
pub use endpoint_slice::*;
pub use endpoints::*;
pub use ingress::*;
pub use job::*;
pub use limit_range::*;
pub use network_policy::*;
pub use node::*;
pub use persistent_volume::*;
pub use pod::*;
pub use priority_class::*;
pub use rbac::*;
pub use replication::*;
pub use resources::*;
pub use service::*;
pub use service_account::*;
pub use stateful_set::*;
pub use storage_class::*;
pub use trimtab::kinds::ObjectReference;
pub use trimtab::resource::ConditionStatus;
pub use webhook::*;

declare::parts! {
    /// Names an object in the same namespace, whose kind is clear from the context.
    pub struct LocalObjectReference as "core.LocalObjectReference" {
        /// Its name.
        name: String,
    }

    /// Names an object of any kind in the same namespace.
    pub struct TypedLocalObjectReference as "core.TypedLocalObjectReference" {
        /// Its group; by default, the core one.
        api_group: Option<String>,
        /// Its kind.
        kind: String,
        /// Its name.
        name: String,
    }
}
