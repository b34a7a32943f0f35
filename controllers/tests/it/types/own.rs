// These types define their kinds. They were made by `trimtab types --own`, and are yours to edit.

use std::collections::BTreeMap;

use trimtab::{ObjectMeta, Resource, Time, data};
use trimtab::resource::{AsRead, Conditions, IntOrString, Quantity, Rest, Value};

/// \# A network \*/ of \[hosts\], \<b>{{ .Values }}\</b> and `code`. See <https://example.com/a_b>.
///
/// \`\`\`
/// panic!("a doctest")
/// \`\`\`
///
/// panic!("another")
///
/// - one
///   continued
/// - two
///   1\. three
///   lazy
///   \> quoted
///   reversed }
///   fn main() {} \[^1\] \\d \*.example.com
///   \~~~
///   \---
#[derive(Resource, Clone, Debug, Default, PartialEq)]
#[resource(group = "awkward.k8s.io", version = "v1", plural = "vpcs", controller_gen)]
#[resource(singular = "network", short = "nw", category = "cloud")]
#[resource(unconverted(v1beta1::VPC, v1alpha1::VPC))]
#[resource(definition = r#"{"metadata":{"annotations":{"api-approved.kubernetes.io":"unapproved, a test"}},"spec":{"names":{"listKind":"Networks"}}}"#)]
#[resource(scale(spec = "spec.size", status = "status.size"))]
#[resource(column(name = "Ready", path = r#"status.conditions[?(@.type=="Ready")].status"#, type = "string", description = r#"Is it "up"?"#))]
#[resource(column(name = "Size", path = "spec.size", type = "integer", format = "int32", wide))]
#[resource(rule("!has(self.spec) || self.metadata.name != 'x'", reason = "FieldValueForbidden", field_path = ".spec"))]
#[resource(selectable("spec.type"))]
#[allow(dead_code, clippy::upper_case_acronyms, clippy::duplicated_attributes)]
pub struct VPC {
    #[field(keywords = r#"{"properties":{"name":{"maxLength":20,"type":"string"}}}"#)]
    pub metadata: ObjectMeta,
    #[serde(rename = "asRead")]
    pub as_read2: Option<bool>,
    #[field(default, keywords = r#"{"required":["type","enabled","hosts"]}"#)]
    pub spec: VPCSpec,
    #[field(keywords = r#"{"default":{"size":0}}"#)]
    pub status: VPCStatus,
    pub as_read: AsRead,
}

#[data]
pub struct VPCSpec {
    #[serde(rename = "1st")]
    #[field(nullable)]
    pub field_1st: Option<String>,
    #[field(items(items(items(items(max_length = 2)))))]
    #[allow(clippy::type_complexity)]
    pub deep: BTreeMap<String, Vec<BTreeMap<String, Vec<Vec<String>>>>>,
    #[field(required)]
    pub enabled: bool,
    #[field(keywords = r#"{"additionalProperties":{"x-kubernetes-preserve-unknown-fields":true},"x-kubernetes-preserve-unknown-fields":null}"#)]
    pub extras: Option<BTreeMap<String, Value>>,
    pub fallback_rule: Option<Rule>,
    #[serde(rename = "foo-bar")]
    #[field(keywords = r#"{"enum":[1,2]}"#)]
    pub foo_bar2: Option<i32>,
    #[field(min = -5, keywords = r#"{"exclusiveMaximum":true,"maximum":5000000000}"#)]
    pub foo_bar: Option<i64>,
    #[serde(rename = "foo_bar")]
    #[field(keywords = r#"{"minimum":0.5,"multipleOf":2}"#)]
    pub foo_bar3: Option<f64>,
    #[field(required, set, min_length = 0, items(max_length = 63, format = "hostname"))]
    pub hosts: Vec<String>,
    pub json: Option<Value>,
    #[field(max_length = 4)]
    pub limits: BTreeMap<String, Quantity>,
    #[field(keywords = r#"{"x-kubernetes-embedded-resource":true}"#)]
    pub object: Option<BTreeMap<String, Value>>,
    #[field(keywords = r#"{"anyOf":null}"#)]
    pub port: Option<IntOrString>,
    #[field(keys(name))]
    pub rules: Vec<Rule>,
    #[field(schema = LABEL_SELECTOR)]
    pub selector: Option<trimtab_api::LabelSelector>,
    #[field(default = r##""#1"##, pattern = r##"^"#\d+$"##)]
    pub self_: String,
    pub settings: Option<BTreeMap<String, Value>>,
    pub since: Option<Time>,
    #[field(default = 1)]
    pub size: i32,
    #[field(atomic, keywords = r#"{"oneOf":[{"required":["rest"]},{"required":["option"]}]}"#)]
    pub string: Option<VPCString>,
    #[field(items(schema = TOLERATION))]
    pub tolerations: Vec<trimtab_api::Toleration>,
    #[field(default = VPCType::OtherWord)]
    pub r#type: VPCType,
    #[field(max_length = 9)]
    #[field(rule("oldSelf.orValue(self) == self", message_expression = r#"'it is "fixed"'"#, optional_old_self = true))]
    pub zone: Option<String>,
    #[field(keywords = r#"{"default":["a"]}"#, items(nullable))]
    pub zones: Option<Vec<Option<String>>>,
    #[serde(rename = "名")]
    pub field: Option<trimtab_api::ByteString>,
}

