//! Each form that serde has, and the schema that it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroI32;

use super::*;
use crate::data;

fn schema<T: JsonSchema>() -> Value {
    let mut schema = annotated::<T>().unwrap();
    publish(&mut schema, false);
    schema
}

fn anything() -> Value {
    json!({ PRESERVE: true, "nullable": true })
}

#[data]
enum External {
    HostPath(String),
    Disk { size_gb: u8 },
}

#[data]
#[serde(tag = "type")]
enum Internal {
    Off,
    Http {
        #[field(default = 80)]
        port: u8,
    },
}

#[data]
#[serde(tag = "type", content = "value")]
enum Adjacent {
    Number(u8),
    Text(String),
}

#[data]
#[serde(untagged)]
enum Untagged {
    Named { name: String },
    Numbered { number: u8 },
}

#[data]
enum Plain {
    /// Documented variants become separate branches.
    A,
    B,
}

#[test]
fn integer_ranges_match_the_type() {
    let range = |schema: Value| {
        (
            schema["format"].clone(),
            schema["minimum"].as_i64(),
            schema["maximum"].as_i64(),
        )
    };
    assert_eq!(
        range(schema::<i8>()),
        (json!("int32"), Some(-128), Some(127))
    );
    assert_eq!(
        range(schema::<u16>()),
        (json!("int32"), Some(0), Some(65535))
    );
    assert_eq!(
        range(schema::<i32>()),
        (json!("int32"), Some(-(1 << 31)), Some((1 << 31) - 1))
    );
    assert_eq!(
        range(schema::<u32>()),
        (json!("int64"), Some(0), Some((1 << 32) - 1))
    );
    assert_eq!(range(schema::<u64>()), (json!("int64"), Some(0), None));
    assert_eq!(schema::<NonZeroI32>()["not"], json!({ "enum": [0] }));
}

#[test]
fn null_never_meets_an_enum() {
    #[data]
    struct Optional {
        field: Option<Plain>,
        #[field(default = Some(Plain::A))]
        defaulted: Option<Plain>,
        items: Vec<Option<Plain>>,
    }
    let found = &schema::<Optional>()["properties"];
    assert_eq!(
        found["field"],
        json!({ "type": "string", "enum": ["B", "A"] })
    );
    assert_eq!(
        found["defaulted"],
        json!({ "type": "string", "nullable": true, "default": "A" })
    );
    assert_eq!(
        found["items"]["items"],
        json!({ "type": "string", "nullable": true })
    );
}

#[test]
fn variants_are_hoisted_and_told_apart_without_types() {
    let external = schema::<External>();
    assert_eq!(
        external["oneOf"],
        json!([{ "required": ["hostPath"] }, { "required": ["disk"] }])
    );
    assert_eq!(
        external["properties"]["disk"]["required"],
        json!(["sizeGb"])
    );

    let internal = schema::<Internal>();
    assert_eq!(
        internal["properties"]["type"],
        json!({ "type": "string", "enum": ["Off", "Http"] })
    );
    assert_eq!(
        internal["oneOf"][1],
        json!({ "properties": { "type": { "enum": ["Http"] } }, "required": ["type"] })
    );
    assert_eq!(internal["properties"]["port"].get("default"), None);

    assert_eq!(
        schema::<Adjacent>()["properties"]["value"],
        json!({ INT_OR_STRING: true })
    );
    assert_eq!(
        schema::<Untagged>()["anyOf"],
        json!([{ "required": ["name"] }, { "required": ["number"] }])
    );
}

