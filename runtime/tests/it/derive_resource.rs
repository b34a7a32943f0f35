//! `derive(Resource)`, `#[data]`, typed field selectors and conditions.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use trimtab::HasStatus;
use trimtab::prelude::*;

/// A flock of birds.
///
/// More words.
#[derive(Resource, Clone, Debug, PartialEq)]
#[resource(group = "example.com", version = "v1", short = "fl", category = "all", default = fill, validate = validate)]
#[resource(column(name = "Size", path = spec.size), column(name = "Seen", path = status?.last_seen, wide))]
#[resource(column(name = "Ready", condition = "Ready"), column(name = "Species", with = species))]
#[resource(column(name = "Double", with = |flock| flock.spec.size * 2, type = "integer"))]
#[resource(selectable(spec.species, spec.home?.host_ip, spec.common.mood), rule("has(self.spec)"))]
#[resource(scale(spec = spec.size, status = status?.size))]
struct Flock {
    metadata: ObjectMeta,
    spec: FlockSpec,
    status: Option<FlockStatus>,
}

#[data(rule("self.size < 100", message = "too many"))]
struct FlockSpec {
    #[serde(rename = "type")]
    #[field(immutable, max_length = 20)]
    species: String,
    #[field(default = 2, min = 1)]
    size: u32,
    #[field(default = "south")]
    heading: String,
    home: Option<Home>,
    #[field(keys(ring_id))]
    birds: Vec<Bird>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Home {
    #[serde(rename = "hostIP")]
    host_ip: String,
    #[serde(default, rename = "zone")]
    area: String,
}

#[data]
struct Bird {
    ring_id: u16,
}

#[data(default)]
struct Common {
    mood: Mood,
}

#[data]
enum Mood {
    #[default]
    Calm,
    Wild,
}

#[data(default)]
struct FlockStatus {
    size: i32,
    last_seen: Option<Time>,
    conditions: Conditions,
}

fn species(flock: &Flock) -> &str {
    &flock.spec.species
}

fn fill(flock: &mut Flock) {
    flock.spec.home.get_or_insert(Home {
        host_ip: "::1".into(),
        area: String::new(),
    });
}

fn validate(flock: &Flock, old: Option<&Flock>, violations: &mut Violations) {
    if old.is_some_and(|old| old.spec.size > flock.spec.size) {
        violations.forbidden("spec.size", "a flock never shrinks");
    }
}

#[derive(Resource, Clone, Debug)]
#[resource(
    version = "v1",
    builtin,
    cluster,
    kind = "Policy",
    storage_folder = "rules"
)]
struct Open {
    metadata: ObjectMeta,
    binary_data: BTreeMap<String, String>,
    status: FlockStatus,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn geese() -> Value {
    json!({ "metadata": { "name": "a", "generation": 3 }, "spec": { "type": "goose" } })
}

fn flock() -> Flock {
    serde_json::from_value(geese()).unwrap()
}

fn schema<K: Resource>() -> Result<Value, String> {
    K::kind().spec().schema.as_ref().unwrap()()
}

#[test]
fn the_kind_has_its_names() {
    let (flock, open) = (Flock::kind(), Open::kind());
    assert_eq!(
        (flock.api_version(), flock.name(), flock.plural()),
        ("example.com/v1", "Flock", "flocks")
    );
    assert_eq!(
        (open.api_version(), open.name(), open.plural()),
        ("v1", "Policy", "policies")
    );
    assert!(flock.is_namespaced() && !open.is_namespaced() && flock.spec().has_status);
    assert_eq!(flock.spec().description, "A flock of birds.");
    assert_eq!(open.spec().storage_folder.as_deref(), Some("rules"));
}

#[test]
fn defaults_are_read_and_empty_fields_are_left_out() {
    let expected = json!({
        "apiVersion": "example.com/v1", "kind": "Flock", "metadata": { "name": "a", "generation": 3 },
        "spec": { "type": "goose", "size": 2, "heading": "south", "mood": "Calm" },
    });
    assert_eq!(json!(flock()), expected);
    assert_eq!(
        FlockSpec {
            species: "goose".into(),
            ..FlockSpec::default()
        },
        flock().spec
    );
    assert_eq!(*flock().status_mut(), FlockStatus::default());
}

#[test]
fn a_flattened_rest_keeps_other_fields_but_not_the_type() {
    let text = r#"{"apiVersion":"v1","kind":"Policy","metadata":{},"binaryData":{"a":"b"},"status":{"size":0},"x":1}"#;
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<Open>(text).unwrap()).unwrap(),
        text
    );
    assert_eq!(
        serde_json::from_str::<Open>("{}").unwrap().status,
        FlockStatus::default()
    );
}

#[test]
fn another_kind_or_version_is_refused() {
    for (field, value) in [("kind", "Herd"), ("apiVersion", "example.com/v2")] {
        let mut object = geese();
        object[field] = value.into();
        assert_eq!(
            Flock::kind().spec().check.unwrap()(&object)
                .unwrap_err()
                .field,
            field
        );
    }
    assert_eq!(
        Flock::kind().spec().check.unwrap()(&json!({ "spec": {} }))
            .unwrap_err()
            .field,
        "spec.type"
    );
}

