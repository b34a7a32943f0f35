//! Carries out a write: plans it, proposes it, and starts over if the store has moved on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::body::{NewObject, Request};
use super::plan::{Plan, plan};
use super::served::Served;
use super::{Registry, WriteOptions, fence, layout, namespaces};
use crate::backend::{ApiError, ApiReason, ApiResult, Effect, Write, Written};
use crate::store::Verdict;

const ATTEMPTS: usize = 64;

/// Queues for writes that lost a race. Without them, n writers of one path would make n² attempts.
pub(super) struct Turns(Box<[tokio::sync::Mutex<()>]>);

impl Default for Turns {
    fn default() -> Self {
        Self((0..256).map(|_| tokio::sync::Mutex::new(())).collect())
    }
}

impl Turns {
    pub(super) fn queue(&self, path: &str) -> &tokio::sync::Mutex<()> {
        &self.0[layout::stable_hash(path) as usize % self.0.len()]
    }
}

impl Registry {
    pub(super) async fn carry_out(
        &self,
        mut write: Write,
        options: &WriteOptions,
        is_external: bool,
    ) -> ApiResult<Written> {
        let (shared, mut turn, mut new) = (&*self.shared, None, NewObject::out_of(&mut write));
        let (mut may_lag, mut has_snapshot) = (shared.store.is_shared(), write.dry_run);
        let epoch = self.fence.as_ref().map(|fence| fence.epoch()).transpose()?;
        for _ in 0..ATTEMPTS {
            let (mut proposal, pending, served) = match self.plan(&write, &mut new, options, is_external, has_snapshot)
            {
                Ok((Plan::Commit(proposal, pending), served)) => (proposal, pending, served),
                Ok((Plan::AfterSnapshot(wanted), _)) => {
                    self.take_snapshot(&wanted).await?;
                    has_snapshot = true;
                    continue;
                }
                // The store checks a proposal, but nothing checks an answer that comes from the mirror alone.
                _ if std::mem::take(&mut may_lag) => {
                    shared.store.catch_up().await?;
                    continue;
                }
                Ok((Plan::Answer(written), _)) => return Ok(written),
                Err(error) => return Err(error),
            };
            proposal.expected.extend(epoch.clone());
            match shared.store.commit(proposal).await? {
                Verdict::Committed(revision) => {
                    let written = pending.answer(&shared.mirror, &served.kind, revision)?;
                    if written.effect == Effect::Removed && served.kind.id() == namespaces::ID {
                        self.remove_unused_snapshots(write.key.name(), true).await;
                    }
                    return Ok(written);
                }
                Verdict::Stale(path) if epoch.as_ref().is_some_and(|epoch| epoch.0 == path) => {
                    return Err(fence::not_leading());
                }
                Verdict::Stale(path) if turn.is_none() => turn = Some(shared.turns.queue(&path).lock().await),
                Verdict::Stale(_) => {}
            }
        }
        Err(ApiError::conflict(&write.kind, &write.key, format!("it lost {ATTEMPTS} races in a row; try again")))
    }

    fn plan(
        &self,
        write: &Write,
        new: &mut NewObject,
        options: &WriteOptions,
        is_external: bool,
        has_snapshot: bool,
    ) -> ApiResult<(Plan, Arc<Served>)> {
        let mirror = &self.shared.mirror;
        let served = {
            let state = mirror.read();
            let served = &state.table(&write.kind)?.served;
            if let Some(refusal) = state.plain(&served.record_path).and_then(|record| served.disagreement(record)) {
                return Err(refusal);
            }
            served.clone()
        };
        let request = Request { served: &served, write, options, is_external, has_snapshot, warnings: Vec::new() };
        let planned = catch_unwind(AssertUnwindSafe(|| plan(mirror, request, new))).map_err(|_| {
            let message = format!("a hook of {} panicked on {:?}; nothing was stored", write.kind, write.key);
            ApiError::new(ApiReason::Internal, message)
        })?;
        Ok((planned?, served))
    }
}
