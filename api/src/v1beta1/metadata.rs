//! Metadata, which v1beta1 has at the top level of an object.

use std::collections::BTreeMap;

use trimtab::convert::{Convert, FromHub};
use trimtab::resource::{Violation, ViolationKind};
use trimtab::{ObjectMeta, Result, Time, data};

/// `ObjectMeta` belongs to another crate and may gain fields, so its conversions are written out.
#[data(sparse)]
pub(crate) struct Metadata {
    pub(super) id: String,
    pub(super) namespace: String,
    pub(super) uid: String,
    generate_name: String,
    pub(super) self_link: String,
    pub(super) resource_version: u64,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Metadata {
    pub(super) fn default_labels(&mut self, labels: &BTreeMap<String, String>) {
        if self.labels.is_empty() {
            self.labels.clone_from(labels);
        }
    }
}

/// A resource version as a number, which is 0 if there is none.
pub(super) fn version_number(text: &str) -> Result<u64, Violation> {
    let number = if text.is_empty() { Ok(0) } else { text.parse() };
    let message = || format!("v1beta1 needs a number, and {text:?} is none");
    number.map_err(|_| Violation::new(ViolationKind::Invalid, "resourceVersion", message()))
}

pub(super) fn version_text(number: u64) -> String {
    if number == 0 {
        String::new()
    } else {
        number.to_string()
    }
}

impl FromHub<ObjectMeta> for Metadata {
    fn down(hub: &ObjectMeta) -> Result<Self> {
        Ok(Self {
            id: hub.name.clone(),
            namespace: hub.namespace.clone(),
            uid: hub.uid.clone(),
            generate_name: hub.generate_name.clone(),
            self_link: String::new(),
            resource_version: version_number(&hub.resource_version)?,
            creation_timestamp: hub.creation_timestamp,
            deletion_timestamp: hub.deletion_timestamp,
            labels: hub.labels.clone(),
            annotations: hub.annotations.clone(),
        })
    }
}

impl Convert<ObjectMeta> for Metadata {
    fn up(self, previous: Option<&ObjectMeta>) -> Result<ObjectMeta> {
        let mut hub = previous.cloned().unwrap_or_default();
        (hub.name, hub.namespace, hub.uid, hub.generate_name) =
            (self.id, self.namespace, self.uid, self.generate_name);
        hub.resource_version = version_text(self.resource_version);
        (hub.creation_timestamp, hub.deletion_timestamp) =
            (self.creation_timestamp, self.deletion_timestamp);
        (hub.labels, hub.annotations) = (self.labels, self.annotations);
        Ok(hub)
    }
}

/// The metadata of a pod template.
#[data(sparse)]
pub(super) struct TemplateMetadata {
    pub(super) labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl FromHub<ObjectMeta> for TemplateMetadata {
    fn down(hub: &ObjectMeta) -> Result<Self> {
        Ok(Self {
            labels: hub.labels.clone(),
            annotations: hub.annotations.clone(),
        })
    }
}

impl Convert<ObjectMeta> for TemplateMetadata {
    fn up(self, previous: Option<&ObjectMeta>) -> Result<ObjectMeta> {
        let mut hub = previous.cloned().unwrap_or_default();
        (hub.labels, hub.annotations) = (self.labels, self.annotations);
        Ok(hub)
    }
}
