//! Reads schemas into Rust types. Those that come out equal are one type.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use trimtab_core::resource::schema::controller_gen::{QUANTITY, int_or_string};

use super::definition::{items, properties, requires, text};
use super::embedded::{self, CONDITIONS};
use super::options::{self, Attribute};
use super::{Owner, comments, names};
use crate::generate::schema::{KEEPS_UNKNOWN, rewrite};

pub(super) const STRING: &str = "String";
pub(super) const VALUE: &str = "trimtab::resource::Value";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

pub(super) type Keywords = Map<String, Value>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    /// One that exists, by its path.
    Path(String),
    /// One of [`Shapes::declared`].
    Declared(usize),
    List(Box<Type>),
    Map(Box<Type>),
    Option(Box<Type>),
}

impl Type {
    pub(super) fn is(&self, path: &str) -> bool {
        matches!(self, Self::Path(own) if own == path)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Field {
    pub(super) json_name: String,
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) attributes: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Struct {
    pub(super) fields: Vec<Field>,
    /// The name of the field for those that the schema keeps without naming them.
    pub(super) rest: Option<String>,
    pub(super) rules: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Struct(Struct),
    /// Each word, and its variant.
    Enum(Vec<(String, String)>),
}

/// Where a value stands.
#[derive(Clone)]
pub(super) struct Place {
    /// That of a version other than the first.
    pub(super) module: Option<String>,
    /// In Pascal case: the kind, and then each field on the way.
    pub(super) names: Vec<String>,
}

/// A type to be written. Its comments are those of its first place.
pub(super) struct Declared {
    pub(super) shape: Shape,
    pub(super) description: String,
    pub(super) field_descriptions: Vec<String>,
    pub(super) places: Vec<Place>,
}

pub(super) struct Shapes {
    pub(super) owner: Owner,
    pub(super) declared: Vec<Declared>,
    by_shape: BTreeMap<Shape, usize>,
    /// The schemas of embedded types, each after the type's path.
    pub(super) schemas: Vec<(String, Value)>,
}

/// A value's type, with the keywords that the type gives and those that it should have.
pub(super) struct Read {
    pub(super) ty: Type,
    pub(super) given: Keywords,
    pub(super) wanted: Keywords,
    /// Those that reach below the keywords.
    pub(super) attributes: Vec<Attribute>,
}

pub(super) fn keywords(value: Value) -> Keywords {
    if let Value::Object(keywords) = value {
        keywords
    } else {
        Keywords::new()
    }
}

impl Shapes {
    pub(super) fn new(owner: Owner) -> Self {
        Self {
            owner,
            declared: Vec::new(),
            by_shape: BTreeMap::new(),
            schemas: Vec::new(),
        }
    }

    fn value(&mut self, schema: &Value, place: &Place, description: &str) -> Read {
        let name = place.names.last().map_or("", String::as_str);
        if let Some(path) = embedded::recognise(schema, name) {
            return self.embedded(schema, path);
        }
        let mut read = Read {
            ty: Type::Path(VALUE.to_owned()),
            given: Keywords::new(),
            wanted: keywords(schema.clone()),
            attributes: Vec::new(),
        };
        read.wanted
            .retain(|key, _| !["description", "type"].contains(&key.as_str()));
        let words: BTreeSet<_> = items(&schema["enum"])
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let (path, given) = match (text(&schema["type"]), text(&schema["format"])) {
            _ if schema[INT_OR_STRING] == true && schema["pattern"] == QUANTITY => (
                "trimtab::resource::Quantity",
                json!({INT_OR_STRING: true, "anyOf": int_or_string(), "pattern": QUANTITY}),
            ),
            _ if schema[INT_OR_STRING] == true => (
                "trimtab::resource::IntOrString",
                json!({INT_OR_STRING: true, "anyOf": int_or_string()}),
            ),
            ("string", _) if !words.is_empty() => return self.words(read, place, description),
            ("string", "date-time") => ("trimtab::Time", json!({"format": "date-time"})),
            ("string", "byte") => ("trimtab_api::ByteString", json!({"format": "byte"})),
            ("string", _) => (STRING, json!({})),
            ("boolean", _) => ("bool", json!({})),
            ("integer", "int32") => ("i32", json!({"format": "int32"})),
            // Where the CRD has no format, that of these two allows all that Kubernetes holds.
            ("integer", format) => (
                "i64",
                if format.is_empty() {
                    json!({})
                } else {
                    json!({"format": "int64"})
                },
            ),
            ("number", format) => (
                "f64",
                if format.is_empty() {
                    json!({})
                } else {
                    json!({"format": "double"})
                },
            ),
            ("array", _) => return self.collection(read, "items", place),
            ("object", _)
                if properties(schema).is_empty()
                    && (is_open(schema) || schema["additionalProperties"].is_object()) =>
            {
                return self.collection(read, "additionalProperties", place);
            }
            ("object", _) => {
                let (shape, field_descriptions) = self.fields(schema, place, &[], &mut read);
                read.ty =
                    self.declare(Shape::Struct(shape), place, description, field_descriptions);
                return read;
            }
            _ => (VALUE, json!({KEEPS_UNKNOWN: true})),
        };
        Read {
            ty: Type::Path(path.to_owned()),
            given: keywords(given),
            ..read
        }
    }

    /// Its own schema is not the CRD's, which therefore goes into a constant.
    fn embedded(&mut self, schema: &Value, path: String) -> Read {
        let mut whole = schema.clone();
        rewrite(&mut whole, &mut |node| drop(node.remove("description")));
        let of_field = ["default", "nullable"]
            .iter()
            .filter_map(|key| whole.as_object_mut()?.remove_entry(*key));
        let mut read = Read {
            ty: Type::Path(path.clone()),
            given: Keywords::new(),
            wanted: of_field.collect(),
            attributes: Vec::new(),
        };
        if path == CONDITIONS && requires(&schema["items"], "message") {
            read.attributes
                .push(Attribute::Text("message_required".to_owned()));
        }
        if self.owner == Owner::Own {
            let entry = (path, whole);
            let known = self.schemas.iter().position(|other| *other == entry);
            read.attributes
                .push(Attribute::Schema(known.unwrap_or(self.schemas.len())));
            self.schemas.extend(known.is_none().then_some(entry));
        }
        read
    }

    fn words(&mut self, mut read: Read, place: &Place, description: &str) -> Read {
        let (mut taken, mut seen) = (
            BTreeSet::from(["Other", "Self"].map(str::to_owned)),
            BTreeSet::new(),
        );
        let words = read
            .wanted
            .get("enum")
            .map_or(&[][..], items)
            .iter()
            .filter_map(Value::as_str)
            .filter(|word| seen.insert(*word));
        let variant = |word: &str| {
            let name = names::pascal_case(word);
            let is_reserved = ["Other", "Self"].contains(&name.as_str());
            (
                word.to_owned(),
                names::first_free([if is_reserved { name + "Word" } else { name }], &mut taken),
            )
        };
        let variants: Vec<_> = words.map(variant).collect();
        read.given.insert(
            "enum".into(),
            variants.iter().map(|(word, _)| word.as_str()).collect(),
        );
        Read {
            ty: self.declare(Shape::Enum(variants), place, description, Vec::new()),
            ..read
        }
    }

    /// A list or a map, by the keyword for what is in it.
    fn collection(&mut self, mut read: Read, keyword: &str, place: &Place) -> Read {
        let schema = read.wanted.get(keyword).cloned().unwrap_or_default();
        let mut place = place.clone();
        place
            .names
            .last_mut()
            .into_iter()
            .for_each(|name| *name = names::singular(name));
        let mut inner = self.value(&schema, &place, text(&schema["description"]));
        if keyword != "items" && inner.ty.is(VALUE) {
            // The schema of such a map has no values, so those stay among the keywords.
            read.given.insert(KEEPS_UNKNOWN.into(), true.into());
            return Read {
                ty: Type::Map(inner.ty.into()),
                ..read
            };
        }
        read.wanted.remove(keyword);
        // It is no field that could take the option.
        inner
            .attributes
            .retain(|attribute| *attribute != Attribute::Text("message_required".to_owned()));
        let mut ty = inner.ty.clone();
        if schema["nullable"] == true && !ty.is(VALUE) {
            ty = Type::Option(ty.into());
        }
        let below = options::of_item(inner, self);
        read.attributes
            .extend((!below.is_empty()).then_some(Attribute::Items(below)));
        Read {
            ty: if keyword == "items" {
                Type::List(ty.into())
            } else {
                Type::Map(ty.into())
            },
            ..read
        }
    }

    /// The struct for an object, and the description of each field. No field gets a name in `reserved`.
    pub(super) fn fields(
        &mut self,
        schema: &Value,
        place: &Place,
        reserved: &[&str],
        read: &mut Read,
    ) -> (Struct, Vec<String>) {
        let mut taken: BTreeSet<_> = reserved.iter().map(ToString::to_string).collect();
        let all = properties(schema);
        // Of two that clash, the one that needs no `rename` keeps its name.
        let mut in_turn: Vec<_> = all
            .keys()
            .map(|json_name| (*json_name, names::snake_case(json_name)))
            .collect();
        in_turn.sort_by_key(|(json_name, name)| names::serde_name(name) != *json_name);
        let mut identifiers: BTreeMap<_, _> = in_turn
            .into_iter()
            .map(|(json_name, name)| (json_name, names::first_free([name], &mut taken)))
            .collect();

        let (mut fields, mut descriptions, mut required) =
            (Vec::new(), Vec::new(), BTreeSet::new());
        for (json_name, field) in all {
            let mut place = place.clone();
            place.names.push(names::pascal_case(json_name));
            let value = self.value(
                field,
                &place,
                &comments::summary(text(&field["description"])),
            );
            let (ty, attributes, is_required) =
                options::of_field(value, requires(schema, json_name), self);
            required.extend(is_required.then_some(json_name));
            let name = names::escaped(identifiers.remove(json_name).unwrap_or_default());
            fields.push(Field {
                json_name: json_name.to_owned(),
                name,
                ty,
                attributes,
            });
            descriptions.push(text(&field["description"]).to_owned());
        }
        read.wanted.remove("properties");
        if items(&schema["required"])
            .iter()
            .map(text)
            .collect::<BTreeSet<_>>()
            == required
        {
            read.wanted.remove("required");
        }
        let rest = is_open(schema).then(|| names::first_free(["rest".to_owned()], &mut taken));
        read.given.extend(
            rest.as_ref()
                .map(|_| (KEEPS_UNKNOWN.to_owned(), true.into())),
        );
        let rules = options::take_rules(&mut read.wanted)
            .into_iter()
            .filter(|_| self.owner == Owner::Own)
            .collect();
        (
            Struct {
                fields,
                rest,
                rules,
            },
            descriptions,
        )
    }

    fn declare(
        &mut self,
        shape: Shape,
        place: &Place,
        description: &str,
        field_descriptions: Vec<String>,
    ) -> Type {
        let index = *self
            .by_shape
            .entry(shape.clone())
            .or_insert(self.declared.len());
        match self.declared.get_mut(index) {
            Some(known) => {
                // What was said of one use would mislead at another.
                if known
                    .places
                    .iter()
                    .any(|other| other.names.last() != place.names.last())
                    && known.description != description
                {
                    known.description.clear();
                }
                known.places.push(place.clone());
            }
            None => self.declared.push(Declared {
                shape,
                description: description.to_owned(),
                field_descriptions,
                places: vec![place.clone()],
            }),
        }
        Type::Declared(index)
    }

    pub(super) fn shape_of(&self, ty: &Type) -> Option<&Shape> {
        match ty {
            Type::Declared(index) => self.declared.get(*index).map(|declared| &declared.shape),
            _ => None,
        }
    }
}

/// Whether an object may have fields that its schema does not name.
fn is_open(schema: &Value) -> bool {
    [
        KEEPS_UNKNOWN,
        "x-kubernetes-embedded-resource",
        "additionalProperties",
    ]
    .iter()
    .any(|key| schema[key] == true)
}
