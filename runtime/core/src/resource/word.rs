//! The words of an enum that this release does not know, such as those of a newer Kubernetes.

use std::cell::Cell;
use std::cmp::Ordering;
use std::fmt;

use parking_lot::RwLock;
use serde::de::{self, Deserializer, Visitor};

const MAX_WORDS_OF_AN_ENUM: usize = 256;
const MAX_WORD_BYTES: usize = 256;

/// Each word that was met, after the name of its enum. They are never freed, so that an enum can be
/// `Copy`.
static KEPT: RwLock<Vec<(&'static str, &'static str)>> = RwLock::new(Vec::new());

thread_local! {
    static REFUSES: Cell<bool> = const { Cell::new(false) };
}

/// A word that an enum has no variant for. It is written as it was read.
///
/// A process keeps up to 256 such words for each enum, of up to 256 bytes. Any other reads as
/// `<unknown>`, and an update still leaves the stored word alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct UnknownWord(u16);

impl UnknownWord {
    const NOT_KEPT: Self = Self(u16::MAX);

    /// The word in JSON.
    pub fn as_str(self) -> &'static str {
        KEPT.read()
            .get(usize::from(self.0))
            .map_or("<unknown>", |(_, word)| word)
    }

    /// Reads a word of the enum `name`: its place in `known`, or else the word itself.
    #[doc(hidden)]
    pub fn read<'de, D: Deserializer<'de>>(
        deserializer: D,
        name: &'static str,
        known: &'static [&'static str],
    ) -> Result<Result<usize, Self>, D::Error> {
        deserializer.deserialize_str(Reader { name, known })
    }

    fn keep(name: &'static str, word: &str) -> Self {
        let mut kept = KEPT.write();
        if let Some(place) = kept
            .iter()
            .position(|each| each.0 == name && each.1 == word)
        {
            return u16::try_from(place).map_or(Self::NOT_KEPT, Self);
        }
        let has_room = kept.iter().filter(|each| each.0 == name).count() < MAX_WORDS_OF_AN_ENUM;
        match u16::try_from(kept.len()) {
            Ok(place) if has_room && place < u16::MAX && word.len() <= MAX_WORD_BYTES => {
                kept.push((name, Box::leak(word.into())));
                Self(place)
            }
            _ => Self::NOT_KEPT,
        }
    }
}

/// By text, so that no order depends on which word a process met first.
impl Ord for UnknownWord {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.as_str(), self.0).cmp(&(other.as_str(), other.0))
    }
}

impl PartialOrd for UnknownWord {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for UnknownWord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

struct Reader {
    name: &'static str,
    known: &'static [&'static str],
}

impl Visitor<'_> for Reader {
    type Value = Result<usize, UnknownWord>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "one of {:?}", self.known)
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Self::Value, E> {
        match self.known.iter().position(|known| *known == word) {
            Some(place) => Ok(Ok(place)),
            None if REFUSES.get() => Err(E::unknown_variant(word, self.known)),
            None => Ok(Err(UnknownWord::keep(self.name, word))),
        }
    }
}

/// Makes an unknown word an error while `decode` runs, which is how a write is judged. Serde has no
/// way to hand a setting down to a field.
pub(crate) fn refusing_unknown<T>(decode: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            REFUSES.set(self.0);
        }
    }

    let _restore = Restore(REFUSES.replace(true));
    decode()
}
