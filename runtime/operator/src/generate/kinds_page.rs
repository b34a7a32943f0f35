//! The reference page of kinds.

use serde_json::Value;
use trimtab_core::Result;
use trimtab_core::resource::Kind;

use super::markdown::{code, list, table};
use super::schema::{self, Version};
use super::{Catalog, schema_path};

pub(super) fn page(catalog: &Catalog) -> Result<String> {
    let (mut rows, mut sections) = (Vec::new(), String::new());
    for kind in &catalog.kinds {
        let versions = schema::versions(kind)?;
        let links = versions
            .iter()
            .map(|version| format!("[{}]({})", version.api_version(), schema_path(version)));
        let name = format!("[{}](#{})", kind.name(), kind.name().to_lowercase());
        let short_names = list(kind.spec().short_names.iter().map(code));
        rows.push([
            name,
            code(kind.id()),
            short_names,
            schema::scope(kind).to_owned(),
            list(links),
        ]);
        sections += &section(kind, &versions);
    }
    let overview = table(
        ["Kind", "Resource", "Short names", "Scope", "Versions"],
        rows,
    );
    Ok(format!(
        "# Kinds\n\nEach version links to its JSON Schema. Controllers see the first.\n\n{overview}{sections}"
    ))
}

fn section(kind: &Kind, versions: &[Version]) -> String {
    let spec = kind.spec();
    let own = spec
        .hooks
        .iter()
        .flat_map(|hooks| hooks.subresources().iter().copied());
    let subresources = spec
        .has_status
        .then_some("status")
        .into_iter()
        .chain(spec.scale.as_ref().map(|_| "scale"));
    let facts = [
        ("Stored as", code(schema::storage_version(kind))),
        ("Subresources", list(subresources.chain(own).map(code))),
        (
            "Columns",
            list(spec.columns.iter().map(|column| column.name.clone())),
        ),
        ("Field selectors", list(spec.selectable.iter().map(code))),
    ];
    let facts = facts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("- {name}: {text}\n"));
    let mut text = format!(
        "\n## {}\n\n{}\n\n{}",
        kind.name(),
        spec.description,
        facts.collect::<String>()
    );
    // Kubernetes documents the fields of its own kinds.
    for version in versions.iter().filter(|_| !spec.builtin) {
        let mut rows = Vec::new();
        fields(&version.schema, "", &mut rows);
        text += &format!(
            "\n{}",
            table(
                [
                    &format!("Field in {}", version.name),
                    "Type",
                    "Rules",
                    "Meaning"
                ],
                rows
            )
        );
    }
    text
}

fn fields(schema: &Value, prefix: &str, rows: &mut Vec<[String; 4]>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if prefix.is_empty() && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") {
            continue;
        }
        let path = format!("{prefix}{name}");
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&name.as_str().into()));
        let meaning = field["description"].as_str().unwrap_or_default().to_owned();
        rows.push([
            code(&path),
            type_name(field),
            rules(field, is_required),
            meaning,
        ]);
        for (inner, step) in [
            (field, "."),
            (&field["items"], "[]."),
            (&field["additionalProperties"], ".*."),
        ] {
            fields(inner, &format!("{path}{step}"), rows);
        }
    }
}

fn type_name(schema: &Value) -> String {
    match (
        schema[trimtab_core::resource::schema::V1_TYPE].as_str(),
        schema["type"].as_str(),
    ) {
        (Some(name), _) => name.to_owned(),
        (_, Some("array")) => format!("list of {}", type_name(&schema["items"])),
        _ if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_name(&schema["additionalProperties"]))
        }
        (_, Some(name)) => schema["format"].as_str().unwrap_or(name).to_owned(),
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        _ => "any".into(),
    }
}

fn rules(schema: &Value, is_required: bool) -> String {
    let keywords = [
        "default",
        "enum",
        "minimum",
        "maximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "pattern",
    ];
    let stated = keywords
        .iter()
        .filter_map(|keyword| Some((keyword, schema.get(keyword)?)));
    let stated = stated
        .filter(|(_, value)| !value.is_object())
        .map(|(keyword, value)| format!("{keyword} {}", code(value)));
    let rules = schema["x-kubernetes-validations"]
        .as_array()
        .into_iter()
        .flatten();
    let rules = rules.filter_map(|rule| rule["rule"].as_str().map(code));
    list(
        is_required
            .then(|| "required".to_owned())
            .into_iter()
            .chain(stated)
            .chain(rules),
    )
}
