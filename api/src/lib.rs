//! The built-in kinds of trimtab.
//!
//! Each type models what controllers act on, and carries the rest of the v1 object along in its
//! `rest` fields.
//!
//! A later release may model more fields, which then leave `rest`. So end every struct literal with
//! `..Default::default()`, and every struct pattern with `..`.
//!
//! ```
//! use trimtab_api::{Container, Deployment, PodTemplateSpec};
//!
//! let container = Container { name: "web".into(), image: "web:1".into(), ..Default::default() };
//! let deployment = Deployment::new("web", 3, PodTemplateSpec::new([("app", "web")], container));
//! assert_eq!(serde_json::json!(deployment)["spec"]["selector"]["matchLabels"]["app"], "web");
//! ```

// The derives name `trimtab`. The kinds need only its base, which leaves the rest of it free to
// depend on them.
extern crate trimtab_core as trimtab;

mod columns;
mod model;
#[cfg(feature = "openshift")]
pub mod openshift;
mod rules;
pub mod v1beta1;

pub use model::*;
pub use trimtab::kinds::{Event, Lease, Namespace};
pub use trimtab::resource::{IntOrString, LabelSelector, Quantity};
use trimtab::{Kind, Resource};

/// The kinds of this crate that are stored, to register with an app.
pub fn kinds() -> Vec<Kind> {
    vec![
        Namespace::kind().with_version::<v1beta1::Namespace>(),
        Node::kind(),
        Pod::kind(),
        BoundPod::kind(),
        ReplicationController::kind(),
        ReplicaSet::kind(),
        Deployment::kind(),
        Service::kind(),
        ConfigMap::kind(),
        Secret::kind(),
    ]
}
