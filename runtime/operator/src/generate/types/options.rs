//! From the keywords of a schema to the options of `#[field(..)]`.

use serde_json::Value;

use super::definition::{items, text};
use super::embedded::{CONDITIONS, OBJECT_META};
use super::shapes::{Field, Keywords, Read, STRING, Shape, Shapes, Type, VALUE};
use super::{Owner, literals, names};

const RULES: &str = "x-kubernetes-validations";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// One option. Those that name something are written once all has its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Attribute {
    Text(String),
    /// The default is this variant of the field's type.
    Variant(String),
    /// One of [`Shapes::schemas`].
    Schema(usize),
    Items(Vec<Attribute>),
}

/// A field's type and options, and whether those make it required.
pub(super) fn of_field(
    mut read: Read,
    is_required: bool,
    shapes: &Shapes,
) -> (Type, Vec<Attribute>, bool) {
    let is_nullable = read.wanted.get("nullable").is_some_and(|it| *it == true);
    let has_default = read.wanted.contains_key("default");
    let is_collection = match &read.ty {
        Type::List(_) => true,
        // An empty object of any form may say something.
        Type::Map(values) => !values.is(VALUE) || is_required,
        other => other.is(CONDITIONS),
    };
    let mut options = Vec::new();
    let default =
        scalar_default(&read, shapes).filter(|_| shapes.owner == Owner::Own && !is_nullable);
    let is_required = is_required && !is_nullable && default.is_none() && !read.ty.is(OBJECT_META);
    // Where there is a default, an empty list is not an absent one.
    let is_bare = is_required || default.is_some() || is_collection && !has_default && !is_nullable;
    if is_required && (is_collection || read.ty.is("bool")) {
        options.push(Attribute::Text("required".to_owned()));
    }
    if let Some(default) = default {
        read.wanted.remove("default");
        options.push(default);
    }
    let (ty, merging) = (read.ty.clone(), merging(&mut read, shapes));
    options.extend(
        merging
            .filter(|_| shapes.owner == Owner::Own)
            .map(Attribute::Text),
    );
    options.extend(of_item(read, shapes));
    (
        if is_bare { ty } else { Type::Option(ty.into()) },
        options,
        is_required,
    )
}

/// The options that a field shares with `items(..)`.
pub(super) fn of_item(mut read: Read, shapes: &Shapes) -> Vec<Attribute> {
    let mut options =
        Vec::from_iter(take_if(&mut read.wanted, "nullable", true).then(|| "nullable".to_owned()));
    if shapes.owner == Owner::Own {
        options.extend(limits(&mut read));
        let is_atomic = match &read.ty {
            Type::List(_) => take_if(&mut read.wanted, LIST_TYPE, "atomic"),
            _ => take_if(&mut read.wanted, "x-kubernetes-map-type", "atomic"),
        };
        options.extend(is_atomic.then(|| "atomic".to_owned()));
        options.extend(take_rules(&mut read.wanted));
        options.extend(other_keywords(&read));
    }
    options
        .into_iter()
        .map(Attribute::Text)
        .chain(read.attributes)
        .collect()
}

/// The option for all in which the type's keywords still differ from those that are wanted.
pub(super) fn other_keywords(read: &Read) -> Option<String> {
    let unwanted = read.given.keys().map(|key| (key.clone(), Value::Null));
    let mut differing: Keywords = unwanted.chain(read.wanted.clone()).collect();
    differing.retain(|key, value| read.given.get(key).unwrap_or(&Value::Null) != value);
    (!differing.is_empty()).then(|| format!("keywords = {}", literals::json(&differing.into())))
}

fn take_if(keywords: &mut Keywords, key: &str, wanted: impl Into<Value>) -> bool {
    keywords.get(key) == Some(&wanted.into()) && keywords.remove(key).is_some()
}

fn scalar_default(read: &Read, shapes: &Shapes) -> Option<Attribute> {
    let value = match (read.wanted.get("default")?, shapes.shape_of(&read.ty)) {
        (Value::String(word), Some(Shape::Enum(variants))) => {
            return variants
                .iter()
                .find(|(own, _)| own == word)
                .map(|(_, name)| Attribute::Variant(name.clone()));
        }
        (Value::String(text), _) if read.ty.is(STRING) => literals::string(text),
        (Value::Bool(flag), _) if read.ty.is("bool") => flag.to_string(),
        (number, _) => number
            .as_i64()
            .filter(|number| {
                read.ty.is("i64") || read.ty.is("i32") && i32::try_from(*number).is_ok()
            })?
            .to_string(),
    };
    Some(Attribute::Text(format!("default = {value}")))
}

