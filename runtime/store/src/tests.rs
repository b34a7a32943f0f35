//! What every store must do. A store joins with one `suite!` line.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use parking_lot::Mutex;
use trimtab_core::backend::Revision;

use super::{ABSENT, Commit, Follower, MemoryStore, Path, Snapshot, Store, Txn, TxnResult};

/// Data that outlives the stores that are opened on it.
pub(crate) trait Site: Sized {
    async fn create() -> Option<Self>;

    /// The earlier store is closed by now.
    async fn open(&self) -> Arc<dyn Store>;
}

macro_rules! suite {
    ($site:ty) => {
        $crate::tests::suite!($site:
            a_transaction_is_made_whole_or_not_at_all,
            of_racing_transactions_one_wins,
            commits_in_flight_each_have_a_revision_and_arrive_in_order,
            any_bytes_and_any_path_come_back,
            a_large_store_is_read_whole,
            the_revision_survives_a_restart_after_a_delete,
            random_transactions_agree_with_a_model
        );
    };
    ($site:ty: $($case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            if let Some(site) = <$site as $crate::tests::Site>::create().await {
                $crate::tests::$case(site).await;
            }
        }
    )*};
}
pub(super) use suite;

type Contents = BTreeMap<String, (Revision, Bytes)>;

#[derive(Default)]
pub(super) struct Copy {
    pub(super) contents: Contents,
    pub(super) revision: Revision,
    pub(super) resets: usize,
}

#[derive(Default)]
pub(super) struct Recorder(pub(super) Mutex<Copy>);

fn contents(snapshot: Snapshot) -> Contents {
    snapshot
        .entries
        .into_iter()
        .map(|entry| (entry.path.to_string(), (entry.revision, entry.value)))
        .collect()
}

impl Follower for Recorder {
    fn reset(&self, snapshot: Snapshot) {
        let mut copy = self.0.lock();
        (copy.resets, copy.revision, copy.contents) =
            (copy.resets + 1, snapshot.revision, contents(snapshot));
    }

    fn apply(&self, commits: &[Commit]) {
        let mut copy = self.0.lock();
        for Commit { revision, changes } in commits {
            assert!(
                *revision > copy.revision,
                "{revision} came after {}",
                copy.revision
            );
            copy.revision = *revision;
            for (path, value) in changes {
                match value {
                    Some(value) => copy
                        .contents
                        .insert(path.to_string(), (*revision, value.clone())),
                    None => copy.contents.remove(&**path),
                };
            }
        }
    }
}

impl Recorder {
    pub(super) async fn on(store: &dyn Store) -> Arc<Self> {
        let recorder = Arc::new(Self::default());
        store
            .follow(Arc::downgrade(&recorder) as std::sync::Weak<dyn Follower>)
            .await
            .unwrap();
        recorder
    }

    pub(super) fn contents(&self) -> Contents {
        self.0.lock().contents.clone()
    }
}

pub(super) fn swap(path: &str, revision: Revision, value: Option<&[u8]>) -> Txn {
    let mut txn = Txn::default();
    txn.swap(path.into(), revision, value.map(Bytes::copy_from_slice));
    txn
}

pub(super) async fn commit(store: &dyn Store, txn: Txn) -> Revision {
    match store.commit(txn).await.unwrap() {
        TxnResult::Committed(revision) => revision,
        TxnResult::Stale(path) => panic!("{path} was stale"),
    }
}

async fn followed(site: &impl Site) -> (Arc<dyn Store>, Arc<Recorder>) {
    let store = site.open().await;
    let recorder = Recorder::on(&*store).await;
    (store, recorder)
}

pub(super) async fn a_transaction_is_made_whole_or_not_at_all(site: impl Site) {
    let (store, seen) = followed(&site).await;
    let first = commit(&*store, swap("a", ABSENT, Some(b"1"))).await;
    let both = |expected| {
        let mut txn = swap("b", ABSENT, Some(b"2"));
        txn.swap("a".into(), expected, None);
        txn
    };
    assert_eq!(
        store.commit(both(ABSENT)).await.unwrap(),
        TxnResult::Stale("a".into())
    );
    assert_eq!(
        seen.contents(),
        [("a".to_owned(), (first, "1".into()))].into()
    );
    let second = commit(&*store, both(first)).await;
    assert_eq!(
        seen.contents(),
        [("b".to_owned(), (second, "2".into()))].into()
    );
}

