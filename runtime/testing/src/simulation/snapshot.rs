//! An end state, without all that may rightly differ between two runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab_core::backend::Document;
use trimtab_core::resource::Time;

use super::journal::Origin;

/// The leaves of a pod that say what has changed under it start with this.
pub(super) const OUTDATED: &str = "its copy of ";
const SHOWN: usize = 6;
/// Wherever they stand, these count writes or name one object's life.
const BOOKKEEPING: [&str; 5] = [
    "generation",
    "observedGeneration",
    "resourceVersion",
    "uid",
    "managedFields",
];
/// Lists whose order says only who wrote first.
const UNORDERED: [&str; 3] = ["conditions", "finalizers", "ownerReferences"];

/// The leaves of an object, by path.
pub(super) type Leaves = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) leaves: Leaves,
    pub(super) creator: Origin,
    /// Whether it is only kept, as the claim of a pod that is gone.
    pub(super) is_retained: bool,
}

/// Objects by name. Those with generated names share one.
#[derive(Clone, Default)]
pub(super) struct Snapshot(BTreeMap<String, Vec<Entry>>);

/// Hides what differs from run to run in one object.
pub(super) struct Normalizer<'a> {
    pub(super) generated: &'a BTreeMap<String, String>,
    pub(super) hashes: &'a [String],
    /// Paths without list indexes; each covers all below it.
    pub(super) ignored: Vec<&'a str>,
}

impl<'a> Normalizer<'a> {
    /// One that hides only these generated names.
    pub(super) fn new(generated: &'a BTreeMap<String, String>) -> Self {
        Self {
            generated,
            hashes: &[],
            ignored: Vec::new(),
        }
    }
}

/// Whether a report must not show the value. An annotation may hold a copy of the data.
pub(super) fn is_secret(name: &str, path: &str) -> bool {
    name.starts_with("Secret ")
        && ["data", "stringData", "metadata.annotations"]
            .iter()
            .any(|start| path.starts_with(start))
}

/// Each path at which they differ, with both values.
pub(super) fn unequal<'a>(
    one: &'a Leaves,
    other: &'a Leaves,
) -> impl Iterator<Item = (&'a str, [Option<&'a str>; 2])> {
    let paths: BTreeSet<_> = one.keys().chain(other.keys()).collect();
    let values = move |path: &'a String| {
        (
            path.as_str(),
            [one, other].map(|of| of.get(path).map(String::as_str)),
        )
    };
    paths
        .into_iter()
        .map(values)
        .filter(|(_, [one, other])| one != other)
}

impl Snapshot {
    pub(super) fn add(&mut self, name: String, entry: Entry) {
        let same_name = self.0.entry(name).or_default();
        same_name.push(entry);
        same_name.sort();
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn with_retained_of(mut self, other: &Self) -> Self {
        let retained = other
            .0
            .iter()
            .filter(|(_, entries)| entries.iter().all(|entry| entry.is_retained));
        self.0
            .extend(retained.map(|(name, entries)| (name.clone(), entries.clone())));
        self
    }

    fn pairs<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a String, [&'a [Entry]; 2])> {
        let names: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        names.into_iter().map(move |name| {
            (
                name,
                [self, other].map(|snapshot| snapshot.0.get(name).map_or(&[][..], Vec::as_slice)),
            )
        })
    }

    /// The names and paths at which both have a value, but not the same.
    pub(super) fn unequal_leaves<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (String, String)> {
        self.pairs(other).flat_map(|(name, [ones, others])| {
            let leaves = ones
                .iter()
                .zip(others)
                .flat_map(|(one, other)| unequal(&one.leaves, &other.leaves));
            leaves
                .filter(|(_, values)| !values.contains(&None))
                .map(move |(path, _)| (name.clone(), path.to_owned()))
        })
    }

    /// A line for each difference from what was expected.
    pub(super) fn differences(
        &self,
        expected: &Self,
        is_compared: impl Fn(&str, &str) -> bool,
        may_differ: impl Fn(&[Entry], &[Entry]) -> bool,
    ) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, [found, wanted]) in self
            .pairs(expected)
            .filter(|(_, [found, wanted])| found != wanted && !may_differ(found, wanted))
        {
            // The volumes of claims all have one name, and only those in use must be alike.
            let [mut found, mut wanted] = [found, wanted].map(<[Entry]>::to_vec);
            let [kept, expected_kept] = [&mut found, &mut wanted].map(|all| {
                all.extract_if(.., |entry| entry.is_retained)
                    .collect::<Vec<_>>()
            });
            if found.is_empty() || wanted.is_empty() || !may_differ(&kept, &expected_kept) {
                found.extend(kept);
                wanted.extend(expected_kept);
            }
            if found.len() != wanted.len() {
                lines.push(format!(
                    "{name}: {} of it, not {}",
                    found.len(),
                    wanted.len()
                ));
                continue;
            }
            let leaves = found
                .iter()
                .zip(&wanted)
                .flat_map(|(found, wanted)| unequal(&found.leaves, &wanted.leaves));
            for (path, values) in leaves.filter(|(path, _)| is_compared(name, path)) {
                let absent = if path.starts_with(OUTDATED) {
                    "current"
                } else {
                    "absent"
                };
                let [found, wanted] = values.map(|value| value.unwrap_or(absent));
                lines.push(match is_secret(name, path) {
                    true => format!("{name}: {path} differs"),
                    false => format!("{name}: {path} is {found}, not {wanted}"),
                });
            }
        }
        lines.dedup();
        if lines.len() > SHOWN {
            let more = lines.split_off(SHOWN).len();
            lines.push(format!("and {more} more"));
        }
        lines
    }
}

