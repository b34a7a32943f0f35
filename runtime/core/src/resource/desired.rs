//! The fields that an apply sets.

use std::marker::PhantomData;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::api_error::{ApiError, ApiReason};

use super::{Key, Kind, Object};

/// The part of a `K` that an apply sets and owns. Other fields are left to other writers.
///
/// It comes from this builder, from JSON, or from a typed value, which sets all that it serializes.
/// `apiVersion` and `kind` are filled in, and so are a child's name and namespace if they are left
/// out.
///
/// ```
/// # use trimtab::{kinds::Lease, prelude::*};
/// let built = Desired::<Lease>::named("seat").label("tier", "web").set("spec.holderIdentity", "ada");
/// let from_json = Desired::<Lease>::from(json!({ "spec": { "holderIdentity": "ada" } }));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Desired<K> {
    fields: Result<Value, String>,
    of: PhantomData<fn() -> K>,
}

impl<K> Default for Desired<K> {
    fn default() -> Self {
        Self {
            fields: Ok(json!({})),
            of: PhantomData,
        }
    }
}

impl<K> Desired<K> {
    /// Nothing set yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Nothing set but the name.
    pub fn named(name: impl Into<String>) -> Self {
        Self::new().set("metadata.name", name.into())
    }

    /// Sets the field at a dotted JSON path, such as `spec.replicas`. `None` leaves it unset.
    pub fn set(self, path: &str, value: impl Serialize) -> Self {
        self.set_steps(path.split('.'), value)
    }

    /// Sets a label.
    pub fn label(self, key: &str, value: impl Into<String>) -> Self {
        self.set_steps(["metadata", "labels", key], value.into())
    }

    /// Sets an annotation.
    pub fn annotation(self, key: &str, value: impl Into<String>) -> Self {
        self.set_steps(["metadata", "annotations", key], value.into())
    }

    fn set_steps<'a>(
        self,
        steps: impl IntoIterator<Item = &'a str>,
        value: impl Serialize,
    ) -> Self {
        let fields = self.fields.and_then(|mut fields| {
            let value = serde_json::to_value(value).map_err(|error| error.to_string())?;
            let (mut place, mut steps) = (&mut fields, steps.into_iter().peekable());
            while let Some(step) = steps.next() {
                let parent = place
                    .as_object_mut()
                    .ok_or_else(|| format!("what holds {step:?} is not an object"))?;
                if value.is_null() && steps.peek().is_none() {
                    parent.remove(step);
                    return Ok(fields);
                }
                place = parent.entry(step).or_insert_with(|| json!({}));
            }
            *place = value;
            Ok(fields)
        });
        Self {
            fields,
            of: PhantomData,
        }
    }

    /// The key and body of the apply. What it lacks of a key comes from `fallback`.
    #[doc(hidden)]
    pub fn into_body(
        self,
        kind: &Kind,
        fallback: &Key,
    ) -> Result<(Key, Map<String, Value>), ApiError> {
        let unusable =
            |why: &str| ApiError::new(ApiReason::BadRequest, format!("cannot apply {kind}: {why}"));
        let fields = self.fields.map_err(|why| unusable(&why))?;
        let Value::Object(mut body) = fields else {
            return Err(unusable("the desired state is not a JSON object"));
        };
        body.retain(|_, field| !field.is_null());
        if kind.spec().has_status {
            body.remove("status");
        }
        body.entry("apiVersion")
            .or_insert_with(|| kind.api_version().into());
        body.entry("kind").or_insert_with(|| kind.name().into());
        let metadata = body.entry("metadata").or_insert_with(|| json!({}));
        let metadata = metadata
            .as_object_mut()
            .ok_or_else(|| unusable("metadata is not a JSON object"))?;
        let given = |field: &str| {
            metadata
                .get(field)
                .and_then(Value::as_str)
                .filter(|text| !text.is_empty())
        };
        let namespace = given("namespace").unwrap_or(fallback.namespace());
        let key = kind.scoped(&Key::new(
            namespace,
            given("name").unwrap_or(fallback.name()),
        ));
        if key.name().is_empty() {
            return Err(unusable("it needs metadata.name"));
        }
        metadata.insert("name".into(), key.name().into());
        if kind.is_namespaced() {
            metadata.insert("namespace".into(), key.namespace().into());
        }
        Ok((key, body))
    }
}

impl<K: Object> From<Value> for Desired<K> {
    fn from(fields: Value) -> Self {
        Self {
            fields: Ok(fields),
            of: PhantomData,
        }
    }
}

impl<K: Object> From<K> for Desired<K> {
    fn from(object: K) -> Self {
        Self {
            fields: serde_json::to_value(object).map_err(|error| error.to_string()),
            of: PhantomData,
        }
    }
}
