//! The entries of `x-kubernetes-validations`: their form, their types and their estimated cost.

use std::cell::LazyCell;
use std::rc::Rc;

use serde_json::Value;
use trimtab_core::resource::ViolationKind;

use super::faults::below;
use super::schema::has_unsupported;
use super::{Faults, is_set, items, text};
use crate::cel::check::{Compiled, Declared, Environment, Refusal, compile};
use crate::field_path;
use crate::wording::shown;

const KEYWORD: &str = "x-kubernetes-validations";
const REASONS: [&str; 4] = [
    "FieldValueDuplicate",
    "FieldValueForbidden",
    "FieldValueInvalid",
    "FieldValueRequired",
];
/// Kubernetes' limits on the estimate for one expression, and for all of a schema.
const MAX_COST: u64 = 10_000_000;
const MAX_TOTAL_COST: u64 = 100_000_000;

/// Where in a schema some rules are.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// How often it can occur in an object, if the schema limits that.
    pub(super) repeats: Option<u64>,
    /// The list around it whose items cannot be matched with old ones.
    pub(super) uncorrelatable: Option<&'a str>,
}

/// The estimates of a schema's expressions.
#[derive(Default)]
pub(super) struct Costs {
    total: u64,
    /// The four dearest of those that take a hundredth of the limit.
    dearest: Vec<(u64, String)>,
    /// How many faults the compilation has found.
    pub(super) faults: usize,
}

impl Costs {
    fn add(&mut self, cost: u64, keyword: &str, entry: &Value, at: &str, faults: &mut Faults) {
        let at = below(at, keyword);
        if cost > MAX_COST {
            let why = exceeds(&format!("estimated {keyword} cost"), cost, MAX_COST);
            faults.add_about(
                (keyword, text(&entry[keyword])),
                ViolationKind::Forbidden,
                &at,
                why,
            );
        }
        self.total = self.total.saturating_add(cost);
        if cost >= MAX_TOTAL_COST / 100 {
            self.dearest.insert(
                self.dearest.partition_point(|(other, _)| *other >= cost),
                (cost, at),
            );
            self.dearest.truncate(4);
        }
    }

    pub(super) fn check_total(self, faults: &mut Faults) {
        if self.total <= MAX_TOTAL_COST {
            return;
        }
        let mut add =
            |at: &str, why: &str| faults.add_about("total", ViolationKind::Forbidden, at, why);
        for (_, at) in &self.dearest {
            add(
                at,
                "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema",
            );
        }
        let what = format!("{KEYWORD} estimated rule cost total for entire OpenAPIv3 schema");
        add("", &exceeds(&what, self.total, MAX_TOTAL_COST));
    }
}

fn exceeds(what: &str, cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        factor if factor > 100.0 => "more than 100".to_owned(),
        factor if factor < 1.5 => format!("{factor:.6}"),
        factor => format!("{factor:.1}"),
    };
    format!(
        "{what} exceeds budget by factor of {factor}x (try simplifying the rule, or adding maxItems, \
         maxProperties, and maxLength where arrays, maps, and strings are declared)"
    )
}

fn entries<'a>(schema: &'a Value, at: &str) -> impl Iterator<Item = (String, &'a Value)> {
    let entries = items(&schema[KEYWORD]).iter().enumerate();
    entries.map(move |(index, entry)| (below(at, format_args!("{KEYWORD}[{index}]")), entry))
}

/// All but the expressions themselves.
pub(super) fn check_entries(schema: &Value, at: &str, faults: &mut Faults) {
    let is_unreadable = LazyCell::new(|| has_unsupported(schema));
    for (at, entry) in entries(schema, at) {
        let is_blank = |field: &str| is_set(&entry[field]) && text(&entry[field]).trim().is_empty();
        let has_lines = |field: &str| text(&entry[field]).trim().contains(['\n', '\r']);
        let message = below(&at, "message");
        if text(&entry["rule"]).trim().is_empty() {
            faults.required(&below(&at, "rule"), "rule is not specified");
        } else if is_blank("message") {
            faults.invalid(
                &message,
                &entry["message"],
                "must be non-empty if specified",
            );
        } else if has_lines("message") {
            faults.invalid(&message, &entry["message"], "must not contain line breaks");
        } else if has_lines("rule") && !is_set(&entry["message"]) {
            faults.required(
                &message,
                "message must be specified if rule contains line breaks",
            );
        }
        if is_blank("messageExpression") {
            faults.required(
                &below(&at, "messageExpression"),
                "messageExpression must be non-empty if specified",
            );
        }
        faults.supported(&below(&at, "reason"), &entry["reason"], &REASONS);
        let path = &entry["fieldPath"];
        if is_set(path) && field_path::resolve(text(path), schema, true).is_err() && !*is_unreadable
        {
            faults.invalid(&below(&at, "fieldPath"), path, "must be a valid path");
        }
    }
}

