//! Rewrites what schemars says as a structural schema: no references, and one type for each node.

use serde_json::{Value, json};

use super::combine::{alternatives, intersect, union};
use super::{INT_OR_STRING, Node, PRESERVE, RUST_TYPE, into_node, is_set, keywords, list, type_of};

pub(super) fn convert(root: &Value) -> Result<Node, String> {
    Converter {
        root,
        open: vec!["#"],
        path: Vec::new(),
    }
    .complete(root)
}

struct Converter<'a> {
    root: &'a Value,
    /// The references being expanded.
    open: Vec<&'a str>,
    path: Vec<&'a str>,
}

impl<'a> Converter<'a> {
    /// The schema of a value of its own, such as a field.
    fn complete(&mut self, schema: &'a Value) -> Result<Node, String> {
        let mut node = self.partial(schema, false)?;
        keywords::settle(&mut node).map_err(|problem| self.locate(&problem))?;
        Ok(node)
    }

    fn child(&mut self, step: &'a str, schema: &'a Value) -> Result<Node, String> {
        self.path.push(step);
        let node = self.complete(schema);
        self.path.pop();
        node
    }

    fn locate(&self, problem: &str) -> String {
        if self.path.is_empty() {
            problem.to_owned()
        } else {
            format!("{}: {problem}", self.path.join("."))
        }
    }

    /// A schema that others may yet be combined with. `in_object` says that it is flattened into an
    /// object.
    fn partial(&mut self, schema: &'a Value, in_object: bool) -> Result<Node, String> {
        let source = match schema {
            Value::Object(source) => source,
            Value::Bool(true) => {
                return Ok(if in_object {
                    into_node(json!({ "type": "object" }))
                } else {
                    Node::new()
                });
            }
            _ => {
                return Err(self.locate(
                    "no value fits this type: give the enum a variant, or skip the field",
                ));
            }
        };
        let mut node = keywords::plain(source);
        if in_object && !node.contains_key("type") {
            node.insert("type".into(), "object".into());
        }
        self.add_fields(source, &mut node)?;
        self.add_items(source, &mut node)?;
        let in_object = type_of(&node) == Some("object");
        if let Some(reference) = source.get("$ref").and_then(Value::as_str) {
            node = intersect(node, self.referenced(reference, in_object)?);
        }
        for part in list(source, "allOf") {
            node = intersect(node, self.partial(part, in_object)?);
        }
        for keyword in ["oneOf", "anyOf"] {
            if source.contains_key(keyword) && !is_set(&node, INT_OR_STRING) {
                let branches = list(source, keyword)
                    .iter()
                    .map(|branch| self.partial(branch, in_object));
                let merged = alternatives(keyword, branches.collect::<Result<_, _>>()?);
                node = intersect(node, merged.map_err(|problem| self.locate(&problem))?);
            }
        }
        Ok(node)
    }

    fn referenced(&mut self, reference: &'a str, in_object: bool) -> Result<Node, String> {
        let target = self.resolve(reference);
        let target = target
            .ok_or_else(|| self.locate(&format!("{reference} is outside the schema: inline it")))?;
        // A recursive type has no exact schema. From its second level on, only its Rust type checks
        // it.
        if self.open.contains(&reference) {
            let is_object = target.get("type").is_some_and(|name| name == "object");
            return Ok(into_node(if is_object {
                json!({ "type": "object", PRESERVE: true })
            } else {
                json!({})
            }));
        }
        self.open.push(reference);
        let mut node = self.partial(target, in_object)?;
        self.open.pop();
        if let Some(name) = reference
            .rsplit('/')
            .next()
            .filter(|_| node.contains_key("properties"))
        {
            node.insert(RUST_TYPE.into(), name.into());
        }
        Ok(node)
    }

    fn resolve(&self, reference: &str) -> Option<&'a Value> {
        // A reference is a URI fragment, so the name of a generic type may be percent-encoded.
        let fragment = reference
            .strip_prefix('#')?
            .replace('+', "%2B")
            .replace('&', "%26")
            .replace('=', "%3D");
        let pointer = form_urlencoded::parse(fragment.as_bytes())
            .next()
            .map(|(text, _)| text)
            .unwrap_or_default();
        self.root.pointer(&pointer)
    }

    fn add_fields(&mut self, source: &'a Node, node: &mut Node) -> Result<(), String> {
        let mut properties = Node::new();
        for (name, schema) in source
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            properties.insert(name.clone(), self.child(name, schema)?.into());
        }
        if !properties.is_empty() {
            node.insert("properties".into(), properties.into());
        }
        let by_pattern = source
            .get("patternProperties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(Node::values);
        let others = ["additionalProperties", "unevaluatedProperties"]
            .into_iter()
            .filter_map(|key| source.get(key));
        if let Some(values) = self.any_of("*", others.chain(by_pattern))? {
            node.insert("additionalProperties".into(), values.into());
        }
        Ok(())
    }

    /// The places of a tuple share one schema.
    fn add_items(&mut self, source: &'a Node, node: &mut Node) -> Result<(), String> {
        if let Some(items) = self.any_of(
            "[]",
            list(source, "prefixItems")
                .iter()
                .chain(source.get("items")),
        )? {
            node.insert("items".into(), items.into());
        }
        Ok(())
    }

    fn any_of(
        &mut self,
        step: &'a str,
        schemas: impl Iterator<Item = &'a Value>,
    ) -> Result<Option<Node>, String> {
        let mut merged = None;
        for schema in schemas.filter(|schema| **schema != Value::Bool(false)) {
            let node = self.child(step, schema)?;
            merged = Some(match merged {
                Some(earlier) => union(earlier, node).map_err(|problem| self.locate(&problem))?,
                None => node,
            });
        }
        Ok(merged)
    }
}
