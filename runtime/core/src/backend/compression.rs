//! JSON that rests in memory as its difference from a sibling's, since the pods of one set, and
//! their events, repeat nearly all of it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use lz4_flex::block;

use crate::resource::{Key, Kind};

/// Larger JSON is left as it is, so that no read of a document takes long.
const LONGEST: usize = 32 << 10;
const DICTIONARIES: usize = 1024;

pub(super) enum Json {
    Plain(Bytes),
    /// An LZ4 block that leads with the JSON's length.
    Compressed {
        block: Box<[u8]>,
        dictionary: Arc<Bytes>,
    },
}

impl Json {
    pub(super) fn bytes(&self) -> Bytes {
        match self {
            Self::Plain(json) => json.clone(),
            // The block was made here, with this dictionary.
            Self::Compressed { block, dictionary } => {
                block::decompress_size_prepended_with_dict(block, dictionary)
                    .unwrap_or_default()
                    .into()
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Plain(json) => json.len(),
            Self::Compressed { block, .. } => {
                block::uncompressed_size(block).map_or(0, |(length, _)| length)
            }
        }
    }
}

/// The JSON of one recent object for each group of siblings. Those have one kind and namespace, and
/// names that agree up to the last `-`.
#[derive(Default)]
pub struct Dictionaries(HashMap<u64, Arc<Bytes>>);

impl Dictionaries {
    /// JSON that its dictionary does not shrink to a third stays plain, and takes that one's place.
    pub(super) fn compress(&mut self, kind: &Kind, key: &Key, json: &mut Json) {
        let (Json::Plain(plain), Some((stem, _))) = (&*json, key.name().rsplit_once('-')) else {
            return;
        };
        if plain.len() > LONGEST {
            return;
        }
        let mut hasher = DefaultHasher::new();
        (kind.id(), key.namespace(), stem).hash(&mut hasher);
        let siblings = hasher.finish();
        // A small object must not keep a large one alive.
        if let Some(dictionary) = (self.0.get(&siblings)).filter(|it| it.len() <= 2 * plain.len()) {
            let block = block::compress_prepend_size_with_dict(plain, dictionary);
            if block.len() <= plain.len() / 3 {
                *json = Json::Compressed {
                    block: block.into(),
                    dictionary: dictionary.clone(),
                };
                return;
            }
        }
        if self.0.len() == DICTIONARIES {
            self.0.clear();
        }
        self.0.insert(siblings, Arc::new(plain.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Lease;
    use crate::resource::Resource;

    #[test]
    fn siblings_shrink_and_every_length_reads_back_whole() {
        let (mut dictionaries, mut rng) = (Dictionaries::default(), fastrand::Rng::with_seed(1));
        let mut rest = |name: &str, text: String| {
            let mut json = Json::Plain(text.clone().into());
            dictionaries.compress(&Lease::kind(), &Key::new("default", name), &mut json);
            assert_eq!((json.len(), json.bytes()), (text.len(), text.into()));
            matches!(json, Json::Compressed { .. })
        };
        for length in [0, 3, 500, 5000, LONGEST - 1, LONGEST] {
            let mut random = || String::from_iter((0..length).map(|_| rng.alphanumeric()));
            let (template, other) = (random(), random());
            assert!(!rest("web-a", format!("{template}a")));
            assert_eq!(
                rest("web-b", format!("{template}b")),
                (500..LONGEST).contains(&length)
            );
            assert!(!rest("db-a", format!("{template}c")));
            assert!(!rest("web-c", other));
        }
    }
}
