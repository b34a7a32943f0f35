//! Turns a write and the present state into a proposal for the store. It is synchronous and changes nothing.

use bytes::Bytes;
use serde_json::Value;

use super::admission::check_preconditions;
use super::body::{NewObject, Request, bad_request};
use super::mirror::Mirror;
use super::size::{self, Size};
use super::snapshots::Wanted;
use super::staging::Staging;
use super::{deletion, layout, metadata, namespaces, scale};
use crate::backend::{
    Action, ApiError, ApiReason, ApiResult, Document, Effect, Patch, Revision, Written, stored, versions,
};
use crate::resource::{Key, Kind, Room, Violation, ViolationKind};
use crate::store::Proposal;

pub(super) enum Plan {
    /// There is nothing to store.
    Answer(Written),
    Commit(Proposal, Pending),
    /// It must be planned again once this snapshot is taken.
    AfterSnapshot(Wanted),
}

/// What is needed to answer once the proposal is committed.
pub(super) struct Pending {
    key: Key,
    /// The stored form of the object's new or last state.
    state: Bytes,
    effect: Effect,
    warnings: Vec<String>,
}

impl Pending {
    pub(super) fn answer(self, mirror: &Mirror, kind: &Kind, revision: Revision) -> ApiResult<Written> {
        let current = mirror.read().object(kind, &self.key).filter(|current| current.revision() == revision).cloned();
        let document = current.map_or_else(|| Document::from_stored(kind, self.key, revision, &self.state), Ok)?;
        Ok(Written { document: Some(document), effect: self.effect, warnings: self.warnings })
    }
}

pub(super) fn plan(mirror: &Mirror, mut request: Request, new: &mut NewObject) -> ApiResult<Plan> {
    let (kind, write) = (&request.served.kind, request.write);
    check_verb(&request)?;
    let key = if kind.is_namespaced() { write.key.clone() } else { Key::cluster(write.key.name()) };
    let current = mirror.read().object(kind, &key).cloned();
    match (&write.action, request.subresource(), current) {
        (Action::Create(_), None, _) => {
            let sent = request.read(new.take()?)?;
            create(mirror, request, sent)
        }
        (Action::Patch(patch @ Patch::Apply { .. }), None, None) => {
            let sent = request.patch(None, patch)?;
            if !metadata::text(&sent, "uid").is_empty() {
                return Err(ApiError::conflict(kind, &key, "the apply names a uid, but the object does not exist"));
            }
            create(mirror, request, sent)
        }
        (_, _, None) => Err(ApiError::not_found(kind, &key)),
        (_, _, Some(current)) => {
            let old = current.value()?;
            let next = next_state(&mut request, &key, &old)?;
            next.iter().try_for_each(|next| request.options.guard.check(next, Some(&old)))?;
            update(mirror, request, &current, &old, next)
        }
    }
}

fn check_verb(request: &Request) -> ApiResult<()> {
    let (kind, action) = (&request.served.kind, &request.write.action);
    let is_edit = matches!(action, Action::Replace(_) | Action::Patch(_));
    let allowed = match request.subresource() {
        None => !kind.spec().read_only,
        Some("status") if kind.spec().has_status => is_edit && !kind.spec().read_only,
        Some("scale") if kind.spec().scale.is_some() => is_edit,
        Some(name) if request.served.hooks().any(|hooks| hooks.subresources().contains(&name)) => {
            matches!(action, Action::Create(_) | Action::Replace(_))
        }
        Some(name) => return Err(ApiError::new(ApiReason::NotFound, format!("{kind} have no subresource {name:?}"))),
    };
    let target = || request.subresource().map_or(kind.to_string(), |name| format!("{kind}/{name}"));
    let refusal = || ApiError::new(ApiReason::MethodNotAllowed, format!("{} cannot be written this way", target()));
    if allowed { Ok(()) } else { Err(refusal()) }
}

/// What a write makes of an object that exists, or `None` if it deletes it outright.
fn next_state(request: &mut Request, key: &Key, old: &Value) -> ApiResult<Option<Value>> {
    let kind = &request.served.kind;
    let sent = match (&request.write.action, request.subresource()) {
        (Action::Delete(options), _) => {
            namespaces::check_deletable(kind, key)?;
            return deletion::mark(request.served, old, options);
        }
        (_, Some("scale")) => scale::scaled(request, old)?,
        (Action::Patch(patch), _) => request.patch(Some(old), patch)?,
        (Action::Create(body) | Action::Replace(body), Some(name)) if name != "status" => {
            return through_hooks(request, name, body, old).map(Some);
        }
        (Action::Create(body) | Action::Replace(body), _) => {
            let sent = request.read(body.clone())?;
            if request.is_external && !kind.spec().builtin && metadata::text(&sent, "resourceVersion").is_empty() {
                let missing = "must be specified for an update";
                let missing = Violation::new(ViolationKind::Invalid, "metadata.resourceVersion", missing);
                return Err(ApiError::invalid(kind, key.name(), vec![missing]));
            }
            sent
        }
    };
    request.admit_update(sent, old).map(Some)
}

fn through_hooks(request: &Request, name: &str, body: &Value, old: &Value) -> ApiResult<Value> {
    let kind = &request.served.kind;
    if !body.is_object() || !["", metadata::text(old, "name")].contains(&metadata::text(body, "name")) {
        return Err(bad_request(format!("the body for {kind}/{name} must be an object with the name in the request")));
    }
    check_preconditions(kind, old, metadata::text(body, "uid"), metadata::text(body, "resourceVersion"))?;
    let mut object = old.clone();
    let mut handlers = request.served.hooks().filter(|hooks| hooks.subresources().contains(&name));
    handlers.try_for_each(|hooks| hooks.subresource(name, body, &mut object))?;
    Ok(object)
}

