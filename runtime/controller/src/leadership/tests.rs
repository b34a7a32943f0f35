use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, join};
use trimtab_core::resource::kind::KindSpec;
use trimtab_store::registry::Registry;
use trimtab_store::{Follower, MemoryStore, Snapshot, Store, Txn, TxnResult};

use super::*;

const LEASE: Duration = Timing::FENCED.lease;

/// One replica's way to the store, on which commits can hang.
struct Line {
    store: Arc<MemoryStore>,
    hangs: AtomicBool,
}

impl Store for Line {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        self.store.follow(follower)
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        async {
            while self.hangs.load(Ordering::Relaxed) {
                sleep(Duration::from_millis(10)).await;
            }
            self.store.commit(txn).await
        }
        .boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.store.snapshot()
    }
}

struct Replica {
    line: Arc<Line>,
    elector: Elector,
    fenced: Registry,
}

impl Replica {
    async fn pair() -> [Self; 2] {
        let store = Arc::<MemoryStore>::default();
        [
            Self::new("a", store.clone()).await,
            Self::new("b", store).await,
        ]
    }

    async fn new(identity: &str, store: Arc<MemoryStore>) -> Self {
        let spec = KindSpec {
            version: "v1".into(),
            name: "Lease".into(),
            plural: "leases".into(),
            ..Default::default()
        };
        let (kind, line) = (
            Kind::from_spec(spec),
            Arc::new(Line {
                store,
                hangs: false.into(),
            }),
        );
        let registry = Registry::open(line.clone(), vec![kind.clone()])
            .await
            .unwrap();
        let (fenced, backend) = (registry.fenced(), Arc::new(registry));
        let elector = Elector {
            backend,
            kind,
            key: "app".into(),
            identity: identity.into(),
            timing: Timing::FENCED,
        };
        Self {
            line,
            elector,
            fenced,
        }
    }

    async fn lead(&self) -> Term {
        let term = self.elector.acquire().await;
        self.fenced.begin_term(term.lease()).await.unwrap();
        term
    }

    /// Writes as a controller does.
    async fn work(&self, name: &str) -> Result<(), ApiReason> {
        let write = Write::new(&self.elector.kind, name.into(), Action::Create(json!({})));
        self.fenced
            .write(write)
            .await
            .map(drop)
            .map_err(|error| error.reason())
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_renews_keeps_its_place_and_one_that_resigns_is_followed_at_once() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let [a, b] = Replica::pair().await;
    let mut term = a.lead().await;
    tokio::select! {
        biased;
        why = term.keep() => panic!("{why}"),
        _ = b.lead() => panic!("two lead"),
        () = sleep(LEASE * 10) => {}
    }
    assert_eq!(
        (a.work("x").await, b.work("y").await),
        (Ok(()), Err(ApiReason::Unavailable))
    );

    let resigned = Instant::now();
    let (next, ()) = join(b.lead(), term.resign()).await;
    assert!(resigned.elapsed() <= Timing::FENCED.poll);
    assert_eq!(LeaderElectionRecord::of(next.lease()).lease_transitions, 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_renewal_hangs_stops_by_its_own_deadline_and_its_late_write_is_refused() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let [a, b] = Replica::pair().await;
    let (mut term, began) = (a.lead().await, Instant::now());
    a.line.hangs.store(true, Ordering::Relaxed);
    let takeover = async {
        let (stopped, succeeded) = join(
            term.keep().map(|_| began.elapsed()),
            b.lead().map(|_| began.elapsed()),
        )
        .await;
        assert!(
            stopped < LEASE && (LEASE..Duration::from_secs(9)).contains(&succeeded),
            "{stopped:?} {succeeded:?}"
        );
        a.line.hangs.store(false, Ordering::Relaxed);
    };
    assert_eq!(
        join(a.work("late"), takeover).await.0,
        Err(ApiReason::Unavailable)
    );
    assert_eq!(b.work("late").await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_winner_that_stalls_before_its_term_begins_cannot_depose_the_next() {
    let [a, b] = Replica::pair().await;
    let stalled = a.elector.acquire().await;
    let _term = b.lead().await;
    assert!(a.fenced.begin_term(stalled.lease()).await.is_err());
    assert_eq!(
        (a.work("x").await, b.work("y").await),
        (Err(ApiReason::Unavailable), Ok(()))
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_of_the_lease_ends_the_term_only_if_it_changes_the_holder() {
    let _clock = trimtab_core::env::Virtual::install(1);
    let [a, b] = Replica::pair().await;
    let mut term = a.lead().await;
    for (edit, ends) in [
        (json!({"strategy": "x"}), false),
        (json!({"holderIdentity": "c"}), true),
    ] {
        b.elector.write(Some(term.lease()), edit).await.unwrap();
        assert_eq!(timeout(LEASE * 2, term.keep()).await.is_ok(), ends);
    }
}
