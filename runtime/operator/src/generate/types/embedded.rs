//! Recognises the types of Kubernetes, which a CRD spells out in full.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use trimtab_core::resource::schema::controller_gen::QUANTITY;
use trimtab_core::v1_table;

use super::definition::{properties, requires, text};

pub(super) const CONDITIONS: &str = "trimtab::resource::Conditions";
pub(super) const OBJECT_META: &str = "trimtab::ObjectMeta";
const METADATA: &str = "meta.ObjectMeta";

/// The types of the table that `trimtab-api` has under the same name, and whose fields say more
/// than a name and a value do.
const KNOWN: &str = "apps.DaemonSetSpec apps.DeploymentSpec apps.DeploymentStrategy apps.StatefulSetSpec batch.JobSpec \
    batch.JobTemplateSpec core.Affinity core.Container core.ContainerPort core.EnvFromSource core.EnvVar core.EnvVarSource \
    core.Lifecycle core.NodeAffinity core.NodeSelector core.ObjectReference core.PersistentVolumeClaimSpec core.PodAffinity \
    core.PodSpec core.PodTemplateSpec core.Probe core.ResourceRequirements core.SecurityContext core.ServicePort \
    core.ServiceSpec core.Taint core.Toleration core.TopologySpreadConstraint core.TypedLocalObjectReference core.Volume \
    core.VolumeMount meta.LabelSelector networking.IngressSpec networking.NetworkPolicyEgressRule \
    networking.NetworkPolicyIngressRule networking.NetworkPolicySpec policy.PodDisruptionBudgetSpec rbac.PolicyRule";

/// The type of each field, by the name of its struct.
static TABLE: LazyLock<BTreeMap<&str, BTreeMap<&str, &str>>> = LazyLock::new(|| {
    let field = |line: &'static str| {
        let mut words = line.split_whitespace();
        words.next().zip(words.next())
    };
    v1_table::entries()
        .map(|entry| (entry.name, entry.fields.lines().filter_map(field).collect()))
        .collect()
});

/// The path of the Rust type for this schema. `name` is that of its field, in Pascal case.
pub(super) fn recognise(schema: &Value, name: &str) -> Option<String> {
    let fields = properties(schema);
    if schema["type"] == "array" {
        return is_condition(&schema["items"]).then(|| CONDITIONS.to_owned());
    }
    if name == "Metadata"
        && schema["type"] == "object"
        && schema["additionalProperties"].is_null()
        && resembles(schema, METADATA)
    {
        return Some(OBJECT_META.to_owned());
    }
    let short = match Vec::from_iter(fields.keys().copied())[..] {
        [] => return None,
        // Go has `claims` in it too, or uses a second type without them.
        ["limits", "requests"] if fits(schema, "core.ResourceRequirements") => {
            "ResourceRequirements"
        }
        ["key", "name", "optional"] if fits(schema, "core.ConfigMapKeySelector") => "KeySelector",
        ["name"]
            if fields["name"]["default"] == "" && fits(schema, "core.LocalObjectReference") =>
        {
            "LocalObjectReference"
        }
        _ => KNOWN
            .split(' ')
            .find(|known| resembles(schema, known))?
            .rsplit('.')
            .next()?,
    };
    Some(format!("trimtab_api::{short}"))
}

/// Whether it has the fields of a struct. A large one may differ by a quarter, as between releases of Kubernetes.
fn resembles(schema: &Value, name: &str) -> bool {
    let (fields, Some(known)) = (properties(schema), TABLE.get(name)) else {
        return false;
    };
    let added = fields
        .keys()
        .filter(|field| !known.contains_key(*field))
        .count();
    let missing = known.len() + added - fields.len();
    // controller-gen writes a few fields of metadata, or none.
    let is_close = match name {
        METADATA => {
            added == 0
                && (fields.is_empty()
                    || fields.contains_key("labels")
                    || fields.contains_key("annotations"))
        }
        _ => added + missing <= if known.len() > 6 { known.len() / 4 } else { 0 },
    };
    // A `metadata` and a `spec` say little.
    let says_enough = || {
        known.len() > 2
            || known
                .iter()
                .all(|(field, word)| !TABLE.contains_key(word) || resembles(fields[field], word))
    };
    is_close && fits(schema, name) && says_enough()
}

/// Whether the type that a word of the table names can read all that the schema allows.
fn fits(schema: &Value, word: &str) -> bool {
    let is_int_or_string = schema["x-kubernetes-int-or-string"] == true;
    if let Some(item) = word.strip_prefix("[]") {
        return schema["nullable"] != true && fits(&schema["items"], item);
    }
    if let Some(value) = word.strip_prefix("{}") {
        return schema["nullable"] != true && fits(&schema["additionalProperties"], value);
    }
    match word {
        "Time" | "MicroTime" => schema["format"] == "date-time",
        _ if schema["nullable"] == true => false,
        "string" | "boolean" | "number" => schema["type"] == word,
        "bytes" => schema["type"] == "string",
        "int32" => schema["type"] == "integer" && schema["format"] != "int64",
        "int64" => schema["type"] == "integer",
        "Quantity" => is_int_or_string && schema["pattern"] == QUANTITY,
        "IntOrString" => is_int_or_string,
        _ => TABLE.get(word).is_none_or(|known| {
            let has_type = |(name, field): (&str, &Value)| {
                known.get(name).is_none_or(|word| fits(field, word))
            };
            schema["type"] == "object" && properties(schema).into_iter().all(has_type)
        }),
    }
}

/// Whether `Condition` has all its fields, and it has all that `Conditions::set` writes.
fn is_condition(schema: &Value) -> bool {
    let mut fields = properties(schema);
    fields.remove("observedGeneration");
    fields
        .keys()
        .eq(&["lastTransitionTime", "message", "reason", "status", "type"])
        && ["type", "status"].iter().all(|name| requires(schema, name))
        && super::definition::items(&fields["status"]["enum"])
            .iter()
            .all(|word| matches!(text(word), "True" | "False" | "Unknown"))
        && fits(schema, "meta.Condition")
}

#[cfg(all(test, feature = "store"))]
mod tests {
    use trimtab_api::*;

    macro_rules! fields_of {
        ($($name:ident)*) => {
            [$({
                #[crate::data]
                struct Holder {
                    field: $name,
                }
                assert_eq!(Holder::default(), Holder::default());
                stringify!($name)
            }),*]
        };
    }

    #[test]
    fn each_known_type_is_in_the_table_and_can_be_a_field() {
        let usable = fields_of! {
            DaemonSetSpec DeploymentSpec DeploymentStrategy StatefulSetSpec JobSpec JobTemplateSpec Affinity Container
            ContainerPort EnvFromSource EnvVar EnvVarSource Lifecycle NodeAffinity NodeSelector ObjectReference
            PersistentVolumeClaimSpec PodAffinity PodSpec PodTemplateSpec Probe ResourceRequirements SecurityContext
            ServicePort ServiceSpec Taint Toleration TopologySpreadConstraint TypedLocalObjectReference Volume VolumeMount
            LabelSelector IngressSpec NetworkPolicyEgressRule NetworkPolicyIngressRule NetworkPolicySpec
            PodDisruptionBudgetSpec PolicyRule
        };
        let known = super::KNOWN
            .split(' ')
            .filter(|name| super::TABLE.contains_key(name));
        assert_eq!(
            Vec::from_iter(known.filter_map(|name| name.rsplit('.').next())),
            usable
        );
    }
}
