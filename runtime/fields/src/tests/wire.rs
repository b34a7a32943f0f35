use serde_json::{Map, json};
use trimtab_core::backend::ApiReason;
use trimtab_core::resource::Kind;
use trimtab_core::resource::kind::KindSpec;

use super::spec;
use crate::node::{Form, Node, Scalar};
use crate::openapi::add_schemas;
use crate::protobuf::decode;
use crate::table;

fn varint(number: u64) -> Vec<u8> {
    if number < 0x80 {
        vec![number as u8]
    } else {
        [vec![number as u8 | 0x80], varint(number >> 7)].concat()
    }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [
        varint(field << 3 | 2),
        varint(value.as_ref().len() as u64),
        value.as_ref().to_vec(),
    ]
    .concat()
}

fn pod() -> Vec<u8> {
    let port = bytes(2, [number(1, 1), number(2, 0), bytes(3, "http")].concat());
    let probe = bytes(10, [bytes(1, bytes(2, port)), number(2, 0)].concat());
    let limits = bytes(
        8,
        bytes(1, [bytes(1, "cpu"), bytes(2, bytes(1, "500m"))].concat()),
    );
    let container = [
        bytes(1, "web"),
        bytes(2, ""),
        bytes(4, "a"),
        bytes(4, ""),
        limits,
        probe,
    ]
    .concat();
    let metadata = [
        bytes(1, "a"),
        bytes(8, ""),
        bytes(9, number(1, 1_893_456_000)),
        number(999, 1),
    ]
    .concat();
    let spec = [
        bytes(2, container),
        number(4, 0),
        number(11, 0),
        number(25, u64::MAX),
    ]
    .concat();
    let type_meta = bytes(1, [bytes(1, "v1"), bytes(2, "Pod")].concat());
    [
        b"k8s\0".to_vec(),
        type_meta,
        bytes(2, [bytes(1, metadata), bytes(2, spec)].concat()),
    ]
    .concat()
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
fn fuzzed_protobuf_is_read_or_refused() {
    let kinds = [
        ("v1", "Pod"),
        ("v1", "Secret"),
        ("apps/v1", "Deployment"),
        ("events.k8s.io/v1", "Event"),
    ];
    let definition = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    trimtab_test_support::fuzz::cases(5000, |rng| {
        let (api_version, kind) = if rng.bool() {
            definition
        } else {
            kinds[rng.usize(..kinds.len())]
        };
        let object = shaped(
            rng,
            &Form::V1(table::kind(api_version, kind).unwrap()).into(),
            2,
            0,
        );
        let body = [
            b"k8s\0".to_vec(),
            bytes(1, [bytes(1, api_version), bytes(2, kind)].concat()),
            object,
        ]
        .concat();
        let body = if rng.bool() {
            body
        } else {
            trimtab_test_support::fuzz::bytes(rng, &[body, pod()], &["\0", "\x08", "\x12\x7f"])
        };
        match decode(&body) {
            Ok(object) => assert!(object["kind"].is_string(), "{object}"),
            Err(error) => {
                assert!(
                    matches!(
                        error.reason(),
                        ApiReason::BadRequest | ApiReason::UnsupportedMediaType
                    ),
                    "{error}"
                );
                return false;
            }
        }
        true
    });
}

/// A field whose messages have the numbers of their types, so that it gets deep into the decoder,
/// and odd values.
fn shaped(rng: &mut fastrand::Rng, node: &Node, field: u64, depth: u32) -> Vec<u8> {
    let odd = |rng: &mut fastrand::Rng| {
        rng.choice([0, 1, 1 << 31, i64::MAX as u64, 1 << 63, u64::MAX])
            .unwrap()
    };
    match (&node.form, node.list()) {
        _ if depth > 12 => Vec::new(),
        (_, Some(list)) => (0..rng.u8(..3))
            .flat_map(|_| shaped(rng, &list.item, field, depth + 1))
            .collect(),
        (Form::V1(v1), _) => {
            let chosen = rng
                .choose_multiple(v1.object().fields(), 4)
                .into_iter()
                .flat_map(|inner| {
                    let Some((last, outer)) = inner.numbers.split_last() else {
                        return Vec::new();
                    };
                    let value = shaped(rng, &inner.node, (*last).into(), depth + 1);
                    outer
                        .iter()
                        .rfold(value, |value, number| bytes((*number).into(), value))
                });
            bytes(field, chosen.collect::<Vec<_>>())
        }
        (Form::Object(map), _) => {
            let value = map
                .rest
                .as_ref()
                .map(|values| shaped(rng, values, 2, depth + 1))
                .unwrap_or_default();
            bytes(field, [bytes(1, "key"), value].concat())
        }
        (Form::Scalar(Scalar::String | Scalar::Bytes), _) => bytes(field, "é"),
        (Form::Scalar(Scalar::Time | Scalar::MicroTime | Scalar::IntOrString), _) => {
            bytes(field, [number(1, odd(rng)), number(2, odd(rng))].concat())
        }
        (Form::Scalar(Scalar::Quantity) | Form::Opaque(_), _) => {
            let nested = "[".repeat(127) + &"]".repeat(127);
            bytes(
                field,
                bytes(1, rng.choice(["", "1e999", "{}", &nested]).unwrap()),
            )
        }
        _ => number(field, odd(rng)),
    }
}

#[test]
fn openapi_has_what_kubectl_needs_for_patches_and_no_loose_reference() {
    let (kind, mut schemas) = (
        Kind::from_spec(KindSpec {
            builtin: true,
            ..spec("apps", "Deployment")
        }),
        Map::new(),
    );
    let name = add_schemas(&kind, "apps/v1", &mut schemas).unwrap();
    assert_eq!(
        schemas[&name]["x-kubernetes-group-version-kind"],
        json!([{ "group": "apps", "version": "v1", "kind": "Deployment" }])
    );
    let volumes = &schemas["io.k8s.api.core.v1.PodSpec"]["properties"]["volumes"];
    assert_eq!(
        [
            &volumes["x-kubernetes-patch-strategy"],
            &volumes["x-kubernetes-patch-merge-key"]
        ],
        ["merge,retainKeys", "name"]
    );
    for reference in json!(schemas)
        .to_string()
        .split("#/components/schemas/")
        .skip(1)
    {
        assert!(schemas[reference.split('"').next().unwrap()].is_object());
    }
}
