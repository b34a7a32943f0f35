//! The way of a write, in kube-apiserver's stages: decode, default, mutate, validate, commit,
//! publish.
//!
//! Every write to a store passes here, from the API server and from the clients in this process
//! alike. The API server has authenticated its caller before, and authorized the verb.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use trimtab_admission::{
    self as admission, Attributes, Operation, Request, WriteOptions, deletion,
};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Document, Effect, Revision, Write, Written,
};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Kind, json};

use super::commit::{self, Plan};
use super::layout;
use super::mirror::Mirror;
use super::served::Served;
use super::{Registry, fence, namespaces};
use crate::{Path, Txn, TxnResult};
use trimtab_core::Key;

const ATTEMPTS: usize = 64;

/// The stages up to the mutating plug-ins. `namespace`, if it matters, gets the stored one that was
/// found open.
fn decode_and_default<'a>(
    mirror: &Mirror,
    mut request: Request<'a>,
    body: &mut CreateBody,
    old: Option<Value>,
    mut namespace: Option<&mut Option<(Path, Revision)>>,
) -> ApiResult<Attributes<'a>> {
    let (strategy, kind) = (request.strategy, &request.strategy.kind);
    let operation = request.operation(old.is_some())?;
    let object = match (operation, old.as_ref()) {
        // These two have no object to decode: they edit the stored one.
        (Operation::Delete(options), Some(old)) => {
            if namespace.is_some() {
                namespaces::check_deletable(kind, &request.key())?;
            }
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
            if let Some(namespace) = namespace.take().filter(|_| old.is_none()) {
                // As kube-apiserver's NamespaceLifecycle admission does.
                *namespace = namespaces::require_open(&mirror.read(), kind, &object)?;
            }
            // 2. Default.
            admission::default(&request, &mut object, old, |key| {
                mirror.read().object(kind, key).is_some()
            })?;
            // 3. Mutate. The client does not own what admission changes after this.
            admission::record_managers(&request, &mut object, old)?;
            Some(object)
        }
    };
    Ok(Attributes {
        request,
        operation,
        object,
        old,
    })
}

/// Stage 4, as far as it needs no other objects.
fn validate(attributes: &mut Attributes) -> ApiResult<()> {
    let Attributes {
        request,
        operation,
        object: Some(object),
        old,
    } = attributes
    else {
        return Ok(());
    };
    if matches!(operation, Operation::Create | Operation::Update) {
        admission::count_generation(&request.strategy.kind, object, old.as_ref());
        admission::validate(request, object, old.as_ref())?;
    }
    request.options.authorizer.authorize(object, old.as_ref())
}

/// What the attempts at one write share.
struct Attempts<'a> {
    options: &'a WriteOptions,
    is_external: bool,
    body: CreateBody,
    has_snapshot: bool,
    /// Whether the mirror may lack what other processes have written.
    may_lag: bool,
    retry_lock: Option<tokio::sync::MutexGuard<'a, ()>>,
}

impl Registry {
    /// The stages that come before the store. They change nothing, so they can run again.
    ///
    /// Each run of a create gives it a new uid, and a new name if that is generated.
    async fn plan_write(&self, write: &Write, attempts: &mut Attempts<'_>) -> ApiResult<Plan> {
        let (mirror, served) = (&*self.shared.mirror, self.writable(&write.kind)?);
        let (plugins, strategy) = (
            self.shared
                .plugins
                .get()
                .filter(|_| !attempts.options.is_admitted),
            served.strategy_for(write.kind.api_version()),
        );
        let request = Request {
            strategy,
            write,
            options: attempts.options,
            is_external: attempts.is_external,
            warnings: Vec::new(),
        };
        let is_variant = !std::ptr::eq(strategy, &*served.strategy);
        if is_variant {
            // Other writes share the lock, and must not wait for this one's webhook.
            attempts.retry_lock = None;
        }
        let current = if request.is_post() {
            None
        } else {
            mirror.read().object(&served.kind, &request.key()).cloned()
        };
        let old = match &current {
            Some(current) if is_variant => Some(
                self.one_seen_as(current.clone(), &strategy.kind)
                    .await?
                    .value()?,
            ),
            current => current.as_ref().map(Document::value).transpose()?,
        };

        let mut namespace = None;
        let mut attributes = catching_panics(write, || {
            let namespace = Some(&mut namespace)
                .filter(|_| plugins.is_none_or(|plugins| plugins.guards_namespaces()));
            let mut attributes =
                decode_and_default(mirror, request, &mut attempts.body, old, namespace)?;
            plugins.map_or(Ok(()), |plugins| plugins.mutate(self, &mut attributes))?;
            Ok(attributes)
        })?;
        let webhooks = plugins.filter(|plugins| plugins.has_webhooks(self, &attributes));
        if let Some(webhooks) = webhooks {
            if attempts.may_lag {
                // The caller catches up and plans again. Doing so after a refusal would call them twice.
                return Err(ApiError::new(
                    ApiReason::Unavailable,
                    "the mirror may be behind",
                ));
            }
            attempts.retry_lock = None;
            webhooks.call_mutating(self, &mut attributes).await?;
        }

        // 4. Validate.
        catching_panics(write, || {
            validate(&mut attributes)?;
            plugins.map_or(Ok(()), |plugins| plugins.validate(self, &mut attributes))
        })?;
        if let Some(webhooks) = webhooks {
            webhooks.call_validating(self, &mut attributes).await?;
        }

        // 5. Commit, first half: the transaction.
        let Attributes {
            mut request,
            mut object,
            mut old,
            ..
        } = attributes;
        if is_variant {
            object = Box::pin(self.convert(Vec::from_iter(object), &served.kind))
                .await?
                .pop();
            (old, request.strategy) = (
                current.as_ref().map(Document::value).transpose()?,
                &served.strategy,
            );
        }
        let transaction = commit::Builder {
            mirror,
            request,
            has_snapshot: attempts.has_snapshot,
        };
        catching_panics(write, || match (current.zip(old), object) {
            (Some((current, old)), next) => transaction.update(&current, &old, next),
            (None, Some(object)) => transaction.create(object, namespace),
            (None, None) => Err(ApiError::not_found(&write.kind, &write.key)),
        })
    }

