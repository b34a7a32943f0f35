//! The rules for where a pod may run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rules::edit::Json;
use crate::rules::field::{Field, POSITIVE};
use crate::rules::formats::{dns_label, dns_subdomain, label_key, label_value};
use crate::rules::labels;
use crate::rules::node::TAINT_EFFECTS;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const POD_AFFINITIES: [&str; 2] = ["podAffinity", "podAntiAffinity"];

/// Writes a new pod's values of `matchLabelKeys` and `mismatchLabelKeys` into the selectors beside
/// them.
pub(super) fn merge_label_keys(pod: &mut Value) {
    if pod["spec"]["affinity"].is_null() && pod["spec"]["topologySpreadConstraints"].is_null() {
        return;
    }
    let labels = pod["metadata"]["labels"].clone();
    let merge = |term: &mut Value| merge_into_selector(term, &labels);
    let merge_all = |affinity: &mut Value| {
        affinity.list_mut(REQUIRED).iter_mut().for_each(merge);
        affinity
            .list_mut(PREFERRED)
            .iter_mut()
            .for_each(|weighted| weighted.edit("podAffinityTerm", merge));
    };
    pod.edit("spec", |spec| {
        spec.list_mut("topologySpreadConstraints")
            .iter_mut()
            .for_each(merge);
        spec.edit("affinity", |affinity| {
            POD_AFFINITIES
                .iter()
                .for_each(|name| affinity.edit(name, merge_all))
        });
    });
}

fn merge_into_selector(term: &mut Value, labels: &Value) {
    for (name, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        // A write may be prepared twice, and must not gain its requirements again.
        let present = term["labelSelector"]["matchExpressions"].list().iter();
        let is_merged = |it: &&Value| {
            it["operator"] == operator
                && it["values"].list() == std::slice::from_ref(&labels[it["key"].text()])
        };
        let mut seen: BTreeSet<_> = present
            .filter(is_merged)
            .map(|it| it["key"].text().to_owned())
            .collect();
        for key in term[name]
            .list()
            .to_vec()
            .into_iter()
            .filter(|key| seen.insert(key.text().to_owned()))
        {
            // Labels have yet to be validated, and a long one must not be copied into each term.
            if let Some(value) = labels
                .get(key.text())
                .filter(|value| label_value(value.text()).is_ok())
            {
                let requirement = json!({ "key": key, "operator": operator, "values": [value] });
                term.edit("labelSelector", |selector| {
                    selector.append("matchExpressions", requirement)
                });
            }
        }
    }
}

pub(super) fn check(spec: Field) {
    labels::labels(spec.get("nodeSelector"));
    spec.each("tolerations", toleration);
    spec.with("topologySpreadConstraints", spread);
    for gate in spec.get("schedulingGates").unique_by("name").items() {
        gate.get("name").needed().format(label_key);
    }
    spec.with("affinity", |affinity| {
        affinity.with("nodeAffinity", node_affinity);
        POD_AFFINITIES
            .iter()
            .for_each(|name| affinity.with(name, pod_affinity));
    });
}

fn toleration(toleration: Field) {
    let (operator, effect) = (toleration.get("operator"), toleration.get("effect"));
    let takes_any_value = operator.one_of(&["Equal", "Exists"]).text() == "Exists";
    if toleration.get("key").format(label_key).is_empty() && !takes_any_value {
        operator.invalid("must be Exists if the key is empty");
    }
    let value = toleration.value["value"].text();
    match operator.text() {
        "" | "Equal" => operator.format_of(value, label_value),
        "Exists" if !value.is_empty() => operator.invalid("takes no value"),
        _ => {}
    }
    if effect.one_of(&TAINT_EFFECTS).text() != "NoExecute" && toleration.has("tolerationSeconds") {
        effect.invalid("must be NoExecute if tolerationSeconds is set");
    }
}

fn node_affinity(affinity: Field) {
    affinity.with(REQUIRED, node_selector);
    affinity.each(PREFERRED, |preferred| {
        preferred.get("weight").in_range(1..=100);
        node_term(preferred.get("preference"));
    });
}

pub(crate) fn node_selector(selector: Field) {
    for term in selector.get("nodeSelectorTerms").needed().items() {
        node_term(term);
        term.each("matchExpressions", |each| {
            each.each("values", |value| _ = value.format(label_value))
        });
    }
}

fn node_term(term: Field) {
    term.each("matchExpressions", |each| {
        labels::key_and_operator(each, &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    });
    term.each("matchFields", |requirement| {
        requirement.get("key").needed().one_of(&["metadata.name"]);
        requirement
            .get("operator")
            .needed()
            .one_of(&["In", "NotIn"]);
        let values = requirement.get("values").needed();
        values.must(values.items().count() == 1, "must be one value");
        values
            .items()
            .for_each(|name| name.format_of(name.text(), dns_subdomain));
    });
}

fn pod_affinity(affinity: Field) {
    affinity.each(REQUIRED, pod_term);
    affinity.each(PREFERRED, |preferred| {
        preferred.get("weight").in_range(1..=100);
        pod_term(preferred.get("podAffinityTerm"));
    });
}

fn pod_term(term: Field) {
    chosen_pods(term);
    term.get("topologyKey").needed().always(label_key);
    term.with("namespaceSelector", labels::selector);
    term.each("namespaces", |name| name.format_of(name.text(), dns_label));
    let mismatched: BTreeSet<_> = term.value["mismatchLabelKeys"]
        .list()
        .iter()
        .map(Json::text)
        .collect();
    term.each("matchLabelKeys", |key| {
        key.must(
            !mismatched.contains(key.text()),
            "is in mismatchLabelKeys too",
        );
    });
}

fn chosen_pods(term: Field) {
    term.with("labelSelector", labels::selector);
    for name in ["matchLabelKeys", "mismatchLabelKeys"] {
        term.get(name)
            .forbidden_if(!term.has("labelSelector"), "needs a labelSelector");
        term.each(name, |key| key.format_of(key.text(), label_key));
    }
}

fn spread(constraints: Field) {
    // Kubernetes refuses the earlier of two that are alike.
    let mut seen = BTreeSet::new();
    let all: Vec<_> = constraints.items().collect();
    for each in all.into_iter().rev() {
        chosen_pods(each);
        each.get("maxSkew").in_range(POSITIVE);
        each.get("topologyKey").needed();
        each.get("whenUnsatisfiable")
            .if_set_one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        let when = each.value["whenUnsatisfiable"].text();
        each.child_with("{topologyKey, whenUnsatisfiable}", each.value)
            .distinct(&mut seen, (each.value["topologyKey"].text(), when));
        each.get("minDomains")
            .in_range(POSITIVE)
            .must(when == "DoNotSchedule", "needs DoNotSchedule");
        each.get("nodeAffinityPolicy").one_of(&["Honor", "Ignore"]);
        each.get("nodeTaintsPolicy").one_of(&["Honor", "Ignore"]);
    }
}
