//! Leases: who leads, and who is alive.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::resource::{Hooks, Rest, Violations};
use crate::{ObjectMeta, Resource, Time};

/// A claim that lapses unless its holder renews it.
#[derive(Resource, Clone, Debug, Default, PartialEq, Eq)]
#[resource(group = "coordination.k8s.io", version = "v1", builtin, hooks = LeaseHooks)]
#[resource(column(name = "Holder", path = spec.holder_identity))]
pub struct Lease {
    /// Its name, labels and owners.
    pub metadata: ObjectMeta,
    /// Who holds it, and since when.
    #[serde(default)]
    pub spec: LeaseSpec,
}

/// Who holds a lease, and since when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    /// Empty if nobody does.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub holder_identity: String,
    /// How long others wait for a renewal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_duration_seconds: Option<i32>,
    /// When the holder took it.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "with_micros"
    )]
    pub acquire_time: Option<Time>,
    /// When the holder last renewed it.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "with_micros"
    )]
    pub renew_time: Option<Time>,
    /// How often it has changed hands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_transitions: Option<i32>,
    #[serde(flatten)]
    rest: Rest,
}

pub(super) fn with_micros<S: Serializer>(
    time: &Option<Time>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(Time::to_micro_string).serialize(serializer)
}

struct LeaseHooks;

impl Hooks for LeaseHooks {
    fn name(&self) -> &str {
        "lease"
    }

    fn counts_generations(&self) -> bool {
        false
    }

    fn validate(&self, object: &Value, _: Option<&Value>, violations: &mut Violations) {
        for (field, least) in [("leaseDurationSeconds", 1), ("leaseTransitions", 0)] {
            if let Some(number) = object["spec"][field]
                .as_i64()
                .filter(|number| *number < least)
            {
                violations.invalid(
                    format_args!("spec.{field}"),
                    format_args!("{number}: must be at least {least}"),
                );
            }
        }
    }
}