fn create(mirror: &Mirror, request: Request, sent: Value) -> ApiResult<Plan> {
    let (kind, asked) = (&request.served.kind, metadata::key(&sent));
    let namespace = namespaces::require_open(&mirror.read(), kind, &sent)?;
    let exists = |key: &Key| mirror.read().object(kind, key).is_some();
    let mut object = request.admit_create(sent, |name| exists(&asked.sibling(name)))?;
    request.options.guard.check(&object, None)?;
    let key = metadata::key(&object);
    // An apply that has lost the race to create goes on, and is planned again when its proposal proves stale.
    if matches!(request.write.action, Action::Create(_)) && exists(&key) {
        let message = format!("{kind} {:?} already exists", key.name());
        return Err(ApiError::new(ApiReason::AlreadyExists, message).about(kind, key.name()));
    }
    let path = layout::object(layout::folder(kind), &key);
    let mut staging = Staging::new(mirror, &path, None, request.has_snapshot);
    request.served.hooks().try_for_each(|hooks| hooks.commit(Some(&mut object), None, &mut staging))?;
    if let Some(wanted) = staging.lacks.take() {
        return Ok(Plan::AfterSnapshot(wanted));
    }

    let (state, room) = (encode(kind, &object)?, size::room(request.served, &object));
    size::check(request.served, &object, false, Size::new(state.len(), staging.bytes(), room), || None)?;
    let mut proposal = Proposal { expected: namespace.into_iter().collect(), changes: Vec::new() };
    // This replaces an unreadable entry, which would otherwise block its name for ever.
    proposal.swap(path.clone(), mirror.read().plain_revision(&path), Some(state.clone()));
    staging.add_to(&mut proposal)?;
    try_key_limit(&mut proposal, room);
    conclude(request, proposal, key, state, Effect::Created, &object)
}

fn update(mirror: &Mirror, request: Request, current: &Document, old: &Value, next: Option<Value>) -> ApiResult<Plan> {
    let (served, key) = (request.served, current.key().clone());
    let path = layout::object(layout::folder(&served.kind), &key);
    let mut staging = Staging::new(mirror, &path, request.subresource(), request.has_snapshot);
    let mut proposal = Proposal::default();
    match next {
        Some(mut object) if !deletion::is_due(served, &object) => {
            served.hooks().try_for_each(|hooks| hooks.commit(Some(&mut object), Some(old), &mut staging))?;
            if let Some(wanted) = staging.lacks.take() {
                return Ok(Plan::AfterSnapshot(wanted));
            }
            crate::fields::keep_times_if_unchanged(&mut object, old);
            if object == *old && !staging.has_changes() && !current.needs_migration() {
                let (document, warnings) = (Some(current.clone()), request.warnings);
                return Ok(Plan::Answer(Written { document, effect: Effect::Unchanged, warnings }));
            }
            let state = encode(&served.kind, &object)?;
            let new = Size::new(state.len(), staging.bytes(), size::room(served, &object));
            size::check(served, &object, request.subresource().is_some(), new, || {
                Some(Size::new(encode(&served.kind, old).ok()?.len(), staging.replaced, size::room(served, old)))
            })?;
            proposal.swap(path.clone(), current.revision(), Some(state.clone()));
            staging.add_to(&mut proposal)?;
            conclude(request, proposal, key, state, Effect::Changed, &object)
        }
        last => {
            served.hooks().try_for_each(|hooks| hooks.commit(None, Some(old), &mut staging))?;
            proposal.swap(path.clone(), current.revision(), None);
            staging.add_to(&mut proposal)?;
            let state = last.as_ref().map_or_else(|| current.json(), stored::encode);
            conclude(request, proposal, key, state, Effect::Removed, last.as_ref().unwrap_or(old))
        }
    }
}

fn conclude(
    request: Request,
    proposal: Proposal,
    key: Key,
    state: Bytes,
    effect: Effect,
    object: &Value,
) -> ApiResult<Plan> {
    let warnings = request.warnings;
    if request.write.dry_run {
        let document = Document::from_json(&request.served.kind, object.to_string().into())?;
        return Ok(Plan::Answer(Written { document: Some(document), effect, warnings }));
    }
    Ok(Plan::Commit(proposal, Pending { key, state, effect, warnings }))
}

/// The bytes to store, which are in the storage version.
pub(super) fn encode(kind: &Kind, object: &Value) -> ApiResult<Bytes> {
    Ok(match versions::storage(kind) {
        hub if hub == kind.api_version() => stored::encode(object),
        other => stored::encode(&versions::from_hub(kind, other, object.clone())?),
    })
}

/// Makes a store that limits the keys of a transaction refuse now an object whose later write it would refuse.
///
/// Only the store knows its limit, so the proposal repeats a comparison until it has as many as that write will.
fn try_key_limit(proposal: &mut Proposal, room: Room) {
    /// Any store takes this many.
    const FEW: usize = 16;
    if let Some(first) = proposal.expected.first().filter(|_| room.keys > FEW).cloned() {
        let count = proposal.expected.len().max(room.keys.saturating_add(1));
        proposal.expected.resize(count, first);
    }
}
