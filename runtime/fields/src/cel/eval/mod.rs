//! Evaluates a syntax tree.

mod comprehension;

use std::cell::Cell;

use serde_json::Value;

use super::compare::equal;
use super::library::authz;
use super::meter::{Error, EvalResult, Meter, failed, overflow};
use super::syntax::{Entry, Expr, Kind, Literal, Operator};
use super::value::{Entries, Map, Val, insert};
use super::{library, operators};
use crate::budget::shortened;
use crate::pattern::Syntax;

const TYPES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];
/// Kubernetes' costs of making one.
const LIST_COST: usize = 10;
const MAP_COST: usize = 30;

pub(super) fn evaluate<'a>(
    expr: &'a Expr,
    variables: &[(&'a str, Val<'a>)],
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    evaluate_in(expr, variables, &Scope::default(), meter)
}

pub(super) fn evaluate_in<'a>(
    expr: &'a Expr,
    variables: &[(&'a str, Val<'a>)],
    scope: &Scope<'a>,
    meter: &mut Meter,
) -> EvalResult<Val<'a>> {
    Evaluator {
        variables: variables.to_vec(),
        scope,
        meter,
    }
    .eval(expr)
}

/// What an admission policy has beyond plain variables.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub(super) composited: Vec<Composited<'a>>,
    pub(super) authorizer: Option<&'a dyn Fn(&Value) -> bool>,
}

/// `variables.NAME`.
pub(super) struct Composited<'a> {
    pub(super) name: &'a str,
    pub(super) result: EvalResult<Val<'a>>,
    pub(super) is_used: Cell<bool>,
}

struct Evaluator<'a, 'm> {
    /// The innermost last.
    variables: Vec<(&'a str, Val<'a>)>,
    scope: &'m Scope<'a>,
    meter: &'m mut Meter,
}

