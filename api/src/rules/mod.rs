//! What a write of a built-in kind means: Kubernetes' defaults, validation and allocation.
//!
//! The rules work on JSON, since they cover all of v1 and not only what the types model. They get
//! an object whose field types are checked and whose empty optional fields are gone, and they must
//! leave it so.

mod config;
pub(crate) mod edit;
pub(crate) mod field;
mod formats;
mod image;
pub(crate) mod labels;
mod node;
pub(crate) mod pod;
mod service;
pub(crate) mod workload;

pub(crate) use config::{ConfigMapRules, SecretRules};
pub(crate) use node::NodeRules;
pub(crate) use pod::{BoundPodRules, PodRules};
pub(crate) use service::ServiceRules;
pub(crate) use workload::WorkloadRules;
