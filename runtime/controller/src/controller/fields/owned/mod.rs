//! The children of a controller's objects.

mod apply;
mod generate;
mod ownership;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use trimtab_core::ApiReason;
use trimtab_core::resource::{Key, Meta, Resource};
use trimtab_core::{ApiError, DeleteOptions, Result};

use self::apply::Applied;
use self::ownership::Ownership;
use super::{Capability, FieldOptions, READS};
use crate::cache::{Cache, Change};
use crate::client::{Client, encode};
use crate::controller::{Access, Role, Wiring};

/// A [`Cache`] of a kind, and the means to keep children of that kind.
///
/// A change of a child wakes its owner, and a deleted owner takes its children along.
///
/// ```
/// # use trimtab::prelude::*;
/// # #[derive(Resource, Clone, Debug, Default)]
/// # #[resource(group = "example.com", version = "v1")]
/// # struct Note { metadata: ObjectMeta, text: String }
/// # use trimtab::kinds::Lease;
/// #[derive(Controller)]
/// #[controller(resource = Note)]
/// struct Notes {
///     leases: Owned<Lease>,
/// }
///
/// impl Handle for Notes {
///     async fn handle(&self, note: &Note) -> Result<Outcome> {
///         // One lease for each word. Those of words that have gone are deleted.
///         let lease = |word| Desired::named(format!("{}-{word}", note.name()));
///         self.leases.apply_all(note, note.text.split_whitespace().map(lease).collect::<Vec<_>>()).await?;
///         Ok(Outcome::done())
///     }
/// }
/// ```
pub struct Owned<K> {
    cache: Cache<K>,
    client: Client<K>,
    applied: Arc<Mutex<BTreeMap<Key, Applied>>>,
    ownership: Arc<Ownership>,
}

impl<K> std::fmt::Debug for Owned<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Owned")
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

impl<K> Clone for Owned<K> {
    fn clone(&self) -> Self {
        let Self {
            cache,
            client,
            applied,
            ownership,
        } = self;
        Self {
            cache: cache.clone(),
            client: client.clone(),
            applied: applied.clone(),
            ownership: ownership.clone(),
        }
    }
}

impl<K> std::ops::Deref for Owned<K> {
    type Target = Cache<K>;

    fn deref(&self) -> &Cache<K> {
        &self.cache
    }
}

impl<K> AsRef<Cache<K>> for Owned<K> {
    fn as_ref(&self) -> &Cache<K> {
        &self.cache
    }
}

impl<K: Resource> Owned<K> {
    /// The children that an object controls, in key order. They are matched by uid, never by name.
    pub fn of(&self, owner: &impl Resource) -> Vec<Arc<K>> {
        self.ownership.children(&self.cache.peeking(), owner)
    }

    /// Creates a child, which may have a `generateName`. Its namespace defaults to the owner's.
    pub async fn create(&self, owner: &impl Resource, child: &K) -> Result<Arc<K>, ApiError> {
        let namespace = if child.namespace().is_empty() {
            owner.namespace()
        } else {
            child.namespace()
        };
        let key = K::kind().scoped(&Key::new(namespace, child.name()));
        self.client
            .create_json(
                &key,
                self.ownership
                    .mark(owner, &K::kind(), &key, encode(&K::kind(), child)?)?,
            )
            .await
    }

    /// Edits a child, as [`Client::update`] does.
    pub async fn update(
        &self,
        child: &K,
        edit: impl FnMut(&mut K) + Send,
    ) -> Result<Arc<K>, ApiError> {
        self.client.update(child, edit).await
    }

    /// Edits a child unless it has changed since it was read, as [`Client::update_exact`] does.
    pub async fn update_exact(
        &self,
        child: &K,
        edit: impl FnMut(&mut K) + Send,
    ) -> Result<Arc<K>, ApiError> {
        self.client.update_exact(child, edit).await
    }

    /// Deletes a child. It is no error if it is gone already.
    pub async fn delete(&self, child: &K) -> Result<(), ApiError> {
        self.client.delete(child).await
    }

    /// Like [`Owned::delete`], with options.
    pub async fn delete_with(&self, child: &K, options: DeleteOptions) -> Result<(), ApiError> {
        self.client.delete_with(child, options).await
    }

