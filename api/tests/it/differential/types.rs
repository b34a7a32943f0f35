//! Whether the Rust types keep all that Kubernetes stores.

use serde_json::Value;
use trimtab::Resource;
use trimtab_api::*;

use super::compare::leaves;

fn through<K: Resource>(object: &Value) -> Option<Result<Value, serde_json::Error>> {
    let is_own =
        object["kind"] == K::kind().name() && object["apiVersion"] == K::kind().api_version();
    is_own.then(|| K::deserialize(object).and_then(serde_json::to_value))
}

/// What decoding and encoding again changes or drops.
pub(super) fn losses(object: &Value) -> Vec<String> {
    macro_rules! first_of {
        ($($kind:ty),*) => { None$(.or_else(|| through::<$kind>(object)))* };
    }
    let again = first_of!(
        ClusterRole,
        ClusterRoleBinding,
        ControllerRevision,
        CronJob,
        DaemonSet,
        EndpointSlice,
        Endpoints,
        HorizontalPodAutoscaler,
        Ingress,
        IngressClass,
        Job,
        LimitRange,
        MutatingWebhookConfiguration,
        NetworkPolicy,
        PersistentVolume,
        PersistentVolumeClaim,
        PodDisruptionBudget,
        PriorityClass,
        Role,
        RoleBinding,
        ServiceAccount,
        StatefulSet,
        StorageClass,
        ValidatingAdmissionPolicy,
        ValidatingAdmissionPolicyBinding,
        ValidatingWebhookConfiguration
    );
    let after = match again {
        None => return Vec::new(),
        Some(Err(error)) => return vec![format!("its type cannot read it: {error}")],
        Some(Ok(again)) => leaves(&again),
    };
    // In a type, text that is absent is empty.
    let is_lost = |(pointer, value): &(String, Value)| {
        after.get(pointer).unwrap_or(&"".into()) != value
            && !pointer.starts_with("/metadata/managedFields")
            && !super::known::is_unknown_word(pointer, value)
    };
    leaves(object)
        .into_iter()
        .filter(is_lost)
        .map(|(pointer, _)| format!("its type loses {pointer}"))
        .collect()
}
