//! The rules of StatefulSets.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::edit::Json;
use super::field::{Field, NOT_NEGATIVE};
use super::formats::dns_label;
use super::plain::Rules;
use super::pod::{check_template, default_template};
use super::storage::{check_claim_spec, default_claim_spec, default_claim_status};
use super::workload::{check_collisions, check_counts, check_label_selector};

pub(crate) const STATEFUL_SET: Rules = Rules {
    defaults: |set| set.within("spec", defaults),
    check: |set| check(set.get("spec")),
    check_create: create,
    check_update: |set, old| update(set.get("spec"), &old["spec"]),
    check_status: |set, old| {
        check_counts(set.get("status"), &["currentReplicas", "updatedReplicas"]);
        check_collisions(set.get("status"), &old["status"]);
    },
    ..Rules::with_generations("statefulset")
};

const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";
const OCCASIONS: [&str; 2] = ["whenDeleted", "whenScaled"];

fn defaults(spec: &mut Value) {
    spec.fill("replicas", 1);
    spec.fill("revisionHistoryLimit", 10);
    spec.fill("podManagementPolicy", "OrderedReady");
    spec.within("template", default_template);
    spec.within("updateStrategy", |strategy| {
        if strategy["type"].is_null() {
            strategy.set("type", "RollingUpdate");
            strategy.fill("rollingUpdate", Map::new());
        }
        strategy.edit("rollingUpdate", |bounds| {
            bounds.fill("partition", 0);
            // Its feature gate is off.
            bounds.unset("maxUnavailable");
        });
    });
    spec.within(RETENTION, |policy| {
        OCCASIONS
            .iter()
            .for_each(|name| policy.fill(name, "Retain"))
    });
    for claim in spec.list_mut("volumeClaimTemplates") {
        claim.set("apiVersion", "v1");
        claim.set("kind", "PersistentVolumeClaim");
        claim.within("spec", default_claim_spec);
        claim.within("status", default_claim_status);
    }
}

/// What cannot change is checked only once.
fn create(set: Field) {
    let spec = set.get("spec");
    set.get("metadata").get("name").format(dns_label);
    spec.get("serviceName").format(dns_label);
    spec.each("volumeClaimTemplates", |claim| {
        check_claim_spec(claim.get("spec"))
    });
}

fn check(spec: Field) {
    spec.get("replicas").in_range(NOT_NEGATIVE);
    spec.get("minReadySeconds").in_range(NOT_NEGATIVE);
    spec.get("ordinals").get("start").in_range(NOT_NEGATIVE);

    let policy = spec.get("podManagementPolicy");
    policy.must(
        matches!(policy.text(), "OrderedReady" | "Parallel"),
        "must be 'OrderedReady' or 'Parallel'",
    );
    strategy(spec.get("updateStrategy"));
    for name in OCCASIONS {
        spec.get(RETENTION).get(name).one_of(&["Retain", "Delete"]);
    }

    spec.get("selector").needed();
    if check_label_selector(spec, "statefulset") {
        check_template(spec.child_with("template", &as_its_pods(spec.value)));
    }
}

/// The template with what the controller puts into each pod: the claims, in place of volumes of
/// their names, and a host name.
fn as_its_pods(spec: &Value) -> Value {
    let claims = spec["volumeClaimTemplates"].list().iter();
    let names: BTreeSet<_> = claims
        .map(|claim| claim["metadata"]["name"].text())
        .collect();
    let own = spec["template"]["spec"]["volumes"].list().iter();
    let own = own
        .filter(|volume| !names.contains(volume["name"].text()))
        .cloned();
    let claimed = names
        .iter()
        .map(|name| json!({ "name": name, "persistentVolumeClaim": { "claimName": name } }));
    let mut template = spec["template"].clone();
    template.within("spec", |pod| {
        pod.set("volumes", claimed.chain(own).collect::<Value>());
        pod.unset("hostname");
        pod.unset("subdomain");
    });
    template
}

fn strategy(strategy: Field) {
    let bounds = strategy.get("rollingUpdate");
    match strategy.get("type").text() {
        "RollingUpdate" => _ = bounds.get("partition").in_range(NOT_NEGATIVE),
        "OnDelete" => _ = bounds.must(false, "only allowed for updateStrategy 'RollingUpdate'"),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
}

fn update(spec: Field, old: &Value) {
    let fixed = [
        "selector",
        "serviceName",
        "podManagementPolicy",
        "volumeClaimTemplates",
    ];
    if fixed.iter().any(|name| spec.value[name] != old[name]) {
        spec.forbidden(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
             'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and \
             'minReadySeconds' are forbidden",
        );
    }
}
