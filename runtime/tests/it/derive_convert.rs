//! `derive(Convert)`, kept data and the checks for authors.

use serde_json::Value;
use trimtab::convert::{FromHub, Version, assert_converts, assert_round_trips};
use trimtab::prelude::*;
use trimtab::resource::Violation;

const KEPT: &str = "trimtab.dev/kept";

#[derive(Resource, Clone, Debug, PartialEq)]
#[resource(group = "example.com", version = "v1", also(OldSite, FlatSite))]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[data(default)]
struct Spec {
    image: String,
    scale: Scale,
    hosts: Vec<String>,
    routes: Vec<Route>,
    tls: Option<Tls>,
    mode: Mode,
}

#[data(default)]
struct Scale {
    min: u32,
    #[field(default = 10)]
    max: u32,
}

#[data(default)]
struct Route {
    name: Option<String>,
    path: String,
    port: u32,
    weight: u8,
}

#[data(default)]
struct Tls {
    secret: String,
    strict: bool,
}

#[data]
enum Mode {
    #[default]
    Live,
    Paused,
    Draining,
    Moved(Route),
}

#[data(default)]
struct Status {
    ready: u32,
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, version = "v1alpha1")]
struct OldSite {
    metadata: ObjectMeta,
    spec: OldSpec,
    status: Status,
}

#[data(default)]
#[derive(Convert)]
#[convert(hub = Spec, within(scale: Scale, tls: Tls), lacks(scale.max, tls?.strict))]
struct OldSpec {
    image: String,
    #[convert(path = scale.min)]
    replicas: u32,
    #[convert(path = hosts, with = convert::first)]
    host: Option<String>,
    #[convert(path = routes)]
    url_routes: Vec<OldRoute>,
    #[convert(path = tls?.secret)]
    secret: String,
    mode: OldMode,
    #[convert(hub_lacks)]
    note: String,
}

#[data(default)]
#[derive(Convert)]
#[convert(hub = Route, lacks(weight))]
struct OldRoute {
    name: Option<String>,
    path: String,
    #[convert(with = convert::same_json)]
    port: u16,
}

#[data]
#[derive(Convert)]
#[convert(hub = Mode, lacks(Draining = Self::Off))]
enum OldMode {
    #[default]
    #[convert(path = Live)]
    On,
    #[convert(path = Paused)]
    Off,
    Moved(OldRoute),
    #[convert(hub_lacks)]
    Broken,
}

#[data(default)]
#[derive(Convert)]
#[convert(hub = Site, version = "v0", group = "", kind = "Page", kind = "Site", flat, lenient, lacks(status))]
struct FlatSite {
    #[serde(flatten)]
    metadata: ObjectMeta,
    #[convert(path = spec)]
    desired: FlatSpec,
    #[convert(path = spec.image)]
    image: String,
}

#[data(default)]
#[derive(Convert)]
#[convert(hub = Spec, lacks(image, scale, routes, tls, mode), before_up = sort_hosts)]
struct FlatSpec {
    hosts: Vec<String>,
}

fn sort_hosts(spec: &mut FlatSpec) -> Result<()> {
    spec.hosts.sort();
    Ok(())
}

trimtab::round_trip!(the_old_version_round_trips: OldSite, the_flat_version_round_trips: FlatSite);

fn site(spec: Value) -> Site {
    serde_json::from_value(json!({ "metadata": { "name": "a" }, "spec": spec })).unwrap()
}

fn edited(site: &Site, edit: impl FnOnce(&mut Value)) -> Site {
    let mut old = OldSite::encode(site).unwrap();
    edit(&mut old["spec"]);
    OldSite::decode(old).unwrap()
}

fn violations(site: &Site) -> Vec<Violation> {
    let mut violations = Violations::default();
    Site::kind()
        .spec()
        .hooks
        .iter()
        .for_each(|hooks| hooks.validate(&json!(site), None, &mut violations));
    violations.into_vec()
}

