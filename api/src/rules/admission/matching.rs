//! How a webhook, a policy or a binding says which requests it is for.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::needs_text;
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{label_key, path_segment};
use crate::rules::labels;

const RULES: [&str; 3] = ["rules", "resourceRules", "excludeResourceRules"];
const SELECTORS: [&str; 2] = ["namespaceSelector", "objectSelector"];

pub(super) fn defaults(matcher: &mut Value) {
    matcher.fill("matchPolicy", "Equivalent");
    SELECTORS
        .iter()
        .for_each(|name| matcher.fill(name, Map::new()));
    for list in RULES {
        matcher
            .list_mut(list)
            .iter_mut()
            .for_each(|rule| rule.fill("scope", "*"));
    }
}

pub(super) fn check(matcher: Field) {
    matcher
        .get("matchPolicy")
        .if_set_one_of(&["Equivalent", "Exact"]);
    SELECTORS
        .iter()
        .for_each(|name| labels::selector(matcher.get(name)));
    RULES.iter().for_each(|list| matcher.each(list, rule));
}

pub(super) fn conditions(conditions: Field) {
    for condition in conditions.at_most(64).unique_by("name").items() {
        condition.get("name").needed().format(label_key);
        needs_text(condition.get("expression"));
    }
}

fn rule(rule: Field) {
    for name in ["operations", "apiGroups", "apiVersions"] {
        let list = rule.get(name).needed();
        list.must(
            list.items().count() < 2 || list.items().all(|it| it.text() != "*"),
            "if '*' is present, must not specify others",
        );
    }
    rule.each("operations", |it| {
        _ = it.if_set_one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"])
    });
    rule.each("apiVersions", |version| _ = version.needed());
    resources(rule.get("resources").needed());
    rule.get("scope")
        .if_set_one_of(&["*", "Cluster", "Namespaced"]);
    let mut seen = BTreeSet::new();
    rule.each("resourceNames", |name| {
        name.format(path_segment)
            .distinct(&mut seen, name.text().to_owned())
    });
}

/// No entry may be covered by a wildcard in another.
fn resources(resources: Field) {
    let (mut seen, mut last_plain) = (BTreeSet::new(), "");
    for (entry, text) in resources
        .items()
        .zip(resources.value.list().iter().map(Json::text))
    {
        entry.needed();
        match text.split_once('/') {
            Some((resource, part)) => {
                let is_covered = seen.contains(&*format!("{resource}/*"))
                    || seen.contains(&*format!("*/{part}"));
                entry.must(!is_covered, "an earlier entry with '*' covers it");
            }
            None if text.is_empty() => {}
            // Kubernetes looks only at the last.
            None => last_plain = text,
        }
        seen.insert(text);
    }
    resources
        .must(
            !seen.contains("*/*") || resources.items().count() == 1,
            "if '*/*' is present, must not specify other resources",
        )
        .must(
            !seen.contains("*") || last_plain == "*",
            "if '*' is present, must not specify other resources without subresources",
        );
}
