//! The struct of each version of a kind, and its `#[resource(..)]`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::definition::{Definition, items, properties, requires, text};
use super::embedded::OBJECT_META;
use super::options::{self, Attribute};
use super::shapes::{Field, Place, Read, Shape, Shapes, Struct, Type, keywords};
use super::{Owner, literals, names, naming};

const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// The labels and annotations that tools put on a CRD for themselves.
const OF_TOOLS: [&str; 5] = [
    "controller-gen.kubebuilder.io/",
    "kubectl.kubernetes.io/",
    "meta.helm.sh/",
    "helm.sh/chart",
    "app.kubernetes.io/managed-by",
];

pub(super) struct Root {
    pub(super) name: String,
    pub(super) module: Option<String>,
    pub(super) description: String,
    /// The options of `#[resource(..)]`, in groups that begin a line.
    pub(super) options: Vec<Vec<String>>,
    pub(super) shape: Struct,
    pub(super) field_descriptions: Vec<String>,
}

/// The first version of every kind comes first, so that the others share its types.
pub(super) fn read_all(
    definitions: &[Definition],
    shapes: &mut Shapes,
    warnings: &mut Vec<String>,
) -> Vec<Root> {
    let (mut taken, mut versions) = (naming::reserved(), Vec::new());
    for definition in definitions {
        let (kind, project) = (
            definition.kind(),
            definition.group().split('.').next().unwrap_or_default(),
        );
        let is_identifier = kind.starts_with(char::is_uppercase) && !kind.contains('-');
        let kind = &if is_identifier {
            kind.to_owned()
        } else {
            names::pascal_case(kind)
        };
        let name = names::first_free(
            [kind.to_owned(), names::pascal_case(project) + kind],
            &mut taken,
        );
        let all = definition.versions().into_iter().enumerate();
        let used = all.filter(|(rank, version)| {
            *rank == 0 || shapes.owner == Owner::Own || version["served"] == true
        });
        versions.extend(used.map(|(rank, version)| {
            (
                definition,
                name.clone(),
                version,
                (rank > 0).then(|| module(version)),
            )
        }));
    }
    versions.sort_by_key(|(.., module)| module.is_some());
    let read = |(definition, name, version, module): (&Definition, String, &Value, _)| {
        let mut warn = |what: String| {
            warnings.push(format!(
                "{} {}: {what}",
                definition.name(),
                text(&version["name"])
            ))
        };
        let (mut root, schema_options) = read_struct(name, version, module, shapes, &mut warn);
        root.options
            .push(identity(definition, version, &root, shapes.owner));
        if shapes.owner == Owner::Own {
            root.options.extend(
                root.module
                    .is_none()
                    .then(|| of_whole_kind(definition, &root.name, &mut warn)),
            );
            root.options.extend(of_version(version, &mut warn));
            root.options.push(schema_options);
        }
        let selectable: Vec<_> = items(&version["selectableFields"])
            .iter()
            .map(|field| path(&field["jsonPath"]))
            .collect();
        root.options.extend(
            (!selectable.is_empty())
                .then(|| vec![format!("selectable({})", selectable.join(", "))]),
        );
        root
    };
    versions.into_iter().map(read).collect()
}

fn module(version: &Value) -> String {
    names::escaped(text(&version["name"]).replace('-', "_"))
}

fn option(name: &str, value: &Value) -> Option<String> {
    value
        .as_str()
        .map(|value| format!("{name} = {}", literals::string(value)))
}

fn path(json_path: &Value) -> String {
    literals::string(text(json_path).trim_start_matches('.'))
}

/// It also gives the options for the schema as a whole.
fn read_struct(
    name: String,
    version: &Value,
    module: Option<String>,
    shapes: &mut Shapes,
    warn: &mut impl FnMut(String),
) -> (Root, Vec<String>) {
    let whole = &version["schema"]["openAPIV3Schema"];
    let mut schema = whole.clone();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.retain(|name, _| !ENVELOPE.contains(&name.as_str()));
    }
    let beyond_type = |name: &str| {
        let mut own = keywords(whole["properties"][name].clone());
        own.retain(|key, _| key != "type" && key != "description");
        Some(own).filter(|own| !own.is_empty() && shapes.owner == Owner::Own)
    };
    for name in ["apiVersion", "kind"]
        .into_iter()
        .filter(|name| beyond_type(name).is_some())
    {
        warn(format!(
            "the rules for `{name}` are left out, since the server checks that field itself"
        ));
    }
    let of_metadata = beyond_type("metadata")
        .map(|own| Attribute::Text(format!("keywords = {}", literals::json(&own.into()))));

    let mut read = Read {
        ty: Type::Path(name.clone()),
        given: keywords(json!({})),
        wanted: keywords(schema.clone()),
        attributes: Vec::new(),
    };
    read.wanted
        .retain(|key, _| key != "description" && key != "type");
    let place = Place {
        module: module.clone(),
        names: vec![name.clone()],
    };
    // Only the status may have the name `status`, which makes the subresource.
    let reserved = [
        "api_version",
        "kind",
        "metadata",
        "as_read",
        if properties(&schema).contains_key("status") {
            ""
        } else {
            "status"
        },
    ];
    let (mut shape, mut field_descriptions) = shapes.fields(&schema, &place, &reserved, &mut read);
    if requires(whole, "status") {
        read.wanted
            .insert("required".into(), whole["required"].clone());
    }
    let has_subresource = version["subresources"]["status"].is_object();
    shape
        .fields
        .iter_mut()
        .for_each(|field| unwrap(field, has_subresource, shapes));
    let metadata = Field {
        json_name: "metadata".into(),
        name: "metadata".into(),
        ty: Type::Path(OBJECT_META.to_owned()),
        attributes: Vec::from_iter(of_metadata),
    };
    shape.fields.insert(0, metadata);
    field_descriptions.insert(0, String::new());
    let schema_options = std::mem::take(&mut shape.rules)
        .into_iter()
        .chain(options::other_keywords(&read))
        .collect();
    let description = text(&whole["description"]).to_owned();
    (
        Root {
            name,
            module,
            description,
            options: Vec::new(),
            shape,
            field_descriptions,
        },
        schema_options,
    )
}