#[test]
fn each_direction_gives_the_written_out_values() {
    let routes = json!([{ "path": "/", "port": 80 }]);
    let old = json!({ "image": "i", "replicas": 2, "host": "h", "urlRoutes": routes, "secret": "s", "mode": "Off" });
    let hub = json!({
        "image": "i", "scale": { "min": 2, "max": 10 }, "hosts": ["h"], "routes": routes, "tls": { "secret": "s" },
        "mode": "Paused",
    });
    assert_converts::<OldSite>(
        json!({ "spec": old, "status": { "ready": 1 } }),
        json!({ "spec": hub, "status": { "ready": 1 } }),
    );
    assert_converts::<FlatSite>(
        json!({ "name": "a", "image": "i", "desired": { "hosts": ["h"] } }),
        json!({ "metadata": { "name": "a" }, "spec": { "image": "i", "hosts": ["h"] } }),
    );
    let flat = FlatSite::encode(&site(json!({}))).unwrap();
    assert_eq!(
        (&flat["apiVersion"], &flat["kind"], flat.get("annotations")),
        (&json!("v0"), &json!("Page"), None)
    );
}

#[test]
fn an_edit_through_the_old_version_loses_nothing() {
    let before =
        site(json!({ "scale": { "min": 1, "max": 7 }, "hosts": ["a", "b"], "mode": "Draining" }));
    let mut expected = before.clone();
    (expected.spec.image, expected.spec.scale.min) = ("new".into(), 3);
    assert_eq!(
        edited(&before, |spec| (spec["image"], spec["replicas"]) =
            (json!("new"), json!(3))),
        expected
    );
}

#[test]
fn up_decides_a_field_that_the_client_changed() {
    let before = site(
        json!({ "hosts": ["a", "b", "c"], "mode": "Draining", "tls": { "secret": "s", "strict": true } }),
    );
    assert_eq!(
        edited(&before, |spec| spec["host"] = json!("c")).spec.hosts,
        ["c", "b"]
    );
    assert!(
        edited(&before, |spec| spec["host"] = Value::Null)
            .spec
            .hosts
            .is_empty()
    );
    assert_eq!(
        edited(&before, |spec| spec["mode"] = json!("On")).spec.mode,
        Mode::Live
    );
    assert_eq!(
        edited(&before, |spec| spec["secret"] = json!("t")).spec.tls,
        Some(Tls {
            secret: "t".into(),
            strict: true
        })
    );
}

#[test]
fn kept_values_follow_their_items() {
    let weights = |site: Site| {
        site.spec
            .routes
            .iter()
            .map(|route| route.weight)
            .collect::<Vec<_>>()
    };
    let with_routes =
        |before: &Site, routes: Value| weights(edited(before, |spec| spec["urlRoutes"] = routes));
    let named =
        site(json!({ "routes": [{ "name": "a", "weight": 1 }, { "name": "b", "weight": 2 }] }));
    assert_eq!(
        with_routes(
            &named,
            json!([{ "name": "new" }, { "name": "b", "port": 1 }, { "name": "a" }])
        ),
        [0, 2, 1]
    );
    assert_eq!(
        with_routes(&named, json!([{ "name": "b" }, { "name": "new" }])),
        [2, 0]
    );

    let unnamed =
        site(json!({ "routes": [{ "path": "a", "weight": 1 }, { "path": "b", "weight": 2 }] }));
    assert_eq!(
        with_routes(&unnamed, json!([{ "path": "b" }, { "path": "a" }])),
        [2, 1]
    );
    assert_eq!(
        with_routes(&unnamed, json!([{ "path": "edited" }, { "path": "b" }])),
        [1, 2]
    );
    assert_eq!(with_routes(&unnamed, json!([{ "path": "b" }])), [2]);

    let twins = site(json!({ "routes": [{ "weight": 1 }, {}, { "weight": 3 }] }));
    assert_eq!(with_routes(&twins, json!([{}, {}, {}])), [1, 0, 3]);
}

