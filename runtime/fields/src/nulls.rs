//! Tells the nulls that are data from those that stand for an absent field.

use serde_json::Value;
use trimtab_core::resource::typed::drop_nulls;

use super::Shape;
use super::node::{Form, Node};

impl Shape {
    /// Removes the nulls that an `Option` wrote, and keeps those within free-form fields. Without a
    /// schema no field is known to be one.
    pub fn drop_unset(&self, object: &mut Value) {
        if self.is_builtin() || self.0.kind.spec().schema.is_some() {
            drop_unset(&self.0.root, object);
        } else {
            drop_nulls(object);
        }
    }
}

/// Whether a key of this object is one that its schema does not name, and may hold anything.
pub(super) fn is_free_form(parent: &Node, key: &str) -> bool {
    match parent.object() {
        Some(object) => {
            let takes_any = |rest: &Node| matches!(rest.form, Form::Any) && rest.nullable;
            object.field(key).is_none() && object.rest.as_ref().is_some_and(takes_any)
        }
        None => matches!(parent.form, Form::Any | Form::Opaque(_)),
    }
}

fn drop_unset(node: &Node, value: &mut Value) {
    match (value, node.list()) {
        (Value::Object(fields), _) => fields.retain(|key, field| {
            drop_unset(node.child(key), field);
            !field.is_null() || is_free_form(node, key)
        }),
        (Value::Array(items), Some(list)) => items
            .iter_mut()
            .for_each(|item| drop_unset(&list.item, item)),
        _ => {}
    }
}