impl<'a> Evaluator<'a, '_> {
    /// Only dispatches, so that its stack frame is small.
    fn eval(&mut self, expr: &'a Expr) -> EvalResult<Val<'a>> {
        self.meter.step(1)?;
        match &*expr.kind {
            Kind::Literal(literal) => self.literal(literal),
            Kind::Name(name) => self.variable(name),
            Kind::Select {
                operand,
                field,
                optional,
            } => self.select(operand, field, *optional),
            Kind::Has { operand, field } => self.has(operand, field),
            Kind::Index {
                operand,
                index,
                optional,
            } => self.index(operand, index, *optional),
            Kind::Call {
                name, arguments, ..
            } => self.call(expr, name, arguments),
            Kind::Not(operand) => self.not(operand),
            Kind::Negate(operand) => self.negate(operand),
            Kind::Chain(first, rest) => self.chain(first, rest),
            Kind::And(terms) => self.logic(terms, false),
            Kind::Or(terms) => self.logic(terms, true),
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Comprehension(comprehension) => self.comprehension(comprehension),
        }
    }

    fn test(&mut self, expr: &'a Expr) -> EvalResult<bool> {
        self.eval(expr)?.as_bool()
    }

    fn literal(&mut self, literal: &'a Literal) -> EvalResult<Val<'a>> {
        Ok(match literal {
            Literal::Null => Val::Null,
            Literal::Bool(flag) => Val::Bool(*flag),
            Literal::Int(number) => Val::Int(*number),
            Literal::Uint(number) => Val::Uint(*number),
            Literal::Double(number) => Val::Double(*number),
            Literal::String(text) => Val::borrowed(text),
            Literal::Bytes(bytes) => self
                .meter
                .allocate_bytes(bytes.len())
                .map(|()| Val::Bytes(bytes[..].into()))?,
        })
    }

    fn variable(&mut self, name: &str) -> EvalResult<Val<'a>> {
        self.meter.scan(self.variables.len() * (name.len() + 4))?;
        match self
            .variables
            .iter()
            .rev()
            .find(|(known, _)| *known == name)
        {
            Some((_, value)) => self.meter.charge(1).map(|()| value.clone()),
            None => named_type(name)
                .ok_or_else(|| failed(format!("there is no variable {}", shortened(name, 64)))),
        }
    }

    fn select(&mut self, operand: &'a Expr, field: &'a str, optional: bool) -> EvalResult<Val<'a>> {
        if let Some(value) = self.composited(operand, field) {
            return if optional {
                Val::optional(Some(value?))
            } else {
                value
            };
        }
        match qualified_type(operand, field) {
            Some(named) => Ok(named),
            None => self
                .eval(operand)
                .and_then(|operand| self.look_up(operand, &Val::borrowed(field), optional)),
        }
    }

    fn composited(&mut self, operand: &Expr, name: &str) -> Option<EvalResult<Val<'a>>> {
        let all = &self.scope.composited;
        let is_hidden = || {
            self.variables
                .iter()
                .any(|(known, _)| *known == "variables")
        };
        if operand.name() != Some("variables") || is_hidden() {
            return None;
        }
        let variable = all.iter().rev().find(|variable| variable.name == name)?;
        variable.is_used.set(true);
        let paid = self
            .meter
            .step(all.len() / 8)
            .and_then(|()| self.meter.charge(2));
        Some(paid.and_then(|()| variable.result.clone()))
    }

    fn index(&mut self, operand: &'a Expr, index: &'a Expr, optional: bool) -> EvalResult<Val<'a>> {
        let (operand, index) = (self.eval(operand)?, self.eval(index)?);
        self.look_up(operand, &index, optional)
    }

    /// What is looked up in an optional is optional too.
    fn look_up(&mut self, within: Val<'a>, key: &Val<'a>, optional: bool) -> EvalResult<Val<'a>> {
        self.meter.charge(1)?;
        let (within, optional) = match within {
            Val::Optional(None) => return Ok(within),
            Val::Optional(Some(inner)) => (inner.content.clone(), true),
            plain => (plain, optional),
        };
        let found = match &within {
            Val::Map(map) if optional => map.get_if_set(key, self.meter)?,
            Val::Map(map) => map.get(key, self.meter)?,
            Val::List(list) => {
                let index = usize::try_from(key.whole().ok_or(Error::NoOverload)?).ok();
                index
                    .filter(|index| *index < list.len())
                    .map(|index| list.get(index, self.meter))
                    .transpose()?
            }
            Val::Authz(_, held) if matches!(key, Val::String(name) if &**name == "requestResource") => {
                Some(authz::request_resource(held)?)
            }
            _ => None,
        };
        match (found, key) {
            (found, _) if optional => Val::optional(found),
            (Some(found), _) => Ok(found),
            // Stored rules may count on an embedded resource to have metadata.
            (None, Val::String(name))
                if &**name == "metadata"
                    && matches!(within, Val::Map(Map::Json(_, schema)) if schema.is_embedded_resource) =>
            {
                Val::map(Entries::new())
            }
            (None, Val::String(name)) => {
                Err(failed(format!("no such key: {}", shortened(name, 64))))
            }
            (None, _) => {
                let what = if matches!(within, Val::List(_)) {
                    "index out of bounds"
                } else {
                    "no such key"
                };
                Err(failed(format!(
                    "{what}: {}",
                    key.whole().unwrap_or_default()
                )))
            }
        }
    }

    fn has(&mut self, operand: &'a Expr, field: &'a str) -> EvalResult<Val<'a>> {
        if let Some(value) = self.composited(operand, field) {
            return value.map(|_| Val::Bool(true));
        }
        let within = match self.eval(operand)? {
            Val::Optional(Some(inner)) => inner.content.clone(),
            other => other,
        };
        let Val::Map(map) = within else {
            return Ok(Val::Bool(false));
        };
        Ok(Val::Bool(
            map.get_if_set(&Val::borrowed(field), self.meter)?.is_some(),
        ))
    }

    fn call(&mut self, call: &'a Expr, name: &str, arguments: &'a [Expr]) -> EvalResult<Val<'a>> {
        if let ("or" | "orValue", [optional, otherwise]) = (name, arguments) {
            return self.or_else(optional, otherwise, name == "orValue");
        }
        let mut values = Vec::new();
        for argument in arguments {
            values.push(self.eval(argument)?);
        }
        if let ([Val::Authz(stage, held), rest @ ..], Some(ask)) = (&*values, self.scope.authorizer)
        {
            return authz::call(name, (stage, held), rest, ask, self.meter);
        }
        self.meter.syntax = if call.constant_pattern().is_some() {
            Syntax::GoOrRust
        } else {
            Syntax::Go
        };
        library::call(name, &values, self.meter)
    }

    fn or_else(
        &mut self,
        optional: &'a Expr,
        otherwise: &'a Expr,
        unwraps: bool,
    ) -> EvalResult<Val<'a>> {
        match self.eval(optional)? {
            Val::Optional(None) => self.eval(otherwise),
            Val::Optional(Some(inner)) if unwraps => Ok(inner.content.clone()),
            present @ Val::Optional(_) => Ok(present),
            _ => Err(Error::NoOverload),
        }
    }

    fn not(&mut self, operand: &'a Expr) -> EvalResult<Val<'a>> {
        self.meter.charge(1)?;
        Ok(Val::Bool(!self.test(operand)?))
    }

    fn negate(&mut self, operand: &'a Expr) -> EvalResult<Val<'a>> {
        self.meter.charge(1)?;
        match self.eval(operand)? {
            Val::Int(number) => number.checked_neg().map(Val::Int).ok_or_else(overflow),
            Val::Double(number) => Ok(Val::Double(-number)),
            Val::Duration(nanos) => nanos.checked_neg().map(Val::Duration).ok_or_else(overflow),
            _ => Err(Error::NoOverload),
        }
    }

    fn chain(&mut self, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> EvalResult<Val<'a>> {
        let mut value = self.eval(first)?;
        for (operator, next) in rest {
            value = match (operator, &*next.kind) {
                (Operator::In, Kind::List(items)) if items.iter().all(is_constant) => {
                    self.is_among(&value, items)
                }
                _ => self
                    .eval(next)
                    .and_then(|next| operators::apply(*operator, &value, &next, self.meter)),
            }?;
        }
        Ok(value)
    }

    /// Kubernetes makes a set of the constants beforehand, and charges nothing for the search.
    fn is_among(&mut self, wanted: &Val<'a>, constants: &'a [Entry]) -> EvalResult<Val<'a>> {
        self.meter.step(constants.len() / 8)?;
        for constant in constants
            .iter()
            .filter_map(|constant| constant.value.literal())
        {
            if equal(wanted, &self.literal(constant)?, self.meter)? {
                return Ok(Val::Bool(true));
            }
        }
        Ok(Val::Bool(false))
    }

    fn logic(&mut self, terms: &'a [Expr], decisive: bool) -> EvalResult<Val<'a>> {
        let mut verdict = Verdict {
            decisive,
            error: None,
        };
        for term in terms {
            if verdict.is_decided_by(self.test(term), self.meter)? {
                return Ok(Val::Bool(decisive));
            }
        }
        verdict.undecided()
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> EvalResult<Val<'a>> {
        let chosen = if self.test(condition)? {
            then
        } else {
            otherwise
        };
        self.eval(chosen)
    }

    fn entry(&mut self, entry: &'a Entry) -> EvalResult<Option<Val<'a>>> {
        let value = self.eval(&entry.value)?;
        if entry.optional {
            value.into_option()
        } else {
            Ok(Some(value))
        }
    }

    fn list(&mut self, entries: &'a [Entry]) -> EvalResult<Val<'a>> {
        self.meter.allocate_items(1 + entries.len())?;
        self.meter.charge(if entries.iter().all(is_constant) {
            0
        } else {
            LIST_COST
        })?;
        let mut items = Vec::with_capacity(entries.len());
        for entry in entries {
            items.extend(self.entry(entry)?);
        }
        Val::list(items)
    }

    fn map(&mut self, entries: &'a [(Expr, Entry)]) -> EvalResult<Val<'a>> {
        self.meter.step(entries.len())?;
        let are_constant = entries
            .iter()
            .all(|(key, entry)| key.literal().is_some() && is_constant(entry));
        self.meter.charge(if are_constant { 0 } else { MAP_COST })?;
        let mut map = Entries::new();
        for (key, entry) in entries {
            if let (key, Some(value)) = (self.eval(key)?, self.entry(entry)?) {
                insert(&mut map, key, value, self.meter)?;
            }
        }
        Val::map(map)
    }
}

/// The state of `&&`, `||`, `all` or `exists`, where one decisive term outweighs the errors of the
/// others.
struct Verdict {
    decisive: bool,
    error: Option<Error>,
}

impl Verdict {
    fn is_decided_by(&mut self, term: EvalResult<bool>, meter: &mut Meter) -> EvalResult<bool> {
        match term {
            Ok(term) => Ok(term == self.decisive),
            Err(Error::Exhausted) => Err(Error::Exhausted),
            Err(error) => {
                self.error.get_or_insert(error);
                meter.step(8).map(|()| false)
            }
        }
    }

    fn undecided(self) -> EvalResult<Val<'static>> {
        self.error.map_or(Ok(Val::Bool(!self.decisive)), Err)
    }
}

fn is_constant(entry: &Entry) -> bool {
    !entry.optional && entry.value.literal().is_some()
}

fn named_type(name: &str) -> Option<Val<'static>> {
    TYPES
        .into_iter()
        .find(|known| *known == name)
        .map(Val::Type)
}

fn qualified_type(operand: &Expr, last: &str) -> Option<Val<'static>> {
    match (&*operand.kind, last) {
        (Kind::Name(first), "IP" | "CIDR") if first == "net" => named_type(&format!("net.{last}")),
        (Kind::Select { operand, field, .. }, "Duration" | "Timestamp") if field == "protobuf" => {
            named_type(&format!("google.protobuf.{last}"))
                .filter(|_| operand.name() == Some("google"))
        }
        _ => None,
    }
}
