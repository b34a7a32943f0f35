//! The entries of `metadata.managedFields`.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};
use trimtab_core::resource::Time;

use super::Writer;
use super::set::FieldSet;

pub(super) const MANAGED_FIELDS: &str = "managedFields";
/// The oldest entries of updates beyond this many are merged into one.
const MAX_UPDATES: usize = 10;
const MERGED_UPDATES: &str = "ancient-changes";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Apply,
    Update,
}

/// Kubernetes sorts entries by these fields, in this order.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) operation: Operation,
    pub(super) time: Option<String>,
    pub(super) manager: String,
    pub(super) api_version: String,
    pub(super) subresource: String,
    pub(super) fields: FieldSet,
}

impl Entry {
    pub(super) fn new(writer: &Writer<'_>, operation: Operation) -> Self {
        Self {
            operation,
            time: None,
            manager: writer.name.to_owned(),
            api_version: writer.api_version.to_owned(),
            subresource: writer.subresource.unwrap_or_default().to_owned(),
            fields: FieldSet::default(),
        }
    }

    fn from_json(json: &Value) -> Option<Self> {
        let text = |name: &str| json[name].as_str().map(str::to_owned);
        (json["fieldsType"] == "FieldsV1").then_some(())?;
        Some(Self {
            operation: match json["operation"].as_str()? {
                "Apply" => Operation::Apply,
                "Update" => Operation::Update,
                _ => return None,
            },
            time: text("time"),
            manager: text("manager").unwrap_or_default(),
            api_version: text("apiVersion")?,
            subresource: text("subresource").unwrap_or_default(),
            fields: json
                .get("fieldsV1")
                .map_or(Some(FieldSet::default()), FieldSet::from_json)?,
        })
    }

    fn into_json(self) -> Value {
        let operation = if self.operation == Operation::Apply {
            "Apply"
        } else {
            "Update"
        };
        let texts = [
            ("apiVersion", self.api_version),
            ("fieldsType", "FieldsV1".to_owned()),
            ("manager", self.manager),
            ("operation", operation.to_owned()),
            ("subresource", self.subresource),
            ("time", self.time.unwrap_or_default()),
        ];
        let texts = texts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| (name, Value::from(text)));
        texts
            .chain([("fieldsV1", self.fields.into_json())])
            .collect()
    }

    /// One who applies is the same manager in every version; one who updates is not.
    pub(super) fn is_same_manager(&self, other: &Self) -> bool {
        (self.operation, &self.manager, &self.subresource)
            == (other.operation, &other.manager, &other.subresource)
            && (self.operation == Operation::Apply || self.api_version == other.api_version)
    }

    pub(super) fn touch(&mut self) {
        self.time = Some(Time::now().whole_seconds().to_string());
    }

    /// As Kubernetes names it in a conflict.
    pub(super) fn describe(&self) -> String {
        let mut text = format!("{:?}", self.manager);
        if !self.subresource.is_empty() {
            text += &format!(" with subresource {:?}", self.subresource);
        }
        if self.operation == Operation::Update {
            text += &format!(" using {}", self.api_version);
        }
        text
    }

    fn rank(&self) -> impl Ord {
        (
            self.operation,
            &self.time,
            &self.manager,
            &self.api_version,
            &self.subresource,
        )
    }
}

pub(super) fn json(object: &Value) -> &[Value] {
    object["metadata"][MANAGED_FIELDS]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

/// `None` if one is malformed.
pub(super) fn parse(entries: &[Value]) -> Option<Vec<Entry>> {
    entries.iter().map(Entry::from_json).collect()
}

pub(super) fn take(object: &mut Value) -> Vec<Value> {
    match metadata(object).and_then(|metadata| metadata.remove(MANAGED_FIELDS)) {
        Some(Value::Array(entries)) => entries,
        _ => Vec::new(),
    }
}

pub(super) fn put(object: &mut Value, entries: Vec<Value>) {
    if let Some(metadata) = metadata(object).filter(|_| !entries.is_empty()) {
        metadata.insert(MANAGED_FIELDS.to_owned(), Value::Array(entries));
    }
}

pub(super) fn store(object: &mut Value, mut entries: Vec<Entry>) {
    entries.retain(|entry| !entry.fields.is_empty());
    entries.sort_by(|a, b| a.rank().cmp(&b.rank()));
    cap_updates(&mut entries);
    put(object, entries.into_iter().map(Entry::into_json).collect());
}

/// Merges the oldest updates of a version into the next oldest, which keeps the order.
fn cap_updates(entries: &mut Vec<Entry>) {
    let first = entries.partition_point(|entry| entry.operation == Operation::Apply);
    let mut excess = (entries.len() - first).saturating_sub(MAX_UPDATES);
    if excess == 0 {
        return;
    }
    let updates = entries.split_off(first);
    let newest: BTreeMap<_, _> = updates
        .iter()
        .enumerate()
        .map(|(index, entry)| (entry.api_version.clone(), index))
        .collect();
    let mut merged = BTreeMap::<String, FieldSet>::new();
    for (index, mut entry) in updates.into_iter().enumerate() {
        if let Some(mut older) = merged.remove(&entry.api_version) {
            older.add(&entry.fields);
            (entry.fields, entry.manager, entry.subresource) =
                (older, MERGED_UPDATES.to_owned(), String::new());
        }
        if excess > 0 && newest.get(&entry.api_version) != Some(&index) {
            merged.insert(entry.api_version, entry.fields);
            excess -= 1;
        } else {
            entries.push(entry);
        }
    }
}

fn metadata(object: &mut Value) -> Option<&mut Map<String, Value>> {
    object.get_mut("metadata")?.as_object_mut()
}

/// Gives `new` the entries of `old` if nothing but their times differs, so that repeating a write
/// stores nothing.
pub fn keep_times_if_unchanged(new: &mut Value, old: &Value) {
    let (ours, theirs) = (json(new), json(old));
    if !ours.is_empty()
        && ours.len() == theirs.len()
        && is_equal_apart_from(new, old, "metadata")
        && is_equal_apart_from(&new["metadata"], &old["metadata"], MANAGED_FIELDS)
        && ours != theirs
        && without_times(ours).is_subset(&without_times(theirs))
    {
        put(new, theirs.to_vec());
    }
}

fn without_times(entries: &[Value]) -> HashSet<Vec<(&String, &Value)>> {
    let fields = entries
        .iter()
        .map(|entry| entry.as_object().into_iter().flatten());
    fields
        .map(|fields| fields.filter(|(key, _)| *key != "time").collect())
        .collect()
}

fn is_equal_apart_from(a: &Value, b: &Value, ignored: &str) -> bool {
    let [a, b] = [a, b].map(|value| {
        value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != ignored)
    });
    a.eq(b)
}
