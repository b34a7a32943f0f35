//! Each kind against written-out values in both directions, and by round trip.

mod others;
mod pods;

use serde_json::Value;
use trimtab::convert::Version;

use super::{Binding, BoundPod, Minion, Namespace, Pod, ReplicationController, Service};

trimtab::round_trip! {
    bindings_round_trip: Binding,
    bound_pods_round_trip: BoundPod,
    minions_round_trip: Minion,
    namespaces_round_trip: Namespace,
    pods_round_trip: Pod,
    replication_controllers_round_trip: ReplicationController,
    services_round_trip: Service,
}

fn read<V: Version>(old: Value) -> Value {
    serde_json::to_value(V::decode(old).unwrap()).unwrap()
}

fn refusal<V: Version>(old: Value) -> String {
    V::decode(old).err().expect("a refusal").to_string()
}
