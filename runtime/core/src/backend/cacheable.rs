//! What a cache holds of each object: its typed form, or its document.

use super::{ApiResult, Document};
use crate::resource::Object;

pub trait Cacheable: Send + Sync + Sized + 'static {
    fn from_document(document: &Document) -> ApiResult<Self>;

    /// Its uid.
    fn identity(&self) -> &str;
}

impl<K: Object> Cacheable for K {
    fn from_document(document: &Document) -> ApiResult<Self> {
        document.decode()
    }

    fn identity(&self) -> &str {
        self.uid()
    }
}

impl Cacheable for Document {
    fn from_document(document: &Document) -> ApiResult<Self> {
        Ok(document.clone())
    }

    fn identity(&self) -> &str {
        self.uid()
    }
}
