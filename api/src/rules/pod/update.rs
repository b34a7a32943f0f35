//! What may change in the spec of a stored pod.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab::resource::ViolationKind;

use crate::rules::edit::{Json, by_name};
use crate::rules::field::Field;

const CHANGEABLE: &str = "pod updates may not change fields other than the images of containers, activeDeadlineSeconds, \
                          added tolerations and removed scheduling gates";

pub(super) fn check(spec: Field, old: &Value) {
    let has_other_length = |name: &&str| spec.value[name].list().len() != old[name].list().len();
    if let Some(name) = ["containers", "initContainers"]
        .into_iter()
        .find(has_other_length)
    {
        return spec
            .get(name)
            .forbidden("pod updates may not add or remove containers");
    }
    deadline(
        spec.get("activeDeadlineSeconds"),
        &old["activeDeadlineSeconds"],
    );
    tolerations(spec.get("tolerations"), old["tolerations"].list());
    let gates = by_name(&old["schedulingGates"]);
    spec.each("schedulingGates", |gate| {
        gate.forbidden_if(
            !gates.contains_key(gate.value["name"].text()),
            "gates may only be removed",
        );
    });
    let is_gated = !old["schedulingGates"].list().is_empty();
    if is_gated {
        narrowed(spec, old);
    }
    let (new, old) = (fixed_part(spec.value, is_gated), fixed_part(old, is_gated));
    let mut names = [&new, &old]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys());
    if let Some(name) = names.find(|name| new[name] != old[name]) {
        spec.report(
            ViolationKind::Forbidden,
            format_args!("{CHANGEABLE}, and {name} differs"),
        );
    }
}

fn deadline(new: Field, old: &Value) {
    if old
        .as_i64()
        .is_some_and(|old| new.value.as_i64().is_none_or(|new| new > old))
    {
        new.invalid(format_args!("may only be lowered from {old}"));
    }
}

fn tolerations(new: Field, old: &[Value]) {
    fn identities(all: &[Value]) -> BTreeSet<[&str; 4]> {
        all.iter()
            .map(|each| ["key", "operator", "value", "effect"].map(|name| each[name].text()))
            .collect()
    }
    if !identities(old).is_subset(&identities(new.value.list())) {
        new.report(
            ViolationKind::Forbidden,
            "an existing toleration may change only its tolerationSeconds",
        );
    }
}

/// While a pod is gated, its choice of nodes may shrink.
fn narrowed(spec: Field, old: &Value) {
    let selector = spec.get("nodeSelector");
    if old["nodeSelector"]
        .as_object()
        .into_iter()
        .flatten()
        .any(|(key, value)| selector.value[key] != *value)
    {
        selector.invalid("may only gain entries");
    }
    fn terms(spec: &Value) -> &[Value] {
        spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].list()
    }
    let extends = |(new, old): (&Value, &Value)| {
        ["matchExpressions", "matchFields"]
            .iter()
            .all(|name| new[name].list().starts_with(old[name].list()))
    };
    let (new, old) = (terms(spec.value), terms(old));
    if !old.is_empty() && (new.len() != old.len() || !new.iter().zip(old).all(extends)) {
        spec.get("affinity")
            .get("nodeAffinity")
            .invalid("its required terms may only gain requirements");
    }
}

/// The spec without what the rules above judge.
fn fixed_part(spec: &Value, is_gated: bool) -> Value {
    let mut spec = spec.clone();
    for name in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        spec.unset(name);
    }
    for name in ["initContainers", "containers"] {
        spec.list_mut(name)
            .iter_mut()
            .for_each(|container| _ = container.unset("image"));
    }
    if is_gated {
        spec.unset("nodeSelector");
        spec.within("affinity", |affinity| _ = affinity.unset("nodeAffinity"));
    }
    spec
}
