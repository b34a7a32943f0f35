//! The store on etcd, which several processes share.

mod commit;
mod continuity;
mod fault;
mod feed;
mod options;
mod session;
#[cfg(test)]
mod tests;
mod tickets;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures::FutureExt;
use futures::future::BoxFuture;
pub use options::EtcdOptions;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout_at};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Revision};
use trimtab_core::env;
use trimtab_core::env::Task;

use self::fault::Fault;
use self::feed::Feed;
use self::session::{Head, Session};
use self::tickets::Tickets;
use super::{Follower, Snapshot, Store, Txn, TxnResult};

/// Every commit writes this, so its revision is the store's. etcd's own also counts keys that no
/// watch here sees.
const HEAD: &str = "_head";
/// See [`commit`].
const BARRIER: &str = "_barrier";

/// Enough to keep etcd busy, and far fewer than make it refuse.
const IN_FLIGHT_LIMIT: usize = 512;

pub struct EtcdStore {
    link: Arc<Link>,
    feed: Mutex<Option<Task>>,
}

/// What the feed and the requests share.
struct Link {
    options: EtcdOptions,
    progress: watch::Sender<Progress>,
    tickets: Tickets,
    in_flight: Semaphore,
    moving_barrier: tokio::sync::Mutex<()>,
    /// The revision to compact next, and when it was the newest.
    compaction: Mutex<Option<(Instant, Revision)>>,
    refused_compactions: AtomicU64,
    /// Repeats [`Progress::resets`], for those who must not be woken by each commit.
    resets: watch::Sender<u64>,
}

#[derive(Default)]
struct Progress {
    session: Option<Arc<Session>>,
    /// The member that was tried last and what went wrong, while there is no session.
    fault: Option<(String, Fault)>,
    /// What the follower has seen.
    revision: Revision,
    head: Head,
    barrier: Revision,
    resets: u64,
}

impl EtcdStore {
    /// It connects once it is followed, and has one follower.
    pub fn new(options: EtcdOptions) -> ApiResult<Self> {
        options.check()?;
        let link = Link {
            options,
            progress: watch::Sender::default(),
            tickets: Tickets::new(),
            in_flight: Semaphore::new(IN_FLIGHT_LIMIT),
            moving_barrier: tokio::sync::Mutex::default(),
            compaction: Mutex::default(),
            refused_compactions: AtomicU64::new(0),
            resets: watch::Sender::default(),
        };
        Ok(Self {
            link: Arc::new(link),
            feed: Mutex::default(),
        })
    }
}

fn unusable(url: &str, fault: &Fault) -> ApiError {
    let advice = if matches!(fault, Fault::Lost(_)) {
        "; check that most of its members run"
    } else {
        ""
    };
    ApiError::new(
        ApiReason::Unavailable,
        format!("cannot use etcd at {url}: {fault}{advice}"),
    )
}

impl Link {
    fn read<T>(&self, read: impl FnOnce(&Progress) -> T) -> T {
        read(&self.progress.borrow())
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.options.patience
    }

    fn trouble(&self) -> Option<ApiError> {
        self.read(|progress| {
            progress
                .fault
                .as_ref()
                .map(|(url, fault)| unusable(url, fault))
        })
    }

    /// Waits until `find` finds something.
    async fn wait<T>(
        &self,
        deadline: Instant,
        find: impl Fn(&Progress) -> Option<T>,
    ) -> ApiResult<T> {
        let (mut changes, mut found) = (self.progress.subscribe(), None);
        let wait = changes.wait_for(|progress| {
            found = find(progress);
            found.is_some()
        });
        drop(timeout_at(deadline, wait).await);
        found.ok_or_else(|| self.too_late())
    }

    fn too_late(&self) -> ApiError {
        let late = || format!("etcd gave no answer within {:?}", self.options.patience);
        self.trouble()
            .unwrap_or_else(|| ApiError::new(ApiReason::Unavailable, late()))
    }

    async fn session(&self, deadline: Instant) -> ApiResult<Arc<Session>> {
        if Instant::now() >= deadline {
            return Err(self.too_late());
        }
        self.wait(deadline, |progress| {
            progress
                .session
                .clone()
                .filter(|session| !session.has_ended())
        })
        .await
    }

