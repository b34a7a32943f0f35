//! What Kubernetes fills in of a definition.

use serde_json::{Value, json};

pub fn default_definition(definition: &mut Value) {
    let kind = definition["spec"]["names"]["kind"]
        .as_str()
        .unwrap_or_default();
    let mut defaults = json!({ "spec": { "conversion": { "strategy": "None" } } });
    if !kind.is_empty() {
        defaults["spec"]["names"] =
            json!({ "singular": kind.to_lowercase(), "listKind": format!("{kind}List") });
    }
    if definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"].is_object() {
        defaults["spec"]["conversion"]["webhook"] =
            json!({ "clientConfig": { "service": { "port": 443 } } });
    }
    fill_in(definition, defaults);
}

fn fill_in(value: &mut Value, defaults: Value) {
    match (value, defaults) {
        (Value::Object(fields), Value::Object(defaults)) => {
            defaults.into_iter().for_each(|(name, default)| {
                fill_in(fields.entry(name).or_insert(Value::Null), default)
            });
        }
        (value @ Value::Null, default) => *value = default,
        _ => {}
    }
}
