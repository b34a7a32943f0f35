//! What one place in an object may hold, whether the table of v1 fields or a schema says so.

pub(crate) mod table;

use std::sync::Arc;

use serde_json::Value;

use self::table::V1Type;

#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) form: Form,
    pub(super) nullable: bool,
    pub(super) default: Option<Value>,
    /// Whether managers own it whole, where that differs from what its type says.
    pub(super) atomic: Option<bool>,
}

#[derive(Clone, Default)]
pub(super) enum Form {
    /// Anything. Its objects merge by key, and its lists are atomic.
    #[default]
    Any,
    /// JSON that Go keeps in a type of its own.
    Opaque(Opaque),
    Scalar(Scalar),
    List(Arc<List>),
    Object(Arc<Object>),
    V1(&'static V1Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opaque {
    Json,
    SchemaOrList,
    SchemaOrBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    String,
    Boolean,
    Int32,
    Int64,
    /// A schema's integer, whose range is a matter for its rules.
    Integer,
    Number,
    Bytes,
    Quantity,
    IntOrString,
    Time,
    MicroTime,
}

#[derive(Default)]
pub(super) struct List {
    pub(super) item: Node,
    pub(super) identity: Identity,
    pub(super) strategy: Strategy,
    /// A null item stands for a zero, as in Go.
    pub(super) go: bool,
}

/// What tells the items of a list apart, for apply.
#[derive(Default)]
pub(super) enum Identity {
    #[default]
    Atomic,
    Value,
    /// In name order.
    Keys(Vec<ListKey>),
}

pub(super) struct ListKey {
    pub(super) name: String,
    pub(super) default: Option<Value>,
}

/// What a strategic merge patch does with a list.
#[derive(Default)]
pub(super) enum Strategy {
    #[default]
    Replace,
    Union,
    MergeBy(String),
}

/// A struct, a map, or both.
#[derive(Clone, Default)]
pub(super) struct Object {
    /// In name order.
    fields: Vec<Field>,
    /// The positions of the fields that get a value when they are absent.
    filled: Vec<usize>,
    /// What other keys hold; `None` makes them unknown.
    pub(super) rest: Option<Node>,
    pub(super) atomic: bool,
    /// A null under one of the other keys stands for a zero, as in Go.
    pub(super) go: bool,
}

#[derive(Clone, Default)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) node: Node,
    pub(super) zero: Zero,
    pub(super) required: bool,
    /// A strategic merge patch replaces it whole.
    pub(super) replaced: bool,
    pub(super) retains_keys: bool,
    /// Protobuf numbers, from the outer message inwards: JSON inlines some messages.
    pub(super) numbers: Vec<u32>,
}

/// What becomes of `""`, `0`, `false` and empty lists and maps.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Zero {
    #[default]
    Kept,
    Omitted,
    /// Written even if the field was absent.
    Written,
}

pub(super) static ANY: Node = Node {
    form: Form::Any,
    nullable: true,
    default: None,
    atomic: None,
};

impl From<Form> for Node {
    fn from(form: Form) -> Self {
        Self {
            form,
            ..Self::default()
        }
    }
}

impl Node {
    pub(super) fn object(&self) -> Option<&Object> {
        match &self.form {
            Form::Object(object) => Some(object),
            Form::V1(v1) => Some(v1.object()),
            _ => None,
        }
    }

    pub(super) fn list(&self) -> Option<&List> {
        match &self.form {
            Form::List(list) => Some(list),
            _ => None,
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.object()?.field(name)
    }

    /// What a key of this object holds.
    pub(super) fn child(&self, name: &str) -> &Self {
        let known = self.object().and_then(|object| {
            object
                .field(name)
                .map(|field| &field.node)
                .or(object.rest.as_ref())
        });
        known.unwrap_or(&ANY)
    }

    /// Whether the keys of an object here have owners of their own.
    pub(super) fn is_granular(&self) -> bool {
        match self.object() {
            Some(object) => !self.atomic.unwrap_or(object.atomic),
            None => matches!(self.form, Form::Any),
        }
    }

    /// The list here, if its items have owners of their own.
    pub(super) fn associative(&self) -> Option<&List> {
        self.list()
            .filter(|list| !matches!(list.identity, Identity::Atomic))
    }

    /// What Go writes for a value that was never set; `None` where that is null.
    pub(super) fn zero(&self) -> Option<Value> {
        Some(match self.form {
            Form::Scalar(Scalar::String | Scalar::Bytes) => "".into(),
            Form::Scalar(Scalar::Boolean) => false.into(),
            Form::Scalar(Scalar::Quantity) => "0".into(),
            Form::Scalar(Scalar::Time | Scalar::MicroTime) | Form::Any | Form::Opaque(_) => {
                return None;
            }
            Form::Scalar(_) => 0.into(),
            Form::List(_) => Value::Array(Vec::new()),
            Form::Object(_) | Form::V1(_) => Value::Object(serde_json::Map::new()),
        })
    }
}

impl Object {
    pub(super) fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        let is_filled = |field: &Field| field.zero == Zero::Written || field.node.default.is_some();
        let filled = fields
            .iter()
            .enumerate()
            .filter(|(_, field)| is_filled(field))
            .map(|(index, _)| index)
            .collect();
        Self {
            fields,
            filled,
            ..Self::default()
        }
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &Field> {
        self.filled.iter().map(|index| &self.fields[*index])
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        // Among a few dozen names, hardly any other has the same length and first letter, so one is
        // compared.
        if self.fields.len() <= 64 {
            let may_be = |own: &str| {
                own.len() == name.len() && own.as_bytes().first() == name.as_bytes().first()
            };
            return self
                .fields
                .iter()
                .find(|field| may_be(&field.name) && field.name == name);
        }
        self.fields
            .binary_search_by(|field| field.name.as_str().cmp(name))
            .ok()
            .map(|index| &self.fields[index])
    }
}

impl List {
    /// An item's identity as `managedFields` writes it, such as `k:{"name":"web"}`.
    pub(super) fn element(&self, item: &Value) -> String {
        let Identity::Keys(keys) = &self.identity else {
            return format!("v:{item}");
        };
        let pair = |key: &ListKey| Some((key.name.clone(), key.of(item)?.clone()));
        format!(
            "k:{}",
            Value::Object(keys.iter().filter_map(pair).collect())
        )
    }

    pub(super) fn keys(&self) -> &[ListKey] {
        match &self.identity {
            Identity::Keys(keys) => keys,
            _ => &[],
        }
    }
}

impl Identity {
    pub(super) fn keys(keys: impl Iterator<Item = ListKey>) -> Self {
        let mut keys: Vec<_> = keys.collect();
        keys.sort_by(|a, b| a.name.cmp(&b.name));
        Self::Keys(keys)
    }
}

impl ListKey {
    pub(super) fn of<'a>(&'a self, item: &'a Value) -> Option<&'a Value> {
        item.get(&self.name).or(self.default.as_ref())
    }
}

pub(super) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}
