//! Tells from an object alone whether an apply would change it.
//!
//! It would not if its manager owns just the fields that it sets, with the values that it sets. A
//! digest covers both, so a cache can keep that in place of `managedFields`.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::compare;
use super::entries::{self, Operation};
use super::set::FieldSet;
use crate::Shape;
use crate::node::{Node, Zero, is_zero};
use crate::normalize::{Mode, normalize};

impl Shape {
    /// One digest for each manager that has applied to the object in this version.
    pub fn digests_of_applies(&self, object: &Value) -> Box<[u64]> {
        let entries = entries::parse(entries::json(object)).unwrap_or_default();
        let applies = entries.into_iter().filter(|entry| {
            entry.operation == Operation::Apply
                && entry.subresource.is_empty()
                && entry.api_version == self.0.api_version
        });
        applies
            .map(|entry| self.digest(&entry.manager, &entry.fields, object))
            .collect()
    }

    /// The digest that an object has after this apply, unless the server changes what it sets.
    pub fn digest_of_apply(&self, manager: &str, desired: &Value) -> u64 {
        // What does not fit the schema stays, so that such an apply is sent and refused.
        let mut canonical = desired.clone();
        let faults = normalize(&self.0.root, &mut canonical, Mode::Sparse);
        let fits = faults.wrong.is_empty() && faults.unknown.is_empty();
        let desired = if fits { &canonical } else { desired };
        let mut fields = compare::applied(&self.0.root, desired);
        self.keep_ownable(&mut fields, None);
        self.digest(manager, &fields, desired)
    }

    fn digest(&self, manager: &str, fields: &FieldSet, object: &Value) -> u64 {
        let mut hasher = DefaultHasher::new();
        (manager, fields).hash(&mut hasher);
        self.hash_owned(&self.0.root, fields, object, &mut hasher);
        hasher.finish()
    }

    /// What is owned as a whole counts as a whole: a default inside it cannot be told from what an
    /// earlier apply left.
    fn hash_owned(&self, node: &Node, owned: &FieldSet, value: &Value, hasher: &mut impl Hasher) {
        // The server's schema of a custom kind may make atomic what this one does not.
        let has_parts = !owned.children.is_empty() || self.is_builtin();
        match (value, node.associative()) {
            (Value::Array(items), Some(list)) if has_parts => {
                for item in items {
                    let step = list.element(item);
                    if let Some(owned) = owned.children.get(&step) {
                        step.hash(hasher);
                        self.hash_owned(&list.item, owned, item, hasher);
                    }
                }
            }
            (Value::Object(_), _) if has_parts && node.is_granular() => {
                for (step, owned) in &owned.children {
                    let name = step.strip_prefix("f:").unwrap_or(step);
                    let omits_zero = (node.field(name)).is_some_and(|it| it.zero == Zero::Omitted);
                    let field = match &value[name] {
                        zero if omits_zero && is_zero(zero) => &Value::Null,
                        field => field,
                    };
                    step.hash(hasher);
                    self.hash_owned(node.child(name), owned, field, hasher);
                }
            }
            _ => value.hash(hasher),
        }
    }
}
