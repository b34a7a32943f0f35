//! What a client asks of the place where objects live: the registry in this process, or Kubernetes
//! over HTTP.
//!
//! Bodies and documents are JSON in the version of the request's [`Kind`].

mod cacheable;
mod compression;
mod document;
mod head;
mod lookup;
mod request;
pub mod stored;
pub mod versions;

pub use cacheable::Cacheable;
pub use compression::Dictionaries;
pub use document::Document;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
pub use request::{
    Action, Batch, Change, DeleteOptions, Effect, Filter, ListOptions, Page, Patch, Propagation,
    Write, Written,
};

pub use crate::resource::api_error::{ApiError, ApiReason};
use crate::resource::{ByteStream, Key, Kind, StreamRequest};

pub type ApiResult<T> = Result<T, ApiError>;

/// A revision is a resourceVersion as a number. Those of one kind only grow.
pub type Revision = u64;

pub trait Backend: Send + Sync + 'static {
    /// The newest state of an object.
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>>;

    /// One page, in key order. All pages of a list show one revision, which is the newest when it
    /// begins.
    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>>;

    /// All objects as of the newest revision, a part at a time and in any order. Only the last part
    /// is sure to have that revision; the others may have 0.
    fn list_pages<'a>(&'a self, kind: &'a Kind, filter: Filter) -> BoxStream<'a, ApiResult<Page>> {
        paged(self, kind, filter)
    }

    /// The changes after a revision, in order. An object that enters or leaves the filter is added
    /// or deleted.
    ///
    /// If the stream ends, resume from the last batch. If it fails with [`ApiReason::Expired`],
    /// list again.
    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>>;

    /// Makes one write. After [`ApiReason::OutcomeUnknown`] it may or may not have happened.
    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>>;

    /// Opens a subresource that streams. [`Serving::stream`](crate::resource::Serving::stream) says what
    /// flows. A store has none: the app's servings answer in its place.
    fn open_stream<'a>(
        &'a self,
        kind: &'a Kind,
        subresource: &'a str,
        _request: StreamRequest,
    ) -> BoxFuture<'a, ApiResult<ByteStream>> {
        let message = format!(
            "nothing serves {kind}/{subresource} here; add `node_agent()` to the app, or in a test a script such as `testing::script_exec`"
        );
        Box::pin(std::future::ready(Err(ApiError::new(
            ApiReason::MethodNotAllowed,
            message,
        ))))
    }

    /// The kind of this `apiVersion` and name, if it is served.
    fn discover<'a>(
        &'a self,
        api_version: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, ApiResult<Option<Kind>>> {
        let is_wanted = |kind: &&Kind| kind.api_version() == api_version && kind.name() == name;
        Box::pin(std::future::ready(Ok(self.kinds().and_then(|kinds| {
            kinds.borrow().iter().find(is_wanted).cloned()
        }))))
    }

    /// Grows when the backend may have been restored to an earlier state. Revisions from before and
    /// after that cannot be compared, and every watch fails with [`ApiReason::Expired`]. It stays 0
    /// if the backend cannot tell.
    fn resets(&self) -> u64 {
        0
    }

    /// The revision of the kind's last change that this process knows of, which every watch of the
    /// kind will reach or pass in some batch. `None` if the backend cannot tell.
    fn last_change(&self, kind: &Kind) -> Option<Revision>;

    /// The kinds that the backend has, if it is ours to collect their garbage.
    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>>;
}

/// The pages of a list, one after the other.
pub fn paged<'a, B: Backend + ?Sized>(
    backend: &'a B,
    kind: &'a Kind,
    filter: Filter,
) -> BoxStream<'a, ApiResult<Page>> {
    const PAGE: usize = 500;
    let first = ListOptions {
        filter,
        limit: Some(PAGE),
        resume: None,
    };
    Box::pin(futures::stream::try_unfold(
        Some(first),
        move |options| async move {
            let Some(options) = options else {
                return Ok(None);
            };
            let page = backend.list(kind, options.clone()).await?;
            let next = page.resume.is_some().then(|| ListOptions {
                resume: page.resume.clone(),
                ..options
            });
            Ok(Some((page, next)))
        },
    ))
}
