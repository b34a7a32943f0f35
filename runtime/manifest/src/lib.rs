//! The part of `trimtab` that reads YAML and JSON as kubectl does.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod encoding;
mod error;
mod events;
mod files;
mod limits;
mod locate;
mod meter;
mod scalar;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod write;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use error::Fault;
pub use error::{ManifestError, printable};
pub use files::{files, read, read_text};
use serde_json::Value;
pub use write::to_yaml;

/// One object of a file, which knows where it stood.
#[derive(Clone, Debug)]
pub struct Manifest {
    value: Value,
    origin: Origin,
}

/// Where an object stood. Lines of fields are found by reading its document again, as only messages
/// need them.
#[derive(Clone)]
pub struct Origin {
    source: Arc<Source>,
    bytes: Range<usize>,
    first_line: usize,
    /// The path from the document to the object, such as `items[2].`.
    prefix: String,
}

struct Source {
    name: String,
    text: String,
}

/// The objects in the content of a file. Lists are taken apart, and empty documents are skipped.
///
/// `name` stands for the file in messages.
pub fn parse(name: &str, content: &[u8]) -> Result<Vec<Manifest>, ManifestError> {
    parse_cow(name, content.into())
}

/// Content that is owned becomes the text without a copy.
fn parse_cow(name: &str, content: Cow<'_, [u8]>) -> Result<Vec<Manifest>, ManifestError> {
    let text = encoding::decode(content).map_err(|fault| fault.in_file(name))?;
    let documents = tree::documents(&text).map_err(|fault| fault.in_file(name))?;
    let source = Arc::new(Source {
        name: name.to_owned(),
        text,
    });
    let mut manifests = Vec::new();
    for (value, events::Place { bytes, first_line }) in documents {
        let origin = Origin {
            source: source.clone(),
            bytes,
            first_line,
            prefix: String::new(),
        };
        Manifest { value, origin }.flatten_into(&mut manifests)?;
    }
    Ok(manifests)
}

/// The one document of a request body, as it is. An empty body is `null`.
pub fn parse_body(content: &[u8]) -> Result<Value, ManifestError> {
    let read = || {
        let mut documents = tree::documents(&encoding::decode(content.into())?)?.into_iter();
        match (documents.next(), documents.next()) {
            (_, Some((_, second))) => Err(Fault::new(
                second.first_line,
                "a second document; send one at a time",
            )),
            (first, None) => Ok(first.map(|(value, _)| value).unwrap_or_default()),
        }
    };
    read().map_err(|fault| fault.in_file("body"))
}

/// What creating this object would store, with its defaults, or why it would be refused. No cluster
/// is asked.
///
/// The object is in the kind's own version, and an unknown field is an error.
pub fn admit<K: trimtab_core::Resource>(object: Value) -> Result<K, trimtab_core::ApiError> {
    let options = trimtab_admission::WriteOptions {
        validation: trimtab_fields::Validation::Strict,
        ..Default::default()
    };
    let admitted = trimtab_admission::Checker::new(&K::kind()).admit(object, &options)?;
    serde_json::from_value(admitted)
        .map_err(|error| trimtab_core::ApiError::new(trimtab_core::ApiReason::BadRequest, error))
}

impl Manifest {
    /// The object.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The object.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// The name of its file.
    pub fn file(&self) -> &str {
        self.origin.file()
    }

    /// The line of a field such as `spec.containers[0].name`, or of its nearest parent if the field
    /// is absent.
    pub fn line_of(&self, field: &str) -> usize {
        self.origin.locate(field).line
    }

    #[doc(hidden)]
    pub fn into_parts(self) -> (Value, Origin) {
        (self.value, self.origin)
    }

    fn flatten_into(self, manifests: &mut Vec<Self>) -> Result<(), ManifestError> {
        let Self { mut value, origin } = self;
        let (field, items, inherited) = match take_items(&mut value) {
            Some((field, items)) => (field, items, item_type(&value)),
            None if value.is_object() => {
                manifests.push(Self { value, origin });
                return Ok(());
            }
            None => {
                let message =
                    "expected an object with apiVersion and kind, but this is a single value";
                return Err(Fault::new(origin.locate("").line, message).in_file(origin.file()));
            }
        };
        for (index, mut value) in items.into_iter().enumerate() {
            if let Value::Object(item) = &mut value {
                for (key, text) in &inherited {
                    item.entry(*key).or_insert_with(|| text.as_str().into());
                }
            }
            let origin = Origin {
                prefix: format!("{}{field}[{index}].", origin.prefix),
                ..origin.clone()
            };
            Self { value, origin }.flatten_into(manifests)?;
        }
        Ok(())
    }
}

/// Takes the items out of a list, with the name of the field that held them.
fn take_items(value: &mut Value) -> Option<(&'static str, Vec<Value>)> {
    let list = match value {
        Value::Array(items) => return Some(("", std::mem::take(items))),
        Value::Object(list) => list,
        _ => return None,
    };
    let kind = list
        .get("kind")?
        .as_str()
        .filter(|kind| kind.ends_with("List"))?;
    // A kind of its own, such as AllowList, may end the same way, but its objects have names.
    if kind != "List"
        && list
            .get("metadata")
            .is_some_and(|metadata| metadata.get("name").is_some())
    {
        return None;
    }
    let no_items = list
        .get("items")
        .and_then(Value::as_array)
        .is_none_or(Vec::is_empty);
    let field = if kind == "MinionList" && no_items {
        "minions"
    } else {
        "items"
    };
    match list.get_mut(field) {
        Some(Value::Array(items)) => Some((field, std::mem::take(items))),
        None | Some(Value::Null) => Some((field, Vec::new())),
        Some(_) => None,
    }
}

/// The `apiVersion` and `kind` that the items of a list have if they name none.
fn item_type(list: &Value) -> Vec<(&'static str, String)> {
    let text = |key| list.get(key).and_then(Value::as_str);
    let kind = text("kind")
        .and_then(|kind| kind.strip_suffix("List"))
        .filter(|kind| !kind.is_empty());
    let fields = [("apiVersion", text("apiVersion")), ("kind", kind)];
    fields
        .into_iter()
        .filter_map(|(key, text)| Some((key, text?.to_owned())))
        .collect()
}

impl Origin {
    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn locate(&self, field: &str) -> locate::Location {
        let text = self.source.text.get(self.bytes.clone()).unwrap_or_default();
        let location = locate::find(text, &format!("{}{field}", self.prefix));
        locate::Location {
            line: location.line + self.first_line - 1,
            ..location
        }
    }
}

impl std::fmt::Debug for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{} {}", self.file(), self.first_line, self.prefix)
    }
}
