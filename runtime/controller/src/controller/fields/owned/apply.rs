//! Applying children, and replacing those that cannot be changed.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use trimtab_core::backend::{Action, ApiResult, Write};
use trimtab_core::resource::{Key, Meta, Resource};
use trimtab_core::{ApiError, ApiReason, DeleteOptions, Propagation};

use super::Owned;
use super::ownership::Holder;
use crate::client::trace::{self, Read};
use crate::client::{Desired, encode};

/// The last apply of a child.
pub(super) struct Applied {
    digest: u64,
    /// A state of the child that is known to hold it.
    held_at: String,
}

impl<K: Resource> Owned<K> {
    /// Creates a child or sets the given fields of it, and leaves its other fields to others.
    ///
    /// Its name and namespace default to the owner's. Nothing is sent while the child still holds the same apply.
    /// It takes over an object that has no controller, unless the field or its controller has `#[controller(adopt = false)]`.
    pub async fn apply(
        &self,
        owner: &impl Resource,
        desired: impl Into<Desired<K>>,
    ) -> Result<Arc<K>, ApiError> {
        let (key, body) = self.body_of(owner, desired.into())?;
        self.apply_body(owner, key, body).await
    }

    /// Applies each of these children, and deletes the owner's others.
    pub async fn apply_all<D: Into<Desired<K>>>(
        &self,
        owner: &impl Resource,
        desired: impl IntoIterator<Item = D>,
    ) -> Result<Vec<Arc<K>>, ApiError> {
        let applies: Vec<_> = desired
            .into_iter()
            .map(|each| self.apply(owner, each.into()))
            .collect();
        let children: Vec<_> = join_all(applies)
            .await
            .into_iter()
            .collect::<Result<_, _>>()?;
        let kept: BTreeSet<_> = children.iter().map(|child| child.uid()).collect();
        self.prune(owner, |child| kept.contains(child.uid()))
            .await?;
        Ok(children)
    }

    /// Like [`Owned::apply`], but deletes the child and makes it anew if an immutable field must change.
    ///
    /// With [`Propagation::Orphan`] its pods keep running, and the new child adopts them. With
    /// [`Propagation::Foreground`] they are gone before it is made. It gives `None` while the old child is going,
    /// and the owner is woken when it has gone. Nothing is deleted unless the server would accept the new child.
    pub async fn apply_or_replace(
        &self,
        owner: &impl Resource,
        desired: impl Into<Desired<K>>,
        dependents: Propagation,
    ) -> Result<Option<Arc<K>>, ApiError> {
        let (key, body) = self.body_of(owner, desired.into())?;
        let old = self
            .cache
            .peek(&key)
            .filter(|old| self.ownership.holder(owner, &**old) == Holder::Owner);
        let Some(old) = old else {
            return self.apply_body(owner, key, body).await.map(Some);
        };
        if old.meta().is_deleting() {
            return Ok(None);
        }
        match self.apply_body(owner, key.clone(), body.clone()).await {
            Err(error) if error.is(ApiReason::Invalid) => self.rehearse_create(&key, &body).await?,
            answer => return answer.map(Some),
        }
        self.check_spec_is_current(owner).await?;
        let mut options = DeleteOptions::default();
        options.propagation = Some(dependents);
        self.delete_with(&old, options).await?;
        match self.cache.peek(&key) {
            Some(_) => Ok(None),
            None => self.apply_body(owner, key, body).await.map(Some),
        }
    }

    /// A server validates before it looks for the name, so what it refuses only as an update is immutable.
    async fn rehearse_create(&self, key: &Key, body: &Value) -> ApiResult<()> {
        let create = Write::new(&K::kind(), key.clone(), Action::Create(body.clone()));
        match self
            .client
            .submit(Write {
                dry_run: true,
                ..create
            })
            .await
        {
            Err(error) if !error.is(ApiReason::AlreadyExists) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) fn body_of(
        &self,
        owner: &impl Resource,
        desired: Desired<K>,
    ) -> ApiResult<(Key, Value)> {
        let (key, body) = self.client.body_of(desired, &owner.key())?;
        let body = self.ownership.mark(owner, &K::kind(), &key, body)?;
        Ok((key, body))
    }

    /// Past the cache, which may lag and may leave out what lacks its labels.
    pub(super) async fn fetch(&self, key: &Key) -> ApiResult<Option<Arc<K>>> {
        let cluster = self.client.cluster();
        match cluster.fetch(&K::kind(), key).await {
            Err(error) if error.is(ApiReason::NotFound) => Ok(None),
            found => cluster.decode(&found?).map(Some),
        }
    }

    async fn apply_body(&self, owner: &impl Resource, key: Key, body: Value) -> ApiResult<Arc<K>> {
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let digest = hasher.finish();

        trace::note_read(&self.cache.informer.kind, || Read::Object(key.clone()));
        match self.cache.peek(&key) {
            Some(child) => {
                self.ownership.check_may_take(owner, &*child)?;
                if self.holds(&child, digest, &body) {
                    return Ok(child);
                }
            }
            None if self.ownership.adopts => {}
            None => {
                if let Some(found) = Box::pin(self.fetch(&key)).await? {
                    self.ownership.check_may_take(owner, &*found)?;
                }
            }
        }
        self.applied.lock().remove(&key);
        let child = self.client.apply_json(key.clone(), body).await?;
        if self.cache.peek(&key).is_some() {
            let held_at = child.meta().resource_version().to_owned();
            self.applied.lock().insert(key, Applied { digest, held_at });
        }
        Ok(child)
    }

    /// For an apply that an earlier process made.
    fn held_when_listed(&self, key: &Key, body: &Value) -> bool {
        self.cache.informer.was_listed_with(key, || {
            let shape = self.client.cluster().shape(&K::kind())?;
            Some(shape.digest_of_apply(self.client.manager(), body))
        })
    }

    fn holds(&self, child: &K, digest: u64, body: &Value) -> bool {
        let (key, version) = (child.key(), child.meta().resource_version());
        let last =
            (self.applied.lock().get(&key)).map(|it| (it.digest == digest, it.held_at == version));
        match last {
            Some((true, true)) => return true,
            Some((true, false)) => {}
            Some((false, _)) => return false,
            None => return self.held_when_listed(&key, body),
        }
        let shape = self.client.cluster().shape(&K::kind());
        let holds = shape
            .zip(encode(&K::kind(), child).ok())
            .is_some_and(|(shape, json)| shape.contains(&json, body));
        if holds {
            self.applied
                .lock()
                .entry(key)
                .and_modify(|applied| version.clone_into(&mut applied.held_at));
        }
        holds
    }
}
