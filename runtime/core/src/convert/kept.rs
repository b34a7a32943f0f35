//! What a conversion loses, in a form that fits an annotation.
//!
//! It is the difference between an object and the same object converted there and back. Each lost
//! value comes with a fingerprint of what stood in its place, which tells later whether a client
//! changed that field.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The loss at one place of an object. This is a stored format.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Loss {
    /// The fingerprint of the stand-in, and the value.
    Value(
        String,
        #[serde(deserialize_with = "crate::resource::json::value")] Value,
    ),
    /// The fingerprint of a stand-in for a field that was absent.
    Absence([String; 1]),
    /// The length of a list, and the items that lost something.
    Items(usize, Vec<Item>),
    Fields(BTreeMap<String, Loss>),
}

/// An item's place, its fingerprint, that of its name (empty if it has none), and its loss.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Item(usize, String, String, Loss);

impl Loss {
    /// What `rebuilt` lacks of `original`.
    pub(super) fn between(original: Option<&Value>, rebuilt: Option<&Value>) -> Option<Self> {
        Some(match (original, rebuilt) {
            _ if original == rebuilt => return None,
            (Some(Value::Object(original)), Some(Value::Object(rebuilt))) => {
                let names = original
                    .keys()
                    .chain(rebuilt.keys().filter(|name| !original.contains_key(*name)));
                let loss = |name: &String| {
                    Some((
                        name.clone(),
                        Self::between(original.get(name), rebuilt.get(name))?,
                    ))
                };
                Self::Fields(names.filter_map(loss).collect())
            }
            (Some(Value::Array(original)), Some(Value::Array(rebuilt)))
                if are_aligned(original, rebuilt) =>
            {
                let items = original.iter().zip(rebuilt).enumerate().filter_map(
                    |(place, (original, rebuilt))| {
                        let loss = Self::between(Some(original), Some(rebuilt))?;
                        Some(Item(
                            place,
                            fingerprint(Some(rebuilt)),
                            fingerprint(name_of(rebuilt)),
                            loss,
                        ))
                    },
                );
                Self::Items(rebuilt.len(), items.collect())
            }
            (Some(original), _) => Self::Value(fingerprint(rebuilt), original.clone()),
            (None, _) => Self::Absence([fingerprint(rebuilt)]),
        })
    }

    /// Puts back every value, even where the client changed the stand-in.
    pub(super) fn restore_all(&self, plain: &Value) -> Value {
        let mut restored = plain.clone();
        self.restore_within(&mut restored, plain, true);
        restored
    }

    /// Puts back the values whose stand-ins are unchanged in `plain`, the object as converted
    /// without any of them.
    pub(super) fn restore_untouched(&self, target: &mut Value, plain: &Value) {
        self.restore_within(target, plain, false);
    }

    fn restore_within(&self, target: &mut Value, plain: &Value, all: bool) {
        match (self, target, plain) {
            (Self::Fields(losses), Value::Object(target), Value::Object(plain)) => {
                for (name, loss) in losses {
                    loss.restore_field(name, target, plain.get(name), all);
                }
            }
            (Self::Items(length, items), Value::Array(target), Value::Array(plain))
                if are_aligned(target, plain) =>
            {
                for (item, place) in items.iter().zip(follow(items, *length, plain)) {
                    if let Some((target, plain)) =
                        place.and_then(|place| target.get_mut(place).zip(plain.get(place)))
                    {
                        item.3.restore_within(target, plain, all);
                    }
                }
            }
            _ => {}
        }
    }

    fn restore_field(
        &self,
        name: &str,
        target: &mut Map<String, Value>,
        plain: Option<&Value>,
        all: bool,
    ) {
        let wanted = |stand_in: &String| all || *stand_in == fingerprint(plain);
        match self {
            Self::Value(stand_in, value) if wanted(stand_in) => {
                drop(target.insert(name.to_owned(), value.clone()))
            }
            Self::Absence([stand_in]) if wanted(stand_in) => drop(target.remove(name)),
            _ => {
                if let Some((target, plain)) = target.get_mut(name).zip(plain) {
                    self.restore_within(target, plain, all);
                }
            }
        }
    }
}

/// Whether two lists hold the same objects in the same order, as far as names tell.
fn are_aligned(left: &[Value], right: &[Value]) -> bool {
    left.len() == right.len()
        && left
            .iter()
            .zip(right)
            .all(|(a, b)| a.is_object() && b.is_object() && name_of(a) == name_of(b))
}

fn name_of(item: &Value) -> Option<&Value> {
    item.get("name")
        .or_else(|| item.get("type"))
        .filter(|name| name.is_string())
}

/// Where each item is now: unchanged, else under its name, else, if it has none and the length is
/// the same, in place.
fn follow(items: &[Item], length: usize, list: &[Value]) -> Vec<Option<usize>> {
    let mut found = vec![None; items.len()];
    let mut taken = vec![false; list.len()];
    let wholes = list.iter().map(|item| fingerprint(Some(item))).collect();
    let names = list.iter().map(|item| fingerprint(name_of(item))).collect();
    type MarkOf = fn(&Item) -> &String;
    let rounds: [(Vec<String>, MarkOf); 2] = [(wholes, |item| &item.1), (names, |item| &item.2)];
    for (marks, mark_of) in rounds {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        marks
            .iter()
            .enumerate()
            .rev()
            .for_each(|(place, mark)| places.entry(mark).or_default().push(place));
        // Items that stayed in place claim first, so that twins do not trade their losses.
        for in_place in [true, false] {
            for (item, found) in items
                .iter()
                .zip(&mut found)
                .filter(|(_, found)| found.is_none())
            {
                let mark = mark_of(item);
                *found = if in_place {
                    let same = marks.get(item.0) == Some(mark)
                        && (!mark.is_empty() || list.len() == length);
                    Some(item.0).filter(|place| same && !taken[*place])
                } else {
                    let candidates = places.get_mut(mark).filter(|_| !mark.is_empty());
                    candidates.and_then(|places| {
                        std::iter::from_fn(|| places.pop()).find(|place| !taken[*place])
                    })
                };
                found.inspect(|place| taken[*place] = true);
            }
        }
    }
    found
}

/// A hash that never changes between builds; empty for what is absent.
fn fingerprint(value: Option<&Value>) -> String {
    value
        .map(|value| format!("{:012x}", hash(value) >> 16))
        .unwrap_or_default()
}

fn hash(value: &Value) -> u64 {
    // FNV-1a, then a round that spreads the last bytes over the high bits.
    let of_bytes = |seed: u64, bytes: &[u8]| {
        let hash = bytes
            .iter()
            .fold(seed ^ 0xcbf2_9ce4_8422_2325, |hash, byte| {
                (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3)
            });
        (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    match value {
        Value::Array(items) => items
            .iter()
            .fold(1, |seed, item| of_bytes(seed, &hash(item).to_le_bytes())),
        // A sum, since the order of fields depends on the features of serde_json.
        Value::Object(fields) => fields.iter().fold(2_u64, |sum, (name, value)| {
            sum.wrapping_add(of_bytes(hash(value), name.as_bytes()))
        }),
        scalar => of_bytes(0, scalar.to_string().as_bytes()),
    }
}
