//! Keeps a pod's BoundPod in step with it.

use serde_json::{Map, Value};
use trimtab::resource::Transaction;
use trimtab::{Key, Resource};

use super::{node_of, service_links};
use crate::BoundPod;
use crate::rules::edit::{Json, keeps_spec};

pub(super) fn follow(pod: Option<&Value>, old: Option<&Value>, transaction: &mut dyn Transaction) {
    let Some((latest, node)) = pod
        .or(old)
        .and_then(|latest| Some((latest, node_of(latest)?)))
    else {
        return;
    };
    if pod.is_some_and(|pod| keeps_spec(pod, old)) {
        return;
    }
    let key = Key::new(
        latest["metadata"]["namespace"].text(),
        latest["metadata"]["name"].text(),
    );
    let (kind, folder) = (BoundPod::kind(), format!("nodes/{node}/boundpods"));
    let bound = pod.map(|pod| project(pod, transaction.companion(&kind, &key), transaction));
    transaction.set_companion(&kind, &folder, &key, bound);
}

/// What `BoundPod::down` gives, without the decoding and encoding that would cost each bind a third
/// more.
fn project(pod: &Value, earlier: Option<Value>, transaction: &mut dyn Transaction) -> Value {
    let mut bound = Value::Object(Map::new());
    bound.set("spec", pod["spec"].clone());
    for field in ["name", "namespace", "uid", "creationTimestamp"] {
        bound.within("metadata", |metadata| {
            metadata.set(field, pod["metadata"][field].clone())
        });
    }
    let Some(mut earlier) = earlier else {
        service_links::refer(&mut bound, transaction);
        return bound;
    };
    // A pod's own variables cannot change, and those of services stay as they were when it was
    // bound.
    for list in ["initContainers", "containers"] {
        for (container, earlier) in bound["spec"]
            .list_mut(list)
            .iter_mut()
            .zip(earlier["spec"].list_mut(list))
        {
            container.set("env", earlier.unset("env"));
        }
    }
    bound
}
