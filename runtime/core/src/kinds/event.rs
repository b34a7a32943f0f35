//! Events: what happened to an object, for people to read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lease::with_micros;
use crate::resource::{Hooks, Rest, Violations};
use crate::{Meta, ObjectMeta, Resource, Time};

/// Something that happened to an object, once or repeatedly.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, short = "ev", hooks = EventHooks)]
#[resource(column(name = "Last Seen", with = Event::last_seen, type = "date"), column(name = "Type", path = ".type"))]
#[resource(column(name = "Reason", path = reason), column(name = "Object", with = subject))]
#[resource(column(name = "Source", path = source.component, wide), column(name = "Message", path = message))]
#[resource(column(name = "Count", path = count, wide))]
#[resource(selectable(involved_object.kind, involved_object.namespace, involved_object.name, involved_object.uid))]
#[resource(selectable(involved_object.api_version, involved_object.resource_version, involved_object.field_path))]
#[resource(selectable(reason, "type", reporting_component))]
pub struct Event {
    /// Its name, and the namespace of its object.
    pub metadata: ObjectMeta,
    /// The object.
    #[serde(default)]
    pub involved_object: ObjectReference,
    /// `Normal` or `Warning`.
    #[serde(default, rename = "type", skip_serializing_if = "String::is_empty")]
    pub type_: String,
    /// What happened, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What happened, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Who reports it.
    #[serde(default)]
    pub source: EventSource,
    /// The controller that reports it, in the newer form.
    #[serde(default)]
    pub reporting_component: String,
    /// The process that reports it, in the newer form.
    #[serde(default)]
    pub reporting_instance: String,
    /// When it first happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_timestamp: Option<Time>,
    /// When it last happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_timestamp: Option<Time>,
    /// When it first happened, in the newer form.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        serialize_with = "with_micros"
    )]
    pub event_time: Option<Time>,
    /// How often it happened; 0 in the newer form.
    #[serde(default, skip_serializing_if = "crate::resource::json::is_default")]
    pub count: i32,
    #[serde(flatten)]
    rest: Rest,
}

/// Who reports an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct EventSource {
    /// The controller.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub component: String,
    /// The node on which it runs.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub host: String,
}

/// Names an object, or a part of one. Text that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectReference {
    /// Its group and version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    /// Its kind.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its uid.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Its version when it was named.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// The part, such as `spec.containers{web}`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field_path: String,
}

impl ObjectReference {
    /// Names an object by kind and name alone.
    pub fn new(kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            name: name.into(),
            ..Self::default()
        }
    }

    /// Names this very object.
    pub fn to<K: Resource>(object: &K) -> Self {
        Self {
            api_version: K::kind().api_version().to_owned(),
            namespace: object.namespace().to_owned(),
            uid: object.uid().to_owned(),
            resource_version: object.meta().resource_version().to_owned(),
            ..Self::new(K::kind().name(), object.name())
        }
    }
}

impl Event {
    /// When it last happened, in whichever form it was reported.
    pub fn last_seen(&self) -> Option<Time> {
        let in_series = || {
            self.rest.get("series")?["lastObservedTime"]
                .as_str()?
                .parse()
                .ok()
        };
        in_series()
            .or(self.last_timestamp)
            .or(self.event_time)
            .or(self.metadata.creation_timestamp)
    }
}

fn subject(event: &Event) -> String {
    format!(
        "{}/{}",
        event.involved_object.kind.to_lowercase(),
        event.involved_object.name
    )
}

struct EventHooks;

impl Hooks for EventHooks {
    fn name(&self) -> &str {
        "event"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn validate(&self, event: &Value, _: Option<&Value>, violations: &mut Violations) {
        let is_newer_form = event["eventTime"].is_string();
        let own = event["metadata"]["namespace"].as_str().unwrap_or_default();
        let fits = match event["involvedObject"]["namespace"].as_str() {
            None => own == "default" || (is_newer_form && own == "kube-system"),
            Some(namespace) => is_newer_form || namespace == own,
        };
        if !fits {
            violations.invalid(
                "involvedObject.namespace",
                "must be the event's namespace, or empty in `default`",
            );
        }
        for field in [
            "reportingComponent",
            "reportingInstance",
            "action",
            "reason",
        ] {
            if is_newer_form && event[field].as_str().is_none_or(str::is_empty) {
                violations.required(field, "an event with an eventTime needs it");
            }
        }
    }
}