pub(super) async fn of_racing_transactions_one_wins(site: impl Site) {
    let (store, seen) = followed(&site).await;
    let race = (0..32).map(async |racer| {
        let txn_result = store
            .commit(swap("a", ABSENT, Some(&[racer])))
            .await
            .unwrap();
        assert!(
            seen.contents().contains_key("a"),
            "a txn_result came before the follower saw its cause"
        );
        matches!(txn_result, TxnResult::Committed(_)).then_some(racer)
    });
    let winners: Vec<u8> = join_all(race).await.into_iter().flatten().collect();
    assert_eq!(seen.contents()["a"].1, winners);
}

pub(super) async fn commits_in_flight_each_have_a_revision_and_arrive_in_order(site: impl Site) {
    let (store, seen) = followed(&site).await;
    let paths: Vec<_> = (0..300).map(|number| format!("a/{number}")).collect();
    let mut revisions = join_all(
        paths
            .iter()
            .map(|path| commit(&*store, swap(path, ABSENT, Some(b"")))),
    )
    .await;
    let contents = seen.contents();
    assert_eq!(
        paths
            .iter()
            .map(|path| contents[path].0)
            .collect::<Vec<_>>(),
        revisions
    );
    revisions.sort_unstable();
    revisions.dedup();
    assert_eq!(revisions.len(), paths.len());
}

pub(super) async fn any_bytes_and_any_path_come_back(site: impl Site) {
    let (store, seen) = followed(&site).await;
    let every_byte: Vec<u8> = (0..=255).collect();
    for (path, value) in [
        ("'; DROP TABLE entries; --", &every_byte[..]),
        ("ü/%_\"", b""),
        ("a\0b", b"\0"),
    ] {
        commit(&*store, swap(path, ABSENT, Some(value))).await;
        assert_eq!(seen.contents()[path].1, value);
    }
    assert_eq!(contents(store.snapshot().await.unwrap()), seen.contents());
}

pub(super) async fn a_large_store_is_read_whole(site: impl Site) {
    let (store, seen) = followed(&site).await;
    let size = |number| if number % 250 == 0 { 1_400_000 } else { 10 };
    let put = |number| {
        commit(
            &*store,
            swap(&format!("a/{number}"), ABSENT, Some(&vec![7; size(number)])),
        )
    };
    join_all((0..1200).map(put)).await;
    store.close().await;
    let again = followed(&site).await.1.contents();
    assert!(again.len() == 1200 && again == seen.contents());
}

pub(super) async fn the_revision_survives_a_restart_after_a_delete(site: impl Site) {
    let (store, _seen) = followed(&site).await;
    let kept = commit(&*store, swap("kept", ABSENT, Some(b"1"))).await;
    let mut last = ABSENT;
    for value in [Some(&b"1"[..]), Some(b"2"), None] {
        last = commit(&*store, swap("churned", last, value)).await;
    }
    store.close().await;

    let (store, seen) = followed(&site).await;
    assert!(seen.0.lock().revision >= last);
    assert_eq!(
        seen.contents(),
        [("kept".to_owned(), (kept, "1".into()))].into()
    );
    assert!(commit(&*store, swap("kept", kept, None)).await > last);
    assert_eq!(seen.contents(), Contents::new());
}

pub(super) async fn random_transactions_agree_with_a_model(site: impl Site) {
    let (mut rng, mut model) = (fastrand::Rng::with_seed(7), Contents::new());
    for _ in 0..3 {
        let (store, seen) = followed(&site).await;
        assert_eq!(seen.contents(), model);
        for step in 0..40 {
            let (mut txn, mut stale) = (Txn::default(), None);
            let count = rng.usize(1..=3);
            for path in rng.choose_multiple(["a", "a/b", "b", "c", "d"], count) {
                let (revision, path) = (
                    model.get(path).map_or(ABSENT, |entry| entry.0),
                    Path::from(path),
                );
                let (is_stale, removes) = (rng.u8(..8) == 0, revision != ABSENT && rng.bool());
                stale = stale.or(is_stale.then(|| path.clone()));
                txn.swap(
                    path,
                    revision + u64::from(is_stale),
                    (!removes).then(|| vec![step].into()),
                );
            }
            match (store.commit(txn.clone()).await.unwrap(), stale) {
                (TxnResult::Committed(revision), None) => {
                    for (path, value) in txn.changes {
                        model.remove(&*path);
                        model.extend(value.map(|value| (path.to_string(), (revision, value))));
                    }
                }
                (txn_result, stale) => assert_eq!(Some(txn_result), stale.map(TxnResult::Stale)),
            }
            assert_eq!(seen.contents(), model);
        }
        store.close().await;
    }
}

mod memory {
    use super::*;

    impl Site for Arc<MemoryStore> {
        async fn create() -> Option<Self> {
            Some(Self::default())
        }

        async fn open(&self) -> Arc<dyn Store> {
            self.clone()
        }
    }

    suite!(Arc<MemoryStore>);
}