    async fn reach(&self, revision: Revision, deadline: Instant) -> ApiResult<()> {
        self.wait(deadline, |progress| {
            (progress.revision >= revision).then_some(())
        })
        .await
    }

    /// The revision of the last commit. A proxy may keep a session alive across a restore, so this
    /// looks for one too.
    async fn newest(&self, session: &Session) -> Result<Revision, Fault> {
        let seen = self.read(|progress| progress.head.revision);
        let newest = session.read_head(None).await?.0.revision;
        if newest < seen {
            let fault = Fault::Lost("its revision has gone back".to_owned());
            session.end(fault.clone());
            return Err(fault);
        }
        Ok(newest)
    }

    async fn catch_up(&self) -> ApiResult<()> {
        let deadline = self.deadline();
        loop {
            let session = self.session(deadline).await?;
            match self.newest(&session).await {
                Ok(head) => return self.reach(head, deadline).await,
                Err(Fault::Lost(_)) => {}
                Err(fault) => {
                    return Err(ApiError::new(
                        ApiReason::Internal,
                        format!("etcd refused a read: {fault}"),
                    ));
                }
            }
        }
    }

    /// Waits for the first session. A snapshot may take long, so only failures use up the patience.
    async fn start(&self) -> ApiResult<()> {
        let (deadline, mut changes) = (self.deadline(), self.progress.subscribe());
        let is_hopeless =
            |fault: &Fault| matches!(fault, Fault::Refused(_)) || Instant::now() >= deadline;
        let is_over = |it: &Progress| {
            it.resets > 0
                || it
                    .fault
                    .as_ref()
                    .is_some_and(|(_, fault)| is_hopeless(fault))
        };
        let started = changes
            .wait_for(is_over)
            .await
            .is_ok_and(|progress| progress.resets > 0);
        if started {
            Ok(())
        } else {
            Err(self.too_late())
        }
    }

    async fn snapshot(&self) -> ApiResult<Snapshot> {
        let deadline = self.deadline();
        for url in self.options.urls.iter().cycle() {
            match async { Session::open(url, &self.options).await?.list().await }.await {
                Ok(listing) => return Ok(listing.snapshot),
                Err(Fault::Lost(_) | Fault::Compacted) if Instant::now() < deadline => {
                    tokio::time::sleep(feed::RECONNECT_PAUSE).await;
                }
                Err(fault) => return Err(unusable(url, &fault)),
            }
        }
        Err(self.too_late())
    }

    /// The revision that was the newest one period of history ago, once in each period.
    fn due_for_compaction(&self, head: Revision) -> Option<Revision> {
        let (history, mut next) = (self.options.history?, self.compaction.lock());
        let (since, revision) = *next.get_or_insert((Instant::now(), head));
        (since.elapsed() >= history).then(|| *next = Some((Instant::now(), head)))?;
        Some(revision).filter(|revision| *revision > 0)
    }

    /// Other failures pass, or mean that another replica was first.
    fn note_failed_compaction(&self, fault: &Fault) {
        if let Fault::Refused(cause) = fault {
            self.refused_compactions.fetch_add(1, Ordering::Relaxed);
            tracing::warn!(
                "etcd refuses to compact, so its quota will fill: {cause}; start etcd with \
                 --auto-compaction-retention and this program with --etcd-history 0s, or give the user etcd's role `root`"
            );
        }
    }
}

impl Store for EtcdStore {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        async move {
            {
                let mut feed = self.feed.lock();
                if feed.is_some() {
                    return Err(ApiError::new(
                        ApiReason::Internal,
                        "an etcd store has one follower",
                    ));
                }
                *feed = Some(env::spawn(Feed::new(self.link.clone(), follower).run()));
            }
            self.link.start().await
        }
        .boxed()
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        async move { self.link.commit(&txn).await }.boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.link.snapshot().boxed()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn catch_up(&self) -> BoxFuture<'_, ApiResult<()>> {
        self.link.catch_up().boxed()
    }

    fn trouble(&self) -> Option<ApiError> {
        self.link.trouble()
    }

    fn resets(&self) -> Option<watch::Receiver<u64>> {
        Some(self.link.resets.subscribe())
    }

    fn refused_compactions(&self) -> Option<u64> {
        Some(self.link.refused_compactions.load(Ordering::Relaxed))
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async { drop(self.feed.lock().take()) }.boxed()
    }
}