#[test]
fn what_only_the_old_version_has_rides_on_the_hub() {
    let hub = OldSite::decode(json!({ "spec": { "note": "mine" } })).unwrap();
    assert!(hub.annotation(KEPT).is_some());
    let old = OldSite::encode(&hub).unwrap();
    assert_eq!(
        (&old["spec"]["note"], &old["metadata"]),
        (&json!("mine"), &json!({}))
    );
}

#[test]
fn the_annotation_is_small_stable_and_does_not_pile_up() {
    let before = site(json!({ "image": "x".repeat(10_000), "scale": { "max": 7 }, "tls": {} }));
    let old = OldSite::encode(&before).unwrap();
    assert_eq!(
        old["metadata"]["annotations"][KEPT],
        r#"{"example.com/v1":{"spec":{"scale":{"max":["ef855c38877b",7]}}}}"#
    );
    let after = (0..5).fold(before.clone(), |site, _| edited(&site, |_| ()));
    assert_eq!(after, before);
}

#[test]
fn a_malformed_annotation_is_dropped() {
    let wrong_type = r#"{"example.com/v1":{"spec":{"hosts":["",7]}}}"#;
    for text in [
        "",
        "[]",
        r#"{"example.com/v1":7}"#,
        r#"{"example.com/v1":{"spec":[9,[[99,"","",{}]]]}}"#,
        wrong_type,
    ] {
        let hub = OldSite::decode(
            json!({ "metadata": { "annotations": { KEPT: text } }, "spec": { "image": "i" } }),
        )
        .unwrap();
        assert_eq!(
            (&*hub.spec.image, hub.annotation(KEPT)),
            ("i", None),
            "{text}"
        );
    }
}

#[test]
fn metadata_that_the_type_does_not_model_passes_and_no_status_is_invented() {
    let kind = Site::kind();
    let version = &kind.spec().versions[0];
    let metadata = json!({ "name": "a", "managedFields": [{ "manager": "m" }] });
    let hub = (version.to_hub)(json!({ "metadata": metadata, "spec": {} })).unwrap();
    let old = (version.from_hub)(hub.clone()).unwrap();
    for object in [hub, old] {
        assert_eq!(
            (&object["metadata"], object.get("status")),
            (&metadata, None)
        );
    }
}

#[test]
fn a_write_with_no_room_for_kept_data_is_refused() {
    let mut full = site(json!({ "tls": {} }));
    full.metadata
        .annotations
        .insert("a".into(), "x".repeat((256 << 10) - 1));
    assert_eq!(violations(&full), []);
    full.spec.scale.max = 7;
    let refusal = violations(&full)[0].to_string();
    assert!(
        refusal.starts_with(
            "metadata.annotations: Too long: with what example.com/v1alpha1 cannot hold"
        ),
        "{refusal}"
    );
}

#[test]
fn what_is_accepted_near_the_annotations_limit_is_within_it_in_every_version() {
    const LIMIT: usize = 256 << 10;
    let size = |annotations: &Value| -> usize {
        annotations
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| key.len() + value.as_str().unwrap().len())
            .sum()
    };
    let accepted = (1..600).step_by(7).filter(|room| {
        let mut full = site(
            json!({ "scale": { "min": 2, "max": 7 }, "hosts": ["a", "b"], "mode": "Draining" }),
        );
        full.metadata
            .annotations
            .insert("a".into(), "x".repeat(LIMIT - room));
        let (old, flat) = (
            OldSite::encode(&full).unwrap(),
            FlatSite::encode(&full).unwrap(),
        );
        let fits = size(&old["metadata"]["annotations"]).max(size(&flat["annotations"])) <= LIMIT;
        assert_eq!(
            violations(&full).is_empty(),
            fits,
            "with {room} bytes of room"
        );
        assert_eq!(OldSite::decode(old).unwrap(), full);
        fits
    });
    assert!((1..80).contains(&accepted.count()));
}

#[test]
fn a_failure_names_its_field() {
    let wide = site(json!({ "routes": [{}, { "port": 70_000 }] }));
    assert_eq!(
        OldSite::encode(&wide).unwrap_err().field,
        "spec.urlRoutes[1].port"
    );
    assert!(
        violations(&wide)[0]
            .message
            .starts_with("cannot be read as example.com/v1alpha1")
    );
    let broken = OldSite::decode(json!({ "spec": { "mode": "Broken" } })).unwrap_err();
    assert_eq!(
        broken.to_string(),
        "spec.mode: Unsupported value: the other version has no Broken"
    );
}

