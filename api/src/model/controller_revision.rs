//! The history of StatefulSets and DaemonSets.

use trimtab::{ObjectMeta, Resource};

use super::declare::is_unset;
use crate::columns::workload as cell;
use crate::rules;

/// One state of its owner, to roll back to.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "apps", version = "v1", builtin)]
#[resource(hooks = rules::CONTROLLER_REVISION)]
#[resource(column(name = "Controller", with = cell::controller))]
#[resource(column(name = "Revision", with = |it| it.revision, type = "integer"))]
pub struct ControllerRevision {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// A patch that restores the state. It cannot be changed.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub data: serde_json::Value,
    /// Its place in the history.
    #[serde(default)]
    pub revision: i64,
}
