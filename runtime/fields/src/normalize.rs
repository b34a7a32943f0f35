//! The one pass that checks types, prunes, fills in, and leaves an object as Kubernetes would store
//! it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
pub(super) use trimtab_core::resource::meta::MAX_DEPTH;
use trimtab_core::resource::violation::MAX_VIOLATIONS;
use trimtab_core::resource::{Quantity, Time, Violation, ViolationKind};

use super::node::{Form, List, Node, Object, Scalar, Zero, is_zero};
use super::path::Path;

pub(super) const MAX_STORED_DEPTH: usize = 120;
/// Each `{}` of a list may get a large default. An object with this much of them could not be
/// stored anyway.
const MAX_FILLED_BYTES: usize = 3 << 20;

#[derive(Debug, Default)]
pub struct FieldErrors {
    /// The fields that were removed because the kind does not have them.
    pub unknown: Vec<Violation>,
    pub wrong: Vec<Violation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Whole,
    /// What an apply sets: nothing is filled in, and zeros and nulls stay.
    Sparse,
    /// As `Whole`, but a null that has no default stays.
    WithNulls,
}

pub(super) fn normalize(node: &Node, value: &mut Value, mode: Mode) -> FieldErrors {
    let mut normalizer = Normalizer {
        mode,
        is_builtin: matches!(node.form, Form::V1(_)),
        depth: 0,
        in_table: 0,
        filled: 0,
        errors: FieldErrors::default(),
    };
    normalizer.value(node, value, &Path::Root);
    if normalizer.filled > MAX_FILLED_BYTES {
        let message = "its defaults would take more than 3 MiB: shorten its lists";
        normalizer.errors.wrong = vec![Violation::new(ViolationKind::TooLong, "", message)];
    }
    normalizer.errors
}

struct Normalizer {
    mode: Mode,
    is_builtin: bool,
    depth: usize,
    /// How many types of the table it is in. Go drops their nulls.
    in_table: usize,
    /// About the bytes of JSON that have been filled in.
    filled: usize,
    errors: FieldErrors,
}

impl Normalizer {
    /// A copy of the default, while there is room for it.
    fn default_of(&mut self, node: &Node) -> Option<Value> {
        let default = node
            .default
            .as_ref()
            .filter(|_| self.filled <= MAX_FILLED_BYTES)?;
        self.filled += least_size(default);
        Some(default.clone())
    }

    fn value(&mut self, node: &Node, value: &mut Value, path: &Path<'_>) {
        self.depth += 1;
        match (&node.form, value) {
            (Form::Opaque(_), value) => self.limit_depth(value, MAX_STORED_DEPTH, path),
            (Form::Any, value) => self.limit_depth(value, MAX_DEPTH, path),
            (_, Value::Null) if node.nullable => {}
            (Form::Scalar(scalar), value) => self.scalar(*scalar, value, path),
            (_, value) if self.depth > MAX_DEPTH => self.limit_depth(value, MAX_DEPTH, path),
            (Form::List(list), Value::Array(items)) => self.list(list, items, path),
            (Form::List(_), value) => self.mistyped("a list", value, path),
            (Form::Object(object), Value::Object(map)) => self.object(object, map, path),
            (Form::V1(v1), Value::Object(map)) => {
                self.in_table += 1;
                self.object(v1.object(), map, path);
                self.in_table -= 1;
            }
            (_, value) => self.mistyped("an object", value, path),
        }
        self.depth -= 1;
    }

    fn list(&mut self, list: &List, items: &mut [Value], path: &Path<'_>) {
        for (index, item) in items.iter_mut().enumerate() {
            if item.is_null() && !list.item.nullable {
                *item = if list.go {
                    list.item.zero()
                } else {
                    self.default_of(&list.item)
                }
                .unwrap_or_default();
            }
            self.value(&list.item, item, &Path::Index(path, index));
        }
    }

    fn object(&mut self, object: &Object, map: &mut Map<String, Value>, path: &Path<'_>) {
        map.retain(|key, value| self.entry(object, key, value, &Path::Key(path, key)));
        if self.mode == Mode::Sparse {
            return;
        }
        for field in object.filled() {
            if !map.contains_key(&field.name)
                && self.filled <= MAX_FILLED_BYTES
                && let Some(mut value) = self.default_of(&field.node).or_else(|| field.node.zero())
            {
                self.filled += field.name.len() + r#""":,"#.len();
                self.value(&field.node, &mut value, &Path::Key(path, &field.name));
                map.insert(field.name.clone(), value);
            }
        }
    }

    /// Whether the entry stays.
    fn entry(&mut self, object: &Object, key: &str, value: &mut Value, path: &Path<'_>) -> bool {
        let field = object.field(key);
        let Some(node) = field.map(|field| &field.node).or(object.rest.as_ref()) else {
            self.unknown(object, key, path);
            return false;
        };
        if value.is_null() && !node.nullable {
            if self.mode == Mode::Sparse {
                return true;
            }
            match if object.go {
                node.zero()
            } else {
                self.default_of(node)
            } {
                Some(replacement) => *value = replacement,
                None => return self.mode == Mode::WithNulls && self.in_table == 0,
            }
        }
        self.value(node, value, path);
        self.mode == Mode::Sparse
            || !(field.is_some_and(|field| field.zero == Zero::Omitted) && is_zero(value))
    }

