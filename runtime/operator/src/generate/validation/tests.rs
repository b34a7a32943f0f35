use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;
use trimtab_test_support::{Kubernetes, kubectl};

use super::accepted;
use crate::generate::crd;
use crate::prelude::*;
use crate::resource::{IntOrString, LabelSelector, Quantity};

fn checked<K: Resource>() -> Result<Value> {
    accepted(&K::kind(), crd::definition(&K::kind(), None)?)
}

macro_rules! kind {
    ($name:ident, $spec:ty) => {
        #[derive(Resource, Clone)]
        #[resource(group = "example.com", version = "v1")]
        struct $name {
            metadata: ObjectMeta,
            spec: $spec,
        }
    };
}

#[data]
struct Route {
    name: String,
    #[field(immutable)]
    host_name: String,
}

#[data]
struct KeyedRoutes {
    #[field(keys(name))]
    routes: Vec<Route>,
}

#[data(default)]
struct Sizes {
    #[serde(rename = "n")]
    #[field(min = 1)]
    replica_count: u32,
}

kind!(Plain, Vec<Route>);
kind!(Keyed, KeyedRoutes);
kind!(Defaulted, Sizes);

#[test]
fn a_refusal_names_the_rust_field_and_the_fix() {
    for (refusal, parts) in [
        (
            checked::<Plain>(),
            ["`Route::host_name`, at spec[].hostName of v1", "keys(..)"],
        ),
        (
            checked::<Defaulted>(),
            [
                "`Sizes::replica_count`, at spec.n of v1",
                "#[field(default = ..)]",
            ],
        ),
    ] {
        let said = refusal.unwrap_err().to_string();
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }
}

