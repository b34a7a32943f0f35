//! The typed client.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Change, DeleteOptions, Document, Filter, ListOptions,
    Patch, Write,
};
use trimtab_core::resource::{Key, Kind, Meta, Object, Resource};

use super::trace::{self, Read};
use super::{Cluster, List, Query, WatchEvent};

const PAGE: usize = 500;
const DEFAULT_MANAGER: &str = "trimtab";

/// Reads and writes a kind directly, without a cache.
///
/// As a controller's field it asks for every verb, or for those in `#[controller(verbs(..))]`.
/// A key without a namespace means `default` for a kind that has namespaces.
///
/// ```
/// # use trimtab::prelude::*;
/// # #[derive(Resource, Clone, Debug, Default)]
/// # #[resource(group = "example.com", version = "v1")]
/// # struct Note { metadata: ObjectMeta, text: String }
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<()> {
/// # let cluster = trimtab::testing::TestCluster::start(App::new("notes").resource::<Note>()).await?;
/// let notes = Note::client(&cluster);
/// let note = notes.create(&Note { metadata: ObjectMeta::named("a").with_label("to", "do"), text: "one".into() }).await?;
/// notes.update(&note, |note| note.text += " two").await?;
/// assert_eq!(notes.list(Query::all().labels("to=do")).await?[0].text, "one two");
/// notes.delete(&note).await?;
/// assert!(notes.get("a").await?.is_none());
/// # Ok(())
/// # }
/// ```
pub struct Client<K> {
    pub(super) cluster: Cluster,
    pub(super) kind: Kind,
    permissions: Option<Arc<Permissions>>,
    of: PhantomData<fn() -> K>,
}

impl<K> std::fmt::Debug for Client<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client")
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

/// What a controller declared that it does. It is enforced on every backend, so that the RBAC rules cannot fall short.
pub(crate) struct Permissions {
    pub(crate) manager: &'static str,
    /// The names of methods and subresources.
    pub(crate) allowed: Vec<&'static str>,
}

impl<K> Clone for Client<K> {
    fn clone(&self) -> Self {
        Self {
            cluster: self.cluster.clone(),
            kind: self.kind.clone(),
            permissions: self.permissions.clone(),
            of: PhantomData,
        }
    }
}

pub(crate) fn encode(kind: &Kind, object: &impl Serialize) -> ApiResult<Value> {
    serde_json::to_value(object).map_err(|error| {
        ApiError::new(
            ApiReason::BadRequest,
            format!("cannot write {kind} as JSON: {error}"),
        )
    })
}

impl Cluster {
    /// A client for a kind.
    pub fn client<K: Resource>(&self) -> Client<K> {
        Client::new(self.clone(), K::kind())
    }
}

/// Gives every resource its typed client: `Website::client(&cluster)`.
pub trait Connect: Resource {
    /// A client for this kind.
    fn client(cluster: &Cluster) -> Client<Self> {
        cluster.client()
    }
}

impl<K: Resource> Connect for K {}

impl<K: Object> Client<K> {
    pub(crate) fn new(cluster: Cluster, kind: Kind) -> Self {
        Self {
            cluster,
            kind,
            permissions: None,
            of: PhantomData,
        }
    }

    pub(crate) fn with_permissions(self, permissions: Permissions) -> Self {
        Self {
            permissions: Some(Arc::new(permissions)),
            ..self
        }
    }

    /// The newest state of an object, or `None` if there is none.
    pub async fn get(&self, key: impl Into<Key>) -> Result<Option<Arc<K>>, ApiError> {
        self.permit("get")?;
        let key = self.kind.scoped(&key.into());
        trace::note_read(&self.kind, || Read::Object(key.clone()));
        match self.cluster.fetch(&self.kind, &key).await {
            Ok(document) => self.cluster.decode(&document).map(Some),
            Err(error) if error.is(ApiReason::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The objects that match. They are fetched in pages, all as of one moment.
    pub async fn list(&self, query: Query) -> Result<List<K>, ApiError> {
        self.permit("list")?;
        let mut options = ListOptions {
            filter: self.filter(query)?,
            limit: Some(PAGE),
            ..ListOptions::default()
        };
        trace::note_read(&self.kind, || {
            Read::Selected(
                options.filter.namespace.clone().unwrap_or_default(),
                options.filter.labels.clone(),
            )
        });
        let mut items = Vec::new();
        loop {
            let page = self
                .cluster
                .backend()
                .list(&self.kind, options.clone())
                .await?;
            for document in &page.items {
                items.push(document.decode()?);
            }
            options.resume = page.resume;
            if options.resume.is_none() {
                return Ok(List {
                    items,
                    resource_version: page.revision.to_string(),
                });
            }
        }
    }

    /// The changes after a resource version, resumed whenever the connection closes.
    ///
    /// An object that cannot be decoded is an error item, and the stream goes on. Any other error ends it; after
    /// [`ApiReason::Expired`], list again.
    pub fn watch(
        &self,
        query: Query,
        after: &str,
    ) -> Result<impl Stream<Item = Result<WatchEvent<K>, ApiError>> + Send + Unpin + use<K>, ApiError>
    {
        self.permit("watch")?;
        let unusable = |_| {
            ApiError::new(
                ApiReason::BadRequest,
                format!("{after:?} is not a resource version"),
            )
        };
        let (filter, after) = (self.filter(query)?, after.parse().map_err(unusable)?);
        let (backend, kind) = (self.cluster.backend().clone(), self.kind.clone());
        let open = move |after| backend.watch(&kind, filter.clone(), after);
        let batches = stream::unfold(Some((open(after), after, open)), |state| async move {
            let (mut batches, after, open) = state?;
            loop {
                match batches.next().await {
                    Some(Ok(batch)) => {
                        let events: Vec<_> = batch.changes.iter().map(event).collect();
                        return Some((events, Some((batches, batch.revision, open))));
                    }
                    Some(Err(error)) => return Some((vec![Err(error)], None)),
                    None => {
                        tokio::time::sleep(Duration::from_millis(100)).await;
                        batches = open(after);
                    }
                }
            }
        });
        Ok(batches.flat_map(stream::iter).boxed())
    }

    /// Creates an object.
    pub async fn create(&self, object: &K) -> Result<Arc<K>, ApiError> {
        self.create_json(&object.key(), encode(&self.kind, object)?)
            .await
    }

    pub(crate) async fn create_json(&self, key: &Key, body: Value) -> ApiResult<Arc<K>> {
        self.permit("create")?;
        self.send(Write::new(
            &self.kind,
            self.kind.scoped(key),
            Action::Create(body),
        ))
        .await
    }

    /// Deletes this object, and never a later one of its name. It is no error if it is gone already.
    pub async fn delete(&self, object: &K) -> Result<(), ApiError> {
        self.delete_with(object, DeleteOptions::default()).await
    }

    /// Like [`Client::delete`], with options.
    pub async fn delete_with(
        &self,
        object: &K,
        mut options: DeleteOptions,
    ) -> Result<(), ApiError> {
        self.permit("delete")?;
        options.uid = options
            .uid
            .or_else(|| Some(object.uid().to_owned()).filter(|uid| !uid.is_empty()));
        let only_uid_can_conflict = options.resource_version.is_none();
        let key = self.kind.scoped(&object.key());
        match self
            .submit(Write::new(&self.kind, key.clone(), Action::Delete(options)))
            .await
        {
            Err(error) if error.is(ApiReason::NotFound) => Ok(()),
            Err(error) if error.is(ApiReason::Conflict) && only_uid_can_conflict => {
                // Past the caches: if they learnt of the successor now, a pass that still has the old
                // spec would be woken to delete that one.
                match self.cluster.backend().get(&self.kind, &key).await {
                    Ok(current) if current.uid() == object.meta().uid() => Err(error),
                    Err(other) if !other.is(ApiReason::NotFound) => Err(error),
                    _ => Ok(()),
                }
            }
            other => other.map(drop),
        }
    }

    /// Sends a request to a subresource, such as a Binding to a pod's `binding`.
    pub async fn post(
        &self,
        key: impl Into<Key>,
        subresource: &str,
        request: &impl Serialize,
    ) -> Result<(), ApiError> {
        self.permit(subresource)?;
        let action = Action::Create(encode(&self.kind, request)?);
        let mut write = Write::new(&self.kind, self.kind.scoped(&key.into()), action);
        write.subresource = Some(subresource.to_owned());
        self.submit(write).await.map(drop)
    }

    /// Replaces a subresource, such as a namespace's `finalize`.
    pub async fn put(
        &self,
        key: impl Into<Key>,
        subresource: &str,
        body: &impl Serialize,
    ) -> Result<(), ApiError> {
        self.permit(subresource)?;
        let action = Action::Replace(encode(&self.kind, body)?);
        let mut write = Write::new(&self.kind, self.kind.scoped(&key.into()), action);
        write.subresource = Some(subresource.to_owned());
        self.submit(write).await.map(drop)
    }

    /// Makes a write in the name of the controller whose field this is.
    pub(crate) async fn submit(
        &self,
        mut write: Write,
    ) -> ApiResult<trimtab_core::backend::Written> {
        write.controller = self
            .permissions
            .as_ref()
            .map(|permissions| permissions.manager);
        self.cluster.write(write).await
    }

    pub(crate) fn manager(&self) -> &'static str {
        self.permissions
            .as_ref()
            .map_or(DEFAULT_MANAGER, |permissions| permissions.manager)
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub(crate) async fn merge(&self, key: &Key, patch: Value) -> ApiResult<Arc<K>> {
        self.permit("update")?;
        self.send(Write::new(
            &self.kind,
            key.clone(),
            Action::Patch(Patch::Merge(patch)),
        ))
        .await
    }

    pub(super) async fn send(&self, write: Write) -> ApiResult<Arc<K>> {
        let key = write.key.clone();
        match self.submit(write).await?.document {
            Some(document) => self.cluster.decode(&document),
            None => Err(ApiError::not_found(&self.kind, &key)),
        }
    }

    pub(super) fn permit(&self, what: &str) -> ApiResult<()> {
        match &self.permissions {
            Some(permissions) if !permissions.allowed.contains(&what) => {
                let (controller, kind) = (&permissions.manager, &self.kind);
                let fix = "add it to the field's #[controller(verbs(..))] or #[controller(subresources(..))]";
                let message = format!(
                    "the controller {controller} did not declare `{what}` for {kind}: {fix}"
                );
                Err(ApiError::new(ApiReason::Forbidden, message))
            }
            _ => Ok(()),
        }
    }

    fn filter(&self, query: Query) -> ApiResult<Filter> {
        Ok(Filter {
            metadata_only: K::METADATA_ONLY,
            ..query.into_filter(&self.kind)?
        })
    }
}

fn event<K: Object>(change: &Change) -> ApiResult<WatchEvent<K>> {
    let (document, event): (&Document, fn(K) -> WatchEvent<K>) = match change {
        Change::Added(document) => (document, WatchEvent::Added),
        Change::Modified(document) => (document, WatchEvent::Modified),
        Change::Deleted(document) => (document, WatchEvent::Deleted),
    };
    document.decode().map(event)
}
