//! What Kubernetes checks of the values that an expression writes out.

use super::types::Type;
use super::walk::Checker;
use crate::budget::Budget;
use crate::cel::eval::evaluate;
use crate::cel::meter::{Error, Meter};
use crate::cel::syntax::{Expr, Kind, Literal};
use crate::pattern::check_pattern;

const CONVERSIONS: [&str; 8] = [
    "bool",
    "bytes",
    "double",
    "duration",
    "int",
    "string",
    "timestamp",
    "uint",
];

impl Checker<'_> {
    /// The items of a list, and the keys and values of a map, have one type.
    pub(super) fn check_alike(&mut self) {
        for parts in std::mem::take(&mut self.alike) {
            let types: Vec<_> = parts
                .iter()
                .map(|(at, of)| (*at, self.unifier.settled(of)))
                .collect();
            if let Some((at, other)) = types.iter().find(|(_, of)| !is_alike(of, &types[0].1)) {
                self.mismatch(*at, &types[0].1, other);
            }
        }
    }

    /// Holds `'...'.format([...])` to its clauses, right after the list has been checked.
    pub(super) fn check_format(&mut self, expr: &Expr) {
        let Kind::Call {
            name,
            arguments,
            is_method: true,
        } = &*expr.kind
        else {
            return;
        };
        if let ("format", [template, list]) = (name.as_str(), &**arguments)
            && let (Some(Literal::String(template)), Kind::List(items)) =
                (template.literal(), &*list.kind)
            && let Err(why) = fits_template(template, &std::mem::take(&mut self.format_arguments))
                .and_then(|()| {
                    if items.iter().any(|item| has_optional(&item.value)) {
                        fits_clause('s', "optional_type")
                    } else {
                        Ok(())
                    }
                })
        {
            self.error(expr.at, why);
        }
    }

    /// Patterns and conversions of constants, which Kubernetes prepares beforehand. Gives a fault
    /// that it finds only after the compilation.
    pub(super) fn check_constants(&mut self, whole: &Expr) -> Option<String> {
        let mut late = None;
        for expr in whole.descendants() {
            if let Kind::Index { index, .. } = &*expr.kind
                && is_constant_but_no_key(index)
            {
                late.get_or_insert_with(|| "invalid qualifier type".to_owned());
            }
            let Kind::Call {
                name,
                arguments,
                is_method,
            } = &*expr.kind
            else {
                continue;
            };
            let fault = match (expr.constant_pattern(), &**arguments) {
                (Some(pattern), _) => check_pattern(pattern).err(),
                (_, [argument])
                    if CONVERSIONS.contains(&name.as_str()) && is_constant(argument) =>
                {
                    self.fault_of_constant(expr)
                }
                _ => None,
            };
            let is_early = matches!(name.as_str(), "duration" | "timestamp")
                || (name == "matches" && *is_method);
            match (
                fault,
                arguments
                    .last()
                    .filter(|last| is_early && last.literal().is_some()),
            ) {
                (Some(why), Some(last)) => {
                    drop(self.error(last.at, format_args!("invalid {name} argument; {why}")))
                }
                (fault, _) => late = late.or(fault),
            }
        }
        late
    }

    fn fault_of_constant(&mut self, expr: &Expr) -> Option<String> {
        let mut meter = Meter::new(Budget::default(), self.unifier.steps);
        let error = evaluate(expr, &[], &mut meter).err();
        self.unifier.steps = meter.steps;
        match error? {
            Error::Failed(why) => Some(why),
            _ => Some("no such overload".to_owned()),
        }
    }
}

fn is_alike(a: &Type, b: &Type) -> bool {
    a == b || (a.name() == "type" && b.name() == "type")
}

fn is_constant(expr: &Expr) -> bool {
    match &*expr.kind {
        Kind::Literal(_) => true,
        Kind::Call {
            name, arguments, ..
        } if CONVERSIONS.contains(&name.as_str()) => {
            matches!(&**arguments, [argument] if is_constant(argument))
        }
        _ => false,
    }
}

fn is_constant_but_no_key(expr: &Expr) -> bool {
    match &*expr.kind {
        Kind::Literal(literal) => matches!(literal, Literal::Null | Literal::Bytes(_)),
        Kind::List(_) | Kind::Map(_) => expr
            .kind
            .children()
            .into_iter()
            .all(|part| is_constant(part) || is_constant_but_no_key(part)),
        _ => false,
    }
}

/// Whether a literal has an entry with `?`, which Kubernetes takes for an optional when it formats.
fn has_optional(expr: &Expr) -> bool {
    let entries: Vec<_> = match &*expr.kind {
        Kind::List(items) => items.iter().collect(),
        Kind::Map(entries) => entries.iter().map(|(_, entry)| entry).collect(),
        _ => Vec::new(),
    };
    entries
        .iter()
        .any(|entry| entry.optional || has_optional(&entry.value))
}

fn fits_template(mut template: &str, arguments: &[Type]) -> Result<(), String> {
    let mut used = 0;
    while let Some((_, clause)) = template.split_once('%') {
        if let Some(rest) = clause.strip_prefix('%') {
            template = rest;
            continue;
        }
        let given = arguments
            .get(used)
            .ok_or_else(|| format!("index {used} out of range"))?;
        let digits = clause
            .strip_prefix('.')
            .filter(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        let mut rest = digits
            .map_or(clause, |it| {
                it.trim_start_matches(|it: char| it.is_ascii_digit())
            })
            .chars();
        fits_clause(rest.next().ok_or("unexpected end of string")?, given.name())?;
        (template, used) = (rest.as_str(), used + 1);
    }
    match arguments.len() {
        given if given > used => Err(format!(
            "too many arguments supplied to string.format (expected {used}, got {given})"
        )),
        _ => Ok(()),
    }
}

fn fits_clause(verb: char, given: &str) -> Result<(), String> {
    let (taken, rule) = match verb {
        's' => (
            "bool bytes double duration int list map null_type string timestamp type uint",
            "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, \
             types, durations, and timestamps",
        ),
        'd' => ("int uint", "decimal clause can only be used on integers"),
        'f' => (
            "double string",
            "fixed-point clause can only be used on doubles",
        ),
        'e' => (
            "double string",
            "scientific clause can only be used on doubles",
        ),
        'b' => (
            "bool int uint",
            "only integers and bools can be formatted as binary",
        ),
        'x' | 'X' => (
            "bytes int string uint",
            "only integers, byte buffers, and strings can be formatted as hex",
        ),
        'o' => ("int uint", "octal clause can only be used on integers"),
        _ => {
            return Err(format!(
                "could not parse formatting clause: unrecognized formatting clause \"{verb}\""
            ));
        }
    };
    if matches!(given, "dyn" | "!error!") || taken.split(' ').any(|it| it == given) {
        return Ok(());
    }
    Err(format!(
        "error during formatting: {rule}, was given {given}"
    ))
}
