//! The kind that a definition describes. Its hub is the storage version.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_core::resource::kind::{
    Column, ConvertFn, DefinitionSpec, KindSpec, ScaleSpec, SchemaFn, VersionSpec,
};
use trimtab_core::resource::{Hooks, Kind, Transaction, json};
use trimtab_fields::merge_patch;

use super::{items, storage_version, text};

pub(super) fn defined_by(definition: &Value) -> Option<Kind> {
    let mut spec = with_hub(definition, storage_version(definition)?);
    let versions = items(&definition["spec"]["versions"]);
    if let Some(own) = spec.definition.as_mut().filter(|_| versions.len() > 1) {
        let variant = |version| {
            let mut variant = with_hub(definition, version);
            variant
                .definition
                .iter_mut()
                .for_each(|it| it.is_variant = true);
            Kind::from_spec(variant)
        };
        own.variants = versions.iter().map(variant).collect();
        // Stored objects are selected by the fields of any version.
        let selectable = own
            .variants
            .iter()
            .flat_map(|variant| variant.spec().selectable.clone());
        spec.selectable = selectable.collect::<BTreeSet<_>>().into_iter().collect();
    }
    Some(Kind::from_spec(spec))
}

fn with_hub(definition: &Value, hub: &Value) -> KindSpec {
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
        hooks: vec![Arc::new(Defined {
            is_terminating: !definition["metadata"]["deletionTimestamp"].is_null(),
        })],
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
fn relabel(api_version: String) -> ConvertFn {
    let patch = json!({ "apiVersion": api_version });
    Arc::new(move |mut object| {
        merge_patch(&mut object, &patch);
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
        compute: None,
    }
}

struct Defined {
    is_terminating: bool,
}

impl Hooks for Defined {
    fn name(&self) -> &str {
        "defined"
    }

    fn commit(
        &self,
        _: Option<&mut Value>,
        old: Option<&Value>,
        _: &mut dyn Transaction,
    ) -> Result<(), ApiError> {
        match self.is_terminating && old.is_none() {
            true => Err(ApiError::new(
                ApiReason::Forbidden,
                "nothing can be created while the kind's definition is being deleted",
            )),
            false => Ok(()),
        }
    }
}
