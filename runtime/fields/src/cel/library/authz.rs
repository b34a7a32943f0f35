//! `authorizer.group('').resource('pods').check('get').allowed()` and the like.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::cel::meter::{Error, EvalResult, Meter, failed};
use crate::cel::value::Val;

pub(in crate::cel) const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
pub(in crate::cel) const PATH_CHECK: &str = "kubernetes.authorization.PathCheck";
pub(in crate::cel) const GROUP_CHECK: &str = "kubernetes.authorization.GroupCheck";
pub(in crate::cel) const RESOURCE_CHECK: &str = "kubernetes.authorization.ResourceCheck";
pub(in crate::cel) const DECISION: &str = "kubernetes.authorization.Decision";
/// Kubernetes' price, which lets an expression make two checks.
pub(in crate::cel) const CHECK_COST: usize = 350_000;

/// The variable `authorizer`. It holds the question that `requestResource` stands for.
pub(in crate::cel) fn authorizer(request: Option<&Value>) -> Val<'static> {
    let request = request.unwrap_or(&Value::Null);
    let parts = [
        ("group", &request["resource"]["group"]),
        ("resource", &request["resource"]["resource"]),
        ("subresource", &request["subResource"]),
        ("namespace", &request["namespace"]),
        ("name", &request["name"]),
    ];
    let parts = parts.into_iter().filter(|(_, part)| part.is_string());
    let question: Value = parts.map(|(key, part)| (key, part.clone())).collect();
    Val::Authz(AUTHORIZER, Rc::new(json!({ "requestResource": question })))
}

pub(in crate::cel) fn request_resource(authorizer: &Value) -> EvalResult<Val<'static>> {
    let question = authorizer.get("requestResource").ok_or(Error::NoOverload)?;
    Ok(Val::Authz(RESOURCE_CHECK, Rc::new(question.clone())))
}

/// A method of a value of one of the types above, which holds the question so far, or the answer.
pub(in crate::cel) fn call(
    name: &str,
    (stage, held): (&'static str, &Value),
    arguments: &[Val<'_>],
    ask: &dyn Fn(&Value) -> bool,
    meter: &mut Meter,
) -> EvalResult<Val<'static>> {
    meter.charge(if name == "check" { CHECK_COST } else { 1 })?;
    meter
        .allocate_bytes(held.to_string().len() + arguments.iter().map(Val::bytes).sum::<usize>())?;
    let with = |key: &str, part: Value| {
        let mut question = held.as_object().cloned().unwrap_or_default();
        question.remove("requestResource");
        question.insert(key.to_owned(), part);
        Value::Object(question)
    };
    let (next, part) = match (stage, name, arguments) {
        (DECISION, "allowed", []) => return Ok(Val::Bool(*held == true)),
        (DECISION, "errored", []) => return Ok(Val::Bool(false)),
        (DECISION, "reason" | "error", []) => return Ok(Val::borrowed("")),
        (PATH_CHECK | RESOURCE_CHECK, "check", [Val::String(verb)]) => {
            meter.step(1000)?;
            let answer = ask(&with("verb", (&**verb).into()));
            return Ok(Val::Authz(DECISION, Rc::new(answer.into())));
        }
        (AUTHORIZER, "serviceAccount", [Val::String(namespace), Val::String(name)]) => (
            AUTHORIZER,
            json!({ "namespace": &**namespace, "name": &**name }),
        ),
        (AUTHORIZER, "path", [Val::String(text)])
        | (GROUP_CHECK, "resource", [Val::String(text)])
            if text.trim().is_empty() =>
        {
            return Err(failed(format!("{name} must not be empty")));
        }
        (AUTHORIZER, "path", [Val::String(text)]) => (PATH_CHECK, (&**text).into()),
        (AUTHORIZER, "group", [Val::String(text)]) => (GROUP_CHECK, (&**text).into()),
        (GROUP_CHECK, "resource", [Val::String(text)])
        | (RESOURCE_CHECK, "subresource" | "namespace" | "name", [Val::String(text)]) => {
            (RESOURCE_CHECK, (&**text).into())
        }
        (RESOURCE_CHECK, "fieldSelector" | "labelSelector", [Val::String(_)]) => {
            return Ok(Val::Authz(stage, Rc::new(held.clone())));
        }
        _ => return Err(Error::NoOverload),
    };
    Ok(Val::Authz(next, Rc::new(with(name, part))))
}
