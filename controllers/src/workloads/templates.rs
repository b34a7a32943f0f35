//! Making objects from templates.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trimtab::ObjectMeta;
use trimtab_api::{Pod, PodSpec, PodTemplateSpec};

/// A `generateName` must itself be a valid name, although the server uses only its start.
const MAX_NAME: usize = 253;

/// The start of a name, of at most `room` bytes, that a `-` may follow.
pub(crate) fn stem(name: &str, room: usize) -> &str {
    name[..name.floor_char_boundary(room)].trim_end_matches('.')
}

/// A pod for an owner, whose name the server generates.
pub(crate) fn pod_from(template: &PodTemplateSpec, owner: &ObjectMeta) -> Pod {
    let mut metadata = ObjectMeta::default().in_namespace(&owner.namespace);
    metadata.generate_name = format!("{}-", stem(&owner.name, MAX_NAME - 1));
    metadata.labels.clone_from(&template.metadata.labels);
    metadata
        .annotations
        .clone_from(&template.metadata.annotations);
    metadata
        .finalizers
        .clone_from(&template.metadata.finalizers);
    Pod {
        metadata,
        spec: template.spec.clone(),
        ..Pod::default()
    }
}

/// A part with fields that its type leaves in `rest`. The JSON is our own, so it always fits.
pub(crate) fn part<T: DeserializeOwned + Default>(json: Value) -> T {
    serde_json::from_value(json).unwrap_or_default()
}

/// Sets fields of text that the type leaves in `rest`.
pub(crate) fn with_fields(spec: &PodSpec, fields: &[(&str, &str)]) -> PodSpec {
    let mut json = json!(spec);
    if let Some(object) = json.as_object_mut() {
        for (name, value) in fields {
            match *value {
                "" => object.remove(*name),
                value => object.insert((*name).to_owned(), value.into()),
            };
        }
    }
    part(json)
}
