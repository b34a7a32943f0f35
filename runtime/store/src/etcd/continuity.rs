//! Whether etcd still has the history that the follower has seen.
//!
//! Revisions cannot tell: an etcd that was restored from a snapshot gives them out again, or jumps
//! past them.

use bytes::Bytes;
use trimtab_core::backend::Revision;

use super::fault::Fault;
use super::session::{Head, Session};
use super::{BARRIER, Link, commit};
use crate::{ABSENT, Txn};

pub(super) enum History {
    Same,
    /// It lacks commits that the follower has seen.
    Restored,
    /// Too much is compacted to tell.
    Unknown,
    /// It has no commit at all.
    Empty,
}

/// `seen` was the head at etcd's revision `position`.
pub(super) async fn compare(
    session: &Session,
    seen: &Head,
    position: Revision,
) -> Result<History, Fault> {
    let (head, revision) = session.read_head(None).await?;
    if head.revision == ABSENT && seen.revision != ABSENT {
        return Ok(History::Empty);
    }
    if revision < position || head.revision < seen.revision {
        return Ok(History::Restored);
    }
    if head == *seen {
        return Ok(History::Same);
    }
    match session.read_head(Some(position)).await {
        Ok((then, _)) => Ok(if then == *seen {
            History::Same
        } else {
            History::Restored
        }),
        Err(Fault::Compacted) => Ok(History::Unknown),
        Err(fault) => Err(fault),
    }
}

/// Makes a commit that changes no entry, if etcd has compacted past the last one.
///
/// That is how a restore with a bumped revision leaves it. The store's revision is the last
/// commit's, so it would stay below the lost ones, and a client's watch could later resume from one
/// of those.
pub(super) async fn pass_compaction(link: &Link, session: &Session) -> Result<(), Fault> {
    let (head, _) = session.read_head(None).await?;
    let read = session.read_head(Some(head.revision)).await;
    if !matches!(read, Err(Fault::Compacted)) {
        return read.map(drop);
    }
    let txn = Txn {
        expected: Vec::new(),
        changes: vec![(BARRIER.into(), Some(Bytes::new()))],
    };
    let barrier = session.read_revision(BARRIER).await?;
    match commit::send(session, &txn, barrier, link.tickets.issue(1).stamp).await {
        Err(lost @ Fault::Lost(_)) => Err(lost),
        // A store that takes no writes must still be read.
        _ => Ok(()),
    }
}
