use serde_json::{Map, json};

use super::spec;
use crate::backend::ApiReason;
use crate::fields::openapi::add_schemas;
use crate::fields::protobuf::decode;
use crate::resource::Kind;
use crate::resource::kind::KindSpec;

fn varint(number: u64) -> Vec<u8> {
    if number < 0x80 { vec![number as u8] } else { [vec![number as u8 | 0x80], varint(number >> 7)].concat() }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(field << 3 | 2), varint(value.as_ref().len() as u64), value.as_ref().to_vec()].concat()
}

fn pod() -> Vec<u8> {
    let port = bytes(2, [number(1, 1), number(2, 0), bytes(3, "http")].concat());
    let probe = bytes(10, [bytes(1, bytes(2, port)), number(2, 0)].concat());
    let limits = bytes(8, bytes(1, [bytes(1, "cpu"), bytes(2, bytes(1, "500m"))].concat()));
    let container = [bytes(1, "web"), bytes(2, ""), bytes(4, "a"), bytes(4, ""), limits, probe].concat();
    let metadata = [bytes(1, "a"), bytes(8, ""), bytes(9, number(1, 1_893_456_000)), number(999, 1)].concat();
    let spec = [bytes(2, container), number(4, 0), number(11, 0), number(25, u64::MAX)].concat();
    let type_meta = bytes(1, [bytes(1, "v1"), bytes(2, "Pod")].concat());
    [b"k8s\0".to_vec(), type_meta, bytes(2, [bytes(1, metadata), bytes(2, spec)].concat())].concat()
}

#[test]
fn protobuf_keeps_a_zero_only_where_go_has_a_pointer() {
    let container = json!({
        "name": "web", "args": ["a", ""], "resources": { "limits": { "cpu": "500m" } },
        "livenessProbe": { "httpGet": { "port": "http" } },
    });
    let wanted = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a", "deletionTimestamp": "2030-01-01T00:00:00Z" },
        "spec": { "containers": [container], "terminationGracePeriodSeconds": 0, "priority": -1 },
    });
    assert_eq!(decode(&pod()).unwrap(), wanted);
}

#[test]
fn damaged_protobuf_is_read_or_refused() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut body = pod();
        for _ in 0..rng.u32(1..4) {
            let at = rng.usize(..body.len());
            body[at] = rng.u8(..);
        }
        if let Err(error) = decode(&body) {
            assert!(matches!(error.reason(), ApiReason::BadRequest | ApiReason::UnsupportedMediaType), "{error}");
        }
    }
}

#[test]
fn openapi_has_what_kubectl_needs_for_patches_and_no_loose_reference() {
    let (kind, mut schemas) = (Kind::from_spec(KindSpec { builtin: true, ..spec("apps", "Deployment") }), Map::new());
    let name = add_schemas(&kind, "apps/v1", &mut schemas).unwrap();
    assert_eq!(
        schemas[&name]["x-kubernetes-group-version-kind"],
        json!([{ "group": "apps", "version": "v1", "kind": "Deployment" }])
    );
    let volumes = &schemas["io.k8s.api.core.v1.PodSpec"]["properties"]["volumes"];
    assert_eq!(
        [&volumes["x-kubernetes-patch-strategy"], &volumes["x-kubernetes-patch-merge-key"]],
        ["merge,retainKeys", "name"]
    );
    for reference in json!(schemas).to_string().split("#/components/schemas/").skip(1) {
        assert!(schemas[reference.split('"').next().unwrap()].is_object());
    }
}
