//! The way of a write, in kube-apiserver's stages: decode, default, mutate, validate, commit,
//! publish.
//!
//! Every write to a store passes here, from the API server and from the clients in this process
//! alike. The API server has authenticated its caller before, and authorized the verb.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use trimtab_admission::{self as admission, Operation, Request, WriteOptions, deletion};
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Effect, Write, Written};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Key, Kind, json};

use super::commit::{self, Plan};
use super::mirror::Mirror;
use super::served::Served;
use super::{Registry, fence, namespaces};
use crate::TxnResult;

const ATTEMPTS: usize = 64;

/// The stages that come before the store. They read the mirror and change nothing, so they can run
/// again.
///
/// Each run of a create gives it a new uid, and a new name if that is generated.
fn plan_write(
    mirror: &Mirror,
    mut request: Request,
    body: &mut CreateBody,
    has_snapshot: bool,
) -> ApiResult<Plan> {
    let (strategy, kind) = (request.strategy, &request.strategy.kind);
    let key = request.key();
    let exists = |key: &Key| mirror.read().object(kind, key).is_some();
    let current = if request.is_post() {
        None
    } else {
        mirror.read().object(kind, &key).cloned()
    };
    let operation = request.operation(current.is_some())?;
    let old = current
        .as_ref()
        .map(|current| current.value())
        .transpose()?;
    let mut namespace = None;

    // The object's next state, or `None` if it is removed at once.
    let next = match (operation, old.as_ref()) {
        // These two have no object to decode: they edit the stored one.
        (Operation::Delete(options), Some(old)) => {
            namespaces::check_deletable(kind, &key)?;
            deletion::mark(strategy, old, options)?
        }
        (Operation::Subresource { name, body }, Some(old)) => {
            Some(admission::write_subresource(strategy, name, body, old)?)
        }
        (_, old) => {
            // 1. Decode.
            let mut object = match old {
                None => admission::decode_create(&mut request, || body.take())?,
                Some(old) => admission::decode_update(&mut request, old)?,
            };
            if old.is_none() {
                // As kube-apiserver's NamespaceLifecycle admission does.
                namespace = namespaces::require_open(&mirror.read(), kind, &object)?;
            }
            // 2. Default.
            admission::default(&request, &mut object, old, exists)?;
            // 3. Mutate.
            admission::record_managers(&request, &mut object, old)?;
            // Mutating admission belongs here: the client does not own its changes, and the
            // generation counts them.
            admission::count_generation(kind, &mut object, old);
            // 4. Validate.
            admission::validate(&request, &object, old)?;
            Some(object)
        }
    };
    // Validating admission belongs beside this check: every operation passes here, and its object
    // is valid.
    next.iter()
        .try_for_each(|next| request.options.authorizer.authorize(next, old.as_ref()))?;

    // 5. Commit, first half: the transaction.
    let transaction = commit::Builder {
        mirror,
        request,
        has_snapshot,
    };
    match (current.zip(old), next) {
        (Some((current, old)), next) => transaction.update(&current, &old, next),
        (None, Some(object)) => transaction.create(object, namespace),
        (None, None) => Err(ApiError::not_found(kind, &key)),
    }
}

impl Registry {
    /// Plans a write and commits it, and starts over if the store has moved on in between.
    pub(super) async fn write_through_stages(
        &self,
        mut write: Write,
        options: &WriteOptions,
        is_external: bool,
    ) -> ApiResult<Written> {
        let (shared, mut body, mut retry_lock) =
            (&*self.shared, CreateBody::take_from(&mut write), None);
        let (mut may_lag, mut has_snapshot) = (shared.store.is_shared(), write.dry_run);
        let epoch = self.fence.as_ref().map(|fence| fence.epoch()).transpose()?;
        for _ in 0..ATTEMPTS {
            let planned = self.writable(&write.kind).and_then(|served| {
                let (strategy, write) = (&*served.strategy, &write);
                let request = Request {
                    strategy,
                    write,
                    options,
                    is_external,
                    warnings: Vec::new(),
                };
                catching_panics(write, || {
                    plan_write(&shared.mirror, request, &mut body, has_snapshot)
                })
            });
            let (mut txn, pending) = match planned {
                Ok(Plan::Commit(txn, pending)) => (txn, pending),
                Ok(Plan::NeedsSnapshot(wanted)) => {
                    Box::pin(self.take_snapshot(&wanted)).await?;
                    has_snapshot = true;
                    continue;
                }
                // The store checks a transaction, but nothing checks an answer that comes from the
                // mirror alone.
                _ if std::mem::take(&mut may_lag) => {
                    shared.store.catch_up().await?;
                    continue;
                }
                Ok(Plan::Answer(written)) => return Ok(written),
                Err(error) => return Err(error),
            };

            // 5. Commit, second half: the store takes it if each revision in `txn.expected` still holds.
            txn.expected.extend(epoch.clone());
            let revision = match shared.store.commit(txn).await? {
                TxnResult::Committed(revision) => revision,
                TxnResult::Stale(path) if epoch.as_ref().is_some_and(|epoch| epoch.0 == path) => {
                    return Err(fence::not_leading());
                }
                TxnResult::Stale(path) => {
                    // The losers queue up. Otherwise n writers of one path would make n² attempts.
                    if retry_lock.is_none() {
                        retry_lock = Some(shared.retry_locks.lock(&path).await);
                    }
                    continue;
                }
            };

            // 6. Publish. Before `commit` returned, the store called `Mirror::apply`, which added the event to the
            // kind's history and woke its watches. The answer shares their document.
            let written = pending.answer(&shared.mirror, revision)?;
            if written.effect == Effect::Removed && write.kind.id() == namespaces::ID {
                Box::pin(self.remove_unused_snapshots(write.key.name(), true)).await;
            }
            return Ok(written);
        }
        Err(ApiError::conflict(
            &write.kind,
            &write.key,
            format!("it lost {ATTEMPTS} races in a row; try again"),
        ))
    }

    /// The kind as it is served now, if this process agrees with the store on how to write it.
    fn writable(&self, kind: &Kind) -> ApiResult<Arc<Served>> {
        let contents = self.shared.mirror.read();
        let served = &contents.table(kind)?.served;
        let refusal = contents
            .plain(&served.record_path)
            .and_then(|record| served.disagreement(record));
        refusal.map_or_else(|| Ok(served.clone()), Err)
    }
}

fn catching_panics(write: &Write, plan_write: impl FnOnce() -> ApiResult<Plan>) -> ApiResult<Plan> {
    catch_unwind(AssertUnwindSafe(plan_write)).unwrap_or_else(|_| {
        let message = format!(
            "a hook of {} panicked on {:?}; nothing was stored",
            write.kind, write.key
        );
        Err(ApiError::new(ApiReason::Internal, message))
    })
}

/// The body of a create. The first attempt uses up its tree, and a later one reads its text:
/// thousands of creates may wait for the disk at once, and a tree takes ten times the memory.
#[derive(Default)]
struct CreateBody {
    tree: Option<Value>,
    text: Bytes,
}

impl CreateBody {
    fn take_from(write: &mut Write) -> Self {
        let (Action::Create(body), None) = (&mut write.action, &write.subresource) else {
            return Self::default();
        };
        Self {
            text: json::to_bytes(body),
            tree: Some(body.take()),
        }
    }

    fn take(&mut self) -> ApiResult<Value> {
        self.tree
            .take()
            .map_or_else(|| json::parse(&self.text).map_err(bad_request), Ok)
    }
}
