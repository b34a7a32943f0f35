//! Opening a store, and the entries that are not objects: its format, the records of kinds, and
//! shared secrets.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::{try_join, try_join_all};
use serde_json::json;
use trimtab_admission::WriteOptions;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Write};
use trimtab_core::resource::{Key, Kind};

use super::layout::{self, FORMAT};
use super::mirror::{Contents, Mirror};
use super::served::Served;
use super::{Registry, Shared, format, namespaces};
use crate::{Follower, Path, Store, Txn, TxnResult};

impl Registry {
    /// Serves these kinds from a store, and sets up one that is empty.
    pub async fn open(store: Arc<dyn Store>, kinds: Vec<Kind>) -> ApiResult<Self> {
        Self::open_for(store, kinds.into_iter().map(Served::new).collect()).await
    }

    pub(super) async fn open_for(store: Arc<dyn Store>, served: Vec<Served>) -> ApiResult<Self> {
        let registry = Self::attach(store, served).await?;
        registry
            .ensure_entry(FORMAT.into(), |contents, stored| {
                format::check(stored, contents.is_empty()).map(Some)
            })
            .await?;
        if registry
            .shared
            .mirror
            .read()
            .plain(layout::IMPORT)
            .is_some()
        {
            return Err(unfinished_import());
        }
        let served: Vec<_> = registry.shared.mirror.read().served().cloned().collect();
        let records = try_join_all(served.iter().map(|served| registry.record(served)));
        let defaults = async {
            let Some(kind) = registry.kind(namespaces::ID) else {
                return Ok(Vec::new());
            };
            try_join_all(
                namespaces::DEFAULTS.map(|(name, _)| registry.ensure_namespace(&kind, name)),
            )
            .await
        };
        // At once, so that they share a sync.
        try_join(records, defaults).await?;
        Ok(registry)
    }

    /// Follows a store without writing to it.
    pub(super) async fn attach(store: Arc<dyn Store>, served: Vec<Served>) -> ApiResult<Self> {
        let mirror = Arc::new(Mirror::default());
        served
            .into_iter()
            .try_for_each(|served| mirror.serve(served))?;
        store
            .follow(Arc::downgrade(&mirror) as std::sync::Weak<dyn Follower>)
            .await?;
        let shared = Shared {
            store,
            mirror,
            kinds: Default::default(),
            retry_locks: Default::default(),
            snapshot_locks: Default::default(),
            plugins: Default::default(),
        };
        let registry = Self {
            shared: Arc::new(shared),
            fence: None,
        };
        registry.announce_kinds();
        Ok(registry)
    }

    /// Serves a kind that was defined at run time, or a new form of it. Its definition overrides
    /// the store's record.
    pub async fn add_kind(&self, kind: Kind) -> ApiResult<()> {
        self.shared.mirror.serve(Served::new(kind.clone()))?;
        self.announce_kinds();
        self.adopt_record(&kind).await
    }

    /// Stops serving a kind and ends its watches. Objects that are left stay in the store.
    pub async fn remove_kind(&self, kind: &Kind) -> ApiResult<()> {
        self.shared.mirror.stop_serving(kind);
        self.announce_kinds();
        self.ensure_entry(layout::record(kind), |_, _| Ok(None))
            .await
            .map(drop)
    }

    /// Records this process's storage version and hooks for a kind, after which others that differ
    /// cannot write it.
    ///
    /// From then on, a write that changes nothing stores an object again if it is in another
    /// version.
    pub async fn adopt_record(&self, kind: &Kind) -> ApiResult<()> {
        let served = self.shared.mirror.read().table(kind)?.served.clone();
        self.ensure_entry(served.record_path.clone(), |_, _| {
            Ok(Some(served.record.clone()))
        })
        .await
        .map(drop)
    }

    /// A secret that all processes on the store share. The first to ask sets it.
    pub async fn shared_secret(&self, name: &str, fresh: Bytes) -> ApiResult<Bytes> {
        let stored = self
            .ensure_entry(layout::secret(name), |_, stored| {
                Ok(Some(stored.unwrap_or(&fresh).clone()))
            })
            .await?;
        Ok(stored.unwrap_or(fresh))
    }

    fn announce_kinds(&self) {
        self.shared
            .kinds
            .send_modify(|kinds| *kinds = self.served());
    }

    async fn record(&self, served: &Served) -> ApiResult<()> {
        let decide = |_: &Contents, stored: Option<&Bytes>| match stored
            .and_then(|stored| served.disagreement(stored))
        {
            None => Ok(Some(served.record.clone())),
            Some(refusal) => {
                tracing::warn!("{refusal}");
                Ok(stored.cloned())
            }
        };
        self.ensure_entry(served.record_path.clone(), decide)
            .await
            .map(drop)
    }

    async fn ensure_namespace(&self, kind: &Kind, name: &str) -> ApiResult<()> {
        let key = Key::cluster(name);
        if self.shared.mirror.read().object(kind, &key).is_some() {
            return Ok(());
        }
        match self
            .write_through_stages(
                Write::new(kind, key, Action::Create(json!({}))),
                &WriteOptions::default(),
                false,
            )
            .await
        {
            Err(error) if !error.is(ApiReason::AlreadyExists) => Err(error),
            _ => Ok(()),
        }
    }

    /// Brings an entry to the value that `decide` wants, given the one that it has.
    pub(super) async fn ensure_entry(
        &self,
        path: Path,
        decide: impl Fn(&Contents, Option<&Bytes>) -> ApiResult<Option<Bytes>>,
    ) -> ApiResult<Option<Bytes>> {
        loop {
            let mut txn = Txn::default();
            let wanted = {
                let contents = self.shared.mirror.read();
                let wanted = decide(&contents, contents.plain(&path))?;
                if wanted.as_ref() == contents.plain(&path) {
                    return Ok(wanted);
                }
                txn.swap(path.clone(), contents.plain_revision(&path), wanted.clone());
                wanted
            };
            if let TxnResult::Committed(_) = self.shared.store.commit(txn).await? {
                return Ok(wanted);
            }
        }
    }
}

pub(super) fn refusal(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::Unavailable, message)
}

pub(super) fn unfinished_import() -> ApiError {
    refusal("an import into this store did not finish; run the same `import` again")
}
