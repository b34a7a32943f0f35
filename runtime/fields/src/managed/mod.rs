//! Who set which field: server-side apply, and the tracking of every other write.

mod apply;
mod compare;
mod digest;
mod entries;
mod merge;
mod set;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::compare::Changes;
pub use self::entries::keep_times_if_unchanged;
use self::entries::{Entry, Operation};
use self::set::FieldSet;
use super::Shape;
use super::node::Node;

/// Who writes, and through what.
pub struct Writer<'a> {
    pub name: &'a str,
    /// The version of the shape that records the write.
    pub api_version: &'a str,
    pub subresource: Option<&'a str>,
}

/// The metadata that belongs to no manager.
const UNMANAGED: [&str; 8] = [
    "f:creationTimestamp",
    "f:generation",
    "f:managedFields",
    "f:name",
    "f:namespace",
    "f:resourceVersion",
    "f:selfLink",
    "f:uid",
];

impl Shape {
    /// Brings `managedFields` up to date after a write that is not an apply.
    ///
    /// An object that has no entries gets its first only when it is created or applied to.
    pub fn track(&self, new: &mut Value, old: Option<&Value>, writer: Option<&Writer<'_>>) {
        let sent = entries::take(new);
        let stored = old.map_or(&[][..], entries::json);
        let may_edit = writer.is_none_or(|writer| writer.subresource.is_none())
            && !sent.is_empty()
            && sent != stored;
        let edited = match sent.as_slice() {
            _ if !may_edit => None,
            [only] if only.as_object().is_some_and(serde_json::Map::is_empty) => Some(Vec::new()),
            sent => entries::parse(sent),
        };
        let mut entries = edited
            .or_else(|| entries::parse(stored))
            .unwrap_or_default();
        if entries.is_empty() && (old.is_some() || writer.is_none()) {
            return;
        }
        let old = old.map_or_else(|| Cow::Owned(self.empty()), Cow::Borrowed);
        let changes = self.changes(&old, new, writer.and_then(|writer| writer.subresource));
        self.hand_over(&mut entries, &changes, &old, new);
        if let Some(writer) = writer.filter(|_| !changes.set.is_empty()) {
            let mut own = Entry {
                fields: changes.set,
                ..Entry::new(writer, Operation::Update)
            };
            entries
                .extract_if(.., |entry| {
                    entry.is_same_manager(&Entry::new(writer, Operation::Update))
                })
                .for_each(|before| own.fields.add(&before.fields));
            own.touch();
            entries.push(own);
        }
        entries::store(new, entries);
    }

    /// Takes from each entry the fields that a write set or removed, and returns those that it set.
    /// The entries of versions that are no longer served are dropped.
    fn hand_over(
        &self,
        entries: &mut Vec<Entry>,
        changes: &Changes,
        old: &Value,
        new: &Value,
    ) -> Vec<Entry> {
        let (mut taken, mut by_version) = (Vec::new(), BTreeMap::new());
        entries.retain_mut(|entry| {
            let Some(shape) = self.sibling(&entry.api_version) else {
                return false;
            };
            let convert = || {
                Some(shape.changes(&self.convert(old, shape)?, &self.convert(new, shape)?, None))
            };
            let converted =
                (entry.api_version != self.0.api_version && !changes.is_empty()).then(|| {
                    &*by_version
                        .entry(&shape.0.api_version)
                        .or_insert_with(convert)
                });
            let changes = converted.and_then(Option::as_ref).unwrap_or(changes);
            let lost = entry.fields.intersection(&changes.set);
            entry.fields.remove(&changes.removed);
            if !lost.is_empty() {
                entry.fields.remove(&lost);
                taken.push(Entry {
                    fields: lost,
                    ..entry.clone()
                });
            }
            true
        });
        taken
    }

    fn changes(&self, old: &Value, new: &Value, subresource: Option<&str>) -> Changes {
        let mut changes = Changes::between(&self.0.root, Some(old), Some(new));
        self.keep_ownable(&mut changes.set, subresource);
        self.keep_ownable(&mut changes.removed, subresource);
        changes
    }

    /// Leaves the places that a write to the object, or to its status, can own.
    fn keep_ownable(&self, set: &mut FieldSet, subresource: Option<&str>) {
        set.member = false;
        set.children
            .retain(|step, child| match (step.as_str(), subresource) {
                ("f:status", None) => !self.0.kind.spec().has_status,
                ("f:status", _) => true,
                ("f:apiVersion" | "f:kind", _) | (_, Some("status")) => false,
                ("f:metadata", _) => {
                    child.member = false;
                    child
                        .children
                        .retain(|step, _| !UNMANAGED.contains(&step.as_str()));
                    !child.is_empty()
                }
                _ => true,
            });
    }

    /// What exists before a create, and so is not the creator's: the fields that Go always writes.
    fn empty(&self) -> Value {
        let mut object = json!({ "metadata": {} });
        if self.is_builtin() {
            self.normalize(&mut object);
            add_null_lists(&self.0.root, &mut object);
        }
        object
    }
}

/// Go writes a required list as null while it is empty.
fn add_null_lists(node: &Node, value: &mut Value) {
    let (Some(object), Value::Object(map)) = (node.object(), value) else {
        return;
    };
    map.iter_mut()
        .for_each(|(key, value)| add_null_lists(node.child(key), value));
    let lists = object
        .fields()
        .iter()
        .filter(|field| field.required && field.node.list().is_some());
    map.extend(lists.map(|field| (field.name.clone(), Value::Null)));
}
