//! Updates: a typed edit becomes a patch that is safe against other writers and keeps unknown
//! fields.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Document, Patch, Write};
use trimtab_core::resource::{HasStatus, Key, Meta, Object, difference};

use super::Client;
use super::difference::{carry_over, harmless_patch};
use super::typed::encode;

/// How often an edit is made again on a newer state.
const ATTEMPTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Main,
    Status,
}

/// The state that an edit starts from.
struct Base<K> {
    object: Arc<K>,
    lacks_status: bool,
    /// Fetched only when the typed object does not say enough.
    stored: Option<Document>,
}

/// Why a patch was not sent, or did not land.
enum PatchError {
    NeedsStored,
    Failed(ApiError),
}

impl From<ApiError> for PatchError {
    fn from(error: ApiError) -> Self {
        Self::Failed(error)
    }
}

impl<K: Object> Client<K> {
    /// Edits the newest known state of an object, and edits again if another writer came first.
    ///
    /// Nothing is sent if the edit changes nothing. Fields that `K` does not model are kept; an
    /// edit that would lose one is refused. A later object of the same name is never touched.
    pub async fn update(
        &self,
        object: &K,
        edit: impl FnMut(&mut K) + Send,
    ) -> Result<Arc<K>, ApiError> {
        self.permit("update")?;
        self.edit(self.newest(object), Part::Main, true, edit).await
    }

    /// Like [`Client::update`], but fails with a conflict if the object has changed since it was
    /// read. Use it when the decision to edit rests on what was read.
    pub async fn update_exact(
        &self,
        object: &K,
        edit: impl FnMut(&mut K) + Send,
    ) -> Result<Arc<K>, ApiError> {
        self.permit("update")?;
        self.edit(Base::of(object), Part::Main, false, edit).await
    }

    /// Like [`Client::update`], for the status.
    pub async fn update_status(
        &self,
        object: &K,
        mut edit: impl FnMut(&mut K::Status) + Send,
    ) -> Result<Arc<K>, ApiError>
    where
        K: HasStatus,
    {
        self.permit("status")?;
        self.edit(self.newest(object), Part::Status, true, |object| {
            edit(object.status_mut())
        })
        .await
    }

    fn newest(&self, object: &K) -> Base<K> {
        let read_at = object.meta().resource_version().parse().unwrap_or(0);
        match self.cluster.cached::<K>(&self.kind, &object.key()) {
            Some(cached) if cached.object.uid() == object.uid() && cached.revision >= read_at => {
                Base {
                    object: cached.object,
                    lacks_status: cached.lacks_status,
                    stored: None,
                }
            }
            _ => Base::of(object),
        }
    }

    async fn edit(
        &self,
        mut base: Base<K>,
        part: Part,
        follows_changes: bool,
        mut edit: impl FnMut(&mut K) + Send,
    ) -> ApiResult<Arc<K>> {
        let key = self.kind.scoped(&base.object.key());
        let changed = || {
            ApiError::conflict(
                &self.kind,
                &key,
                "the object has been modified since it was read",
            )
        };
        for _ in 0..ATTEMPTS {
            if !base.object.meta().resource_version().is_empty() {
                let mut edited = K::clone(&base.object);
                edit(&mut edited);
                match self.patch(&key, &base, edited, part).await {
                    Ok(written) => return Ok(written),
                    Err(PatchError::NeedsStored) => {}
                    Err(PatchError::Failed(error))
                        if error.is(ApiReason::Conflict) && follows_changes => {}
                    Err(PatchError::Failed(error)) => return Err(error),
                }
            }
            let stored = self.cluster.fetch(&self.kind, &key).await?;
            if !base.object.uid().is_empty() && stored.uid() != base.object.uid() {
                return Err(ApiError::not_found(&self.kind, &key));
            }
            if !follows_changes
                && stored.revision().to_string() != base.object.meta().resource_version()
            {
                return Err(changed());
            }
            base = Base {
                object: self.cluster.decode(&stored)?,
                lacks_status: false,
                stored: Some(stored),
            };
        }
        Err(changed())
    }

    async fn patch(
        &self,
        key: &Key,
        base: &Base<K>,
        edited: K,
        part: Part,
    ) -> Result<Arc<K>, PatchError> {
        let mut before = self.part_of(encode(&self.kind, &*base.object)?, part);
        let mut after = self.part_of(encode(&self.kind, &edited)?, part);
        self.cluster.drop_unset(&self.kind, &mut before);
        let has_nulls = self.cluster.drop_unset(&self.kind, &mut after);
        if part == Part::Status && base.lacks_status {
            before = json!({ "status": {} });
        }
        if before == after {
            return Ok(base.object.clone());
        }
        let version = base.object.meta().resource_version();
        let at_version = |mut patch: Value| {
            json_patch::merge(
                &mut patch,
                &json!({ "metadata": { "resourceVersion": version } }),
            );
            Patch::Merge(patch)
        };
        let patch = match &base.stored {
            None if has_nulls => return Err(PatchError::NeedsStored),
            None => at_version(harmless_patch(&before, &after).ok_or(PatchError::NeedsStored)?),
            Some(stored) => {
                let stored = self.part_of(stored.value()?, part);
                let merged =
                    carry_over(&stored, &before, &after).map_err(|path| self.lossy(key, &path))?;
                if has_nulls {
                    // In a merge patch a null removes its field.
                    let mut operations = difference::json_patch(&stored, &merged);
                    operations.push(json!({ "op": "replace", "path": "/metadata/resourceVersion", "value": version }));
                    Patch::Json(operations.into())
                } else {
                    at_version(
                        harmless_patch(&flatten_lists(&stored, &merged), &merged).unwrap_or(merged),
                    )
                }
            }
        };
        let mut write = Write::new(&self.kind, key.clone(), Action::Patch(patch));
        write.subresource = (part == Part::Status).then(|| "status".to_owned());
        match self.send(write).await {
            // The stored object may lack a required field for which the type showed a default.
            Err(error) if error.is(ApiReason::Invalid) && base.stored.is_none() => {
                Err(PatchError::NeedsStored)
            }
            other => Ok(other?),
        }
    }

    fn part_of(&self, mut object: Value, part: Part) -> Value {
        let status = object
            .as_object_mut()
            .filter(|_| self.kind.spec().has_status)
            .and_then(|o| o.remove("status"));
        match part {
            Part::Main => object,
            Part::Status => Value::Object(
                [("status".to_owned(), status.unwrap_or(json!({})))]
                    .into_iter()
                    .collect(),
            ),
        }
    }

    fn lossy(&self, key: &Key, path: &str) -> ApiError {
        let message = format!(
            "cannot update {} {key}: the items of {path} hold fields that {} does not model, and this edit would \
             lose them; add, remove or edit one item at a time, or model those fields",
            self.kind,
            std::any::type_name::<K>(),
        );
        ApiError::new(ApiReason::BadRequest, message)
    }
}

/// `stored` with each list that `merged` changes emptied of objects, so that a patch may replace
/// it.
fn flatten_lists(stored: &Value, merged: &Value) -> Value {
    match stored {
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .map(|(name, field)| (name.clone(), flatten_lists(field, &merged[name])))
                .collect(),
        ),
        Value::Array(_) if stored != merged => Value::Bool(false),
        _ => stored.clone(),
    }
}

impl<K: Object> Base<K> {
    fn of(object: &K) -> Self {
        Self {
            object: Arc::new(object.clone()),
            lacks_status: false,
            stored: None,
        }
    }
}
