//! The rules for a kind, one function each.

use syn::LitStr;

use super::model::Resource;
use crate::data::Serde;
use crate::input::Errors;
use crate::names;

const COLUMN_TYPES: [&str; 5] = ["string", "integer", "number", "boolean", "date"];
/// Kubernetes refuses a CustomResourceDefinition with more.
const MOST_SELECTABLE: usize = 8;

pub(super) fn all(resource: &Resource, errors: &mut Errors) {
    for rule in [
        shape,
        reserved_fields,
        group,
        words,
        kind,
        storage,
        columns,
        selectable,
        scale,
    ] {
        rule(resource, errors);
    }
}

fn shape(resource: &Resource, errors: &mut Errors) {
    let input = resource.input;
    if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            "a kind is one type: remove the generic parameters",
        );
    }
    if resource.fields.is_some() && resource.field("metadata").is_none() {
        errors.at(
            &input.ident,
            "a resource has metadata: add the field `metadata: ObjectMeta`",
        );
    }
    for attribute in input
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("serde"))
    {
        errors.at(
            attribute,
            "`Resource` decides the form of the root: put `#[serde(..)]` on its fields",
        );
    }
}

fn reserved_fields(resource: &Resource, errors: &mut Errors) {
    for field in ["api_version", "kind"]
        .iter()
        .filter_map(|name| resource.field(name))
    {
        if !Serde::of(&field.attrs).has("rename") {
            errors.at(
                &field.ident,
                "`Resource` writes `apiVersion` and `kind` itself: remove this field",
            );
        }
    }
    for field in ["metadata", "status"]
        .iter()
        .filter_map(|name| resource.field(name))
    {
        if ["rename", "flatten", "skip"]
            .iter()
            .any(|name| Serde::of(&field.attrs).has(name))
        {
            errors.at(
                &field.ident,
                "the API finds this field by its name: do not rename, flatten or skip it",
            );
        }
    }
}

fn group(resource: &Resource, errors: &mut Errors) {
    let options = &resource.options;
    // These never become a CustomResourceDefinition.
    let any_group = options.builtin.is_present() || options.read_only.is_present();
    match &options.group {
        None if options.lacks("group") && !any_group => {
            errors.at(
                &resource.input.ident,
                r#"name the API group: `#[resource(group = "example.com")]`"#,
            );
        }
        Some(group) if any_group && group.value().is_empty() => {}
        Some(group)
            if !names::is_domain(&group.value()) || !(any_group || group.value().contains('.')) =>
        {
            errors.at(
                group,
                r#"a group is a domain name in lower case, with a dot, such as "example.com""#,
            );
        }
        _ => {}
    }
}

fn words(resource: &Resource, errors: &mut Errors) {
    let options = &resource.options;
    if options.lacks("version") {
        errors.at(
            &resource.input.ident,
            r#"name the version: `#[resource(version = "v1")]`"#,
        );
    }
    let single = [
        &options.version,
        &options.plural,
        &options.singular,
        &options.storage,
    ]
    .into_iter()
    .flatten();
    for word in single
        .chain(&options.short)
        .chain(&options.category)
        .filter(|word| !names::is_word(&word.value()))
    {
        errors.at(word, names::WORD_RULE);
    }
}

fn kind(resource: &Resource, errors: &mut Errors) {
    const RULE: &str = names::KIND_RULE;
    let options = &resource.options;
    // Others have named their kinds as freely as Kubernetes allows.
    let is_given = options.external.is_present() || options.controller_gen.is_present();
    match &options.kind {
        Some(kind) if is_given && names::is_word(&kind.value().to_ascii_lowercase()) => {}
        _ if names::is_kind(&resource.kind()) => {}
        Some(kind) => errors.at(kind, RULE),
        None => errors.at(
            &resource.input.ident,
            format!(r#"{RULE}: name one with `#[resource(kind = "..")]`"#),
        ),
    }
}

fn storage(resource: &Resource, errors: &mut Errors) {
    let options = &resource.options;
    if let Some(storage) = &options.storage
        && storage.value() != resource.version()
        && options.lacks("also")
        && options.lacks("unconverted")
    {
        errors.at(
            storage,
            "the kind has no such version: name its type in `also(..)`",
        );
    }
    if let Some(folder) = options
        .storage_folder
        .as_ref()
        .filter(|folder| !names::is_domain(&folder.value()))
    {
        errors.at(folder, "a folder is one name of a-z, 0-9, '-' and '.'");
    }
}

fn columns(resource: &Resource, errors: &mut Errors) {
    let mut taken = Vec::new();
    for column in &resource.options.column {
        let sources = [
            column.path.is_some(),
            column.condition.is_some(),
            column.with.is_some(),
        ];
        if sources.iter().filter(|given| **given).count() != 1 {
            errors.at(
                &column.name,
                "give a column exactly one of `path`, `condition` and `with`",
            );
        }
        let name = column.name.value().to_lowercase();
        if name.is_empty() || taken.contains(&name) {
            errors.at(&column.name, "give each column a name of its own");
        }
        taken.push(name);
        if let Some(unknown) = column
            .data_type
            .as_ref()
            .filter(|name| !COLUMN_TYPES.contains(&&*name.value()))
        {
            errors.at(
                unknown,
                format!("the type of a column is one of {}", COLUMN_TYPES.join(", ")),
            );
        }
        let is_plain = |name: &LitStr| {
            name.value()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        };
        if let Some(condition) = column.condition.as_ref().filter(|name| !is_plain(name)) {
            errors.at(
                condition,
                r#"give the type of the condition, such as "Ready""#,
            );
        }
    }
}

fn selectable(resource: &Resource, errors: &mut Errors) {
    let mut taken = Vec::new();
    for path in resource.selectable() {
        if path.dotted().starts_with("metadata.") {
            errors.at(path, "name and namespace are always selectable, and other metadata never is: remove this");
        } else if taken.contains(&path.dotted()) {
            errors.at(path, "this field is already selectable: remove this");
        } else if taken.len() == MOST_SELECTABLE && !resource.options.builtin.is_present() {
            errors.at(
                path,
                format!(
                    "Kubernetes allows {MOST_SELECTABLE} selectable fields: use labels for the rest"
                ),
            );
        }
        taken.push(path.dotted());
    }
}

fn scale(resource: &Resource, errors: &mut Errors) {
    let Some(scale) = &resource.options.scale else {
        return;
    };
    for (path, part) in [(&scale.spec, "spec"), (&scale.status, "status")] {
        if !path.dotted().starts_with(&format!("{part}.")) {
            errors.at(
                path,
                format!("this count must be a field under `{part}`, such as `{part}.replicas`"),
            );
        }
    }
}
