//! The check of an expression in an admission policy or a match condition.

use std::rc::Rc;

use serde_json::{Value, json};

use super::declared::Declared;
use super::types::Type;
use super::{Environment, Refusal, compile};
use crate::budget::{Budget, Exhausted, quick_or_in_full};

/// Whether Kubernetes accepts an expression over these variables, whose result must be a `bool` or
/// a `string` if `result` says so.
///
/// The types of `variables.NAME` are not known here, so they fit everywhere.
pub fn check_admission_expression(
    source: &str,
    names: &[&str],
    result: Option<&str>,
) -> Result<(), String> {
    let check = |mut budget: Budget| {
        let variables = names.iter().map(|name| (*name, type_of(name))).collect();
        let root = Rc::new(Declared::plain(Type::Dyn, 0, 0));
        let verdict = match (
            compile(source, Environment { variables, root }, &mut budget),
            result,
        ) {
            (Ok(found), Some(wanted)) if !found.is_a(wanted) => Err(format!(
                "must evaluate to {wanted} but got {}",
                found.result
            )),
            (Ok(_), _) => Ok(()),
            (Err(Refusal::Compilation(why)), _) => Err(format!("compilation failed: {why}")),
            (Err(Refusal::Instantiation(why)), _) => {
                Err(format!("program instantiation failed: {why}"))
            }
        };
        (verdict, budget.0 > 0)
    };
    quick_or_in_full(
        |budget| Some(check(budget)).filter(|it| it.1).ok_or(Exhausted),
        check,
    )
    .0
}

fn type_of(variable: &str) -> Type {
    let schema = match variable {
        "authorizer" => return Type::Plain("Authorizer"),
        "request" => request(),
        "namespaceObject" => namespace(),
        _ => return Type::Dyn,
    };
    Declared::of(&schema, false, &mut Budget::default()).map_or(Type::Dyn, |it| it.of.clone())
}

/// An object with these fields, and strings of these names.
fn object(texts: &str, mut fields: Value) -> Value {
    for name in texts.split_whitespace() {
        fields[name] = json!({ "type": "string" });
    }
    json!({ "type": "object", "properties": fields })
}

fn texts() -> Value {
    json!({ "type": "array", "items": { "type": "string" } })
}

fn request() -> Value {
    let (kind, resource) = (
        object("group version kind", json!({})),
        object("group version resource", json!({})),
    );
    let extra = json!({ "type": "object", "additionalProperties": texts() });
    let fields = json!({
        "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
        "userInfo": object("username uid", json!({ "groups": texts(), "extra": extra })),
        "dryRun": { "type": "boolean" }, "options": { "x-kubernetes-int-or-string": true },
    });
    object(
        "subResource requestSubResource name namespace operation",
        fields,
    )
}

fn namespace() -> Value {
    let (time, integer) = (
        json!({ "type": "string", "format": "date-time" }),
        json!({ "type": "integer" }),
    );
    let labels = json!({ "type": "object", "additionalProperties": { "type": "string" } });
    let metadata = json!({
        "labels": labels, "annotations": labels, "finalizers": texts(), "generation": integer,
        "creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": integer,
    });
    let condition = object(
        "status type message reason",
        json!({ "lastTransitionTime": time }),
    );
    let fields = json!({
        "metadata": object("name generateName namespace UID resourceVersion", metadata),
        "spec": object("", json!({ "finalizers": texts() })),
        "status": object("phase", json!({ "conditions": { "type": "array", "items": condition } })),
    });
    object("", fields)
}
