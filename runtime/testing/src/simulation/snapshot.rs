//! An end state, without all that may rightly differ between two runs.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_core::backend::Document;
use trimtab_core::resource::Time;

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
type Leaves = BTreeMap<String, String>;

/// Objects by name. Those with generated names share one.
#[derive(Clone, Default)]
pub(super) struct Snapshot(BTreeMap<String, Vec<Leaves>>);

/// Hides what differs from run to run in one object.
pub(super) struct Normalizer<'a> {
    pub(super) generated: &'a BTreeMap<String, String>,
    /// Paths without list indexes; each covers all below it.
    pub(super) ignored: Vec<&'a str>,
}

impl Snapshot {
    pub(super) fn add_object(&mut self, object: &Document, normalizer: &Normalizer<'_>) {
        let name = format!(
            "{} {}",
            object.kind().name(),
            normalizer.text(object.key().as_str())
        );
        self.add(name, &object.value().unwrap_or_default(), normalizer);
    }

    pub(super) fn add(&mut self, name: String, value: &Value, normalizer: &Normalizer<'_>) {
        let mut leaves = Leaves::new();
        normalizer.flatten(value, "", "", &mut leaves);
        let same_name = self.0.entry(name).or_default();
        same_name.push(leaves);
        same_name.sort();
    }

    /// A line for each difference from what was expected.
    pub(super) fn differences(&self, expected: &Self) -> Vec<String> {
        let names: std::collections::BTreeSet<_> = self.0.keys().chain(expected.0.keys()).collect();
        let mut lines = Vec::new();
        for name in names {
            let [found, wanted] = [self, expected]
                .map(|snapshot| snapshot.0.get(name).map_or(&[][..], Vec::as_slice));
            if found.len() != wanted.len() {
                lines.push(format!(
                    "{name}: {} of it, not {}",
                    found.len(),
                    wanted.len()
                ));
                continue;
            }
            for (found, wanted) in found
                .iter()
                .zip(wanted)
                .filter(|(found, wanted)| found != wanted)
            {
                let paths: std::collections::BTreeSet<_> =
                    found.keys().chain(wanted.keys()).collect();
                for path in paths
                    .into_iter()
                    .filter(|path| found.get(*path) != wanted.get(*path))
                {
                    let [found, wanted] =
                        [found, wanted].map(|of| of.get(path).map_or("absent", String::as_str));
                    lines.push(format!("{name}: {path} is {found}, not {wanted}"));
                }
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
                    self.flatten(item, &format!("{path}[{index}]"), plain_path, leaves);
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
    fn text(&self, text: &str) -> String {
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
        text.split_inclusive(|character| !is_word(character))
            .map(normalize_word)
            .collect()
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
