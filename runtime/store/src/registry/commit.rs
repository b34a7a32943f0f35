//! Builds the store's transaction for a valid write: the object, and what its hooks add. It changes
//! nothing.

use bytes::Bytes;
use serde_json::Value;
use trimtab_admission::size::{self, Size};
use trimtab_admission::{Request, deletion, metadata};
use trimtab_core::backend::{
    ApiError, ApiReason, ApiResult, Document, Effect, Revision, Written, stored,
};
use trimtab_core::resource::{Key, Kind, Room};

use super::layout;
use super::mirror::Mirror;
use super::snapshots::Wanted;
use super::staging::Staging;
use crate::{Path, Txn};

pub(super) enum Plan {
    /// There is nothing to store: the write changes nothing, or is a dry run.
    Answer(Written),
    Commit(Txn, Pending),
    /// It must be planned again once this snapshot is taken.
    NeedsSnapshot(Wanted),
}

/// What is needed to answer once the transaction is committed.
pub(super) struct Pending {
    kind: Kind,
    key: Key,
    /// The stored form of the object's new or last state.
    state: Bytes,
    effect: Effect,
    warnings: Vec<String>,
}

impl Pending {
    pub(super) fn answer(self, mirror: &Mirror, revision: Revision) -> ApiResult<Written> {
        let Self {
            kind,
            key,
            state,
            effect,
            warnings,
        } = self;
        let current = mirror
            .read()
            .object(&kind, &key)
            .filter(|current| current.revision() == revision)
            .cloned();
        let document =
            current.map_or_else(|| Document::from_stored(&kind, key, revision, &state), Ok)?;
        Ok(Written {
            document: Some(document),
            effect,
            warnings,
        })
    }
}

pub(super) struct Builder<'a> {
    pub(super) mirror: &'a Mirror,
    pub(super) request: Request<'a>,
    /// Whether the last snapshot will do if a hook asks for one, since it was taken during this
    /// write.
    pub(super) has_snapshot: bool,
}

impl Builder<'_> {
    /// `namespace` is the stored namespace that was found open, and must still be so at commit.
    pub(super) fn create(
        self,
        mut object: Value,
        namespace: Option<(Path, Revision)>,
    ) -> ApiResult<Plan> {
        let (mirror, strategy, key) = (self.mirror, self.request.strategy, metadata::key(&object));
        let kind = &strategy.kind;
        // An apply that has lost the race to create goes on, and is planned again when its
        // transaction proves stale.
        if self.request.is_post() && mirror.read().object(kind, &key).is_some() {
            let message = format!("{kind} {:?} already exists", key.name());
            return Err(ApiError::new(ApiReason::AlreadyExists, message).about(kind, key.name()));
        }
        let path = layout::object(layout::folder(kind), &key);
        let mut staging = Staging::new(mirror, &path, None, self.has_snapshot);
        strategy
            .hooks()
            .try_for_each(|hooks| hooks.commit(Some(&mut object), None, &mut staging))?;
        if let Some(wanted) = staging.lacks.take() {
            return Ok(Plan::NeedsSnapshot(wanted));
        }

        let (state, room) = (strategy.encode(&object)?, size::room(strategy, &object));
        size::check(
            strategy,
            &object,
            false,
            Size::new(state.len(), staging.bytes(), room),
            || None,
        )?;
        let mut txn = Txn {
            expected: namespace.into_iter().collect(),
            changes: Vec::new(),
        };
        // This replaces an unreadable entry, which would otherwise block its name for ever.
        txn.swap(
            path.clone(),
            mirror.read().plain_revision(&path),
            Some(state.clone()),
        );
        staging.add_to(&mut txn)?;
        try_key_limit(&mut txn, room);
        self.finish(txn, key, state, Effect::Created, &object)
    }

    /// Stores the next state, or removes the object if there is none or nothing keeps it any more.
    pub(super) fn update(
        self,
        current: &Document,
        old: &Value,
        next: Option<Value>,
    ) -> ApiResult<Plan> {
        let (strategy, subresource, key) = (
            self.request.strategy,
            self.request.subresource(),
            current.key().clone(),
        );
        let path = layout::object(layout::folder(&strategy.kind), &key);
        let mut staging = Staging::new(self.mirror, &path, subresource, self.has_snapshot);
        let mut txn = Txn::default();
        match next {
            Some(mut object) if !deletion::is_due(strategy, &object) => {
                strategy.hooks().try_for_each(|hooks| {
                    hooks.commit(Some(&mut object), Some(old), &mut staging)
                })?;
                if let Some(wanted) = staging.lacks.take() {
                    return Ok(Plan::NeedsSnapshot(wanted));
                }
                trimtab_fields::keep_times_if_unchanged(&mut object, old);
                if !staging.has_changes() && !current.needs_migration() && object == *old {
                    let (document, warnings) = (Some(current.clone()), self.request.warnings);
                    return Ok(Plan::Answer(Written {
                        document,
                        effect: Effect::Unchanged,
                        warnings,
                    }));
                }
                let state = strategy.encode(&object)?;
                let new = Size::new(state.len(), staging.bytes(), size::room(strategy, &object));
                size::check(strategy, &object, subresource.is_some(), new, || {
                    Some(Size::new(
                        strategy.encode(old).ok()?.len(),
                        staging.replaced,
                        size::room(strategy, old),
                    ))
                })?;
                txn.swap(path.clone(), current.revision(), Some(state.clone()));
                staging.add_to(&mut txn)?;
                self.finish(txn, key, state, Effect::Changed, &object)
            }
            last => {
                strategy
                    .hooks()
                    .try_for_each(|hooks| hooks.commit(None, Some(old), &mut staging))?;
                txn.swap(path.clone(), current.revision(), None);
                staging.add_to(&mut txn)?;
                let state = last.as_ref().map_or_else(|| current.json(), stored::encode);
                self.finish(
                    txn,
                    key,
                    state,
                    Effect::Removed,
                    last.as_ref().unwrap_or(old),
                )
            }
        }
    }

    fn finish(
        self,
        txn: Txn,
        key: Key,
        state: Bytes,
        effect: Effect,
        object: &Value,
    ) -> ApiResult<Plan> {
        let (kind, warnings) = (self.request.strategy.kind.clone(), self.request.warnings);
        if self.request.write.dry_run {
            let document = Document::from_json(&kind, object.to_string().into())?;
            return Ok(Plan::Answer(Written {
                document: Some(document),
                effect,
                warnings,
            }));
        }
        Ok(Plan::Commit(
            txn,
            Pending {
                kind,
                key,
                state,
                effect,
                warnings,
            },
        ))
    }
}

/// Makes a store that limits the keys of a transaction refuse now an object whose later write it
/// would refuse.
///
/// Only the store knows its limit, so the transaction repeats a comparison until it has as many as
/// that write will.
fn try_key_limit(txn: &mut Txn, room: Room) {
    /// Any store takes this many.
    const FEW: usize = 16;
    if let Some(first) = txn.expected.first().filter(|_| room.keys > FEW).cloned() {
        let count = txn.expected.len().max(room.keys.saturating_add(1));
        txn.expected.resize(count, first);
    }
}
