//! One entry of `x-kubernetes-validations`.

use serde_json::Value;
use trimtab_core::resource::{Violation, ViolationKind};

use super::eval::evaluate;
use super::meter::{Error, EvalResult, Meter};
use super::parser::{Fault, parse};
use super::schema::Schema;
use super::syntax::{Expr, Kind, Literal, Macro};
use super::value::Val;
use crate::budget::shortened;
use crate::field_path;
use crate::path::Path;
use crate::wording::NO_FIELD;

/// Kubernetes' limit on what a `messageExpression` gives.
const MAX_MESSAGE: usize = 5 * 1024;

pub(super) struct Rule {
    expr: Expr,
    pub(super) old_self: OldSelf,
    /// The paths below `self` and `oldSelf` that it reads.
    pub(super) reads: Vec<Vec<String>>,
    /// What a message calls it.
    pub(super) name: String,
    message: String,
    message_expression: Option<Expr>,
    reason: ViolationKind,
    field_path: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OldSelf {
    Unused,
    /// The rule applies only if there is an old value.
    Required,
    Optional,
    /// A stored rule with `optionalOldSelf` may expect the plain value, or null.
    Nullable,
}

impl Rule {
    /// `None` for one that is too deep to be run. Only a definition that was stored without that
    /// limit has one.
    pub(super) fn new(entry: &Value, schema: &Value) -> Result<Option<Self>, String> {
        let text = |key: &str| {
            entry[key]
                .as_str()
                .map(str::trim)
                .filter(|text| !text.is_empty())
        };
        let compile = |source: &str| match parse(source) {
            Ok(expr) => Ok(Some(expr)),
            Err(fault @ Fault::TooDeep) => {
                tracing::warn!(
                    "the CEL expression {:?} is not run: {fault}",
                    shortened(source, 256)
                );
                Ok(None)
            }
            Err(fault) => Err(format!(
                "the rule {:?} does not compile: {fault}",
                shortened(source, 256)
            )),
        };
        let source = text("rule").unwrap_or_default();
        let Some(expr) = compile(source)? else {
            return Ok(None);
        };
        let mut reads = Vec::new();
        find_reads(&expr, &mut reads);
        let name = shortened(text("message").unwrap_or(source), MAX_MESSAGE);
        Ok(Some(Self {
            old_self: old_self(&expr, entry["optionalOldSelf"] == true),
            expr,
            reads,
            message: if text("message").is_some() {
                name.clone()
            } else {
                format!("failed rule: {name}")
            },
            name,
            message_expression: text("messageExpression")
                .map(compile)
                .transpose()?
                .flatten(),
            reason: text("reason").map_or(ViolationKind::Invalid, ViolationKind::from_reason),
            field_path: shortened(
                &normalized(text("fieldPath").unwrap_or_default(), schema),
                MAX_MESSAGE,
            ),
        }))
    }

    /// Fails only if the meter runs out.
    pub(super) fn violation<'a>(
        &'a self,
        value: &'a Value,
        old: Option<&'a Value>,
        schema: &'a Schema,
        path: &Path<'_>,
        meter: &mut Meter,
    ) -> EvalResult<Option<Violation>> {
        let old =
            old.filter(|_| self.old_self != OldSelf::Unused || self.message_expression.is_some());
        let old = old
            .map(|old| Val::from_json(old, schema, meter))
            .transpose()?;
        let old = if self.old_self == OldSelf::Optional {
            Val::optional(old)?
        } else {
            old.unwrap_or(Val::Null)
        };
        let variables = [
            ("oldSelf", old),
            ("self", Val::from_json(value, schema, meter)?),
        ];
        let why = match evaluate(&self.expr, &variables, meter) {
            Ok(Val::Bool(true)) => return Ok(None),
            Ok(Val::Bool(false)) => {
                let message = match self.reason {
                    ViolationKind::Forbidden | ViolationKind::Required => {
                        self.message(&variables, meter)
                    }
                    ViolationKind::Duplicate => format!("{:?}", schema.type_name),
                    _ => format!(
                        "{:?}: {}",
                        schema.type_name,
                        self.message(&variables, meter)
                    ),
                };
                return Ok(Some(Violation::new(
                    self.reason,
                    field(path, &self.field_path),
                    message,
                )));
            }
            Ok(other) => format!("the result is a {}, not a bool,", other.type_name()),
            Err(Error::Failed(why)) => why,
            Err(Error::NoOverload) => "no such overload".to_owned(),
            Err(Error::Exhausted) => return Err(Error::Exhausted),
        };
        let why = match why.starts_with("no such overload") {
            true => format!(
                "'{why}': call arguments did not match a supported operator, function or macro signature for"
            ),
            false => format!("{why} evaluating"),
        };
        Ok(Some(invalid(
            schema,
            path,
            &format!("{why} rule: {}", self.name),
        )))
    }

