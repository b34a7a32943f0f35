//! What a CustomResourceDefinition says of its kind.

use std::sync::Arc;

use serde_json::Value;

use super::{Column, ConvertFn, DefinitionSpec, KindSpec, ScaleSpec, SchemaFn, VersionSpec};
use crate::resource::json;

/// The kind with one of the definition's versions as its hub.
pub fn with_hub(definition: &Value, hub: &Value) -> KindSpec {
    let spec = &definition["spec"];
    let (names, versions) = (&spec["names"], items(&spec["versions"]));
    let owned = |value: &Value| text(value).to_owned();
    let api_version =
        |version: &Value| format!("{}/{}", text(&spec["group"]), text(&version["name"]));
    let other = |version: &Value| VersionSpec {
        api_version: api_version(version),
        kind_names: vec![owned(&names["kind"])],
        flat: false,
        lenient: false,
        schema: schema(version),
        to_hub: relabel(api_version(hub)),
        from_hub: relabel(api_version(version)),
    };
    let scale = hub["subresources"].get("scale").map(|scale| ScaleSpec {
        spec_replicas: dotted(&scale["specReplicasPath"]),
        status_replicas: dotted(&scale["statusReplicasPath"]),
        selector: scale.get("labelSelectorPath").map(dotted),
    });
    let deprecation = hub["deprecationWarning"].as_str().map_or_else(
        || {
            format!(
                "{} {} is deprecated",
                api_version(hub),
                text(&names["kind"])
            )
        },
        str::to_owned,
    );
    KindSpec {
        definition: Some(DefinitionSpec {
            list_kind: names["listKind"]
                .as_str()
                .map_or_else(|| owned(&names["kind"]) + "List", str::to_owned),
            deprecation: (hub["deprecated"] == true).then_some(deprecation),
            webhook: spec["conversion"].get("webhook").cloned().map(Arc::new),
            ..DefinitionSpec::default()
        }),
        group: owned(&spec["group"]),
        version: owned(&hub["name"]),
        name: owned(&names["kind"]),
        plural: owned(&names["plural"]),
        singular: names["singular"].as_str().map(str::to_owned),
        short_names: items(&names["shortNames"]).iter().map(owned).collect(),
        categories: items(&names["categories"]).iter().map(owned).collect(),
        description: owned(&hub["schema"]["openAPIV3Schema"]["description"]),
        namespaced: spec["scope"] == "Namespaced",
        has_status: hub["subresources"].get("status").is_some(),
        scale,
        schema: Some(schema(hub)),
        columns: items(&hub["additionalPrinterColumns"])
            .iter()
            .map(column)
            .collect(),
        selectable: items(&hub["selectableFields"])
            .iter()
            .map(|field| dotted(&field["jsonPath"]))
            .collect(),
        versions: versions
            .iter()
            .filter(|version| version["name"] != hub["name"])
            .map(other)
            .collect(),
        unserved: versions
            .iter()
            .filter(|version| version["served"] != true)
            .map(api_version)
            .collect(),
        ..KindSpec::default()
    }
}

fn schema(version: &Value) -> SchemaFn {
    // As text, since each variant holds the schemas of all versions, and a tree takes ten times
    // the room.
    let schema = json::to_bytes(&version["schema"]["openAPIV3Schema"]);
    Arc::new(move || json::parse(&schema).map_err(|error| error.to_string()))
}

/// Without a webhook, versions differ only in their name. The registry calls one.
pub(crate) fn relabel(api_version: String) -> ConvertFn {
    Arc::new(move |mut object: Value| {
        if let Value::Object(fields) = &mut object {
            fields.insert("apiVersion".to_owned(), api_version.as_str().into());
        }
        Ok(object)
    })
}

fn dotted(json_path: &Value) -> String {
    text(json_path).trim_start_matches('.').to_owned()
}

fn column(column: &Value) -> Column {
    Column {
        name: text(&column["name"]).to_owned(),
        data_type: text(&column["type"]).to_owned(),
        wide: column["priority"]
            .as_i64()
            .is_some_and(|priority| priority > 0),
        json_path: Some(text(&column["jsonPath"]).to_owned()),
        ..Column::default()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
