//! A real cluster as a backend. `kube` reads the configuration and gives credentials and TLS; the
//! protocol is here.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod access;
#[cfg(feature = "client")]
pub mod client;
mod discovery;
mod endpoint;
mod in_flight;
mod list;
mod pool;
mod session;
mod status;
mod streams;
#[cfg(test)]
mod tests;
mod transport;
mod watch;
pub mod webhook;
mod write;
mod yaml;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryFutureExt};
use parking_lot::Mutex;
use trimtab_core::Result;
use trimtab_core::backend::{
    ApiResult, Backend, Batch, Document, Filter, ListOptions, Page, Revision, Write, Written,
};
use trimtab_core::resource::{ByteStream, Key, Kind, StreamRequest};

use self::access::Access;
use self::in_flight::InFlight;
use self::session::{Call, Session};
use self::watch::WatchDecoder;

/// It is cheap to clone.
#[derive(Clone)]
pub struct Kubernetes {
    session: Arc<Session>,
    in_flight: Arc<InFlight>,
    /// For the kinds that are stored in another version than the hub's: whether the hub's is not
    /// served.
    converted: Arc<Mutex<BTreeMap<String, bool>>>,
    /// Until the server refuses one.
    streams_lists: Arc<AtomicBool>,
}

impl Kubernetes {
    /// The cluster of a kubeconfig's current context, or with `None` the one that this pod runs in.
    /// Nothing is sent yet.
    pub async fn connect(kubeconfig: Option<&Path>, app_name: &str) -> Result<Self> {
        let access = kubeconfig.map_or(Access::InCluster, |path| {
            Access::Kubeconfig(path.to_owned())
        });
        let session = Arc::new(Session::new(access, app_name).await?);
        Ok(Self {
            session,
            in_flight: Arc::default(),
            converted: Arc::default(),
            streams_lists: Arc::new(true.into()),
        })
    }
}

impl Backend for Kubernetes {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        Box::pin(async move {
            let endpoint = self.endpoint(kind).await?;
            let answer = self
                .session
                .call(&Call::get(endpoint.object(key)?.finish()))
                .await;
            endpoint.document(
                answer.map_err(|error| error.about(kind, key.name()))?.1,
                false,
            )
        })
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        self.page(kind, options).boxed()
    }

    fn list_pages<'a>(&'a self, kind: &'a Kind, filter: Filter) -> BoxStream<'a, ApiResult<Page>> {
        self.stream_or_page(kind, filter).flatten_stream().boxed()
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let (this, kind) = (self.clone(), kind.clone());
        let opened = async move {
            let endpoint = this.endpoint(&kind).await?;
            let events = WatchDecoder::open(
                this.session,
                endpoint,
                &filter,
                &[("resourceVersion", &after.to_string())],
            )
            .await?;
            // That the server took the watch is news too: it ends the trouble of a lost connection.
            let confirmed = stream::iter([Ok(Batch {
                changes: Vec::new(),
                revision: after,
            })]);
            let batches = stream::try_unfold(events, |mut events| async {
                Ok(events.next().await?.map(|batch| (batch, events)))
            });
            Ok(confirmed.chain(batches))
        };
        opened.try_flatten_stream().boxed()
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        self.carry_out(write).boxed()
    }

    fn open_stream<'a>(
        &'a self,
        kind: &'a Kind,
        subresource: &'a str,
        request: StreamRequest,
    ) -> BoxFuture<'a, ApiResult<ByteStream>> {
        self.open_subresource(kind, subresource, request).boxed()
    }

    fn discover<'a>(
        &'a self,
        api_version: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, ApiResult<Option<Kind>>> {
        self.find_kind(api_version, name).boxed()
    }

    fn last_change(&self, _: &Kind) -> Option<Revision> {
        None
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        None
    }
}