#[test]
fn paths_are_spelled_as_serde_spells_them() {
    let kind = Flock::kind();
    assert_eq!(
        kind.spec().selectable,
        ["spec.type", "spec.home.hostIP", "spec.mood"]
    );
    let columns: Vec<_> = kind
        .spec()
        .columns
        .iter()
        .map(|c| (c.json_path.as_deref(), &*c.data_type, c.wide))
        .collect();
    let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
    let by_path = [
        (Some(".spec.size"), "integer", false),
        (Some(".status.lastSeen"), "date", true),
        (Some(ready), "string", false),
    ];
    assert_eq!(columns[..3], by_path);
    let cells: Vec<_> = kind
        .spec()
        .columns
        .iter()
        .filter_map(|column| Some(column.compute?(&geese())))
        .collect();
    assert_eq!(cells, [json!("goose"), json!(4)]);
    assert_eq!(
        kind.spec().scale.as_ref().unwrap().status_replicas,
        "status.size"
    );
}

#[test]
fn a_path_that_cannot_be_followed_or_used_is_refused() {
    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1", selectable(spec.area, other))]
    struct Lost {
        metadata: ObjectMeta,
        spec: Home,
        other: Vec<String>,
    }
    let problem = schema::<Lost>().unwrap_err();
    assert!(
        problem.starts_with("Lost: cannot tell the JSON name of `area` in `spec.area`"),
        "{problem}"
    );
    assert!(
        problem.contains("other is a selectable field, so its type must be string"),
        "{problem}"
    );
}

#[test]
fn field_selectors_are_typed() {
    let name = String::from("a,b");
    let selector = field_selector!(
        Flock,
        spec.species == "goose",
        spec.common.mood != Mood::Wild,
        metadata.name == name
    );
    assert_eq!(
        selector.to_string(),
        r"spec.type=goose,spec.mood!=Wild,metadata.name=a\,b"
    );
    assert_eq!(
        field_selector!(Flock, spec.home?.host_ip == &name).to_string(),
        r"spec.home.hostIP=a\,b"
    );
}

#[test]
fn attributes_reach_the_schema() {
    let schema = schema::<Flock>().unwrap();
    let spec = &schema["properties"]["spec"];
    assert_eq!(schema["required"], json!(["spec"]));
    assert_eq!(
        schema["properties"]["metadata"],
        json!({ "type": "object" })
    );
    assert_eq!(
        schema["x-kubernetes-validations"],
        json!([{ "rule": "has(self.spec)" }])
    );
    assert_eq!(
        spec["x-kubernetes-validations"],
        json!([{ "rule": "self.size < 100", "message": "too many" }])
    );
    assert_eq!(spec["required"], json!(["type"]));
    let size = json!({ "type": "integer", "format": "int64", "default": 2, "minimum": 1, "maximum": u32::MAX });
    assert_eq!(spec["properties"]["size"], size);
    assert_eq!(
        spec["properties"]["type"]["x-kubernetes-validations"][0]["rule"],
        "self == oldSelf"
    );
    assert_eq!(
        spec["properties"]["birds"]["x-kubernetes-list-map-keys"],
        json!(["ringId"])
    );
    assert_eq!(
        schema["properties"]["status"]["properties"]["conditions"]["x-kubernetes-list-type"],
        "map"
    );
    assert!(!schema.to_string().contains("x-trimtab"), "{schema}");
}

#[test]
fn typed_hooks_change_only_what_they_set() {
    let kind = Flock::kind();
    let mut object = geese();
    object["metadata"]["managedFields"] = json!([{ "manager": "m" }]);
    let mut expected = object.clone();
    expected["spec"]["home"] = json!({ "hostIP": "::1", "zone": "" });
    kind.spec()
        .hooks
        .iter()
        .for_each(|hooks| hooks.prepare(&mut object, None));
    assert_eq!(object, expected);

    expected["spec"]["size"] = 9.into();
    let mut violations = Violations::default();
    kind.spec()
        .hooks
        .iter()
        .for_each(|hooks| hooks.validate(&object, Some(&expected), &mut violations));
    assert_eq!(violations.into_vec()[0].field, "spec.size");
}

#[test]
fn a_condition_keeps_its_time_until_its_status_changes() {
    let mut first = Condition::new("Ready", false, "Landing").observing(&flock());
    first.last_transition_time = Some(Time::default());
    let mut conditions = Conditions::from_iter([first]);
    let before = conditions.clone();
    conditions.set(Condition::new("Ready", false, "Landing").observing(&flock()));
    assert_eq!(conditions, before);
    conditions.set(Condition::new("Ready", false, "Resting").observing(&flock()));
    assert_ne!(conditions, before);
    assert_eq!(
        conditions.get("Ready").unwrap().last_transition_time,
        Some(Time::default())
    );

    conditions.set(Condition::new("Ready", true, "Flying").observing(&flock()));
    let ready = conditions.remove("Ready").unwrap();
    assert!(
        ready.is_true()
            && ready.last_transition_time > Some(Time::default())
            && conditions.is_empty()
    );
    let mut changed = flock();
    changed.metadata.generation += 1;
    assert!(ready.is_current(&flock()) && !ready.is_current(&changed));
}