pub(super) fn compile_all(
    schema: &Value,
    at: &str,
    place: Place<'_>,
    costs: &mut Costs,
    faults: &mut Faults,
) {
    if !is_set(&schema[KEYWORD]) {
        return;
    }
    let before = faults.count();
    let declared = Declared::of(schema, at.is_empty(), &mut faults.budget);
    for (entry_at, entry) in entries(schema, at) {
        let Some(declared) = &declared else {
            let why = match faults.budget.0 {
                0 => "checking the rules takes too long; have fewer, or simpler schemas",
                _ => {
                    "internal error: failed to construct type information for x-kubernetes-validations \
                      rules: unable to convert structural schema to CEL declarations"
                }
            };
            if faults.add_about(
                ("rule", text(&entry["rule"])),
                ViolationKind::Internal,
                &below(at, KEYWORD),
                why,
            ) {
                break;
            }
            continue;
        };
        compile_entry(entry, &entry_at, declared, place, costs, faults);
    }
    costs.faults += faults.count() - before;
}

fn compile_entry(
    entry: &Value,
    at: &str,
    declared: &Rc<Declared>,
    place: Place<'_>,
    costs: &mut Costs,
    faults: &mut Faults,
) {
    let before = faults.count();
    let (source, rule) = (
        &entry["rule"],
        expression(entry, "rule", at, declared, faults),
    );
    if let Some(rule) = &rule {
        let repeats = place
            .repeats
            .unwrap_or_else(|| declared.most_in_a_request());
        costs.add(rule.cost.saturating_mul(repeats), "rule", entry, at, faults);
    }
    // Kubernetes stops at a broken rule, but one that is stored must not hide a new message.
    if is_set(&entry["messageExpression"])
        && (rule.is_some() || faults.count() == before)
        && let Some(message) = expression(entry, "messageExpression", at, declared, faults)
    {
        costs.add(message.cost, "messageExpression", entry, at, faults);
    }
    let uses_old_self = rule.is_some_and(|rule| rule.uses_old_self);
    if let Some(list) = place.uncorrelatable.filter(|_| uses_old_self) {
        let why = format!(
            "{}: oldSelf cannot be used on the uncorrelatable portion of the schema within {}{list}",
            shown(source),
            faults.base
        );
        faults.add_about(
            ("oldSelf", text(source)),
            ViolationKind::Invalid,
            &below(at, "rule"),
            why,
        );
    }
    if let Some(flag) = entry.get("optionalOldSelf").filter(|_| !uses_old_self) {
        let why = format_args!("{flag}: may not be set if oldSelf is not used in rule");
        faults.add_about(
            ("optionalOldSelf", text(source)),
            ViolationKind::Invalid,
            &below(at, "optionalOldSelf"),
            why,
        );
    }
}

/// Compiles the `rule` or the `messageExpression` of an entry.
fn expression(
    entry: &Value,
    keyword: &str,
    at: &str,
    declared: &Rc<Declared>,
    faults: &mut Faults,
) -> Option<Compiled> {
    let (source, is_rule) = (text(&entry[keyword]), keyword == "rule");
    let environment = Environment::of_rule(declared, entry["optionalOldSelf"] == true);
    let why = match compile(source, environment, &mut faults.budget) {
        Ok(compiled) if compiled.is_a(if is_rule { "bool" } else { "string" }) => {
            return Some(compiled);
        }
        Ok(_) if is_rule => "cel expression must evaluate to a bool".to_owned(),
        Ok(_) => "messageExpression must evaluate to a string".to_owned(),
        Err(Refusal::Compilation(why)) if is_rule => format!("compilation failed: {why}"),
        Err(Refusal::Compilation(why)) => format!("messageExpression compilation failed: {why}"),
        Err(Refusal::Instantiation(why)) if is_rule => {
            format!("program instantiation failed: {why}")
        }
        Err(Refusal::Instantiation(why)) => {
            format!("messageExpression instantiation failed: {why}")
        }
    };
    let why = format_args!("{}: {why}", shown(&entry[keyword]));
    faults.add_about(
        (keyword, source),
        ViolationKind::Invalid,
        &below(at, keyword),
        why,
    );
    None
}
