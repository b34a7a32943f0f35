//! The patterns and CEL expressions of a definition. Only new ones are judged, so that a stored one
//! can be edited.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_core::resource::Violations;
use trimtab_fields::{check_expression, check_pattern};

use super::structural::{alternatives, children};
use super::{items, text};

/// Takes the path of a part of a schema, a keyword in it, and the keyword's text.
type Visitor<'a, 'f> = &'f mut dyn FnMut(&str, &'static str, &'a str);

/// Gives whether they all pass.
pub(super) fn check(definition: &Value, old: Option<&Value>, violations: &mut Violations) -> bool {
    let (mut judged, mut all_pass) = (BTreeSet::new(), true);
    if let Some(old) = old {
        visit_versions(old, &mut |_, keyword, source| {
            judged.insert((keyword, source));
        });
    }
    visit_versions(definition, &mut |at, keyword, source| {
        let checked = match keyword {
            _ if !judged.insert((keyword, source)) => Ok(()),
            "pattern" => check_pattern(source),
            _ => check_expression(source).map_err(|why| format!("does not compile: {why}")),
        };
        if let Err(why) = checked {
            all_pass = false;
            violations.invalid(format!("{at}.{keyword}"), why);
        }
    });
    all_pass
}

fn visit_versions<'a>(definition: &'a Value, visitor: Visitor<'a, '_>) {
    for (index, version) in items(&definition["spec"]["versions"]).iter().enumerate() {
        visit(
            &version["schema"]["openAPIV3Schema"],
            &format!("spec.versions[{index}].schema.openAPIV3Schema"),
            visitor,
        );
    }
}

fn visit<'a>(schema: &'a Value, at: &str, visitor: Visitor<'a, '_>) {
    if let Some(pattern) = schema["pattern"].as_str() {
        visitor(at, "pattern", pattern);
    }
    for (index, rule) in items(&schema["x-kubernetes-validations"])
        .iter()
        .enumerate()
    {
        let at = format!("{at}.x-kubernetes-validations[{index}]");
        visitor(&at, "rule", text(&rule["rule"]));
        if let Some(source) = rule["messageExpression"]
            .as_str()
            .filter(|source| !source.is_empty())
        {
            visitor(&at, "messageExpression", source);
        }
    }
    for (at, inner) in children(schema, at).chain(alternatives(schema, at)) {
        visit(inner, &at, visitor);
    }
}
