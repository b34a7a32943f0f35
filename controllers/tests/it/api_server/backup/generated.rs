//! Generated objects with odd keys, large sizes and long names.

use fastrand::Rng;

use super::*;

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";
const KEYS: [&str; 9] = [
    "$serde_json::private::RawValue",
    "$serde_json::private::Number",
    "",
    "metadata",
    "a/b~c.d",
    "\"\\\n\u{0}",
    "\u{2028}\u{1f600}",
    "$patch",
    "f:x",
];
/// Those that an export uses for itself.
const ANNOTATIONS: [&str; 2] = ["trimtab.dev/export-folder", "trimtab.dev/export-claims"];

fn name(rng: &mut Rng) -> String {
    let length = rng.choice([8, 63, 64, 252, 253]).unwrap();
    std::iter::repeat_with(|| rng.lowercase())
        .take(length)
        .collect()
}

fn metadata(rng: &mut Rng) -> Value {
    let annotation = rng.choice(ANNOTATIONS).unwrap();
    json!({ "name": name(rng), "finalizers": ["example.com/hold"], "annotations": { annotation: "own" } })
}

fn tree(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..4) {
        _ if depth == 0 => rng
            .choice([json!("1"), json!("x"), json!(1.5), json!(true), json!({})])
            .unwrap(),
        0 => json!([tree(rng, depth - 1)]),
        _ => (0..rng.u8(1..3))
            .map(|_| (rng.choice(KEYS).unwrap(), tree(rng, depth - 1)))
            .collect(),
    }
}

/// The text of an answer, since serde_json cannot be relied on to read these keys.
fn ask(admin: &Client, code: u16, request: &str, body: &Value) -> String {
    let mut answer = admin.call(request, body);
    let text = answer.text();
    assert_eq!(
        answer.code,
        code,
        "{request}: {}",
        &text[..text.floor_char_boundary(1000)]
    );
    text
}

