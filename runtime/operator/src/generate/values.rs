//! What whoever installs an operator may set, by the names that its chart has for them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The parts of a pod stay JSON, and are checked as parts of the Deployment.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Values {
    pub(crate) image: Option<String>,
    pub(crate) replicas: Option<u16>,
    pub(crate) resources: Value,
    pub(crate) image_pull_secrets: Value,
    pub(crate) env: Vec<Value>,
    pub(crate) args: Vec<String>,
    pub(crate) node_selector: Value,
    pub(crate) tolerations: Value,
    pub(crate) affinity: Value,
    pub(crate) priority_class_name: Option<String>,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            image: None,
            replicas: None,
            resources: json!({"requests": {"cpu": "50m", "memory": "64Mi"}}),
            image_pull_secrets: json!([]),
            env: Vec::new(),
            args: Vec::new(),
            node_selector: json!({}),
            tolerations: json!([]),
            affinity: json!({}),
            priority_class_name: None,
        }
    }
}
