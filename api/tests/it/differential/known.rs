//! The differences that are known. `docs/reference/built-in-kinds.md` names those that are meant.

use serde_json::{Value, json};

use super::servers::{Answer, Cause, Row};

/// These are turned off in kube-apiserver. The last three would act on the samples that configure them.
pub(super) const PLUG_INS_WE_LACK: &[&str] = &[
    "DefaultTolerationSeconds",
    "DefaultIngressClass",
    "RuntimeClass",
    "MutatingAdmissionWebhook",
    "ValidatingAdmissionWebhook",
    "ValidatingAdmissionPolicy",
];

/// Whether a case is not compared at all.
pub(super) fn is_excused(object: &Value, ours: &Answer, theirs: &Answer) -> bool {
    let [here, there] = [ours, theirs].map(|it| it.as_ref().err().map_or(&[][..], |it| &it.causes));
    let has_crashed = theirs.as_ref().is_err_and(|it| it.code >= 500);
    (has_crashed && !here.is_empty())
        || is_meant(object, here, there)
        || (!here.is_empty() && !there.is_empty() && follows_from_another(object, here, there))
}

/// Whether one server names a field because of, or despite, a fault elsewhere in the object.
fn follows_from_another(object: &Value, here: &[Cause], there: &[Cause]) -> bool {
    let only = |these: &[Cause], others: &[Cause], parts: &[&str]| {
        these.iter().any(|it| {
            parts.iter().any(|part| it.field.contains(part))
                && others.iter().all(|other| spelling(other) != spelling(it))
        })
    };
    // Here expressions are compiled once the other rules pass, and an invalid volume still counts.
    only(
        there,
        here,
        &["xpression", "volumeMounts[0].name", "volumes[6].name"],
    ) || only(
        here,
        there,
        &["].restartPolicy", "dnsConfig.searches", "loadBalancerClass"],
    ) || (object["kind"] == "PodDisruptionBudget" && only(here, there, &["metadata.name"]))
}

fn is_meant(object: &Value, here: &[Cause], there: &[Cause]) -> bool {
    let names = |causes: &[Cause], end: &str| causes.iter().any(|it| it.field.ends_with(end));
    let says = |text: &str| there.iter().any(|it| it.message.contains(text));
    let is_update = object["metadata"]["uid"].is_string();
    let are_both_refused = !here.is_empty() && !there.is_empty();
    match object["kind"].as_str().unwrap() {
        // Here an empty list or map is the same as none.
        "HorizontalPodAutoscaler" => names(there, ".policies"),
        "PersistentVolumeClaim" => {
            are_both_refused && object["spec"]["resources"]["requests"] == json!({})
        }
        // Kubernetes counts a generation for this field, and then drops it.
        "EndpointSlice" => is_update && object["endpoints"][0]["deprecatedTopology"].is_object(),
        // Kubernetes allocates before it validates, and stops at a fault in the addresses.
        "Service" => {
            let is_of_addresses = |it: &Cause| {
                it.field.starts_with("spec.clusterIPs") || it.field.starts_with("spec.ipFamil")
            };
            are_both_refused
                && (names(there, ".nodePort")
                    || (there.iter().all(is_of_addresses) && here.iter().any(is_of_addresses)))
        }
        // Nothing reads these paths, which only Kubernetes parses.
        "ValidatingAdmissionPolicy" => here.is_empty() && names(there, "].fieldRef"),
        "Pod" => {
            names(here, "status.phase")
                || says("when serviceAccountName is not set")
                || says("exists in both matchLabelKeys and labelSelector")
        }
        _ => false,
    }
}

/// A cause's field and reason, in a form that both servers agree on.
pub(super) fn spelling(cause: &Cause) -> String {
    let reason = cause
        .reason
        .replace("FieldValue", "")
        .replace("TooMany", "TooLong");
    format!("{:.200} {reason}", cause.field)
}

/// Whether a value of a stored object is not compared.
pub(super) fn may_differ(object: &Value, pointer: &str) -> bool {
    object["kind"] == "PriorityClass" && pointer == "/metadata/generation"
}

/// Every table has an age, which is wide where Kubernetes has none.
pub(super) fn is_extra_column(name: &str, wide: bool) -> bool {
    name == "Age" && wide
}

/// A row of Kubernetes, with the few cells that we print otherwise as we print them.
pub(super) fn row_as_ours(mut row: Row) -> Row {
    if let Some(version) = row.iter().position(|cell| cell.0 == "Version") {
        row.swap(version - 1, version);
        row.iter_mut()
            .filter(|cell| cell.2 == "<unknown>")
            .for_each(|cell| cell.2 = json!(""));
    }
    for (_, _, cell) in &mut row {
        if cell
            .as_str()
            .is_some_and(|it| it.starts_with("&LabelSelector{"))
        {
            *cell = json!("app=a");
        }
    }
    row
}

/// The types keep neither an unknown status of a condition, nor a very long word.
pub(super) fn is_unknown_word(pointer: &str, value: &Value) -> bool {
    let is_status = pointer.contains("/conditions/") && pointer.ends_with("/status");
    (is_status && value != "True" && value != "False")
        || (pointer.starts_with("/status/") && value.as_str().is_some_and(|it| it.len() > 256))
}
