//! The cells of autoscalers.

use serde_json::{Value, json};

use crate::HorizontalPodAutoscaler;
use crate::rules::edit::Json;

const SHOWN: usize = 2;

pub(crate) fn targets(autoscaler: &HorizontalPodAutoscaler) -> String {
    let metrics = &autoscaler.spec.metrics;
    let measured = autoscaler
        .status
        .rest
        .get("currentMetrics")
        .unwrap_or_default();
    let first = metrics.iter().take(SHOWN).enumerate();
    let first: Vec<_> = first
        .map(|(place, metric)| target(&json!(metric), &measured[place]))
        .collect();
    match metrics.len() {
        0 => "<none>".to_owned(),
        1..=SHOWN => first.join(", "),
        total => format!("{} + {} more...", first.join(", "), total - SHOWN),
    }
}

/// What was measured, and what it should be.
fn target(metric: &Value, measured: &Value) -> String {
    let source = match metric["type"].text() {
        "Resource" => "resource",
        "ContainerResource" => "containerResource",
        "Pods" => "pods",
        "Object" => "object",
        "External" => "external",
        _ => return "<unknown type>".to_owned(),
    };
    let (wanted, current) = (&metric[source]["target"], &measured[source]["current"]);
    let show = |value: &Value, absent: &str| match value {
        Value::String(amount) => amount.clone(),
        Value::Number(percent) => format!("{percent}%"),
        _ => absent.to_owned(),
    };
    let pair = |name: &str| {
        format!(
            "{}/{}",
            show(&current[name], "<unknown>"),
            show(&wanted[name], "<auto>")
        )
    };
    let (name, is_mean) = (
        metric[source]["name"].text(),
        !wanted["averageValue"].is_null(),
    );
    match source {
        "pods" => pair("averageValue"),
        "object" | "external" if is_mean => pair("averageValue") + " (avg)",
        "object" | "external" => pair("value"),
        _ if is_mean => format!("{name}: {}", pair("averageValue")),
        _ => format!("{name}: {}", pair("averageUtilization")),
    }
}
