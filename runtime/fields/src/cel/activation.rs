//! Expressions over values without a schema, as admission policies and match conditions have them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::eval::{Composited, Scope, evaluate_in};
use super::library::authz;
use super::meter::{CALL_COST, CALL_STEPS, Error, EvalResult, Meter, TOTAL_COST, failed};
use super::schema::UNKNOWN;
use super::syntax::{Expr, Kind};
use super::validate::OUT_OF_BUDGET;
use super::value::Val;
use crate::budget::{Budget, Exhausted, quick_or_in_full, shortened};

/// A parsed expression. It is cheap to clone.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    expr: Expr,
    /// The names that it has after `variables.`.
    uses: BTreeSet<String>,
}

impl Expression {
    /// Checks only the syntax and the length.
    pub fn compile(source: &str) -> Result<Self, String> {
        let expr = super::parse_new(source)?;
        let used = |expr: &Expr| match &*expr.kind {
            Kind::Select { operand, field, .. } | Kind::Has { operand, field } => {
                (operand.name() == Some("variables")).then(|| field.clone())
            }
            _ => None,
        };
        let uses = expr.descendants().filter_map(used).collect();
        Ok(Self(Arc::new(Parsed { expr, uses })))
    }
}

/// What the expressions of one binding may still spend on one request.
#[derive(Clone)]
pub struct Cost {
    cost: Budget,
    steps: Budget,
    /// Kubernetes computes a variable once, so it is paid for once.
    paid: BTreeSet<String>,
}

impl Default for Cost {
    fn default() -> Self {
        Self {
            cost: Budget(TOTAL_COST),
            steps: Budget::default(),
            paid: BTreeSet::new(),
        }
    }
}

/// What an expression can see.
pub struct Activation<'a> {
    pub values: &'a [(&'a str, &'a Value)],
    /// `variables.NAME`. Each may use those before it, and its error counts only if it is used.
    pub variables: &'a [(String, Expression)],
    /// Gets `verb`, and any of `group`, `resource`, `subresource`, `namespace`, `name`, `path` and
    /// `serviceAccount`. It may be asked the same twice.
    pub authorizer: Option<&'a dyn Fn(&Value) -> bool>,
}

impl Activation<'_> {
    pub fn evaluate(&self, expression: &Expression, budget: &mut Cost) -> Result<Value, String> {
        let run = |steps: Budget| {
            let given = steps.0.min(budget.steps.0).min(CALL_STEPS);
            let (mut left, mut meter) = (budget.clone(), Meter::new(Budget(0), Budget(given)));
            let result = self.run(expression, &mut left, &mut meter);
            left.steps.0 -= given - meter.steps.0;
            (result, left, meter.steps.0 > 0)
        };
        let (result, left, _) = quick_or_in_full(
            |steps| Some(run(steps)).filter(|it| it.2).ok_or(Exhausted),
            run,
        );
        *budget = left;
        result.map_err(|error| match error {
            Error::Failed(why) => why,
            Error::NoOverload => "no such overload".to_owned(),
            Error::Exhausted if budget.cost.0 == 0 || budget.steps.0 == 0 => {
                OUT_OF_BUDGET.to_owned()
            }
            Error::Exhausted => "operation cancelled: actual cost limit exceeded".to_owned(),
        })
    }

    fn run(
        &self,
        expression: &Expression,
        left: &mut Cost,
        meter: &mut Meter,
    ) -> EvalResult<Value> {
        let mut values = Vec::new();
        for (name, value) in self.values {
            values.push((*name, Val::from_json(value, &UNKNOWN, meter)?));
        }
        let request = self.values.iter().find(|(name, _)| *name == "request");
        let mut scope = Scope {
            composited: Vec::new(),
            authorizer: self.authorizer,
        };
        if self.authorizer.is_some() {
            values.push((
                "authorizer",
                authz::authorizer(request.map(|(_, request)| *request)),
            ));
        }
        // They are computed beforehand, as a long chain of them would otherwise exhaust the stack.
        let mut costs = Vec::new();
        for (name, variable) in self.needed_by(expression) {
            meter.cost = Budget(CALL_COST);
            let result = evaluate_in(&variable.0.expr, &values, &scope, meter).map_err(|error| {
                let why = match error {
                    Error::Failed(why) => shortened(&why, 1024),
                    Error::NoOverload => "no such overload".to_owned(),
                    Error::Exhausted => return Error::Exhausted,
                };
                failed(format!(
                    "composited variable {name:?} fails to evaluate: {why}"
                ))
            });
            costs.push(CALL_COST - meter.cost.0);
            scope.composited.push(Composited {
                name,
                result,
                is_used: Cell::new(false),
            });
        }
        let given = left.cost.0.min(CALL_COST);
        meter.cost = Budget(given);
        let result = evaluate_in(&expression.0.expr, &values, &scope, meter);
        left.cost.0 -= given - meter.cost.0;
        for (variable, cost) in scope.composited.iter().zip(costs) {
            if variable.is_used.get() && left.paid.insert(variable.name.to_owned()) {
                left.cost.spend(cost as usize)?;
            }
        }
        to_json(&result?, meter)
    }

    /// The variables that an expression names, directly or not, in their order.
    fn needed_by(&self, expression: &Expression) -> Vec<&(String, Expression)> {
        let (mut names, mut needed) = (BTreeSet::from_iter(&expression.0.uses), Vec::new());
        for entry @ (name, variable) in self.variables.iter().rev() {
            if names.contains(name) {
                names.extend(&variable.0.uses);
                needed.push(entry);
            }
        }
        needed.reverse();
        needed
    }
}

fn to_json(value: &Val<'_>, meter: &mut Meter) -> EvalResult<Value> {
    meter.allocate_bytes(32 + value.bytes())?;
    Ok(match value {
        Val::Null | Val::Optional(None) => Value::Null,
        Val::Optional(Some(inner)) => to_json(&inner.content, meter)?,
        Val::Bool(flag) => (*flag).into(),
        Val::Int(number) => (*number).into(),
        Val::Uint(number) => (*number).into(),
        Val::Double(number) => (*number).into(),
        Val::String(text) => (&**text).into(),
        Val::List(list) => {
            let items = list.items(meter)?;
            items
                .iter()
                .map(|item| to_json(item, meter))
                .collect::<EvalResult<_>>()?
        }
        Val::Map(map) => {
            let mut fields = serde_json::Map::new();
            for key in map.keys() {
                let value = to_json(&map.value_of(&key, meter)?, meter)?;
                match to_json(&key, meter)? {
                    Value::String(key) => fields.insert(key, value),
                    other => fields.insert(other.to_string(), value),
                };
            }
            fields.into()
        }
        other => {
            return Err(failed(format!(
                "a {} has no form in JSON",
                other.type_name()
            )));
        }
    })
}
