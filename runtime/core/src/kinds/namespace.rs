//! Namespaces, and the finalizers that keep one until it is empty.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::resource::{Hooks, Rest, Violations, names};
use crate::{ApiError, ObjectMeta, Resource};

const OWN_FINALIZER: &str = "kubernetes";

/// A scope for names. Deleting it deletes all that is in it.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "", version = "v1", builtin, cluster, short = "ns", hooks = NamespaceHooks)]
#[resource(column(name = "Status", path = status.phase), selectable(status.phase))]
pub struct Namespace {
    /// Its name and labels.
    pub metadata: ObjectMeta,
    /// Who must empty it.
    #[serde(default)]
    pub spec: NamespaceSpec,
    /// Whether it is being deleted.
    pub status: NamespaceStatus,
}

/// Who must empty a namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NamespaceSpec {
    /// A deleted namespace stays until this is empty. Only the `finalize` subresource changes it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

/// Whether a namespace is being deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct NamespaceStatus {
    /// `Active` or `Terminating`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub phase: String,
    #[serde(flatten)]
    rest: Rest,
}

impl Namespace {
    /// One with only a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            metadata: ObjectMeta::named(name),
            ..Self::default()
        }
    }
}

struct NamespaceHooks;

fn finalizers(namespace: &Value) -> &[Value] {
    namespace["spec"]["finalizers"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn set(parent: &mut Value, path: &[&str], value: Value) {
    match (path, parent.as_object_mut()) {
        ([], _) => *parent = value,
        ([name, deeper @ ..], Some(fields)) => set(
            fields.entry(*name).or_insert_with(|| json!({})),
            deeper,
            value,
        ),
        _ => {}
    }
}

fn set_finalizers(namespace: &mut Value, finalizers: &[Value]) {
    set(
        namespace,
        &["spec"],
        if finalizers.is_empty() {
            json!({})
        } else {
            json!({ "finalizers": finalizers })
        },
    );
}

fn check_finalizers(namespace: &Value, violations: &mut Violations) {
    for (index, finalizer) in finalizers(namespace).iter().enumerate() {
        let name = finalizer.as_str().unwrap_or_default();
        let is_known =
            name.contains('/') || [OWN_FINALIZER, "orphan", "foregroundDeletion"].contains(&name);
        let rule = names::check_label_key(name)
            .err()
            .or((!is_known).then_some("must have a prefix, as in example.com/a"));
        if let Some(rule) = rule {
            violations.invalid(
                format_args!("spec.finalizers[{index}]"),
                format_args!("{finalizer}: {rule}"),
            );
        }
    }
}

impl Hooks for NamespaceHooks {
    fn name(&self) -> &str {
        "namespace"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>) {
        let mut kept = finalizers(old.unwrap_or(object)).to_vec();
        if old.is_none() && !kept.iter().any(|finalizer| finalizer == OWN_FINALIZER) {
            kept.push(OWN_FINALIZER.into());
        }
        set_finalizers(object, &kept);
        set(
            object,
            &["metadata", "labels", "kubernetes.io/metadata.name"],
            object["metadata"]["name"].clone(),
        );
        let phase = if object["metadata"].get("deletionTimestamp").is_some() {
            "Terminating"
        } else {
            "Active"
        };
        set(object, &["status", "phase"], phase.into());
    }

    fn validate(&self, object: &Value, _: Option<&Value>, violations: &mut Violations) {
        let name = &object["metadata"]["name"];
        if let Err(rule) = names::check_dns_label(name.as_str().unwrap_or_default()) {
            violations.invalid("metadata.name", format_args!("{name}: {rule}"));
        }
        check_finalizers(object, violations);
    }

    fn holds_deletion(&self, object: &Value) -> bool {
        !finalizers(object).is_empty()
    }

    fn subresources(&self) -> &[&'static str] {
        &["finalize"]
    }

    fn subresource(&self, _: &str, request: &Value, object: &mut Value) -> Result<(), ApiError> {
        let mut violations = Violations::default();
        check_finalizers(request, &mut violations);
        if !violations.is_empty() {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            return Err(ApiError::invalid(
                &Namespace::kind(),
                name,
                violations.into_vec(),
            ));
        }
        set_finalizers(object, finalizers(request));
        Ok(())
    }
}
