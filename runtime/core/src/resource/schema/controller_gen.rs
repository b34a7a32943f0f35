//! The conventions of controller-gen, for a kind whose schema came from Go.

use serde_json::{Value, json};

use super::{INT_OR_STRING, V1_TYPE, is_set, parts};

const ASKED: &str = "x-trimtab-controller-gen";
/// The pattern by which its schemas tell a quantity.
pub const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// The `anyOf` of an integer or string.
pub fn int_or_string() -> Value {
    json!([{ "type": "integer" }, { "type": "string" }])
}

pub(super) fn follow_if_asked(root: &mut Value) {
    if root
        .as_object_mut()
        .and_then(|root| root.remove(ASKED))
        .is_some()
    {
        // A spec that may be absent reads as its default, and is not stored as that.
        if let Some(Value::Object(spec)) = root.pointer_mut("/properties/spec") {
            spec.remove("default");
        }
        follow(root);
    }
}

fn follow(schema: &mut Value) {
    let Value::Object(node) = schema else { return };
    node.remove("nullable");
    for (key, limit) in [("minimum", i32::MIN), ("maximum", i32::MAX)] {
        if node.get(key).is_some_and(|own| *own == limit) {
            node.remove(key);
        }
    }
    if is_set(node, INT_OR_STRING) {
        node.insert("anyOf".into(), int_or_string());
        if node.remove(V1_TYPE).is_some() {
            node.insert("pattern".into(), QUANTITY.into());
        }
    }
    if let Some(Value::String(text)) = node.get_mut("description") {
        *text = unescaped(text);
    }
    parts(node).for_each(|(_, part)| follow(part));
}

/// A doc comment without the escapes and the brackets that keep rustdoc from reading it as markup.
fn unescaped(markdown: &str) -> String {
    let (mut text, mut rest) = (String::new(), markdown);
    while let Some(at) = rest.find(['\\', '<']) {
        text.push_str(&rest[..at]);
        let (mark, after) = rest[at..].split_at(1);
        let (kept, next) = match after.split_once('>') {
            _ if mark == "\\" && after.starts_with(|c: char| c.is_ascii_punctuation()) => {
                after.split_at(1)
            }
            Some(link) if mark == "<" && after.starts_with("http") => link,
            _ => (mark, after),
        };
        text.push_str(kept);
        rest = next;
    }
    text + rest
}
