//! What a client asks of the place where objects live: the registry in this process, or Kubernetes over HTTP.
//!
//! Bodies and documents are JSON in the version of the request's [`Kind`].

mod document;
mod error;
mod request;
pub(crate) mod stored;
pub(crate) mod versions;

use futures::future::BoxFuture;
use futures::stream::BoxStream;

pub(crate) use document::Document;
pub use error::{ApiError, ApiReason};
pub(crate) use request::{Action, Batch, Change, Effect, Filter, ListOptions, Page, Patch, Write, Written};
pub use request::{DeleteOptions, Propagation};

use crate::resource::{Key, Kind};

pub(crate) type ApiResult<T> = Result<T, ApiError>;

/// A revision is a resourceVersion as a number. Those of one kind only grow.
pub(crate) type Revision = u64;

pub(crate) trait Backend: Send + Sync + 'static {
    /// The newest state of an object.
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>>;

    /// One page, in key order. All pages of a list show one revision, which is the newest when it begins.
    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>>;

    /// The changes after a revision, in order. An object that enters or leaves the filter is added or deleted.
    ///
    /// If the stream ends, resume from the last batch. If it fails with [`ApiReason::Expired`], list again.
    fn watch(&self, kind: &Kind, filter: Filter, after: Revision) -> BoxStream<'static, ApiResult<Batch>>;

    /// Makes one write. After [`ApiReason::OutcomeUnknown`] it may or may not have happened.
    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>>;

    /// The revision of the kind's last change that this process knows of, which every watch of the kind will reach
    /// or pass in some batch. `None` if the backend cannot tell.
    fn last_change(&self, kind: &Kind) -> Option<Revision>;

    /// The kinds that the backend has, if it is ours to collect their garbage.
    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>>;
}
