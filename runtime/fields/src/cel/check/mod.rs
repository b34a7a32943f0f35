//! What Kubernetes checks when an expression is written: its types, and the most that it may cost.
//!
//! The evaluator knows nothing of this, so what is stored runs whether it would pass or not.

mod admission;
mod comprehension;
mod cost;
mod declared;
mod literals;
mod overloads;
mod size;
mod types;
mod walk;

use std::rc::Rc;

pub use self::admission::check_admission_expression;
pub(crate) use self::declared::Declared;
use self::types::Type;
use self::walk::Checker;
use super::lexer::{Token, tokens};
use super::syntax::{Expr, Kind};
use crate::budget::{Budget, shortened};

/// For one expression. The longest that is allowed takes about half as many.
const STEPS: u64 = 20_000_000;

pub(crate) struct Environment<'a> {
    variables: Vec<(&'a str, Type)>,
    /// Where the sizes of values come from.
    root: Rc<Declared>,
}

impl Environment<'_> {
    pub(crate) fn of_rule(root: &Rc<Declared>, is_old_self_optional: bool) -> Self {
        let of = root.of.clone();
        let old = if is_old_self_optional {
            Type::optional(of.clone())
        } else {
            of.clone()
        };
        Self {
            variables: vec![("self", of), ("oldSelf", old)],
            root: root.clone(),
        }
    }
}

pub(crate) struct Compiled {
    result: Type,
    /// It uses `variables`, whose types are not known.
    is_open: bool,
    pub(crate) cost: u64,
    pub(crate) uses_old_self: bool,
}

impl Compiled {
    pub(crate) fn is_a(&self, name: &str) -> bool {
        self.result.name() == name || (self.is_open && self.result == Type::Dyn)
    }
}

pub(crate) enum Refusal {
    Compilation(String),
    Instantiation(String),
}

pub(crate) fn compile(
    source: &str,
    environment: Environment<'_>,
    budget: &mut Budget,
) -> Result<Compiled, Refusal> {
    let expr = super::parse_new(source)
        .map_err(|why| Refusal::Compilation(format!("ERROR: <input>: Syntax error: {why}")))?;
    let has_variables = environment
        .variables
        .iter()
        .any(|(name, _)| *name == "variables");
    let is_open = has_variables && expr.descendants().any(|it| it.name() == Some("variables"));
    let (given, mut checked) = (budget.0.min(STEPS), Vec::new());
    let mut checker = Checker::new(environment.variables, environment.root, Budget(given));
    checker.errors.extend(stricter_syntax(source, &expr));
    checker.check(&expr, &mut checked);
    if checker.errors.is_empty() && !is_open {
        checker.check_alike();
    }
    let (late, result) = (
        checker.check_constants(&expr),
        checker.unifier.settled(&checked[0].of),
    );
    budget.0 -= given - checker.unifier.steps.0;
    if checker.unifier.steps.0 == 0 {
        let why = "checking its types takes too long; simplify it, or have fewer rules";
        return Err(Refusal::Compilation(why.to_owned()));
    }
    checker.errors.sort_by_key(|(at, _)| *at);
    let errors: Vec<_> = checker
        .errors
        .iter()
        .map(|(at, message)| pointing(source, *at, message))
        .collect();
    match late {
        _ if !errors.is_empty() => Err(Refusal::Compilation(errors.join("\n"))),
        Some(why) => Err(Refusal::Instantiation(why)),
        None => Ok(Compiled {
            result,
            is_open,
            cost: checked[0].cost,
            uses_old_self: checker.uses_old_self,
        }),
    }
}

/// What the parser lets pass for the sake of stored rules.
fn stricter_syntax(source: &str, expr: &Expr) -> Option<(usize, String)> {
    let tokens = tokens(source).ok()?;
    let misplaced = tokens.windows(3).find_map(|three| match three {
        [_, (at, Token::Quoted(_)), _] => Some((*at, "unsupported syntax: '`'")),
        [(at, Token::Sign(",")), (_, Token::Sign(")")), _] => {
            Some((*at, "Syntax error: an argument is missing"))
        }
        [
            (at, Token::Sign("!")),
            (_, Token::Sign("-")),
            (_, Token::Word(_) | Token::Sign(_)),
        ] => Some((*at, "Syntax error: put brackets between ! and -")),
        _ => None,
    });
    let tests_optional =
        |it: &&Expr| matches!(*it.kind, Kind::Has { .. }) && source[it.at..].starts_with(".?");
    let has = || {
        expr.descendants()
            .find(tests_optional)
            .map(|it| (it.at, "invalid argument to has() macro"))
    };
    misplaced.or_else(has).map(|(at, why)| (at, why.to_owned()))
}

/// An error with its line, as Kubernetes writes it.
fn pointing(source: &str, at: usize, message: &str) -> String {
    let start = source[..at].rfind('\n').map_or(0, |end| end + 1);
    let (row, column) = (
        source[..start].matches('\n').count() + 1,
        source[start..at].chars().count(),
    );
    let line = shortened(source[start..].lines().next().unwrap_or_default(), 256);
    let dots = ".".repeat(column.min(256));
    format!(
        "ERROR: <input>:{row}:{}: {message}\n | {line}\n | {dots}^",
        column + 1
    )
}
