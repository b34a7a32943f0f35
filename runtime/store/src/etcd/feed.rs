//! The task that keeps a session with some member, and feeds the follower from one watch.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use etcd_client::{Event, EventType, KeyValue};
use tokio::time::{Instant, sleep};
use trimtab_core::backend::Revision;

use super::continuity::{self, History};
use super::fault::Fault;
use super::session::{Head, Session, within};
use super::tickets::Stamp;
use super::{BARRIER, HEAD, Link};
use crate::{Commit, Follower};

pub(super) const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Feed {
    link: Arc<Link>,
    follower: Weak<dyn Follower>,
    /// The revision of etcd that the follower has reached, or `None` if it needs a snapshot.
    position: Option<Revision>,
    /// Whether etcd was found empty since the follower's history was last found in it.
    was_empty: bool,
}

impl Feed {
    pub(super) fn new(link: Arc<Link>, follower: Weak<dyn Follower>) -> Self {
        Self {
            link,
            follower,
            position: None,
            was_empty: false,
        }
    }

    pub(super) async fn run(mut self) {
        let link = self.link.clone();
        for url in link.options.urls.iter().cycle() {
            let Err(fault) = self.serve(url).await;
            if let Fault::Compacted = fault {
                self.position = None;
            }
            link.progress.send_modify(|progress| {
                if progress.fault.is_none() {
                    tracing::warn!(member = url, cause = %fault, "cannot use etcd; trying its members in turn");
                }
                progress.session = None;
                progress.fault = Some((url.clone(), fault));
            });
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Uses one member for as long as it is of use.
    async fn serve(&mut self, url: &str) -> Result<Infallible, Fault> {
        let link = self.link.clone();
        let session = Session::open(url, &link.options).await?;
        self.check_history(&session).await?;
        let position = match self.position {
            Some(position) => position,
            None => self.reset(&session).await?,
        };
        let session = Arc::new(session);
        link.progress.send_modify(|progress| {
            if progress.fault.take().is_some() {
                tracing::info!(member = url, "connected to etcd");
            }
            progress.session = Some(session.clone());
        });
        let Err(fault) = tokio::select! {
            biased;
            fault = session.ending() => Err(fault),
            failed = self.relay(&session, position) => failed,
            failed = check_pulse(&link, &session) => failed,
        };
        session.end(fault.clone());
        Err(fault)
    }

    /// Forgets the position unless a watch can go on from it.
    async fn check_history(&mut self, session: &Session) -> Result<(), Fault> {
        let (seen, revision) = self
            .link
            .read(|progress| (progress.head.clone(), progress.revision));
        if self.position.is_none() && seen == Head::default() {
            return Ok(());
        }
        match continuity::compare(session, &seen, self.position.unwrap_or(revision)).await? {
            History::Same => self.was_empty = false,
            History::Empty => self.was_empty = true,
            // Whatever fills it now, such as an import, makes a new store, which needs setting up.
            _ if self.was_empty => {}
            History::Restored => {
                tracing::warn!(
                    "etcd has lost writes, as after a restore from a snapshot; going on from what it has"
                );
                self.position = None;
            }
            History::Unknown => self.position = None,
        }
        let cause = "it has gone back to empty; restore it or `import` a backup, and then restart this program";
        if self.was_empty {
            Err(Fault::Refused(cause.to_owned()))
        } else {
            Ok(())
        }
    }

    async fn reset(&mut self, session: &Session) -> Result<Revision, Fault> {
        continuity::pass_compaction(&self.link, session).await?;
        let listing = session.list().await?;
        let revision = listing.snapshot.revision;
        if let Some(follower) = self.follower.upgrade() {
            // A large store takes seconds to read in.
            let _ = tokio::task::spawn_blocking(move || follower.reset(listing.snapshot)).await;
        }
        self.link.progress.send_modify(|progress| {
            (progress.revision, progress.head, progress.barrier) =
                (revision, listing.head, listing.barrier);
            progress.resets += 1;
        });
        self.link.resets.send_modify(|resets| *resets += 1);
        *self.link.compaction.lock() = None;
        Ok(*self.position.insert(listing.position))
    }

    async fn relay(&mut self, session: &Session, after: Revision) -> Result<Infallible, Fault> {
        let mut watch = session.watch(after).await?;
        while let Some(response) = watch.message().await? {
            if response.compact_revision() != 0 {
                return Err(Fault::Compacted);
            }
            if response.canceled() {
                return Err(Fault::Lost(format!(
                    "the watch was cancelled: {}",
                    response.cancel_reason()
                )));
            }
            self.deliver(session, response.events())?;
        }
        Err(Fault::Lost("the watch ended".to_owned()))
    }

    fn deliver(&mut self, session: &Session, events: &[Event]) -> Result<(), Fault> {
        let revision_of =
            |event: &Event| event.kv().map_or(0, KeyValue::mod_revision).cast_unsigned();
        let (mut commits, mut head, mut barrier) = (Vec::new(), None, None);
        for events in events.chunk_by(|one, next| revision_of(one) == revision_of(next)) {
            let mut commit = Commit {
                revision: revision_of(&events[0]),
                changes: Vec::new(),
            };
            for (event, entry) in events.iter().filter_map(|event| Some((event, event.kv()?))) {
                let (path, is_put) = (
                    session.path(entry.key()),
                    event.event_type() == EventType::Put,
                );
                match &*path {
                    HEAD => match Stamp::decode(entry.value()) {
                        // On etcd 3.4.16, a watch loses the deletes of the very revision that is
                        // compacted.
                        Some(stamp) if stamp.changes != events.len() - 1 => {
                            return Err(Fault::Compacted);
                        }
                        Some(stamp) => {
                            self.link.tickets.land(stamp, commit.revision);
                            head = Some((commit.revision, entry.value()));
                        }
                        None => {}
                    },
                    BARRIER => {
                        barrier = Some(if is_put {
                            commit.revision
                        } else {
                            crate::ABSENT
                        })
                    }
                    _ => commit
                        .changes
                        .push((path, is_put.then(|| Bytes::copy_from_slice(entry.value())))),
                }
            }
            commits.push(commit);
        }
        let Some(revision) = commits.last().map(|last| last.revision) else {
            return Ok(());
        };
        if let Some(follower) = self.follower.upgrade() {
            follower.apply(&commits);
        }
        self.position = Some(revision);
        self.link.progress.send_modify(|progress| {
            (progress.revision, progress.barrier) = (revision, barrier.unwrap_or(progress.barrier));
            if let Some((revision, stamp)) = head {
                progress.head = Head {
                    revision,
                    stamp: Bytes::copy_from_slice(stamp),
                };
            }
        });
        Ok(())
    }
}

/// Fails once the member stops answering, or its watch stops short of what it has. It also
/// compacts.
///
/// An open connection proves nothing: a frozen member keeps it open.
async fn check_pulse(link: &Link, session: &Session) -> Result<Infallible, Fault> {
    let (options, delivered) = (&link.options, || link.progress.borrow().revision);
    let mut moved = (Instant::now(), delivered());
    loop {
        sleep(options.silence / 4).await;
        let (asked, before) = (Instant::now(), delivered());
        let head = match within(options.silence, link.newest(session)).await {
            Ok(head) => head,
            // A member that delivers commits is slow, not gone.
            Err(_) if delivered() > before => continue,
            Err(fault) => return Err(fault),
        };
        if delivered() >= head || delivered() > moved.1 {
            moved = (Instant::now(), delivered());
        } else if asked.saturating_duration_since(moved.0) > options.silence * 2 {
            return Err(Fault::Lost("the watch has stalled".to_owned()));
        }
        if let Some(revision) = link.due_for_compaction(head) {
            let compact = session
                .call(|mut kv| async move { kv.compact(revision.cast_signed(), None).await });
            if let Err(fault) = within(options.silence, compact).await {
                link.note_failed_compaction(&fault);
            }
        }
    }
}