    fn message<'a>(&'a self, variables: &[(&'a str, Val<'a>)], meter: &mut Meter) -> String {
        let is_fit = |text: &str| (1..=MAX_MESSAGE).contains(&text.len()) && !text.contains('\n');
        match self
            .message_expression
            .as_ref()
            .map(|expr| evaluate(expr, variables, meter))
        {
            Some(Ok(Val::String(text))) if is_fit(text.trim()) => text.trim().to_owned(),
            _ => self.message.clone(),
        }
    }
}

pub(super) fn invalid(schema: &Schema, path: &Path<'_>, why: &str) -> Violation {
    Violation::new(
        ViolationKind::Invalid,
        field(path, ""),
        format_args!("{:?}: {why}", schema.type_name),
    )
}

fn field(path: &Path<'_>, below: &str) -> String {
    match (path, below) {
        (Path::Root, "") => NO_FIELD.to_owned(),
        (Path::Root, _) => below.to_owned(),
        (_, "") => format!("{path:#}"),
        _ => format!("{path:#}.{below}"),
    }
}

/// A `fieldPath` as an error writes it. That of a stored rule need not be in the schema.
fn normalized(path: &str, schema: &Value) -> String {
    let as_written = |_| {
        path.replace("['", "[")
            .replace("']", "]")
            .trim_start_matches('.')
            .to_owned()
    };
    field_path::resolve(path, schema, true).map_or_else(as_written, |(path, _)| path)
}

fn old_self(rule: &Expr, is_optional: bool) -> OldSelf {
    let is_old_self = |expr: &Expr| expr.name() == Some("oldSelf");
    let is_null = |expr: &Expr| expr.literal() == Some(&Literal::Null);
    let compares_with_null = |expr: &Expr| {
        let Kind::Chain(..) = *expr.kind else {
            return false;
        };
        let sides = expr.kind.children();
        sides.iter().copied().any(is_old_self) && sides.into_iter().any(is_null)
    };
    let handles_optionals = |expr: &Expr| match &*expr.kind {
        Kind::Call { name, .. } => {
            name.starts_with("optional.")
                || matches!(&**name, "hasValue" | "value" | "or" | "orValue")
        }
        Kind::Select { optional, .. } | Kind::Index { optional, .. } => *optional,
        Kind::List(items) => items.iter().any(|item| item.optional),
        Kind::Map(entries) => entries.iter().any(|(_, entry)| entry.optional),
        Kind::Comprehension(it) => matches!(it.form, Macro::OptMap | Macro::OptFlatMap),
        _ => false,
    };
    match is_optional {
        _ if !rule.descendants().any(is_old_self) => OldSelf::Unused,
        false => OldSelf::Required,
        true if rule.descendants().any(handles_optionals)
            && !rule.descendants().any(compares_with_null) =>
        {
            OldSelf::Optional
        }
        true => OldSelf::Nullable,
    }
}

fn find_reads(expr: &Expr, reads: &mut Vec<Vec<String>>) {
    let (mut start, mut path) = (expr, Vec::new());
    while let Kind::Select { operand, field, .. } | Kind::Has { operand, field } = &*start.kind {
        path.push(field.clone());
        start = operand;
    }
    match start.name() {
        Some("self" | "oldSelf") => reads.push(path.into_iter().rev().collect()),
        _ => start
            .kind
            .children()
            .into_iter()
            .for_each(|child| find_reads(child, reads)),
    }
}