#[test]
fn flattened_enums_keep_their_branches_unless_optional() {
    #[data]
    struct Both {
        #[serde(flatten)]
        external: External,
        #[serde(flatten)]
        internal: Internal,
    }
    #[data]
    struct Maybe {
        name: String,
        #[serde(flatten)]
        external: Option<External>,
    }
    let names = |schema: &Value| {
        schema["properties"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<BTreeSet<_>>()
    };
    let (both, maybe) = (schema::<Both>(), schema::<Maybe>());
    assert!(names(&both).iter().eq(["disk", "hostPath", "port", "type"]));
    assert_eq!(both.to_string().matches("oneOf").count(), 2, "{both}");
    assert!(names(&maybe).iter().eq(["disk", "hostPath", "name"]));
    assert_eq!(
        (maybe.get("oneOf"), maybe.get("anyOf"), maybe.get(PRESERVE)),
        (None, None, None),
        "{maybe}"
    );
    assert_eq!(maybe["required"], json!(["name"]));
}

#[test]
fn values_of_several_types_get_no_type() {
    #[data]
    #[serde(untagged)]
    enum Port {
        Number(u16),
        Name(String),
    }
    #[data]
    enum Mixed {
        Off,
        On(bool),
    }
    assert_eq!(schema::<Port>(), json!({ INT_OR_STRING: true }));
    assert_eq!(schema::<Mixed>(), json!({ PRESERVE: true }));
    assert_eq!(schema::<Vec<Value>>()["items"], anything());
    assert_eq!(
        schema::<(u8, String)>(),
        json!({ "type": "array", "items": { INT_OR_STRING: true }, "minItems": 2, "maxItems": 2 })
    );
}

#[test]
fn maps_and_fields_exclude_each_other() {
    #[data]
    struct Open {
        name: String,
        #[serde(flatten)]
        others: BTreeMap<String, String>,
    }
    #[data]
    #[serde(deny_unknown_fields)]
    struct Closed {
        name: String,
    }
    let named = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    assert_eq!(schema::<Closed>(), named);
    let mut open = named;
    open[PRESERVE] = true.into();
    assert_eq!(schema::<Open>(), open);
    assert_eq!(
        schema::<BTreeMap<u8, bool>>(),
        json!({ "type": "object", "additionalProperties": { "type": "boolean" } })
    );
    assert_eq!(
        schema::<Map<String, Value>>(),
        json!({ "type": "object", PRESERVE: true })
    );
}

#[test]
fn a_recursive_type_is_open_below_its_first_level() {
    #[data]
    struct Tree<T> {
        value: T,
        children: Vec<Tree<T>>,
    }
    for tree in [
        schema::<Tree<bool>>(),
        schema::<Vec<Tree<Vec<bool>>>>()["items"].clone(),
    ] {
        assert_eq!(
            tree["properties"]["children"]["items"],
            json!({ "type": "object", PRESERVE: true })
        );
    }
}

#[test]
fn lists_say_how_they_merge() {
    #[data]
    struct Lists {
        unique: BTreeSet<String>,
        #[field(set)]
        set: Option<Vec<u8>>,
        #[field(atomic)]
        labels: BTreeMap<String, String>,
    }
    let lists = &schema::<Lists>()["properties"];
    assert_eq!(
        lists["unique"],
        json!({ "type": "array", "items": { "type": "string" }, "x-kubernetes-list-type": "set" })
    );
    assert_eq!(lists["set"]["x-kubernetes-list-type"], "set");
    assert_eq!(lists["labels"]["x-kubernetes-map-type"], "atomic");
}

#[test]
fn what_cannot_be_said_is_explained() {
    #[data]
    struct Item {
        name: Option<String>,
    }
    #[data]
    struct OptionalKey {
        #[field(keys(name))]
        items: Vec<Item>,
    }
    #[data]
    struct SetOfObjects {
        #[field(set)]
        items: Vec<Item>,
    }
    #[data(rule("has(self.name)"))]
    struct Ruled {
        name: Option<String>,
    }
    #[data]
    #[serde(tag = "type")]
    enum RuledVariant {
        A(Ruled),
        B,
    }
    assert!(
        annotated::<OptionalKey>()
            .unwrap_err()
            .starts_with("items: the key `name` must be")
    );
    assert!(
        annotated::<SetOfObjects>()
            .unwrap_err()
            .starts_with("items: `set` needs a list of strings")
    );
    assert!(
        annotated::<Vec<RuledVariant>>()
            .unwrap_err()
            .contains("put the rule on the enum")
    );
}

#[test]
fn a_v1_type_is_left_to_the_table_of_v1_fields() {
    #[data]
    #[schemars(extend("x-trimtab-v1-type" = "core.Container"))]
    struct Container {
        name: String,
    }
    assert_eq!(
        schema::<Container>(),
        json!({ "type": "object", PRESERVE: true, V1_TYPE: "core.Container" })
    );
}
