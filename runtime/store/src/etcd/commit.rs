//! Commits, each made at most once however often it is sent.
//!
//! Every transaction requires that the barrier key is unchanged. When an answer is lost the writer
//! changes that key, so the transaction has either happened before then or never will. The watch
//! says which.

use etcd_client::{Compare, CompareOp, GetOptions, TxnOp, TxnOpResponse};
use tokio::time::Instant;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Revision};

use super::fault::Fault;
use super::session::{Session, found_revision, revision_of};
use super::tickets::{Stamp, Ticket};
use super::{BARRIER, HEAD, Link};
use crate::{Txn, TxnResult};

/// What etcd answered.
pub(super) struct Answer {
    /// `None` if only the barrier had moved.
    txn_result: Option<TxnResult>,
    /// The revision at which the follower can see why.
    revision: Revision,
}

impl Link {
    pub(super) async fn commit(&self, txn: &Txn) -> ApiResult<TxnResult> {
        let resets = self.read(|progress| progress.resets);
        let _in_flight = self.in_flight.acquire().await;
        let deadline = self.deadline();
        loop {
            let session = self.session(deadline).await?;
            // After a restore, the revisions that the transaction expects may stand for other
            // states.
            let Some(barrier) =
                self.read(|progress| (progress.resets == resets).then_some(progress.barrier))
            else {
                let message = "etcd was restored or compacted while the write waited; nothing was stored, so try again";
                return Err(ApiError::new(ApiReason::Unavailable, message));
            };
            let ticket = self.tickets.issue(txn.changes.len());
            let answer = match send(&session, txn, barrier, ticket.stamp).await {
                Ok(answer) => answer,
                Err(Fault::Refused(cause)) => return Err(refusal(&cause)),
                Err(fault) => {
                    let landed = self.resolve(&fault, &ticket, barrier, resets).await;
                    match (landed.map_err(|error| unknown(&error))?, fault) {
                        (Some(revision), _) => Answer {
                            txn_result: Some(TxnResult::Committed(revision)),
                            revision,
                        },
                        (None, full @ Fault::NoSpace) => {
                            return Err(ApiError::new(
                                ApiReason::Unavailable,
                                format!("etcd stored nothing: {full}"),
                            ));
                        }
                        (None, _) => continue,
                    }
                }
            };
            match (
                self.reach(answer.revision, self.deadline()).await,
                answer.txn_result,
            ) {
                (Ok(()), None) => {}
                (Ok(()), Some(txn_result)) => return Ok(txn_result),
                // It is stored, but a caller that cannot read its write must be as careful as if it
                // might not be.
                (Err(error), Some(TxnResult::Committed(_))) => return Err(unknown(&error)),
                (Err(error), _) => return Err(error),
            }
        }
    }

    /// The revision at which a failed transaction happened, or `None` if it never will.
    async fn resolve(
        &self,
        fault: &Fault,
        ticket: &Ticket<'_>,
        barrier: Revision,
        resets: u64,
    ) -> ApiResult<Option<Revision>> {
        match fault {
            // The barrier cannot be written now, and need not be.
            Fault::NoSpace => self.catch_up().await?,
            _ if ticket.landed().is_some() => {}
            _ => self.move_barrier(barrier).await?,
        }
        match ticket.landed() {
            None if self.read(|progress| progress.resets) != resets => Err(ApiError::new(
                ApiReason::Expired,
                "etcd no longer has the history that would tell",
            )),
            landed => Ok(landed),
        }
    }

    /// Waits until the follower has seen the barrier move on from `old`, and moves it if nobody
    /// else does.
    async fn move_barrier(&self, old: Revision) -> ApiResult<()> {
        let deadline = self.deadline();
        let _one_for_all = self.moving_barrier.lock().await;
        let txn = Txn {
            expected: Vec::new(),
            changes: vec![(BARRIER.into(), Some(Default::default()))],
        };
        while self.read(|progress| progress.barrier) == old {
            let session = self.session(deadline).await?;
            match send(&session, &txn, old, self.tickets.issue(1).stamp).await {
                Ok(answer) => self.reach(answer.revision, deadline).await?,
                Err(Fault::Lost(_)) if Instant::now() < deadline => {}
                Err(fault) => {
                    return Err(ApiError::new(
                        ApiReason::Unavailable,
                        format!("etcd failed: {fault}"),
                    ));
                }
            }
        }
        Ok(())
    }
}

pub(super) async fn send(
    session: &Session,
    txn: &Txn,
    barrier: Revision,
    stamp: Stamp,
) -> Result<Answer, Fault> {
    let expected = || {
        txn.expected
            .iter()
            .map(|(path, revision)| (&**path, *revision))
    };
    let compares = expected().chain([(BARRIER, barrier)]);
    let compare = |(path, at): (_, Revision)| {
        Compare::mod_revision(session.key(path), CompareOp::Equal, at.cast_signed())
    };
    let changes = txn.changes.iter().map(|(path, value)| match value {
        Some(value) => TxnOp::put(session.key(path), &**value, None),
        None => TxnOp::delete(session.key(path), None),
    });
    let reads = [HEAD].into_iter().chain(expected().map(|(path, _)| path));
    let read = |path| TxnOp::get(session.key(path), Some(GetOptions::new().with_keys_only()));
    let transaction = etcd_client::Txn::new()
        .when(compares.map(compare).collect::<Vec<_>>())
        .and_then(
            changes
                .chain([TxnOp::put(session.key(HEAD), stamp.encode(), None)])
                .collect::<Vec<_>>(),
        )
        .or_else(reads.map(read).collect::<Vec<_>>());

    let response = session
        .call(|mut kv| async move { kv.txn(transaction).await })
        .await?;
    if response.succeeded() {
        let revision = revision_of(response.header());
        return Ok(Answer {
            txn_result: Some(TxnResult::Committed(revision)),
            revision,
        });
    }
    let mut found = response
        .op_responses()
        .into_iter()
        .filter_map(|read| match read {
            TxnOpResponse::Get(read) => Some(found_revision(&read)),
            _ => None,
        });
    let revision = found.next().unwrap_or_default();
    let stale = txn
        .expected
        .iter()
        .zip(found)
        .find(|((_, expected), found)| expected != found);
    Ok(Answer {
        txn_result: stale.map(|((path, _), _)| TxnResult::Stale(path.clone())),
        revision,
    })
}

fn refusal(cause: &str) -> ApiError {
    let is_large = cause.contains("too large") || cause.contains("too many operations");
    let reason = if is_large {
        ApiReason::TooLarge
    } else {
        ApiReason::Internal
    };
    ApiError::new(reason, format!("etcd refused the write: {cause}"))
}

fn unknown(cause: &ApiError) -> ApiError {
    ApiError::new(
        ApiReason::OutcomeUnknown,
        format!("the write may or may not have been stored: {cause}"),
    )
}
