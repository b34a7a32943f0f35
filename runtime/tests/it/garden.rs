//! Two small kinds for tests of controllers: a bed, and the plants in it.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
pub struct Bed {
    pub metadata: ObjectMeta,
    pub spec: BedSpec,
    pub status: BedStatus,
}

#[data(default)]
pub struct BedSpec {
    pub size: u32,
    pub colour: String,
}

#[data(default)]
pub struct BedStatus {
    pub planted: u32,
    pub note: String,
}

#[derive(Resource, Clone, Debug, Default)]
#[resource(group = "example.com", version = "v1")]
pub struct Plant {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: PlantSpec,
}

#[data(default)]
pub struct PlantSpec {
    pub colour: String,
    pub height: u32,
    pub leaves: Vec<Leaf>,
}

#[data(default)]
pub struct Leaf {
    pub width: u32,
    pub shade: String,
}

pub fn bed(name: &str, size: u32, colour: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Bed", "metadata": {"name": name}, "spec": {"size": size, "colour": colour}})
}

pub fn plant(name: &str, colour: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Plant", "metadata": {"name": name}, "spec": {"colour": colour}})
}

pub fn seedling(bed: &Bed) -> Plant {
    let mut plant = Plant::default();
    plant.metadata.generate_name = format!("{}-", bed.name());
    plant
}

pub fn app() -> App {
    App::new("garden").resource::<Bed>().resource::<Plant>()
}

/// What controllers did, in order.
#[derive(Clone, Default)]
pub struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    pub fn write(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub fn read(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub async fn start<C: Handle>() -> (TestCluster, Diary) {
    let diary = Diary::default();
    (
        TestCluster::start(app().given(diary.clone()).controller::<C>())
            .await
            .unwrap(),
        diary,
    )
}

pub fn secs(seconds: u64) -> std::time::Duration {
    std::time::Duration::from_secs(seconds)
}