#[test]
fn immutable_holds_in_a_list_without_bounds() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    cluster.kubectl(
        &["create", "-f", "-"],
        &checked::<Keyed>().unwrap().to_string(),
    );
    cluster.kubectl(
        &[
            "wait",
            "--for=condition=Established",
            "crd/keyeds.example.com",
        ],
        "",
    );
    let routes = |routes: &str| {
        format!(
            r#"{{"apiVersion": "example.com/v1", "kind": "Keyed", "metadata": {{"name": "a"}}, "spec": {{"routes": [{routes}]}}}}"#
        )
    };
    cluster.kubectl(
        &["apply", "-f", "-"],
        &routes(r#"{"name": "a", "hostName": "x"}"#),
    );
    cluster.kubectl(
        &["apply", "-f", "-"],
        &routes(r#"{"name": "b", "hostName": "y"}, {"name": "a", "hostName": "x"}"#),
    );
    let changed = routes(r#"{"name": "a", "hostName": "z"}"#);
    let refused = kubectl(&cluster.kubeconfig())
        .args(["patch", "keyed", "a", "--type=merge", "-p", &changed])
        .output()
        .unwrap();
    let said = String::from_utf8(refused.stderr).unwrap();
    assert!(
        said.contains("spec.routes[0].hostName") && said.contains("cannot be changed"),
        "{said}"
    );
}

thread_local! {
    /// The seed, its dice, and how deep the schema under way is.
    static DICE: RefCell<(u64, fastrand::Rng, usize)> = const { RefCell::new((0, fastrand::Rng::with_seed(0), 0)) };
}

/// Has the schema of one of the parts below, so that a seed combines what the macros really expand to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Any {}

macro_rules! parts {
    ($all:ident: $($(#[$of_type:meta])* $name:ident { $($fields:tt)* })*) => {
        $($(#[$of_type])* #[schemars(inline)] struct $name { $($fields)* })*
        const $all: &[fn(&mut SchemaGenerator) -> Schema] = &[$($name::json_schema),*];
    };
}

#[data(open)]
enum Word {
    One,
    Two,
}

#[data]
#[serde(tag = "type")]
enum Tagged {
    Small { size: u8 },
    Named { name: String },
}

parts! { LEAVES:
    #[data] Text { #[field(immutable)] text: String }
    #[data] ShortText { #[field(immutable, max_length = 63, pattern = "^[a-z]+$")] text: Option<String> }
    #[data] LookAhead { #[field(pattern = "^(?!kube-)")] text: String }
    #[data] Defaults { #[field(default = "a", min_length = 1, format = "hostname")] text: String, #[field(default = true)] flag: bool }
    #[data] WrongDefault { #[field(default = 0, min = 1)] count: i32 }
    #[data(default)] Zero { #[field(min = 1)] count: u32 }
    #[data(sparse)] Sparse { #[field(min = 1, immutable)] count: u32, word: Word }
    #[data] Amounts { #[field(immutable)] amount: Quantity, port: Option<IntOrString>, #[field(immutable)] at: Option<Time> }
    #[data] Words { #[field(default = Word::Two, immutable)] word: Word, #[field(set)] words: Vec<Word>, maybe: Vec<Option<Word>> }
    #[data] Variants { #[field(immutable)] one: Tagged, #[serde(flatten)] other: Tagged }
    #[data] Free { #[field(immutable)] json: Value }
    #[data] Open { json: Value, #[field(atomic)] more: BTreeMap<String, Value> }
    #[data] Known { conditions: Conditions, #[field(immutable)] selector: LabelSelector, metadata: ObjectMeta }
    #[data] Sets { #[field(immutable)] names: BTreeSet<String>, pair: (u8, String) }
    #[data] Costly { #[field(rule("self.all(a, self.exists_one(b, a == b))"))] names: Vec<String> }
    #[data] Bounded { #[field(max_length = 8, items(max_length = 8), rule("self.all(a, a.startsWith('a'))"))] names: Vec<String> }
    #[data(rule("self.min <= self.max", message = "no", field_path = ".min"))] Range { min: i64, max: i64 }
    #[data(rule("self.least_count > 0"))] RustName { least_count: i64 }
    #[data] BadSet { #[field(set)] routes: Vec<Route> }
}

#[data]
#[schemars(inline)]
struct Item {
    name: String,
    inner: Any,
}

parts! { BRANCHES:
    #[data] Both { first: Any, second: Option<Any> }
    #[data] Frozen { #[field(immutable, atomic)] inner: Any }
    #[data(default)] Filled { inner: Any }
    #[data] List { list: Vec<Any> }
    #[data] ShortList { #[field(max_length = 4, immutable)] list: Vec<Any> }
    #[data] KeyedList { #[field(keys(name))] list: Vec<Item> }
    #[data] ShortKeyedList { #[field(keys(name), max_length = 16)] list: Vec<Item> }
    #[data] Map { map: BTreeMap<String, Any> }
    #[data] SmallMap { #[field(max_length = 8, items(atomic))] map: BTreeMap<String, Any> }
}

impl JsonSchema for Any {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Any".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let part = DICE.with_borrow_mut(|(seed, dice, depth)| {
            if *depth == 0 {
                dice.seed(*seed);
            }
            *depth += 1;
            let parts = if dice.usize(..4) < *depth {
                LEAVES
            } else {
                BRANCHES
            };
            parts[dice.usize(..parts.len())]
        });
        let schema = part(generator);
        DICE.with_borrow_mut(|(.., depth)| *depth -= 1);
        schema
    }
}

kind!(Combined, Any);

#[test]
fn any_combination_of_attributes_is_refused_clearly_or_installs() {
    let Some(cluster) = Kubernetes::start() else {
        return;
    };
    let (mut definitions, mut wanted) = (Vec::new(), BTreeSet::new());
    for seed in 0..300 {
        DICE.with_borrow_mut(|dice| dice.0 = seed);
        let made = crd::definition(&Combined::kind(), None);
        let verdict = checked::<Combined>();
        if let Err(error) = &verdict {
            let is_clear = |line: &str| {
                line.contains("spec")
                    && !line.contains("change its attributes")
                    && (made.is_err() || line.starts_with('`'))
            };
            assert!(
                error.to_string().lines().all(is_clear),
                "seed {seed}: {error}"
            );
        }
        let name = format!("combineds.s{seed}.example.com");
        wanted.extend(verdict.is_ok().then(|| name.clone()));
        // Those that we refuse go too, to show that Kubernetes does the same.
        definitions.extend(verdict.or(made).map(|mut definition| {
            (definition["metadata"]["name"], definition["spec"]["group"]) =
                (name.into(), format!("s{seed}.example.com").into());
            definition
        }));
    }
    assert!(
        wanted.len() > 60 && definitions.len() - wanted.len() > 60,
        "{} of {}",
        wanted.len(),
        definitions.len()
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        json!({"apiVersion": "v1", "kind": "List", "items": definitions}).to_string(),
    )
    .unwrap();
    let output = kubectl(&cluster.kubeconfig())
        .args([
            "create",
            "--dry-run=server",
            "--validate=false",
            "-o",
            "name",
            "-f",
        ])
        .arg(file.path())
        .output()
        .unwrap();
    let taken = String::from_utf8(output.stdout).unwrap();
    let taken: BTreeSet<_> = taken
        .lines()
        .filter_map(|line| Some(line.split_once('/')?.1.to_owned()))
        .collect();
    let differing: Vec<_> = taken
        .symmetric_difference(&wanted)
        .map(|name| (name, wanted.contains(name)))
        .collect();
    assert!(differing.is_empty(), "{differing:?}");
}