impl Normalizer<'_> {
    pub(super) fn name(&self, object: &Document) -> String {
        format!(
            "{} {}",
            object.kind().name(),
            self.text(object.key().as_str())
        )
    }

    pub(super) fn leaves(&self, value: &Value) -> Leaves {
        let mut leaves = Leaves::new();
        self.flatten(value, "", "", &mut leaves);
        leaves
    }

    fn flatten(&self, value: &Value, path: &str, plain_path: &str, leaves: &mut Leaves) {
        if self.ignored.contains(&plain_path) {
            return;
        }
        match value {
            Value::Object(fields) => {
                for (name, field) in fields
                    .iter()
                    .filter(|(name, _)| !BOOKKEEPING.contains(&name.as_str()))
                {
                    let below = |path: &str, name: &str| {
                        [path, name].join(if path.is_empty() { "" } else { "." })
                    };
                    self.flatten(
                        field,
                        &below(path, &self.text(name)),
                        &below(plain_path, name),
                        leaves,
                    );
                }
            }
            Value::Array(items) => {
                let mut items: Vec<_> = items.iter().collect();
                if UNORDERED.iter().any(|name| plain_path.ends_with(name)) {
                    items.sort_by_key(|item| {
                        item.as_str()
                            .or(item["type"].as_str())
                            .or(item["name"].as_str())
                    });
                }
                for (index, item) in items.into_iter().enumerate() {
                    let condition = item["type"]
                        .as_str()
                        .filter(|_| plain_path.ends_with("conditions"));
                    let place = condition
                        .map(|name| format!("{path}[{name}]"))
                        .filter(|place| !leaves.contains_key(&format!("{place}.type")));
                    self.flatten(
                        item,
                        &place.unwrap_or_else(|| format!("{path}[{index}]")),
                        plain_path,
                        leaves,
                    );
                }
            }
            // A zero is written by some and left out by others.
            _ if value.is_null() || *value == false || *value == 0 || *value == "" => {}
            Value::String(text) => {
                _ = leaves.insert(path.to_owned(), format!("{:?}", self.text(text)))
            }
            other => _ = leaves.insert(path.to_owned(), other.to_string()),
        }
    }

    /// A text with its times, uids and generated names replaced.
    pub(super) fn text(&self, text: &str) -> String {
        let is_word =
            |character: char| character.is_ascii_alphanumeric() || "-.:".contains(character);
        let normalize_word = |piece: &str| {
            let word = piece.trim_end_matches(|character: char| !character.is_ascii_alphanumeric());
            let normalized = match self.generated.get(word) {
                Some(prefix) => format!("{prefix}*"),
                None if word.len() >= 20 && word.parse::<Time>().is_ok() => "<time>".to_owned(),
                None => without_uid(word),
            };
            normalized + &piece[word.len()..]
        };
        let text: String = text
            .split_inclusive(|character| !is_word(character))
            .map(normalize_word)
            .collect();
        let present = self
            .hashes
            .iter()
            .filter(|hash| text.contains(*hash))
            .collect::<Vec<_>>();
        present
            .into_iter()
            .fold(text, |text, hash| text.replace(hash, "<hash>"))
    }
}

fn without_uid(word: &str) -> String {
    let is_uid = |window: &[u8]| {
        let fits = |(at, byte): (usize, &u8)| {
            if [8, 13, 18, 23].contains(&at) {
                *byte == b'-'
            } else {
                byte.is_ascii_hexdigit()
            }
        };
        window.iter().enumerate().all(fits)
    };
    match word.as_bytes().windows(36).position(is_uid) {
        Some(start) => format!("{}<uid>{}", &word[..start], &word[start + 36..]),
        None => word.to_owned(),
    }
}
