//! The rules for a controller, one function each.

use super::attributes::Backoff;
use super::model::{Controller, Field};
use crate::input::{Errors, type_name};
use crate::names;

const VERBS: [&str; 7] = [
    "get", "list", "watch", "create", "update", "apply", "delete",
];
const CAPABILITIES: [&str; 6] = [
    "Cache",
    "Owned",
    "Client",
    "StatusWriter",
    "Recorder",
    "Trigger",
];
/// Each option of a field, and the types that take it.
const TAKEN_BY: [(&str, &[&str]); 9] = [
    ("wakes", &["Cache", "Owned"]),
    ("labels", &["Cache", "Owned"]),
    ("fields", &["Cache", "Owned"]),
    ("verbs", &["Client", "Owned"]),
    ("subresources", &["Client"]),
    ("component", &["Recorder"]),
    ("optional", &["Cache", "Owned", "Client"]),
    ("remote", &["Owned"]),
    ("adopt", &["Owned"]),
];

pub(super) fn all(controller: &Controller, errors: &mut Errors) {
    for rule in [resource, name, finalizer, backoff, rules] {
        rule(controller, errors);
    }
    for field in controller.fields.iter().flatten() {
        for rule in [one_source, options_fit_the_type, verbs] {
            rule(field, errors);
        }
    }
}

fn resource(controller: &Controller, errors: &mut Errors) {
    if controller.options.lacks("resource") {
        errors.at(
            &controller.input.ident,
            "name the kind that it handles: `#[controller(resource = TheKind)]`",
        );
    }
}

fn name(controller: &Controller, errors: &mut Errors) {
    match &controller.options.name {
        _ if names::is_word(&controller.name()) => {}
        Some(name) => errors.at(name, names::WORD_RULE),
        None => errors.at(
            &controller.input.ident,
            r#"give it a plain name: `#[controller(name = "..")]`"#,
        ),
    }
}

fn finalizer(controller: &Controller, errors: &mut Errors) {
    let Some(finalizer) = controller
        .options
        .finalizer
        .as_ref()
        .and_then(|finalizer| finalizer.text())
    else {
        return;
    };
    if !names::is_qualified(&finalizer.value()) {
        errors.at(
            finalizer,
            r#"a finalizer is a domain, a slash and a name, such as "example.com/dns""#,
        );
    }
}

fn backoff(controller: &Controller, errors: &mut Errors) {
    if let Some(Backoff {
        min: Some(min),
        max: Some(max),
    }) = &controller.options.backoff
        && min.millis > max.millis
    {
        errors.at(
            &max.written,
            "the longest delay is shorter than the first: swap `min` and `max`",
        );
    }
}

fn rules(controller: &Controller, errors: &mut Errors) {
    for rule in &controller.options.rule {
        // No names would mean every name.
        let lists = [
            Some(&rule.resources),
            Some(&rule.verbs),
            rule.names.as_ref(),
        ];
        if lists.into_iter().flatten().any(|list| list.0.is_empty()) {
            errors.at(
                controller.options.written("rule"),
                "a list of a rule is empty: name its resources, its verbs and any names",
            );
        }
    }
}

fn one_source(field: &Field, errors: &mut Errors) {
    if let Some(default) = field
        .options
        .written("default")
        .filter(|_| field.options.given.is_present())
    {
        errors.at(default, "a field is given or has a default: keep one");
    }
}

fn options_fit_the_type(field: &Field, errors: &mut Errors) {
    // An alias hides the type, and then gets the benefit of the doubt.
    let ty = CAPABILITIES
        .into_iter()
        .find(|name| type_name(field.ty).is_some_and(|written| written == name));
    for (name, types) in TAKEN_BY {
        if let Some(option) = field.options.written(name)
            && (!field.is_capability() || ty.is_some_and(|ty| !types.contains(&ty)))
        {
            errors.at(
                option,
                format!(
                    "`{name}` is for a field of type {}: remove it",
                    types.join(" or ")
                ),
            );
        }
    }
}

fn verbs(field: &Field, errors: &mut Errors) {
    let options = &field.options;
    for (name, list) in [
        ("verbs", &options.verbs),
        ("subresources", &options.subresources),
    ] {
        if list.as_ref().is_some_and(|list| list.0.is_empty()) {
            errors.at(
                options.written(name),
                format!("an empty `{name}()` would allow every verb: name what it needs"),
            );
        }
    }
    for verb in options
        .verbs
        .iter()
        .flat_map(|list| &list.0)
        .filter(|verb| !VERBS.contains(&&*verb.0.value()))
    {
        errors.at(
            &verb.0,
            format!("a verb is a method of the client: {}", VERBS.join(", ")),
        );
    }
    for part in options
        .subresources
        .iter()
        .flat_map(|list| &list.0)
        .filter(|part| !names::is_word(&part.0.value()))
    {
        errors.at(&part.0, "name a subresource, such as `status` or `scale`");
    }
}
