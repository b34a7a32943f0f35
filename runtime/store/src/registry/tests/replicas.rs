use parking_lot::Mutex;

use super::*;
use crate::Commit;

/// A shared store as a replica sees it that hears of commits only when it must.
struct Lagging {
    store: Arc<dyn Store>,
    relay: Arc<Relay>,
}

#[derive(Default)]
struct Relay {
    follower: Mutex<Option<Arc<dyn Follower>>>,
    unheard: Mutex<Vec<Commit>>,
}

impl Follower for Relay {
    fn reset(&self, snapshot: Snapshot) {
        self.follower.lock().as_ref().unwrap().reset(snapshot);
    }

    fn apply(&self, commits: &[Commit]) {
        self.unheard.lock().extend_from_slice(commits);
    }
}

impl Store for Lagging {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        *self.relay.follower.lock() = follower.upgrade();
        self.store
            .follow(Arc::downgrade(&self.relay) as Weak<dyn Follower>)
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        self.store
            .commit(txn)
            .then(async |txn_result| self.catch_up().await.and(txn_result))
            .boxed()
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.store.snapshot()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn catch_up(&self) -> BoxFuture<'_, ApiResult<()>> {
        self.relay
            .follower
            .lock()
            .as_ref()
            .unwrap()
            .apply(&std::mem::take(&mut *self.relay.unheard.lock()));
        async { Ok(()) }.boxed()
    }
}

#[tokio::test]
async fn no_answer_of_a_lagging_replica_is_older_than_what_another_has_shown() {
    let fresh = Fixture::plain().await;
    fresh.create("deleted", json!({})).await.unwrap();
    let lagging = Lagging {
        store: fresh.store.clone(),
        relay: Arc::default(),
    };
    let lagging = Fixture::on(Arc::new(lagging), spec("Widget")).await;

    fresh.delete("deleted").await.unwrap();
    assert!(
        lagging
            .registry
            .list(&lagging.kind, ListOptions::default())
            .await
            .unwrap()
            .items
            .is_empty()
    );
    let created = fresh.create("a", json!({"spec": {"n": 1}})).await.unwrap();
    assert_eq!(lagging.get("a").await, Some(created));

    // To the lagging replica these writes look like no change, a conflict, and one to a missing
    // object.
    fresh.patch("a", json!({"spec": {"n": 2}})).await.unwrap();
    lagging.patch("a", json!({"spec": {"n": 1}})).await.unwrap();
    let mut newest = fresh.patch("a", json!({"spec": {"m": 1}})).await.unwrap();
    assert_eq!(newest["spec"]["n"], 1);
    newest["spec"]["n"] = 3.into();
    lagging.replace("a", newest).await.unwrap();
    fresh.create("b", json!({})).await.unwrap();
    lagging.delete("b").await.unwrap();

    fresh.create("c", json!({})).await.unwrap();
    let mut watch =
        lagging
            .registry
            .watch(&lagging.kind, Filter::default(), fresh.registry.revision());
    assert_eq!(drain(&mut watch), [""; 0]);
    lagging.delete("c").await.unwrap();
    assert_eq!(drain(&mut watch), ["-c"]);
}
