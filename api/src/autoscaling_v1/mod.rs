//! HorizontalPodAutoscaler as `autoscaling/v1`, which has fields only for a CPU target. The rest
//! travels in the annotations that Kubernetes uses for it.

mod metrics;

use std::sync::Arc;

use serde_json::{Map, Value, json};
use trimtab::Kind;
use trimtab::resource::kind::VersionSpec;

use self::metrics::{CURRENT, WANTED};
use crate::model::declare::v1_schema;
use crate::rules::edit::Json;

const VERSION: &str = "autoscaling/v1";
const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

/// The conversion is on JSON and not derived, since a derived one has an annotation of its own.
pub(crate) fn added_to(hub: &Kind) -> Kind {
    let mut spec = hub.spec().clone();
    spec.versions.push(VersionSpec {
        api_version: VERSION.to_owned(),
        kind_names: vec![spec.name.clone()],
        flat: false,
        lenient: false,
        schema: Arc::new(|| Ok(v1_schema("autoscaling.HorizontalPodAutoscaler").into())),
        to_hub: Arc::new(|object| Ok(up(object))),
        from_hub: Arc::new(|object| Ok(down(object))),
    });
    Kind::from_spec(spec)
}

/// Removes the annotations that only v1 has, and gives what each held. One that cannot be read is
/// null.
pub(crate) fn take_annotations(object: &mut Value) -> [Value; 4] {
    [METRICS, CURRENT_METRICS, BEHAVIOR, CONDITIONS].map(|key| {
        let mut text = None;
        object.edit("metadata", |metadata| {
            metadata.edit("annotations", |all| text = all.unset(key));
            if metadata["annotations"]
                .as_object()
                .is_some_and(Map::is_empty)
            {
                metadata.unset("annotations");
            }
        });
        text.and_then(|text| serde_json::from_str(text.text()).ok())
            .unwrap_or_default()
    })
}

fn take(object: &mut Value, part: &str, name: &str) -> Value {
    object
        .get_mut(part)
        .and_then(|part| part.unset(name))
        .unwrap_or_default()
}

fn put(object: &mut Value, part: &str, name: &str, value: Value) {
    if !is_blank(&value) {
        object.within(part, |part| part.set(name, value));
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

/// The percentage of a metric, if it is of the CPU. `side` is `target` or `current`.
fn cpu_share(metric: &Value, side: &str) -> Option<i64> {
    let is_cpu = metric["type"] == "Resource" && metric["resource"]["name"] == "cpu";
    metric["resource"][side]["averageUtilization"]
        .as_i64()
        .filter(|_| is_cpu)
}

fn down(mut object: Value) -> Value {
    take_annotations(&mut object);
    let (wanted, current) = (
        take(&mut object, "spec", "metrics"),
        take(&mut object, "status", "currentMetrics"),
    );
    let target = wanted.list().iter().find_map(|it| cpu_share(it, "target"));
    let share = current
        .list()
        .iter()
        .rev()
        .find_map(|it| cpu_share(it, "current"));
    put(
        &mut object,
        "spec",
        "targetCPUUtilizationPercentage",
        target.into(),
    );
    put(
        &mut object,
        "status",
        "currentCPUUtilizationPercentage",
        share.into(),
    );
    object.edit("status", |status| status.fill("currentReplicas", 0));
    let others = wanted
        .list()
        .iter()
        .filter(|it| cpu_share(it, "target").is_none());
    let kept = [
        (METRICS, others.map(|it| WANTED.down(it)).collect()),
        (
            CURRENT_METRICS,
            current.list().iter().map(|it| CURRENT.down(it)).collect(),
        ),
        (
            BEHAVIOR,
            recased(take(&mut object, "spec", "behavior"), str::to_uppercase),
        ),
        (CONDITIONS, take(&mut object, "status", "conditions")),
    ];
    for (key, value) in kept.into_iter().filter(|entry| !is_blank(&entry.1)) {
        object.within("metadata", |metadata| {
            put(metadata, "annotations", key, value.to_string().into())
        });
    }
    object.set("apiVersion", VERSION);
    object
}

fn up(mut object: Value) -> Value {
    let [others, current, behavior, conditions] = take_annotations(&mut object);
    let mut wanted: Vec<_> = others.list().iter().map(|it| WANTED.up(it)).collect();
    if let Some(share) = take(&mut object, "spec", "targetCPUUtilizationPercentage").as_i64() {
        wanted.push(cpu_target(share));
    }
    let mut current: Vec<_> = current.list().iter().map(|it| CURRENT.up(it)).collect();
    let share = take(&mut object, "status", "currentCPUUtilizationPercentage");
    if current.is_empty() && !share.is_null() {
        let cpu = json!({ "name": "cpu", "current": { "averageUtilization": share } });
        current.push(json!({ "type": "Resource", "resource": cpu }));
    }
    put(&mut object, "spec", "metrics", wanted.into());
    put(&mut object, "status", "currentMetrics", current.into());
    put(
        &mut object,
        "status",
        "conditions",
        conditions.list().into(),
    );
    let behavior = recased(behavior, str::to_lowercase);
    if behavior["scaleUp"].is_object() || behavior["scaleDown"].is_object() {
        put(&mut object, "spec", "behavior", behavior);
    }
    object.set("apiVersion", "autoscaling/v2");
    object
}

/// The metric that a percentage of v1 stands for.
pub(crate) fn cpu_target(percent: i64) -> Value {
    let target = json!({ "type": "Utilization", "averageUtilization": percent });
    json!({ "type": "Resource", "resource": { "name": "cpu", "target": target } })
}

/// Changes the first letter of every key: the annotation for `behavior` has Go's own field names.
fn recased(value: Value, change: fn(&str) -> String) -> Value {
    let entry = |(key, value): (String, Value)| {
        let (first, rest) = key.split_at_checked(1).unwrap_or(("", &key));
        (change(first) + rest, recased(value, change))
    };
    match value {
        Value::Object(fields) => Value::Object(fields.into_iter().map(entry).collect()),
        Value::Array(items) => items.into_iter().map(|it| recased(it, change)).collect(),
        other => other,
    }
}
