//! The rules of DaemonSets.

use serde_json::Value;

use super::edit::Json;
use super::field::{Field, NOT_NEGATIVE};
use super::labels;
use super::plain::Rules;
use super::pod::{check_template, default_template};
use super::workload::{check_collisions, check_selection, share};

pub(crate) const DAEMON_SET: Rules = Rules {
    defaults: |set| set.within("spec", defaults),
    prepare: count_templates,
    check: |set| check(set.get("spec")),
    check_update: |set, old| {
        set.get("spec")
            .get("selector")
            .immutable(&old["spec"]["selector"])
    },
    check_status: |set, old| status(set.get("status"), &old["status"]),
    ..Rules::with_generations("daemonset")
};

const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

fn defaults(spec: &mut Value) {
    spec.fill("revisionHistoryLimit", 10);
    spec.within("template", default_template);
    spec.within("updateStrategy", |strategy| {
        strategy.fill("type", "RollingUpdate");
        if strategy["type"] == "RollingUpdate" {
            strategy.within("rollingUpdate", |bounds| {
                bounds.fill("maxUnavailable", 1);
                bounds.fill("maxSurge", 0);
            });
        }
    });
}

fn count_templates(set: &mut Value, old: Option<&Value>) {
    let noted = &old.unwrap_or(set)["metadata"]["annotations"][TEMPLATE_GENERATION];
    let count = noted.text().parse::<i64>().unwrap_or(0).max(1);
    let has_changed = old.is_some_and(|old| old["spec"]["template"] != set["spec"]["template"]);
    let count = count.saturating_add(has_changed.into()).to_string();
    set.within("metadata", |metadata| {
        metadata.within("annotations", |all| all.set(TEMPLATE_GENERATION, count))
    });
}

fn check(spec: Field) {
    labels::selector(spec.get("selector"));
    check_selection(spec, "daemonset");
    check_template(spec.get("template"));
    spec.get("minReadySeconds").in_range(NOT_NEGATIVE);
    spec.get("revisionHistoryLimit").in_range(NOT_NEGATIVE);
    let strategy = spec.get("updateStrategy");
    let type_ = &strategy.value["type"];
    spec.child_with("updateStrategy", type_)
        .one_of(&["RollingUpdate", "OnDelete"]);
    if type_ == "RollingUpdate" {
        bounds(strategy.get("rollingUpdate"));
    }
}

fn bounds(bounds: Field) {
    let (unavailable, surge) = (bounds.get("maxUnavailable"), bounds.get("maxSurge"));
    match (share(unavailable, 100) != 0, share(surge, 100) != 0) {
        (true, true) => surge.invalid("may not be set when maxUnavailable is non-zero"),
        (false, false) => unavailable.required("cannot be 0 when maxSurge is 0"),
        _ => {}
    }
}

fn status(status: Field, old: &Value) {
    for name in [
        "currentNumberScheduled",
        "numberMisscheduled",
        "desiredNumberScheduled",
        "numberReady",
        "observedGeneration",
        "updatedNumberScheduled",
        "numberAvailable",
        "numberUnavailable",
        "collisionCount",
    ] {
        status.get(name).in_range(NOT_NEGATIVE);
    }
    check_collisions(status, old);
}
