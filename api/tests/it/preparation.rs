//! What the hooks do apart from any store.

use serde_json::{Value, json};
use trimtab::resource::Violations;
use trimtab::{Kind, Resource};
use trimtab_api::{Container, Pod};

use crate::differential::samples;

fn kind_of(object: &Value) -> Kind {
    let mut all = trimtab_api::all_kinds().into_iter();
    all.find(|kind| object["kind"] == kind.name()).unwrap()
}

fn prepared(object: &Value, old: Option<&Value>) -> Value {
    let (kind, mut object) = (kind_of(object), object.clone());
    kind.spec()
        .hooks
        .iter()
        .for_each(|hooks| hooks.prepare(&mut object, old));
    object
}

#[test]
fn preparing_twice_is_preparing_once() {
    for mut sample in samples() {
        sample["metadata"]["uid"] = json!("a-uid");
        let stored = prepared(&sample, None);
        assert_eq!(prepared(&stored, None), stored);
        let updated = prepared(&sample, Some(&stored));
        assert_eq!(prepared(&updated, Some(&stored)), updated);
    }
}

#[test]
fn a_loopback_address_needs_a_node() {
    let fields = |address: &str, node: Value| {
        let objects = [
            json!({"kind": "Endpoints", "subsets": [{"addresses": [{"ip": address, "nodeName": node}]}]}),
            json!({"kind": "EndpointSlice", "addressType": "IPv4", "endpoints": [{"addresses": [address], "nodeName": node}]}),
        ];
        let mut found = Violations::default();
        for object in &objects {
            kind_of(object).spec().hooks[0].validate(object, None, &mut found);
        }
        Vec::from_iter(found.into_vec().into_iter().map(|it| it.field))
    };
    let both = ["subsets[0].addresses[0].ip", "endpoints[0].addresses[0]"];
    assert_eq!(fields("127.0.0.1", Value::Null), both);
    assert_eq!(fields("169.254.0.1", json!("one")), both);
    assert!(fields("127.0.0.1", json!("one")).is_empty());
}

#[test]
fn an_eviction_leaves_its_pod_as_it_is() {
    let (kind, pod) = (
        Pod::kind(),
        json!(Pod::new("a", Container::new("main", "app:1"))),
    );
    let hooks = kind
        .spec()
        .hooks
        .iter()
        .find(|it| it.subresources().contains(&"eviction"));
    let (mut after, request) = (pod.clone(), json!({"target": {"name": "one"}}));
    hooks
        .unwrap()
        .subresource("eviction", &request, &mut after)
        .unwrap();
    assert_eq!(after, pod);
}
