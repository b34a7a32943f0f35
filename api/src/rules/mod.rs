//! What a write of a built-in kind means: Kubernetes' defaults, validation and allocation.
//!
//! The rules work on JSON, since they cover all of v1 and not only what the types model. They get
//! an object whose field types are checked and whose empty optional fields are gone, and they must
//! leave it so.

mod admission;
mod autoscaler;
mod budget;
mod conditions;
mod config;
mod controller_revision;
mod daemon_set;
pub(crate) mod edit;
pub(crate) mod field;
mod formats;
mod image;
mod job;
pub(crate) mod labels;
mod limit_range;
mod network;
mod node;
mod plain;
pub(crate) mod pod;
mod priority_class;
mod ratchet;
mod rbac;
mod service;
mod stateful_set;
mod storage;
pub(crate) mod workload;

pub(crate) use admission::{
    MUTATING_WEBHOOK_CONFIGURATION, VALIDATING_ADMISSION_POLICY,
    VALIDATING_ADMISSION_POLICY_BINDING, VALIDATING_WEBHOOK_CONFIGURATION,
};
pub(crate) use autoscaler::HORIZONTAL_POD_AUTOSCALER;
pub(crate) use budget::POD_DISRUPTION_BUDGET;
pub(crate) use config::{ConfigMapRules, SecretRules};
pub(crate) use controller_revision::CONTROLLER_REVISION;
pub(crate) use daemon_set::DAEMON_SET;
pub(crate) use job::{CRON_JOB, JOB};
pub(crate) use limit_range::LIMIT_RANGE;
pub(crate) use network::{ENDPOINT_SLICE, ENDPOINTS, INGRESS, INGRESS_CLASS, NETWORK_POLICY};
pub(crate) use node::NodeRules;
pub(crate) use pod::{BoundPodRules, PodRules};
pub(crate) use priority_class::PRIORITY_CLASS;
pub(crate) use rbac::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT};
pub(crate) use service::ServiceRules;
pub(crate) use stateful_set::STATEFUL_SET;
pub(crate) use storage::{PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS};
pub(crate) use workload::WorkloadRules;