#[data]
pub struct Rule {
    pub name: String,
    #[field(default = 1, min = 0, keywords = r#"{"maximum":2147483647}"#)]
    pub weight: i32,
}

#[data]
pub struct VPCString {
    pub option: Option<StringOption>,
    pub rest: Option<String>,
    #[serde(flatten)]
    pub rest2: Rest,
}

#[data]
pub struct StringOption {}

#[data(open)]
pub enum VPCType {
    #[serde(rename = "Other")]
    OtherWord,
    #[serde(rename = "Self")]
    SelfWord,
    #[serde(rename = "")]
    Empty,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "1.2")]
    V1_2,
    #[serde(rename = "12")]
    V12,
    #[serde(rename = "a-b")]
    Ab,
    #[serde(rename = "a_b")]
    Ab2,
    #[serde(rename = "GET")]
    Get,
    #[serde(rename = "名")]
    Word,
    #[serde(rename = r##""#\"##)]
    Word2,
}

#[data]
pub struct VPCStatus {
    #[field(message_required, schema = CONDITIONS)]
    pub conditions: Conditions,
    pub size: Option<i32>,
}

/// The version `v1alpha1`.
pub mod v1alpha1 {
    use trimtab::{ObjectMeta, Resource};
    use trimtab::resource::{AsRead, Rest};

    #[derive(Resource, Clone, Debug, Default, PartialEq)]
    #[resource(group = "awkward.k8s.io", version = "v1alpha1", plural = "vpcs", controller_gen)]
    #[resource(unserved)]
    #[allow(dead_code, clippy::upper_case_acronyms)]
    pub struct VPC {
        pub metadata: ObjectMeta,
        #[serde(flatten)]
        pub rest: Rest,
        pub as_read: AsRead,
    }
}

/// The version `v1beta1`.
pub mod v1beta1 {
    use trimtab::{ObjectMeta, Resource, data};
    use trimtab::resource::AsRead;

    #[derive(Resource, Clone, Debug, Default, PartialEq)]
    #[resource(group = "awkward.k8s.io", version = "v1beta1", plural = "vpcs", status = false)]
    #[resource(controller_gen)]
    #[resource(deprecated = r#"use "v1""#)]
    #[allow(dead_code, clippy::upper_case_acronyms)]
    pub struct VPC {
        pub metadata: ObjectMeta,
        #[field(default)]
        pub spec: VPCSpec,
        pub status: Option<String>,
        pub as_read: AsRead,
    }

    #[data]
    pub struct VPCSpec {
        pub rule: Option<super::Rule>,
        pub size: Option<i32>,
    }
}

/// What the CRD allows in a `LabelSelector`.
const LABEL_SELECTOR: &str = r#"
{"properties": {"matchExpressions": {"items": {"properties": {"key": {"type": "string"},
"operator": {"type": "string"},"values": {"items": {"type": "string"},"type": "array"}},
"type": "object"},"type": "array"},"matchLabels": {"additionalProperties": {"type": "string"},
"type": "object"}},"type": "object","x-kubernetes-map-type": "atomic"}"#;

/// What the CRD allows in a `Toleration`.
const TOLERATION: &str = r#"
{"properties": {"effect": {"type": "string"},"key": {"type": "string"},"operator": {"type": "string"
},"tolerationSeconds": {"format": "int64","type": "integer"},"value": {"type": "string"}},
"type": "object"}"#;

/// What the CRD allows in a `Conditions`.
const CONDITIONS: &str = r#"
{"items": {"properties": {"lastTransitionTime": {"format": "date-time","type": "string"},
"message": {"type": "string"},"reason": {"type": "string"},"status": {"type": "string"},"type": {
"type": "string"}},"required": ["lastTransitionTime","message","reason","status","type"],
"type": "object"},"type": "array"}"#;
