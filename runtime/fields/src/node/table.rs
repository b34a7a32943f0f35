//! The table of v1 fields. A type's lines are parsed when it is first used.

use std::sync::{Arc, LazyLock, OnceLock};

use trimtab_core::v1_table::{self, Entry};

use super::{Field, Form, Identity, List, ListKey, Node, Object, Opaque, Scalar, Strategy, Zero};

/// A struct of Kubernetes' own API.
pub(crate) struct V1Type {
    /// Such as `core.PodSpec`.
    pub(crate) name: &'static str,
    /// Such as `io.k8s.api.core.v1`.
    pub(crate) package: &'static str,
    /// Present if it is a kind.
    pub(crate) api_version: Option<&'static str>,
    atomic: bool,
    lines: &'static str,
    object: OnceLock<Object>,
}

/// In name order.
pub(crate) static TYPES: LazyLock<Vec<V1Type>> = LazyLock::new(|| {
    let mut types: Vec<_> = v1_table::entries().map(V1Type::new).collect();
    types.sort_by_key(|v1| v1.name);
    types
});

pub(crate) fn named(name: &str) -> Option<&'static V1Type> {
    TYPES
        .binary_search_by(|v1| v1.name.cmp(name))
        .ok()
        .map(|index| &TYPES[index])
}

pub(crate) fn kind(api_version: &str, kind: &str) -> Option<&'static V1Type> {
    TYPES
        .iter()
        .find(|v1| v1.api_version == Some(api_version) && v1.short_name() == kind)
}

/// What a type word of the table stands for, such as `string`, `Quantity` or `core.Container`.
pub(crate) fn form(word: &str) -> Option<Form> {
    if let Some(item) = word.strip_prefix("[]") {
        return Some(Form::List(Arc::new(List {
            item: form(item)?.into(),
            go: true,
            ..List::default()
        })));
    }
    if let Some(value) = word.strip_prefix("{}") {
        let mut map = Object::default();
        (map.rest, map.go) = (Some(form(value)?.into()), true);
        return Some(Form::Object(Arc::new(map)));
    }
    Some(match word {
        "string" => Form::Scalar(Scalar::String),
        "boolean" => Form::Scalar(Scalar::Boolean),
        "int32" => Form::Scalar(Scalar::Int32),
        "int64" => Form::Scalar(Scalar::Int64),
        "number" => Form::Scalar(Scalar::Number),
        "bytes" => Form::Scalar(Scalar::Bytes),
        "Quantity" => Form::Scalar(Scalar::Quantity),
        "IntOrString" => Form::Scalar(Scalar::IntOrString),
        "Time" => Form::Scalar(Scalar::Time),
        "MicroTime" => Form::Scalar(Scalar::MicroTime),
        "json" => Form::Opaque(Opaque::Json),
        "SchemaOrList" => Form::Opaque(Opaque::SchemaOrList),
        "SchemaOrBool" => Form::Opaque(Opaque::SchemaOrBool),
        name => Form::V1(named(name)?),
    })
}

impl V1Type {
    fn new(
        Entry {
            name,
            package,
            api_version,
            atomic,
            fields,
        }: Entry,
    ) -> Self {
        Self {
            name,
            package,
            api_version,
            atomic,
            lines: fields,
            object: OnceLock::new(),
        }
    }

    pub(crate) fn short_name(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub(crate) fn object(&self) -> &Object {
        self.object.get_or_init(|| {
            let mut object = Object::new(self.lines.lines().filter_map(field).collect());
            object.atomic = self.atomic;
            object
        })
    }
}

fn field(line: &str) -> Option<Field> {
    let words: Vec<_> = line.split_whitespace().collect();
    let ([name, type_word, numbers], facts) = words.split_first_chunk()?;
    let has = |fact| facts.contains(&fact);
    let form = match type_word.strip_prefix("[]") {
        Some(item) => Form::List(Arc::new(list(form(item)?.into(), facts))),
        None => form(type_word)?,
    };
    Some(Field {
        name: (*name).to_owned(),
        node: Node {
            atomic: (has("atomic") || has("granular")).then(|| has("atomic")),
            ..form.into()
        },
        zero: match (has("optional"), has("always")) {
            (true, _) => Zero::Kept,
            (_, true) => Zero::Written,
            _ => Zero::Omitted,
        },
        required: has("required"),
        replaced: has("replace"),
        retains_keys: has("retain-keys"),
        numbers: numbers
            .split('.')
            .filter_map(|number| number.parse().ok())
            .collect(),
    })
}

fn list(item: Node, facts: &[&str]) -> List {
    let value_of = |prefix| facts.iter().find_map(|fact| fact.strip_prefix(prefix));
    let key = |word: &str| {
        let (name, default) = word.split_once(':').unwrap_or((word, ""));
        ListKey {
            name: name.to_owned(),
            default: serde_json::from_str(default).ok(),
        }
    };
    let identity = match value_of("keys=") {
        Some(keys) => Identity::keys(keys.split(',').map(key)),
        None if facts.contains(&"set") => Identity::Value,
        None => Identity::Atomic,
    };
    let strategy = match value_of("merge=") {
        Some(key) => Strategy::MergeBy(key.to_owned()),
        None if facts.contains(&"merge") => Strategy::Union,
        None => Strategy::Replace,
    };
    List {
        item,
        identity,
        strategy,
        go: true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_understood() {
        assert!(TYPES.len() > 400);
        for v1 in TYPES.iter() {
            assert_eq!(
                v1.object().fields().len(),
                v1.lines.lines().count(),
                "{}",
                v1.name
            );
        }
    }
}
