//! The Rust types of the built-in kinds.

mod binding;
mod byte_string;
mod config;
pub(crate) mod declare;
mod deployment;
mod node;
mod pod;
mod replication;
mod resources;
mod service;

pub use binding::*;
pub use byte_string::*;
pub use config::*;
pub use deployment::*;
pub use node::*;
pub use pod::*;
pub use replication::*;
pub use resources::*;
pub use service::*;
pub use trimtab::kinds::ObjectReference;
pub use trimtab::resource::ConditionStatus;

declare::parts! {
    /// Names an object in the same namespace, whose kind is clear from the context.
    pub struct LocalObjectReference as "core.LocalObjectReference" {
        /// Its name.
        name: String,
    }
}