fn limits(read: &mut Read) -> Vec<String> {
    let mut options = Vec::new();
    let bounds = match &read.ty {
        Type::List(_) => [("minItems", "min_length"), ("maxItems", "max_length")],
        Type::Map(_) => [
            ("minProperties", "min_length"),
            ("maxProperties", "max_length"),
        ],
        ty if ty.is(STRING) => [("minLength", "min_length"), ("maxLength", "max_length")],
        ty if ["i32", "i64", "f64"].iter().any(|number| ty.is(number)) => {
            [("minimum", "min"), ("maximum", "max")]
        }
        _ => return options,
    };
    for (key, option) in bounds {
        // The ends of an `i32` would be taken for those of the type, and no literal goes past them.
        let least = if option.ends_with("length") {
            0
        } else {
            i64::from(i32::MIN) + 1
        };
        if let Some(limit) = read
            .wanted
            .get(key)
            .and_then(Value::as_i64)
            .filter(|limit| (least..i32::MAX.into()).contains(limit))
        {
            read.wanted.remove(key);
            options.push(format!("{option} = {limit}"));
        }
    }
    for key in ["pattern", "format"]
        .into_iter()
        .filter(|_| read.ty.is(STRING))
    {
        options.extend(
            read.wanted
                .remove(key)
                .map(|value| format!("{key} = {}", literals::string(text(&value)))),
        );
    }
    options
}

/// `keys(..)` or `set`, where those take the list's items.
fn merging(read: &mut Read, shapes: &Shapes) -> Option<String> {
    let Type::List(item) = &read.ty else {
        return None;
    };
    let is_scalar = |ty: &Type| {
        [STRING, "bool", "i32", "i64"]
            .iter()
            .any(|path| ty.is(path))
            || matches!(shapes.shape_of(ty), Some(Shape::Enum(_)))
    };
    if is_scalar(item) {
        return take_if(&mut read.wanted, LIST_TYPE, "set").then(|| "set".to_owned());
    }
    let Some(Shape::Struct(item)) = shapes.shape_of(item) else {
        return None;
    };
    let key = |json_name: &Value| {
        let field = item
            .fields
            .iter()
            .find(|field| field.json_name == text(json_name) && is_scalar(&field.ty))?;
        // The runtime finds a key by its letters.
        let is_alike = |other: &&Field| {
            names::words(&other.json_name).concat() == names::words(&field.json_name).concat()
        };
        (item.fields.iter().filter(is_alike).count() == 1).then_some(field.name.as_str())
    };
    let keys: Vec<_> = items(read.wanted.get(LIST_KEYS)?)
        .iter()
        .map(key)
        .collect::<Option<_>>()?;
    (!keys.is_empty() && take_if(&mut read.wanted, LIST_TYPE, "map")).then(|| {
        read.wanted.remove(LIST_KEYS);
        format!("keys({})", keys.join(", "))
    })
}

/// Each as `rule(..)`. If one has what that cannot say, all stay among the keywords.
pub(super) fn take_rules(keywords: &mut Keywords) -> Vec<String> {
    let rule =
        |entry: &Value| {
            let mut parts = vec![literals::string(
                entry["rule"]
                    .as_str()
                    .filter(|rule| !rule.trim().is_empty())?,
            )];
            for key in ["message", "messageExpression", "reason", "fieldPath"] {
                parts.extend(entry[key].as_str().map(|value| {
                    format!("{} = {}", names::snake_case(key), literals::string(value))
                }));
            }
            parts.extend(
                entry["optionalOldSelf"]
                    .as_bool()
                    .map(|flag| format!("optional_old_self = {flag}")),
            );
            (parts.len() == entry.as_object()?.len()).then(|| format!("rule({})", parts.join(", ")))
        };
    let rules: Option<Vec<_>> = keywords
        .get(RULES)
        .and_then(|entries| items(entries).iter().map(rule).collect());
    rules
        .inspect(|_| drop(keywords.remove(RULES)))
        .unwrap_or_default()
}