/// As in Go, a spec or a status that is absent reads as an empty one.
fn unwrap(field: &mut Field, has_subresource: bool, shapes: &Shapes) {
    let Type::Option(inner) = field.ty.clone() else {
        return;
    };
    let Some(Shape::Struct(_)) = shapes.shape_of(&inner) else {
        return;
    };
    if field
        .attributes
        .contains(&Attribute::Text("nullable".to_owned()))
    {
        return;
    }
    match field.json_name.as_str() {
        "spec" => field
            .attributes
            .insert(0, Attribute::Text("default".to_owned())),
        // Otherwise an empty status would be stored.
        "status" if has_subresource => {}
        _ => return,
    }
    field.ty = *inner;
}

fn identity(definition: &Definition, version: &Value, root: &Root, owner: Owner) -> Vec<String> {
    let (spec, flag) = (definition.spec(), |is_set: bool, name: &str| {
        is_set.then(|| name.to_owned())
    });
    let has_subresource = version["subresources"]["status"].is_object();
    let has_field = root.shape.fields.iter().any(|field| field.name == "status");
    let options = [
        option("group", &spec["group"]),
        option("version", &version["name"]),
        option("kind", &spec["names"]["kind"]).filter(|_| root.name != definition.kind()),
        option("plural", &spec["names"]["plural"]),
        flag(spec["scope"] == "Cluster", "cluster"),
        flag(
            has_subresource != has_field,
            &format!("status = {has_subresource}"),
        ),
        flag(
            true,
            if owner == Owner::Own {
                "controller_gen"
            } else {
                "external"
            },
        ),
    ];
    options.into_iter().flatten().collect()
}

fn of_whole_kind(
    definition: &Definition,
    name: &str,
    warn: &mut impl FnMut(String),
) -> Vec<String> {
    let (spec, versions) = (definition.spec(), definition.versions());
    let names = &spec["names"];
    let mut options = Vec::from_iter(
        option("singular", &names["singular"])
            .filter(|_| names["singular"] != definition.kind().to_lowercase()),
    );
    for (key, name) in [("shortNames", "short"), ("categories", "category")] {
        options.extend(
            items(&names[key])
                .iter()
                .filter_map(|word| option(name, word)),
        );
    }
    let others = versions.get(1..).unwrap_or_default();
    let types: Vec<_> = others
        .iter()
        .map(|version| format!("{}::{name}", module(version)))
        .collect();
    options.extend((!types.is_empty()).then(|| format!("unconverted({})", types.join(", "))));
    options.extend(
        others
            .iter()
            .find(|version| version["storage"] == true)
            .and_then(|version| option("storage", &version["name"])),
    );

    let mut patch = json!({});
    for part in ["labels", "annotations"] {
        let all = keywords(definition.metadata()[part].clone()).into_iter();
        all.filter(|(key, _)| !OF_TOOLS.iter().any(|tool| key.starts_with(tool)))
            .for_each(|(key, value)| patch["metadata"][part][key] = value);
    }
    if let Some(list_kind) = names
        .get("listKind")
        .filter(|given| **given != format!("{}List", definition.kind()))
    {
        patch["spec"]["names"]["listKind"] = list_kind.clone();
    }
    if spec["conversion"]["strategy"] == "Webhook" {
        patch["spec"]["conversion"] = spec["conversion"].clone();
        warn("its conversions are not in the CRD, which goes on calling their webhook; to take them over, derive `Convert` for the other versions, \
              move them from `unconverted` to `also`, and remove the conversion from `definition`".to_owned());
    }
    options
        .extend((patch != json!({})).then(|| format!("definition = {}", literals::json(&patch))));
    options
}

fn of_version(version: &Value, warn: &mut impl FnMut(String)) -> Vec<Vec<String>> {
    let deprecated =
        option("deprecated", &version["deprecationWarning"]).unwrap_or("deprecated".to_owned());
    let mut first = Vec::from_iter((version["served"] != true).then(|| "unserved".to_owned()));
    first.extend((version["deprecated"] == true).then_some(deprecated));
    if let Some(scale) = version["subresources"].get("scale") {
        let paths = [
            ("spec", "specReplicasPath"),
            ("status", "statusReplicasPath"),
            ("selector", "labelSelectorPath"),
        ];
        let paths: Vec<_> = paths
            .iter()
            .filter_map(|(name, key)| Some(format!("{name} = {}", path(scale.get(key)?))))
            .collect();
        first.push(format!("scale({})", paths.join(", ")));
    }
    let (mut groups, mut seen) = (vec![first], BTreeSet::new());
    for column in items(&version["additionalPrinterColumns"]) {
        if !seen.insert(text(&column["name"]).to_lowercase()) {
            warn(format!(
                "the second column {} is left out, since each needs a name of its own",
                column["name"]
            ));
            continue;
        }
        let parts = [
            option("name", &column["name"]),
            Some(format!("path = {}", path(&column["jsonPath"]))),
            option("type", &column["type"]),
            option("format", &column["format"]),
            column["priority"]
                .as_i64()
                .filter(|priority| *priority > 0)
                .map(|_| "wide".to_owned()),
            option("description", &column["description"]),
        ];
        groups.push(vec![format!(
            "column({})",
            Vec::from_iter(parts.into_iter().flatten()).join(", ")
        )]);
    }
    groups
}
