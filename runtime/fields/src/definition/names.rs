//! The group and the names of a definition.

use serde_json::Value;
use trimtab_core::resource::names::check_dns_subdomain;

use super::{Faults, items, text};
use crate::wording::{NOT_A_KIND, NOT_A_WORD, is_word};

const APPROVAL: &str = "api-approved.kubernetes.io";

pub(super) fn check(definition: &Value, faults: &mut Faults) {
    let (group, names) = (&definition["spec"]["group"], &definition["spec"]["names"]);
    let name = &definition["metadata"]["name"];
    if *name != format!("{}.{}", text(&names["plural"]), text(group)) {
        faults.invalid(
            "metadata.name",
            name,
            r#"must be spec.names.plural+"."+spec.group"#,
        );
    }
    match check_dns_subdomain(text(group)) {
        _ if text(group).is_empty() => faults.required("spec.group", ""),
        Err(rule) => faults.invalid("spec.group", group, rule),
        Ok(()) if text(group).contains('.') => check_approval(text(group), definition, faults),
        Ok(()) => faults.invalid(
            "spec.group",
            group,
            "should be a domain with at least one dot",
        ),
    }
    for field in ["plural", "singular", "kind", "listKind"] {
        let (at, name) = (format!("spec.names.{field}"), &names[field]);
        match field {
            _ if text(name).is_empty() => faults.required(&at, ""),
            "plural" | "singular" => check_word(&at, name, faults),
            _ if is_word(&text(name).to_lowercase()) => {}
            _ => faults.invalid(&at, name, format_args!("{NOT_A_KIND}{NOT_A_WORD}")),
        }
    }
    if !text(&names["kind"]).is_empty() && names["kind"] == names["listKind"] {
        faults.invalid(
            "spec.names.listKind",
            &names["kind"],
            "kind and listKind may not be the same",
        );
    }
    for field in ["shortNames", "categories"] {
        for (index, word) in items(&names[field]).iter().enumerate() {
            check_word(&format!("spec.names.{field}[{index}]"), word, faults);
        }
    }
}

pub(super) fn check_word(at: &str, word: &Value, faults: &mut Faults) {
    if !is_word(text(word)) {
        faults.invalid(at, word, NOT_A_WORD);
    }
}

fn check_approval(group: &str, definition: &Value, faults: &mut Faults) {
    let is_protected = [".k8s.io", ".kubernetes.io"]
        .iter()
        .any(|domain| format!(".{group}").ends_with(domain));
    let approval = &definition["metadata"]["annotations"][APPROVAL];
    let has_host =
        |(scheme, rest): (&str, &str)| !scheme.is_empty() && rest.starts_with(|first| first != '/');
    if is_protected
        && !text(approval).starts_with("unapproved")
        && !text(approval).split_once("://").is_some_and(has_host)
    {
        let form = match text(approval) {
            "" => "",
            _ => r#" with either a URL or a reason starting with "unapproved""#,
        };
        let see = "see https://github.com/kubernetes/enhancements/pull/1111";
        let why = format_args!(
            "protected groups must have approval annotation {APPROVAL:?}{form}, {see}"
        );
        faults.wrong(&format!("metadata.annotations[{APPROVAL}]"), approval, why);
    }
}
