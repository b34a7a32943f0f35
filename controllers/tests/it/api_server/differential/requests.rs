//! A seeded sequence of writes to one object.

use fastrand::Rng;
use serde_json::{Value, json};

use super::subjects::{self, Subject};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
/// An item of a list makes no sense without these.
const KEYS: [&str; 4] = ["containerPort", "name", "protocol", "type"];

pub struct Request {
    /// The method, the path and the query.
    pub line: String,
    pub media_type: &'static str,
    pub body: Value,
}

impl Request {
    /// A `resourceVersion` of `true` stands for the one that the server's object has.
    pub fn body_for(&self, object: &Value) -> Value {
        let mut body = self.body.clone();
        if let Some(version) = body
            .pointer_mut("/metadata/resourceVersion")
            .filter(|version| **version == true)
        {
            *version = object["metadata"]["resourceVersion"].clone();
        }
        body
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Whole,
    /// Any field may be left out.
    Sparse,
    /// And any may be null.
    Patch,
}

pub struct Sequence<'a> {
    subject: &'a Subject,
    name: String,
    rng: Rng,
}

impl<'a> Sequence<'a> {
    pub fn new(subject: &'a Subject, seed: u64) -> Self {
        Self {
            subject,
            name: format!("seed-{seed}"),
            rng: Rng::with_seed(seed),
        }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.subject.collection, self.name)
    }

    pub fn next(&mut self, live: &Value) -> Request {
        match self.rng.u32(if live.is_null() { 0..6 } else { 0..24 }) {
            0..2 => {
                let body = self.object(Style::Whole);
                Request {
                    line: format!("POST {}{}", self.subject.collection, self.query()),
                    media_type: JSON,
                    body,
                }
            }
            2..5 => self.apply("", Style::Whole),
            5..8 => self.patch(MERGE),
            8..11 => self.patch("application/strategic-merge-patch+json"),
            11..13 => self.json_patch(live),
            13..15 => self.replace(),
            15 => self.request("DELETE", "", JSON, json!({})),
            16..19 if self.subject.status.is_some() => self.write_status(),
            19..21 => self.scale(live).unwrap_or_else(|| self.patch(MERGE)),
            _ => self.apply("", Style::Sparse),
        }
    }

    fn query(&mut self) -> String {
        let manager = self.rng.choice(["alice", "bob", "carol"]).unwrap();
        format!(
            "?fieldManager={manager}{}",
            self.rng
                .choice(["", "", "&fieldValidation=Strict"])
                .unwrap()
        )
    }

    fn request(
        &mut self,
        method: &str,
        subresource: &str,
        media_type: &'static str,
        body: Value,
    ) -> Request {
        Request {
            line: format!("{method} {}{subresource}{}", self.path(), self.query()),
            media_type,
            body,
        }
    }

    fn apply(&mut self, subresource: &str, style: Style) -> Request {
        let mut body = if subresource.is_empty() {
            self.object(style)
        } else {
            self.status()
        };
        remove_empty_objects(&mut body);
        let mut request = self.request("PATCH", subresource, "application/apply-patch+yaml", body);
        request.line += if self.rng.u32(..3) > 0 {
            "&force=true"
        } else {
            ""
        };
        request
    }

    fn patch(&mut self, media_type: &'static str) -> Request {
        let mut body = self.object(Style::Patch);
        if let Some(Value::Array(containers)) = body.pointer_mut("/spec/template/spec/containers")
            && media_type != MERGE
            && containers.len() > 1
            && self.rng.bool()
        {
            containers[0] = json!({ "name": containers[0]["name"], "$patch": "delete" });
        }
        self.request("PATCH", "", media_type, body)
    }

    fn json_patch(&mut self, live: &Value) -> Request {
        let other = self.object(Style::Whole);
        let mut places = Vec::new();
        for source in [live, &other] {
            let roots = ["/data", "/spec", "/metadata/labels", "/metadata/finalizers"].into_iter();
            roots.for_each(|root| {
                collect_places(source.pointer(root), root.to_owned(), &mut places)
            });
        }
        let operations = (0..self.rng.u32(1..3)).filter_map(|_| {
            let (path, value) = self.rng.choice(&places)?;
            Some(json!({ "op": self.rng.choice(["add", "add", "remove", "replace", "test"]), "path": path, "value": value }))
        });
        let body = operations.collect();
        self.request("PATCH", "", "application/json-patch+json", body)
    }

    fn replace(&mut self) -> Request {
        let mut body = self.object(Style::Whole);
        body["metadata"]["resourceVersion"] = self
            .rng
            .choice([json!(true), json!(true), json!("1"), json!("")])
            .unwrap();
        self.request("PUT", "", JSON, body)
    }

    /// Kubernetes records no owner for a scale from or to zero, or of a count that nobody owns, and
    /// may forget one when the count stays.
    fn scale(&mut self, live: &Value) -> Option<Request> {
        let field = self.subject.scaled?;
        let count = live["spec"][field].as_i64().filter(|count| *count > 0)?;
        let mut entries = live["metadata"]["managedFields"].as_array()?.iter();
        entries.find(|entry| {
            entry["fieldsV1"]["f:spec"]
                .get(format!("f:{field}"))
                .is_some()
        })?;
        Some(self.request(
            "PATCH",
            "/scale",
            MERGE,
            json!({ "spec": { "replicas": count % 3 + 1 } }),
        ))
    }

    fn write_status(&mut self) -> Request {
        if self.rng.bool() {
            return self.apply("/status", Style::Whole);
        }
        let body = self.status();
        self.request("PATCH", "/status", MERGE, body)
    }

    fn status(&mut self) -> Value {
        let subject = self.subject;
        let status = self.draw(subject.status.as_ref().unwrap(), Style::Whole);
        json!({ "apiVersion": subject.api_version, "kind": subject.kind, "metadata": { "name": self.name }, "status": status })
    }

    fn object(&mut self, style: Style) -> Value {
        let subject = self.subject;
        let mut object = self.draw(&subject.fields, style);
        object["metadata"] = self.draw(&subjects::metadata(), style);
        object["metadata"]["name"] = self.name.clone().into();
        (object["apiVersion"], object["kind"]) = (subject.api_version.into(), subject.kind.into());
        if self.rng.u32(..20) == 0 {
            object["typo"] = 1.into();
        }
        object
    }

    fn draw(&mut self, template: &Value, style: Style) -> Value {
        match (template, &template["one"], &template["some"]) {
            (_, Value::Array(choices), _) => {
                let choice = self.rng.choice(choices).unwrap();
                self.draw(choice, style)
            }
            (_, _, Value::Array(choices)) => {
                let mut chosen: Vec<_> = choices.iter().filter(|_| self.rng.u32(..3) > 0).collect();
                self.rng.shuffle(&mut chosen);
                chosen
                    .into_iter()
                    .map(|choice| self.draw(choice, style))
                    .collect()
            }
            (Value::Array(items), ..) => items.iter().map(|item| self.draw(item, style)).collect(),
            (Value::Object(fields), ..) => fields
                .iter()
                .filter_map(|(key, field)| self.draw_field(key, field, style))
                .collect(),
            (scalar, ..) => scalar.clone(),
        }
    }

    fn draw_field<'k>(
        &mut self,
        key: &'k str,
        template: &Value,
        style: Style,
    ) -> Option<(&'k str, Value)> {
        let (name, is_optional) = (key.trim_end_matches('?'), key.ends_with('?'));
        match self.rng.u32(..10) {
            0..5 if is_optional => None,
            0..2 if style != Style::Whole && !KEYS.contains(&name) => None,
            5 if is_optional && style == Style::Patch => Some((name, Value::Null)),
            _ => Some((name, self.draw(template, style))),
        }
    }
}

/// Kubernetes loses an applied `{}` if the same apply gives up the last field in it.
fn remove_empty_objects(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            remove_empty_objects(field);
            name == "emptyDir" || *field != json!({})
        }),
        Value::Array(items) => items.iter_mut().for_each(remove_empty_objects),
        _ => {}
    }
}

fn collect_places<'a>(
    value: Option<&'a Value>,
    path: String,
    places: &mut Vec<(String, &'a Value)>,
) {
    let Some(value) = value else { return };
    for (key, inner) in value.as_object().into_iter().flatten() {
        collect_places(
            Some(inner),
            format!("{path}/{}", key.replace('/', "~1")),
            places,
        );
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        collect_places(Some(inner), format!("{path}/{index}"), places);
    }
    places.push((path, value));
}
