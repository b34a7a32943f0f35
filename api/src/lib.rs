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

mod autoscaling_v1;
mod columns;
mod cron;
mod model;
#[cfg(feature = "openshift")]
pub mod openshift;
mod rules;
pub mod v1beta1;

pub use model::*;
pub use trimtab::kinds::{Event, Lease, Namespace};
pub use trimtab::resource::{IntOrString, LabelSelector, Quantity};
use trimtab::{Kind, Resource};

/// The stored kinds that run pods and serve them, to register with an app. [`all_kinds`] has more.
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

/// Every kind of this crate that is stored, apart from those of OpenShift. A later release may add
/// to them.
pub fn all_kinds() -> Vec<Kind> {
    let mut all = kinds();
    all.extend([
        StatefulSet::kind(),
        DaemonSet::kind(),
        ControllerRevision::kind(),
        Job::kind(),
        CronJob::kind(),
        PersistentVolumeClaim::kind(),
        PersistentVolume::kind(),
        StorageClass::kind(),
        ServiceAccount::kind(),
        Role::kind(),
        ClusterRole::kind(),
        RoleBinding::kind(),
        ClusterRoleBinding::kind(),
        Endpoints::kind(),
        EndpointSlice::kind(),
        Ingress::kind(),
        IngressClass::kind(),
        NetworkPolicy::kind(),
        PodDisruptionBudget::kind(),
        autoscaling_v1::added_to(&HorizontalPodAutoscaler::kind()),
        PriorityClass::kind(),
        LimitRange::kind(),
        MutatingWebhookConfiguration::kind(),
        ValidatingWebhookConfiguration::kind(),
        ValidatingAdmissionPolicy::kind(),
        ValidatingAdmissionPolicyBinding::kind(),
    ]);
    all
}