#[test]
fn a_projection_goes_one_way() {
    #[derive(Convert, Debug, PartialEq)]
    #[convert(hub = Site, one_way, within(spec: Spec), lacks(metadata, spec.scale, spec.hosts, spec.routes, spec.tls, spec.mode))]
    struct Summary {
        #[convert(path = spec.image)]
        image: String,
        #[convert(path = status)]
        state: Status,
    }
    let summary = Summary::down(&site(json!({ "image": "i" }))).unwrap();
    assert_eq!(
        summary,
        Summary {
            image: "i".into(),
            state: Status::default()
        }
    );
}

#[test]
fn a_storage_version_must_exist() {
    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1", storage = "v2", also(Old))]
    struct New {
        metadata: ObjectMeta,
    }
    #[data]
    #[derive(Convert)]
    #[convert(hub = New, version = "v1")]
    struct Old {
        metadata: ObjectMeta,
    }
    let problem = New::kind().spec().schema.as_ref().unwrap()().unwrap_err();
    assert!(
        problem.contains("two types have the version")
            && problem.contains("example.com/v2 must be in"),
        "{problem}"
    );
}

mod mistaken {
    use super::*;

    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1")]
    struct Range {
        metadata: ObjectMeta,
        min: u8,
        max: u8,
    }

    #[data]
    #[derive(Convert)]
    #[convert(hub = Range, version = "v0")]
    struct Swapped {
        metadata: ObjectMeta,
        #[convert(path = max)]
        low: u8,
        #[convert(path = min)]
        high: u8,
    }

    #[data]
    #[derive(Convert)]
    #[convert(hub = Range, version = "v0", after_down = |old: &mut Self| { old.min /= 2; Ok(()) })]
    struct Lopsided {
        metadata: ObjectMeta,
        min: u8,
        max: u8,
    }

    #[test]
    #[should_panic(expected = "converting to the hub: .max is 1 and should be 2")]
    fn swapped_fields_pass_a_round_trip_but_not_one_direction() {
        assert_round_trips::<Swapped>();
        assert_converts::<Swapped>(
            json!({ "low": 1, "high": 2 }),
            json!({ "min": 1, "max": 2 }),
        );
    }

    #[test]
    #[should_panic(expected = "`up` does not undo `down`: .min is")]
    fn directions_that_disagree_fail_a_round_trip() {
        assert_round_trips::<Lopsided>();
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_obeys_the_rules_of_its_own_version_and_of_the_hub() {
    #[derive(Resource, Clone)]
    #[resource(group = "example.com", version = "v1", also(OldDisk))]
    struct Disk {
        metadata: ObjectMeta,
        #[field(min = 1)]
        gib: u32,
    }

    #[data]
    #[derive(Convert)]
    #[convert(hub = Disk, version = "v1alpha1")]
    struct OldDisk {
        metadata: ObjectMeta,
        #[convert(path = gib)]
        #[field(max = 100)]
        size: u32,
    }

    let cluster = trimtab::testing::TestCluster::start(App::new("disks").resource::<Disk>())
        .await
        .unwrap();
    let write = async |version: &str, field: &str| {
        let disk = format!(
            "{{apiVersion: example.com/{version}, kind: Disk, metadata: {{name: a}}, {field}}}"
        );
        cluster.apply(disk).await.map_err(|error| error.to_string())
    };
    assert!(
        write("v1alpha1", "size: 0")
            .await
            .unwrap_err()
            .contains("gib: Invalid value: 0")
    );
    write("v1alpha1", "size: 100").await.unwrap();
    assert!(
        write("v1alpha1", "size: 101")
            .await
            .unwrap_err()
            .contains("size: Invalid value: 101")
    );
    write("v1", "gib: 101").await.unwrap();
}
