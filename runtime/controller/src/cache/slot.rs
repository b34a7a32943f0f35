//! An object in a cache. On a store its JSON is in memory anyway, so a large cache need not hold it
//! decoded as well.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use trimtab_core::backend::{Cacheable, Document};

/// It is empty if no state of the object could be decoded.
pub(super) struct Slot<T> {
    decoded: OnceLock<Arc<T>>,
    /// From which it can be decoded again.
    document: Option<Document>,
}

impl<T: Cacheable> Slot<T> {
    pub(super) fn new(decoded: Option<Arc<T>>, document: Option<Document>) -> Self {
        Self {
            decoded: decoded.map(OnceLock::from).unwrap_or_default(),
            document,
        }
    }

    /// What is decoded for a reader stays so, since the next pass is likely to read it too.
    pub(super) fn get(&self) -> Option<Arc<T>> {
        let object = self.peek()?;
        Some(self.decoded.get_or_init(|| object).clone())
    }

    /// Like [`Slot::get`], for one who goes through the whole cache once.
    pub(super) fn peek(&self) -> Option<Arc<T>> {
        let again = || decode(self.document.as_ref()?).ok();
        self.decoded.get().cloned().or_else(again)
    }

    pub(super) fn uid(&self) -> Option<&str> {
        let decoded = self.decoded.get().map(|object| object.identity());
        decoded.or_else(|| self.document.as_ref().map(Document::uid))
    }

    pub(super) fn can_evict(&self) -> bool {
        self.document.is_some()
    }

    /// Lets go of the decoded object, if it can be had again.
    pub(super) fn evict(&mut self) {
        if self.can_evict() {
            self.decoded.take();
        }
    }
}

pub(super) fn decode<T: Cacheable>(document: &Document) -> Result<Arc<T>, String> {
    match catch_unwind(AssertUnwindSafe(|| T::from_document(document))) {
        Ok(decoded) => decoded.map(Arc::new).map_err(|error| error.to_string()),
        Err(_) => Err(format!(
            "decoding {} {} panicked",
            document.kind(),
            document.key()
        )),
    }
}
