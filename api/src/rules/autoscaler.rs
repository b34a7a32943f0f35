//! The rules of HorizontalPodAutoscalers.

use serde_json::{Value, json};

use super::edit::Json;
use super::field::{Field, NOT_NEGATIVE, POSITIVE};
use super::formats::{dns_label, path_segment};
use super::plain::Rules;
use super::pod::container_resource_name;
use crate::autoscaling_v1::{cpu_target, take_annotations};

pub(crate) const HORIZONTAL_POD_AUTOSCALER: Rules = Rules {
    defaults: |autoscaler| autoscaler.within("spec", defaults),
    prepare: |autoscaler, _| _ = take_annotations(autoscaler),
    check: |autoscaler| check(autoscaler.get("spec")),
    check_status: |autoscaler, _| {
        for name in ["currentReplicas", "desiredReplicas"] {
            autoscaler.get("status").get(name).in_range(NOT_NEGATIVE);
        }
    },
    ..Rules::without_generations("horizontalpodautoscaler")
};

/// Each type of metric, and the field of its source.
const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];

fn defaults(spec: &mut Value) {
    spec.fill("minReplicas", 1);
    spec.fill("metrics", vec![cpu_target(80)]);
    spec.edit("behavior", |behavior| {
        let step =
            |type_: &str, value: i32| json!({ "type": type_, "value": value, "periodSeconds": 15 });
        let up = vec![step("Pods", 4), step("Percent", 100)];
        for (name, policies) in [("scaleUp", up), ("scaleDown", vec![step("Percent", 100)])] {
            behavior.within(name, |rules| {
                rules.fill("selectPolicy", "Max");
                rules.fill("policies", policies);
                // Its feature gate is off.
                rules.unset("tolerance");
            });
        }
        behavior.edit("scaleUp", |rules| {
            rules.fill("stabilizationWindowSeconds", 0)
        });
    });
}

fn check(spec: Field) {
    let (least, most) = (
        spec.get("minReplicas").in_range(POSITIVE),
        spec.get("maxReplicas"),
    );
    most.in_range(POSITIVE).must(
        most.number() >= least.number(),
        "must be greater than or equal to `minReplicas`",
    );
    let target = spec.get("scaleTargetRef");
    reference(target);
    if !target.get("apiVersion").text().contains('/')
        && target.value["kind"] != "ReplicationController"
    {
        target
            .get("apiVersion")
            .invalid("apiVersion must specify API group");
    }
    let metrics = spec.get("metrics");
    metrics.items().for_each(metric);
    let needs_no_pod = |metric: Field| matches!(metric.get("type").text(), "Object" | "External");
    metrics.forbidden_if(
        least.number() == 0 && !metrics.items().any(needs_no_pod),
        "must specify at least one Object or External metric to support scaling to zero replicas",
    );
    for name in ["scaleUp", "scaleDown"] {
        spec.get("behavior").with(name, pace);
    }
}

fn reference(reference: Field) {
    reference.get("kind").needed().format(path_segment);
    reference.get("name").needed().format(path_segment);
    let version = reference.get("apiVersion");
    version.must(
        version.text().matches('/').count() <= 1,
        "must be a group and a version",
    );
}

fn metric(metric: Field) {
    let type_ = metric
        .get("type")
        .needed()
        .if_set_one_of(&SOURCES.map(|it| it.0))
        .text();
    let wanted = SOURCES.iter().find(|it| it.0 == type_).map(|it| it.1);
    if let Some(name) = wanted.filter(|name| !metric.has(name)) {
        metric
            .get(name)
            .required("must populate information for the given metric source");
    }
    let present: Vec<_> = SOURCES
        .iter()
        .map(|it| it.1)
        .filter(|name| metric.has(name))
        .collect();
    if let Some(name) = present.first() {
        source(name, metric.get(name));
    }
    for name in present
        .iter()
        .filter(|name| present.len() > 1 && Some(**name) != wanted)
    {
        metric
            .get(name)
            .forbidden("must populate the given metric source only");
    }
}

fn source(name: &str, source: Field) {
    let target = source.get("target");
    let type_ = target.get("type").needed();
    type_.must(
        matches!(type_.text(), "Utilization" | "Value" | "AverageValue"),
        "must be either Utilization, Value, or AverageValue",
    );
    target.get("value").positive_quantity();
    target.get("averageValue").positive_quantity();
    target.get("averageUtilization").in_range(POSITIVE);
    if matches!(name, "resource" | "containerResource") {
        source.needs(&["name"]);
        either(target, "averageUtilization", "averageValue");
    } else {
        source
            .get("metric")
            .get("name")
            .needed()
            .format(path_segment);
    }
    match name {
        "containerResource" => {
            source.get("name").format(container_resource_name);
            source.get("container").needed().format(dns_label);
        }
        "pods" => target.needs(&["averageValue"]),
        "external" => either(target, "averageValue", "value"),
        "object" => {
            reference(source.get("describedObject"));
            if !target.has("value") {
                target.needs(&["averageValue"]);
            }
        }
        _ => {}
    }
}

fn either(target: Field, first: &str, second: &str) {
    match (target.has(first), target.has(second)) {
        (false, false) => target
            .get(first)
            .required(format_args!("must set it or {second}")),
        (true, true) => target
            .get(second)
            .forbidden(format_args!("may not be set together with {first}")),
        _ => {}
    }
}

fn pace(rules: Field) {
    rules.get("stabilizationWindowSeconds").in_range(0..=3600);
    rules
        .get("selectPolicy")
        .if_set_one_of(&["Disabled", "Max", "Min"]);
    rules.each("policies", |policy| {
        policy.get("type").if_set_one_of(&["Percent", "Pods"]);
        policy.get("value").in_range(POSITIVE);
        policy.get("periodSeconds").in_range(1..=1800);
    });
}