/// Creates the largest object that is accepted, to within a few bytes; or a small one.
fn create(
    admin: &Client,
    collection: &str,
    is_large: bool,
    make: impl Fn(String) -> Value,
) -> String {
    let (mut size, mut object) = (1, make("x".into()));
    if is_large {
        // A refusal gives the bytes that the object would take, those that it needs besides, and
        // the limit.
        let excess = |size: usize| {
            let refusal = admin.expect(413, &format!("POST {collection}"), &make("x".repeat(size)));
            let numbers: Vec<usize> = refusal["message"]
                .as_str()
                .unwrap()
                .split(' ')
                .flat_map(str::parse)
                .collect();
            let (limit, parts) = numbers.split_last().unwrap();
            parts.iter().sum::<usize>() - limit
        };
        let first = excess(1_600_000);
        size = 1_600_000 - first.div_ceil(excess(1_600_001) - first);
        object = make("x".repeat(size));
    }
    assert!(!is_large || size > 700_000, "only {size} bytes fit");
    ask(admin, 201, &format!("POST {collection}"), &object);
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

/// Gives the paths of the widget.
fn add_widget(admin: &Client, rng: &mut Rng, is_large: bool) -> Vec<String> {
    let (metadata, odd, patched) = (metadata(rng), tree(rng, 3), tree(rng, 3));
    let make = |bulk| json!({ "metadata": metadata, "spec": { "odd": odd, "bulk": bulk } });
    let path = format!("{WIDGETS}/{}", create(admin, WIDGETS, is_large, make));
    let served = ask(admin, 200, &format!("GET {path}"), &Value::Null);
    assert!(served.contains(&format!(r#""odd":{odd}"#)), "{odd}");
    if !is_large {
        let patch = json!([{ "op": "add", "path": "/spec/patched", "value": patched }]).to_string();
        let media = ["Content-Type: application/json-patch+json"];
        let served = admin
            .send(&format!("PATCH {path}"), &media, patch.as_bytes())
            .text();
        assert!(
            served.contains(&format!(r#""odd":{odd},"patched":{patched}"#)),
            "{served}"
        );
    }
    vec![path]
}

/// Gives the paths of the pod and of its BoundPod.
fn add_pod(admin: &Client, rng: &mut Rng, is_large: bool, is_in_spec: bool) -> Vec<String> {
    let (metadata, count) = (metadata(rng), rng.usize(1..20));
    let make = |bulk: String| {
        let container = |number| json!({ "name": format!("c{number}"), "image": "app:1" });
        let mut pod = json!({ "metadata": metadata, "spec": { "containers": Value::from_iter((0..count).map(container)) } });
        if is_in_spec {
            pod["spec"]["containers"][0]["args"] = json!([bulk]);
        } else {
            // Nobody collects an object whose owner is of an unknown kind.
            let owner = json!({ "apiVersion": "example.com/v1", "kind": "Unknown", "name": bulk, "uid": "u" });
            pod["metadata"]["ownerReferences"] = json!([owner]);
        }
        pod
    };
    let pod = create(admin, PODS, is_large, make);
    bind(admin, &pod, &name(rng));
    let status = |number| {
        let state = json!({ "waiting": { "reason": "Pulling", "message": "m".repeat(300) } });
        json!({ "name": format!("c{number}"), "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": state })
    };
    let status = json!({ "message": "m".repeat(8000), "containerStatuses": Value::from_iter((0..count).map(status)) });
    ask(
        admin,
        200,
        &format!("PATCH {PODS}/{pod}/status"),
        &json!({ "status": status }),
    );
    vec![format!("{PODS}/{pod}"), format!("{BOUND_PODS}/{pod}")]
}

fn define_widgets(admin: &Client) {
    let spec = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
    let spec = json!({
        "group": "example.com", "scope": "Namespaced", "names": { "kind": "Widget", "plural": "widgets" },
        "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
    });
    let definition = json!({ "metadata": { "name": "widgets.example.com" }, "spec": spec });
    admin.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &definition,
    );
    wait_for_widgets(admin);
}

fn wait_for_widgets(admin: &Client) {
    let is_served = || {
        (admin
            .call(&format!("GET {WIDGETS}?limit=1"), &Value::Null)
            .code
            == 200)
            .then_some(())
    };
    crate::support::wait_until("widgets are served", is_served);
}

fn without_version(admin: &Client, path: &str) -> String {
    let text = ask(admin, 200, &format!("GET {path}"), &Value::Null);
    let (start, rest) = text.split_once(r#""resourceVersion":""#).unwrap();
    [start, rest.split_once('"').unwrap().1].concat()
}

fn delete(admin: &Client, paths: &[String]) {
    ask(
        admin,
        200,
        &format!("DELETE {}?gracePeriodSeconds=0", paths[0]),
        &Value::Null,
    );
    ask(
        admin,
        200,
        &format!("PATCH {}", paths[0]),
        &json!({ "metadata": { "finalizers": null } }),
    );
    paths
        .iter()
        .for_each(|path| drop(ask(admin, 404, &format!("GET {path}"), &Value::Null)));
}

fn what_is_accepted_lives_its_whole_life(seed: u64, store: Store, backup: Option<Store>) {
    let seed = std::env::var("TRIMTAB_FUZZ_SEED").map_or(seed, |text| text.parse().unwrap());
    println!("repeat this with TRIMTAB_FUZZ_SEED={seed}");
    let (server, rng) = (
        store.serve(tempfile::tempdir().unwrap()),
        &mut Rng::with_seed(seed),
    );
    let admin = server.admin();
    define_widgets(&admin);
    let service = json!({ "metadata": { "name": "web" }, "spec": { "ports": [{ "port": 80 }] } });
    admin.create("/api/v1/namespaces/default/services", &service);
    let mut objects: Vec<_> = (0..24)
        .map(|number| add_widget(&admin, rng, number == 0))
        .collect();
    objects.extend((0..6).map(|number| add_pod(&admin, rng, number < 2, number % 2 == 0)));

    if let Some(backup) = backup {
        let restored = backup.restore(&store.export(&server));
        let copy = restored.admin();
        wait_for_widgets(&copy);
        for path in objects.iter().flatten() {
            assert!(
                without_version(&copy, path) == without_version(&admin, path),
                "{path} is restored changed"
            );
        }
        objects.iter().for_each(|paths| delete(&copy, paths));
    }
    objects.iter().for_each(|paths| delete(&admin, paths));
}

/// It cannot be exported.
#[test]
fn in_memory() {
    what_is_accepted_lives_its_whole_life(1, Store::Memory, None);
}

#[test]
fn on_the_embedded_store() {
    what_is_accepted_lives_its_whole_life(2, Store::Embedded, Some(Store::Embedded));
}

#[cfg(feature = "etcd")]
#[test]
fn on_etcd() {
    let Some(etcd) = Etcd::start() else { return };
    what_is_accepted_lives_its_whole_life(
        3,
        Store::Etcd(&etcd, "/a"),
        Some(Store::Etcd(&etcd, "/b")),
    );
}
