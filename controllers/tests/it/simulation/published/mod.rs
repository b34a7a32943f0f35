//! Bugs that Sieve and Acto found in real operators. Each is a small operator of our own with a
//! mended twin, and none has an invariant.

mod edits;
mod interrupted;
mod stale;
mod unobserved;

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::resource::Quantity;
use trimtab::testing::Simulation;
use trimtab_api::{Container, PersistentVolumeClaim, PodTemplateSpec, StatefulSet};
use trimtab_controllers::{control_plane, simulated_nodes};

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Buggy,
    Mended,
}
use Version::{Buggy, Mended};

/// A twin takes this many unless `TRIMTAB_SEEDS` says otherwise, since it runs them all.
const TWIN_SEEDS: u64 = 10;

/// A replicated database.
#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
struct Ring {
    metadata: ObjectMeta,
    spec: RingSpec,
    status: RingStatus,
}

#[data]
struct RingSpec {
    replicas: i32,
    storage: Quantity,
    config: String,
    has_console: bool,
}

#[data(default)]
struct RingStatus {
    members: i32,
}

fn ring(replicas: i32) -> Value {
    let spec = json!({ "replicas": replicas, "storage": "1Gi", "config": "a", "hasConsole": true });
    json!({ "apiVersion": "example.com/v1", "kind": "Ring", "metadata": { "name": "db" }, "spec": spec })
}

fn scale(replicas: i32) -> impl Fn(&mut Ring) + Clone {
    move |ring| ring.spec.replicas = replicas
}

fn members(ring: &Ring) -> StatefulSet {
    let template = PodTemplateSpec::new([("ring", ring.name())], Container::new("db", "db:1"));
    let mut set = StatefulSet::new(ring.name(), ring.spec.replicas, template);
    set.spec.volume_claim_templates = vec![PersistentVolumeClaim::new("data", ring.spec.storage)];
    set
}

fn claim_key(ring: &Ring, ordinal: i32) -> Key {
    ring.key()
        .sibling(&format!("data-{}-{ordinal}", ring.name()))
}

fn pod_key(ring: &Ring, ordinal: i32) -> Key {
    ring.key().sibling(&format!("{}-{ordinal}", ring.name()))
}

fn check<C: Handle>(symptom: &str, script: impl Fn(Simulation) -> Simulation) {
    let simulation = |version: Version| {
        let app = App::new("test")
            .with(control_plane())
            .with(simulated_nodes(1));
        script(Simulation::new(app.given(version).controller::<C>()).thorough())
    };
    let failure = simulation(Buggy).run().expect_err("the bug is found");
    println!("{failure}");
    assert!(failure.problem().contains(symptom), "{failure}");
    simulation(Mended).seeds(TWIN_SEEDS).run().unwrap();
}
