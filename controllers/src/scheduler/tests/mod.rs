//! The planner, fed with real objects and no runtime.

mod choice;
mod filters;
mod growth;
mod inter_pod;
mod queue;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab::{Key, Time};

use super::planner::{Decision, Planner};
use super::read::{self, Reader};

struct Fixture {
    planner: Planner,
    reader: Reader,
    rng: fastrand::Rng,
    now: Time,
    count: usize,
}

fn merged(mut base: Value, more: Value) -> Value {
    match (&mut base, more) {
        (Value::Object(fields), Value::Object(more)) => {
            for (name, value) in more {
                let field = fields.entry(name).or_insert(Value::Null);
                *field = merged(field.take(), value);
            }
            fields.retain(|_, field| !field.is_null());
            base
        }
        (_, more) => more,
    }
}

fn asking(requests: Value) -> Value {
    json!({"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}]}})
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn offering(allocatable: Value) -> Value {
    json!({"status": {"allocatable": allocatable}})
}

fn key(name: &str) -> Key {
    Key::new("default", name)
}

impl Fixture {
    fn new() -> Self {
        let (reader, rng) = (
            Reader::new("default-scheduler", None),
            fastrand::Rng::with_seed(7),
        );
        Self {
            planner: Planner::default(),
            reader,
            rng,
            now: Time::now(),
            count: 0,
        }
    }

    fn with_nodes(names: &[&str]) -> Self {
        let mut fixture = Self::new();
        names.iter().for_each(|name| fixture.node(name, json!({})));
        fixture
    }

    fn node(&mut self, name: &str, more: Value) {
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"host": name}},
            "status": {
                "allocatable": {"cpu": "4", "memory": "4Gi", "pods": "110"},
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        });
        let node = serde_json::from_value(merged(node, more)).unwrap();
        self.planner.see_node(name, Some(read::properties(&node)));
    }

    /// Shows the planner a pod, whose uid is its name.
    fn see(&mut self, name: &str, more: Value) {
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default", "uid": name},
            "spec": {"schedulerName": "default-scheduler", "containers": [{"name": "main"}]},
        });
        let pod = serde_json::from_value(merged(pod, more)).unwrap();
        self.planner.see_pod(&key(name), self.reader.observe(&pod));
    }

    fn see_on(&mut self, node: &str, name: &str, more: Value) {
        self.see(name, merged(more, json!({"spec": {"nodeName": node}})));
    }

    fn delete(&mut self, name: &str) {
        self.planner.see_pod(&key(name), None);
    }

    fn decide(&mut self, name: &str) -> Decision {
        self.planner
            .decide(&key(name), name, self.now, &mut || self.rng.u64(..))
    }

    /// The node that a new pod gets, or why it gets none.
    fn place_named(&mut self, name: &str, more: &Value) -> Result<String, String> {
        self.see(name, more.clone());
        match self.decide(name) {
            Decision::Bind(node) => Ok(node),
            Decision::NoFit { why, .. } => Err(why.to_string()),
            other => panic!("{other:?}"),
        }
    }

    fn place(&mut self, more: &Value) -> Result<String, String> {
        self.count += 1;
        self.place_named(&format!("pod-{}", self.count), more)
    }

    /// As `place`, but the pod does not stay.
    fn probe(&mut self, more: &Value) -> Result<String, String> {
        let result = self.place_named("probe", more);
        self.delete("probe");
        result
    }

    /// Every node that such a pod may get, sorted and joined.
    fn choices(&mut self, more: &Value) -> String {
        let nodes: std::collections::BTreeSet<_> =
            (0..64).filter_map(|_| self.probe(more).ok()).collect();
        Vec::from_iter(nodes).join(" ")
    }

    /// How many of `count` such pods each node gets.
    fn spread(&mut self, count: usize, more: &Value) -> BTreeMap<String, usize> {
        let mut spread = BTreeMap::new();
        (0..count).for_each(|_| *spread.entry(self.place(more).unwrap()).or_default() += 1);
        spread
    }

    fn woken(&mut self) -> Vec<String> {
        self.planner
            .take_woken()
            .iter()
            .map(|key| key.name().to_owned())
            .collect()
    }
}