    /// Gives the answer in the hub version, or in that of the write's kind if that is a variant.
    pub(super) async fn write_or_intercept(
        &self,
        write: Write,
        options: &WriteOptions,
        is_external: bool,
    ) -> ApiResult<Written> {
        if let Some(answer) = self
            .shared
            .plugins
            .get()
            .and_then(|plugins| plugins.intercept(self, &write, options))
        {
            return answer.await;
        }
        let variant = write
            .kind
            .spec()
            .definition
            .is_some()
            .then(|| write.kind.clone());
        let mut written = self
            .write_through_stages(write, options, is_external)
            .await?;
        if let Some(kind) = variant
            && let Some(document) = written.document.take()
        {
            written.document = Some(self.one_seen_as(document, &kind).await?);
        }
        Ok(written)
    }

    /// Plans a write and commits it, and starts over if the store has moved on in between.
    pub async fn write_through_stages(
        &self,
        mut write: Write,
        options: &WriteOptions,
        is_external: bool,
    ) -> ApiResult<Written> {
        let (shared, body) = (&*self.shared, CreateBody::take_from(&mut write));
        let mut attempts = Attempts {
            options,
            is_external,
            body,
            has_snapshot: write.dry_run,
            may_lag: shared.store.is_shared(),
            retry_lock: None,
        };

        let epoch = self.fence.as_ref().map(|fence| fence.epoch()).transpose()?;
        for _ in 0..ATTEMPTS {
            let planned = self.plan_write(&write, &mut attempts).await;
            let (mut txn, pending) = match planned {
                Ok(Plan::Commit(txn, pending)) => (txn, pending),
                Ok(Plan::NeedsSnapshot(wanted)) => {
                    Box::pin(self.take_snapshot(&wanted)).await?;
                    attempts.has_snapshot = true;
                    continue;
                }
                // The store checks a transaction, but nothing checks an answer that comes from the
                // mirror alone.
                _ if std::mem::take(&mut attempts.may_lag) => {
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
                    if attempts.retry_lock.is_none() {
                        attempts.retry_lock = Some(shared.retry_locks.lock(&path).await);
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

    /// Stores an object again as it is, which gives it a new revision. It tells whether it did.
    pub async fn touch(&self, kind: &Kind, key: &Key) -> ApiResult<bool> {
        let served = self.writable(kind)?;
        let Some(current) = self.peek(&served.kind, key) else {
            return Ok(false);
        };
        let (mut txn, state) = (Txn::default(), served.strategy.encode(&current.value()?)?);
        txn.swap(
            layout::object(layout::folder(&served.kind), key),
            current.revision(),
            Some(state),
        );
        Ok(matches!(
            self.shared.store.commit(txn).await?,
            TxnResult::Committed(_)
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

fn catching_panics<T>(write: &Write, stages: impl FnOnce() -> ApiResult<T>) -> ApiResult<T> {
    catch_unwind(AssertUnwindSafe(stages)).unwrap_or_else(|_| {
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
