//! The children of a controller's objects.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimtab_core::resource::{Key, Meta, Object, ObjectMeta, Resource};
use trimtab_core::{ApiError, ApiReason, DeleteOptions, Result};
use trimtab_fields::Shape;

use super::{Capability, FieldOptions, READS};
use crate::cache::{Cache, Change};
use crate::client::{Client, Desired, encode};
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
    shape: Arc<OnceLock<Option<Shape>>>,
}

impl<K> std::fmt::Debug for Owned<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Owned")
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

/// The last apply of a child.
struct Applied {
    digest: u64,
    /// A state of the child that is known to hold it.
    held_at: String,
}

impl<K> Clone for Owned<K> {
    fn clone(&self) -> Self {
        let Self {
            cache,
            client,
            applied,
            shape,
        } = self;
        Self {
            cache: cache.clone(),
            client: client.clone(),
            applied: applied.clone(),
            shape: shape.clone(),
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

fn controller_uid<K: Object>(child: &K) -> Option<String> {
    child.meta().controller().map(|owner| owner.uid.clone())
}

impl<K: Resource> Owned<K> {
    /// The children that an object controls, in key order. They are matched by uid, never by name.
    pub fn of(&self, owner: &impl Resource) -> Vec<Arc<K>> {
        let mut children = self.cache.by(controller_uid::<K>, owner.uid());
        children
            .retain(|child| owner.namespace().is_empty() || child.namespace() == owner.namespace());
        children
    }

    /// Creates a child or sets the given fields of it, and leaves its other fields to others.
    ///
    /// Its name and namespace default to the owner's. Nothing is sent while the child still holds the same apply.
    pub async fn apply(
        &self,
        owner: &impl Resource,
        desired: impl Into<Desired<K>>,
    ) -> Result<Arc<K>, ApiError> {
        let (key, body) = desired.into().into_body(&K::kind(), &owner.key())?;
        let body = self.claimed(owner, &key, body.into())?;
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let digest = hasher.finish();
        if let Some(child) = self.cache.peek(&key) {
            self.check_not_taken(owner, &child)?;
            if self.holds(&child, digest, &body) {
                return Ok(child);
            }
        }
        self.applied.lock().remove(&key);
        let child = self.client.apply_json(key.clone(), body).await?;
        if self.cache.peek(&key).is_some() {
            self.applied.lock().insert(
                key,
                Applied {
                    digest,
                    held_at: child.meta().resource_version().to_owned(),
                },
            );
        }
        Ok(child)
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
        let kept: std::collections::BTreeSet<_> =
            children.iter().map(|child| child.uid()).collect();
        self.prune(owner, |child| kept.contains(child.uid()))
            .await?;
        Ok(children)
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
            .create_json(&key, self.claimed(owner, &key, encode(&K::kind(), child)?)?)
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
    pub async fn prune(
        &self,
        owner: &impl Resource,
        mut keep: impl FnMut(&K) -> bool,
    ) -> Result<(), ApiError> {
        let mut unwanted = self.of(owner);
        unwanted.retain(|child| !child.meta().is_deleting() && !keep(child));
        join_all(unwanted.iter().map(|child| self.delete(child)))
            .await
            .into_iter()
            .collect()
    }

    fn holds(&self, child: &K, digest: u64, body: &Value) -> bool {
        let (key, version) = (child.key(), child.meta().resource_version());
        match self.applied.lock().get(&key) {
            Some(applied) if applied.digest == digest && applied.held_at == version => return true,
            Some(applied) if applied.digest == digest => {}
            _ => return false,
        }
        let shape = self.shape.get_or_init(|| Shape::of(&K::kind()).ok());
        let holds = shape
            .as_ref()
            .zip(encode(&K::kind(), child).ok())
            .is_some_and(|(s, json)| s.contains(&json, body));
        if holds {
            self.applied
                .lock()
                .entry(key)
                .and_modify(|applied| version.clone_into(&mut applied.held_at));
        }
        holds
    }

    /// Adds the owner's reference to a child's JSON.
    fn claimed(
        &self,
        owner: &impl Resource,
        key: &Key,
        mut child: Value,
    ) -> Result<Value, ApiError> {
        if !owner.namespace().is_empty() && owner.namespace() != key.namespace() {
            let why = "an owner in a namespace can own only objects in that namespace; use a Client and a finalizer";
            let message = format!("{} cannot own {} {key}: {why}", owner.key(), K::kind());
            return Err(ApiError::new(ApiReason::BadRequest, message));
        }
        let given = child["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten();
        let mut owners: Vec<Value> = given
            .filter(|other| other["uid"] != owner.uid())
            .cloned()
            .collect();
        owners.push(encode(&K::kind(), &owner.owner_reference())?);
        let namespace = Some(key.namespace()).filter(|namespace| !namespace.is_empty());
        json_patch::merge(
            &mut child,
            &json!({ "metadata": { "namespace": namespace } }),
        );
        // The merge has made both levels objects.
        child["metadata"]["ownerReferences"] = owners.into();
        Ok(child)
    }

    fn check_not_taken<R: Resource>(&self, owner: &R, child: &K) -> Result<(), ApiError> {
        match child.meta().controller() {
            Some(other)
                if other.uid != owner.uid()
                    && (other.name != owner.name() || other.kind != R::kind().name()) =>
            {
                let why = format!(
                    "it belongs to {} {}; give this child another name",
                    other.kind, other.name
                );
                Err(ApiError::conflict(&K::kind(), &child.key(), why))
            }
            _ => Ok(()),
        }
    }

    async fn set_owners(
        &self,
        child: &K,
        owners: Vec<trimtab_core::resource::OwnerReference>,
    ) -> Result<Arc<K>, ApiError> {
        let mut metadata = ObjectMeta::default();
        (metadata.resource_version, metadata.owner_references) =
            (child.meta().resource_version().to_owned(), owners);
        let mut patch = encode(&K::kind(), &metadata)?;
        patch
            .as_object_mut()
            .map(|fields| fields.entry("ownerReferences").or_insert(Value::Null));
        self.client
            .merge(&child.key(), json!({ "metadata": patch }))
            .await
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
        let others = orphan
            .meta()
            .owners()
            .iter()
            .filter(|other| other.uid != owner.uid())
            .cloned()
            .collect();
        self.set_owners(orphan, [others, vec![owner.owner_reference()]].concat())
            .await
    }

    /// Lets a child go, without deleting it. It is a conflict if it has changed since it was read.
    pub async fn release(&self, owner: &impl Resource, child: &K) -> Result<Arc<K>, ApiError> {
        let others = child
            .meta()
            .owners()
            .iter()
            .filter(|other| other.uid != owner.uid())
            .cloned()
            .collect();
        self.set_owners(child, others).await
    }
}

impl<R: Resource, K: Resource> Capability<R> for Owned<K> {
    fn access(options: &FieldOptions) -> Vec<Access> {
        vec![Access::new(
            Role::Owned,
            K::kind(),
            None,
            &options.rbac_verbs(&READS),
        )]
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        let (cache, applied) = (
            wiring.cache::<K>(options)?,
            Arc::<Mutex<BTreeMap<Key, Applied>>>::default(),
        );
        let (owner_kind, memory) = (R::kind(), applied.clone());
        wiring.wake_on(&cache.informer, move |notification| {
            if let Some(Change::Deleted { .. }) = notification.change {
                memory.lock().remove(notification.key);
            }
            let children = notification.change.into_iter().flat_map(Change::states);
            let owners = children
                .filter_map(|child| child.meta().controller())
                .filter(|owner| {
                    let group = owner
                        .api_version
                        .rsplit_once('/')
                        .map_or("", |(group, _)| group);
                    owner.kind == owner_kind.name() && group == owner_kind.group()
                });
            owners
                .map(|owner| notification.key.sibling(&owner.name))
                .collect()
        });
        Ok(Self {
            cache,
            client: wiring.client(options.methods()),
            applied,
            shape: Arc::default(),
        })
    }
}