    fn scalar(&mut self, scalar: Scalar, value: &mut Value, path: &Path<'_>) {
        if scalar != Scalar::Number && value.is_f64() {
            make_whole(value);
        }
        let fits_i32 = |value: &Value| {
            value
                .as_i64()
                .is_some_and(|number| i32::try_from(number).is_ok())
        };
        let (fits, wanted) = match scalar {
            Scalar::String => (value.is_string(), "a string"),
            Scalar::Boolean => (value.is_boolean(), "true or false"),
            Scalar::Int32 => (fits_i32(value), "a 32-bit integer"),
            Scalar::Int64 => (value.is_i64(), "a 64-bit integer"),
            Scalar::Integer => (value.is_i64() || value.is_u64(), "an integer"),
            Scalar::Number => (value.is_number(), "a number"),
            Scalar::IntOrString => (
                value.is_string() || value.is_i64(),
                "an integer or a string",
            ),
            Scalar::Bytes => (rewrite(value, canonical_bytes), "base64 text"),
            Scalar::Quantity => (
                (!self.is_builtin && is_kept_as_written(value))
                    || rewrite(value, canonical_quantity),
                "a quantity, such as 500m or 2Gi",
            ),
            Scalar::Time | Scalar::MicroTime => (
                rewrite(value, |value| canonical_time(scalar, value)),
                "a time, such as 2030-01-31T12:00:00Z",
            ),
        };
        if !fits {
            self.mistyped(wanted, value, path);
        }
    }

    fn limit_depth(&mut self, value: &Value, limit: usize, path: &Path<'_>) {
        if nests_beyond(value, (limit + 1).saturating_sub(self.depth)) {
            self.wrong(
                ViolationKind::TooLong,
                path,
                format!("must not nest more than {MAX_DEPTH} levels deep"),
            );
        }
    }

    fn mistyped(&mut self, wanted: &str, value: &Value, path: &Path<'_>) {
        let hint = if wanted == "a string" && (value.is_number() || value.is_boolean()) {
            "; quote it"
        } else {
            ""
        };
        self.wrong(
            ViolationKind::WrongType,
            path,
            format!("must be {wanted}, not {}{hint}", describe(value)),
        );
    }

    fn wrong(&mut self, kind: ViolationKind, path: &Path<'_>, message: String) {
        if self.errors.wrong.len() < MAX_VIOLATIONS {
            self.errors.wrong.push(Violation::new(kind, path, message));
        }
    }

    fn unknown(&mut self, object: &Object, key: &str, path: &Path<'_>) {
        if self.errors.unknown.len() < MAX_VIOLATIONS {
            let hint = nearest(object, key)
                .map(|name| format!("; did you mean \"{name}\"?"))
                .unwrap_or_default();
            let message = format_args!("unknown field \"{path}\"{hint}");
            self.errors
                .unknown
                .push(Violation::new(ViolationKind::Forbidden, path, message));
        }
    }
}

/// No more than the bytes of its JSON.
pub(super) fn least_size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(least_size).sum(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| key.len() + least_size(value))
            .sum(),
        _ => 0,
    }
}

pub fn nests_beyond(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| nests_beyond(item, levels - 1))
        }
        Value::Object(map) => {
            levels == 0 || map.values().any(|item| nests_beyond(item, levels - 1))
        }
        _ => false,
    }
}

/// A value for a message. Long text is not repeated: it may be large, or secret.
pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) if text.len() > 64 => format!("a string of {} bytes", text.len()),
        Value::String(text) => format!("{text:?}"),
        scalar => scalar.to_string(),
    }
}

fn nearest<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    let key = Some(key).filter(|key| key.len() <= 64)?.to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&key, &name.to_lowercase());
    let (distance, name) = object
        .fields()
        .iter()
        .map(|field| (distance(&field.name), field.name.as_str()))
        .min()?;
    (distance <= key.len().div_ceil(3)).then_some(name)
}

/// `3.0` is an integer to Kubernetes.
fn make_whole(value: &mut Value) {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if let Some(number) = value
        .as_f64()
        .filter(|number| number.fract() == 0.0 && number.abs() <= EXACT)
    {
        *value = (number as i64).into();
    }
}

fn rewrite(value: &mut Value, canonical: impl FnOnce(&Value) -> Option<String>) -> bool {
    canonical(value).map(|text| *value = text.into()).is_some()
}

/// Go's decoder skips line breaks, which `base64` writes after every 76 characters.
fn canonical_bytes(value: &Value) -> Option<String> {
    let text = value.as_str()?.replace(['\r', '\n'], "");
    BASE64_STANDARD.decode(&text).is_ok().then_some(text)
}

pub(super) fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        Value::Number(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

/// Kubernetes does not know that a field of a custom kind is a quantity, so it keeps the spelling.
fn is_kept_as_written(value: &Value) -> bool {
    value.is_i64()
        || value
            .as_str()
            .is_some_and(|text| text.parse::<Quantity>().is_ok())
}

fn canonical_quantity(value: &Value) -> Option<String> {
    Some(quantity(value)?.to_string())
}

pub(super) fn canonical_time(scalar: Scalar, value: &Value) -> Option<String> {
    Some(format_time(scalar, value.as_str()?.parse().ok()?))
}

pub(super) fn format_time(scalar: Scalar, time: Time) -> String {
    if scalar == Scalar::MicroTime {
        time.to_micro_string()
    } else {
        time.whole_seconds().to_string()
    }
}
