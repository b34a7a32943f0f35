//! Assertions for an author's tests of a version.

use fastrand::Rng;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Version;
use super::sample::sample;
use super::version::object::{KEPT, drop_generation, from_hub, to_hub, to_json};
use crate::resource::typed::decode;
use crate::resource::{Violation, schema};

const SEEDS: u64 = 200;

/// Checks each direction against written-out objects, which finds mistakes that cancel in a round
/// trip.
///
/// Both are compared as their Rust types see them, so they may leave out what is default.
///
/// # Panics
/// If either does not convert to the other.
#[track_caller]
pub fn assert_converts<V: Version>(old: Value, hub: Value) {
    let up = to_hub::<V>(old.clone())
        .and_then(as_typed::<V::Hub>)
        .map(without_kept);
    assert_same(up, as_typed::<V::Hub>(hub.clone()), "converting to the hub");
    let down = from_hub::<V>(hub).and_then(as_typed::<V>).map(without_kept);
    assert_same(down, as_typed::<V>(old), "converting from the hub");
}

/// Converts seeded random objects of both versions there and back. The schemas shape them.
///
/// An object that a conversion refuses is skipped. Where a string has a form of its own, give its
/// field a `#[schemars(example = ..)]`.
///
/// # Panics
/// If something is lost, if the two directions disagree, or if nearly all objects are refused.
#[track_caller]
pub fn assert_round_trips<V: Version<Hub: JsonSchema>>() {
    let mut converted = 0;
    for (seed, old) in samples::<V>() {
        let Ok(hub) = to_hub::<V>(old.clone()) else {
            continue;
        };
        converted += 1;
        let doing = format!("seed {seed}, from {old}");
        if !V::FACTS.lenient {
            let back = from_hub::<V>(hub.clone())
                .map(without_kept)
                .and_then(as_typed::<V>);
            assert_same(back, Ok(old), &doing);
        }
        // Without the annotation's help: what came from this version must fit in it.
        let hub = without_kept(hub);
        let again = from_hub::<V>(hub.clone())
            .map(without_kept)
            .and_then(to_hub::<V>)
            .map(without_kept);
        assert_same(
            again,
            Ok(hub),
            &format!("{doing}: `up` does not undo `down`"),
        );
    }
    assert!(
        converted >= SEEDS / 20,
        "only {converted} of {SEEDS} random objects converted: give examples of their strings"
    );
    for (seed, mut hub) in samples::<V::Hub>() {
        drop_generation(&mut hub);
        let Ok(old) = from_hub::<V>(hub.clone()) else {
            continue;
        };
        let doing = format!("seed {seed}, from {hub}");
        assert_same(
            to_hub::<V>(old).and_then(as_typed::<V::Hub>),
            Ok(hub),
            &doing,
        );
    }
}

#[track_caller]
fn samples<T: JsonSchema + Serialize + DeserializeOwned>() -> impl Iterator<Item = (u64, Value)> {
    let schema = match schema::of_object::<T>() {
        Ok(schema) => schema,
        Err(problem) => panic!("{problem}"),
    };
    (0..SEEDS).filter_map(move |seed| {
        let mut object = sample(&schema, &mut Rng::with_seed(seed));
        object
            .as_object_mut()?
            .retain(|name, _| name != "apiVersion" && name != "kind");
        Some((seed, as_typed::<T>(object).ok()?))
    })
}

fn as_typed<T: Serialize + DeserializeOwned>(json: Value) -> Result<Value, Violation> {
    to_json(&decode::<T>(&json)?)
}

fn without_kept(mut object: Value) -> Value {
    for place in ["", "/metadata"] {
        let Some(Value::Object(metadata)) = object.pointer_mut(place) else {
            continue;
        };
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
            && annotations.remove(KEPT).is_some()
            && annotations.is_empty()
        {
            metadata.remove("annotations");
        }
    }
    object
}

#[track_caller]
fn assert_same(found: Result<Value, Violation>, expected: Result<Value, Violation>, doing: &str) {
    match (found, expected) {
        (Ok(found), Ok(expected)) => {
            if let Some(difference) = first_difference(String::new(), &found, &expected) {
                panic!("{doing}: {difference}");
            }
        }
        (Err(violation), _) | (_, Err(violation)) => panic!("{doing}: {violation}"),
    }
}

fn first_difference(path: String, found: &Value, expected: &Value) -> Option<String> {
    let below = match (found, expected) {
        _ if found == expected => return None,
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).find_map(|name| {
                first_difference(format!("{path}.{name}"), &found[name], &expected[name])
            })
        }
        (Value::Array(left), Value::Array(right)) => {
            let mut pairs = left.iter().zip(right).enumerate();
            pairs.find_map(|(place, (found, expected))| {
                first_difference(format!("{path}[{place}]"), found, expected)
            })
        }
        _ => None,
    };
    below.or_else(|| Some(format!("{path} is {found} and should be {expected}")))
}