    /// Deletes the owner's children for which `keep` is false.
    ///
    /// If there are any, the owner is read afresh first. It is a conflict if its spec has changed.
    pub async fn prune(
        &self,
        owner: &impl Resource,
        mut keep: impl FnMut(&K) -> bool,
    ) -> Result<(), ApiError> {
        let mut unwanted = self.of(owner);
        unwanted.retain(|child| !child.meta().is_deleting() && !keep(child));
        if !unwanted.is_empty() && !owner.meta().is_deleting() {
            Box::pin(self.check_spec_is_current(owner)).await?;
        }
        join_all(unwanted.iter().map(|child| self.delete(child)))
            .await
            .into_iter()
            .collect()
    }

    /// A cache may lag, or have been filled from a server that does, and a deletion cannot be undone.
    pub(super) async fn check_spec_is_current<R: Resource>(
        &self,
        owner: &R,
    ) -> Result<(), ApiError> {
        let current = match self.client.cluster().fetch(&R::kind(), &owner.key()).await {
            Err(error) if matches!(error.reason(), ApiReason::NotFound | ApiReason::Forbidden) => {
                return Ok(());
            }
            current => current?,
        };
        let generation = current.shared_value()["metadata"]["generation"].as_i64();
        match current.uid() == owner.uid() && generation > Some(owner.meta().generation()) {
            true => Err(ApiError::conflict(
                &R::kind(),
                &owner.key(),
                "it has a newer spec, so nothing is deleted for this one",
            )),
            false => Ok(()),
        }
    }

    /// Makes an object without a controller the owner's child. It is a conflict if it has changed since it was read.
    ///
    /// The owner is read afresh first, since the child of a deleted owner would be collected.
    pub async fn adopt<R: Resource>(&self, owner: &R, orphan: &K) -> Result<Arc<K>, ApiError> {
        let current = self
            .client
            .cluster()
            .fetch(&R::kind(), &owner.key())
            .await?;
        if current.uid() != owner.uid() || current.is_deleting() {
            return Err(ApiError::conflict(
                &R::kind(),
                &owner.key(),
                "it is being deleted, so it adopts nothing",
            ));
        }
        self.set_owner(owner, orphan, true).await
    }

    /// Lets a child go, without deleting it. It is a conflict if it has changed since it was read.
    pub async fn release(&self, owner: &impl Resource, child: &K) -> Result<Arc<K>, ApiError> {
        self.set_owner(owner, child, false).await
    }

    async fn set_owner(
        &self,
        owner: &impl Resource,
        child: &K,
        is_owned: bool,
    ) -> Result<Arc<K>, ApiError> {
        let mut metadata = self.ownership.patch(owner, child, is_owned);
        metadata["resourceVersion"] = child.meta().resource_version().into();
        self.client
            .merge(&child.key(), json!({ "metadata": metadata }))
            .await
    }

    /// Deletes the owner's children, and names one that is still there.
    async fn clean_up(&self, owner: &impl Resource) -> Result<Option<String>, ApiError> {
        self.prune(owner, |_| false).await?;
        Ok(self
            .of(owner)
            .first()
            .map(|left| format!("{} {}", K::kind().name(), left.key())))
    }
}

impl<R: Resource, K: Resource> Capability<R> for Owned<K> {
    fn access(options: &FieldOptions) -> Vec<Access> {
        vec![Access {
            is_optional: options.optional,
            is_cluster_wide: options.remote,
            ..Access::new(Role::Owned, K::kind(), None, &options.rbac_verbs(&READS))
        }]
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        let (cache, applied) = (
            wiring.cache::<K>(options)?,
            Arc::<Mutex<BTreeMap<Key, Applied>>>::default(),
        );
        let ownership = Arc::new(Ownership::new(options)?);
        let (owner_kind, memory, marks) = (R::kind(), applied.clone(), ownership.clone());
        wiring.wake_on(&cache.informer, move |notification| {
            if let Some(Change::Deleted { .. }) = notification.change {
                memory.lock().remove(notification.key);
            }
            let children = notification.change.into_iter().flat_map(Change::states);
            children
                .filter_map(|child| marks.owner_key(&**child, &owner_kind))
                .collect()
        });
        let owned = Self {
            cache,
            client: wiring.client(options.methods()),
            applied,
            ownership,
        };
        if options.remote {
            let owned = owned.clone();
            wiring.parts.cleanups.push(Box::new(move |owner| {
                let owned = owned.clone();
                Box::pin(async move { owned.clean_up(owner).await })
            }));
        }
        Ok(owned)
    }
}
