use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::registry::{Import, export};

/// A store that fails from its nth commit on.
struct Failing(Arc<MemoryStore>, AtomicUsize);

impl Store for Failing {
    fn follow(&self, follower: Weak<dyn Follower>) -> BoxFuture<'_, ApiResult<()>> {
        self.0.follow(follower)
    }

    fn commit(&self, txn: Txn) -> BoxFuture<'_, ApiResult<TxnResult>> {
        match self
            .1
            .try_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                left.checked_sub(1)
            }) {
            Ok(_) => self.0.commit(txn),
            Err(_) => async { Err(ApiError::new(ApiReason::Unavailable, "gone")) }.boxed(),
        }
    }

    fn snapshot(&self) -> BoxFuture<'_, ApiResult<Snapshot>> {
        self.0.snapshot()
    }
}

/// A store with claims, companions, a status, a deletion under way, and a kind that the exporter
/// lacks.
async fn filled() -> Fixture {
    let gadgets = Fixture::new(spec("Gadget")).await;
    gadgets
        .create("g", json!({"metadata": {"annotations": {"a": "b"}}}))
        .await
        .unwrap();
    let widgets = Fixture::on(gadgets.store, hooks::hooked()).await;
    for number in 0..80 {
        let spec = json!({"node": format!("n{number}"), "port": 80, "grace": 5});
        widgets
            .create(&format!("w{number}"), json!({"spec": spec}))
            .await
            .unwrap();
    }
    widgets
        .patch("w0 status", json!({"status": {"ready": true}}))
        .await
        .unwrap();
    widgets.delete("w1").await.unwrap();
    widgets
        .registry
        .shared_secret("key", "hush".into())
        .await
        .unwrap();
    widgets
}

async fn exported(store: &dyn Store, kinds: &[Kind]) -> ApiResult<Vec<Value>> {
    let mut out = Vec::new();
    export(store.snapshot().await?, kinds, &mut out)?;
    assert!(!String::from_utf8_lossy(&out).contains("hush"));
    Ok(serde_json::from_slice::<Value>(&out).unwrap()["items"]
        .as_array()
        .unwrap()
        .clone())
}

async fn import(items: &[Value], kinds: &[Kind], store: Arc<dyn Store>) -> Result<(), String> {
    let mut import = Import::new(kinds);
    items.iter().try_for_each(|item| import.add(item.clone()))?;
    import
        .restore(store)
        .await
        .map_err(|error| error.to_string())
}

#[tokio::test]
async fn an_import_cut_off_at_any_commit_is_never_served_and_can_be_run_again() {
    let source = filled().await;
    let kinds = source.registry.served();
    let items = exported(&*source.store, &kinds).await.unwrap();
    let contents = async |of: &Fixture| {
        of.stored("")
            .await
            .into_iter()
            .filter(|it| !it.0.starts_with('_'))
            .collect::<Vec<_>>()
    };
    for commits in 1.. {
        let store = Arc::<MemoryStore>::default();
        let is_whole = import(
            &items,
            &kinds,
            Arc::new(Failing(store.clone(), commits.into())),
        )
        .await
        .is_ok();
        if !is_whole {
            let refusal = Registry::open(store.clone(), kinds.clone())
                .await
                .err()
                .unwrap();
            assert!(refusal.to_string().contains("did not finish"), "{refusal}");
            assert!(exported(&*store, &kinds).await.is_err());
        }
        import(&items, &kinds, store.clone()).await.unwrap();
        assert_eq!(
            contents(&Fixture::on(store, hooks::hooked()).await).await,
            contents(&source).await
        );
        if is_whole {
            assert!(commits > 3);
            break;
        }
    }
}

#[tokio::test]
async fn a_used_store_and_another_unfinished_import_are_refused() {
    let (source, other) = (filled().await, filled().await);
    let kinds = source.registry.served();
    let items = exported(&*source.store, &kinds).await.unwrap();
    assert!(
        import(&items, &kinds, other.store.clone())
            .await
            .unwrap_err()
            .contains("not empty")
    );

    let (store, others) = (
        Arc::<MemoryStore>::default(),
        exported(&*other.store, &kinds).await.unwrap(),
    );
    import(&others, &kinds, Arc::new(Failing(store.clone(), 3.into())))
        .await
        .unwrap_err();
    assert!(
        import(&items, &kinds, store)
            .await
            .unwrap_err()
            .contains("another import")
    );
}

#[tokio::test]
async fn what_no_export_holds_is_refused_by_name() {
    let source = filled().await;
    let kinds = source.registry.served();
    let widget = exported(&*source.store, &kinds)
        .await
        .unwrap()
        .pop()
        .unwrap();
    let cases = [
        (json!({}), "twice"),
        (json!({"metadata": {"uid": null}}), "run -f"),
        (json!({"kind": "Unknown"}), "lacks its kind"),
        (json!({"metadata": {"name": "../x"}}), "metadata.name"),
        (json!({"metadata": {"namespace": null}}), "cannot be stored"),
        (json!({"metadata": {"labels": 1}}), "malformed"),
        (
            json!({"kind": "Unknown", "metadata": {"annotations": {"trimtab.dev/export-folder": "_kinds"}}}),
            "cannot be stored",
        ),
    ];
    for (change, expected) in cases {
        let mut changed = widget.clone();
        json_patch::merge(&mut changed, &change);
        let message = import(
            &[widget.clone(), changed],
            &kinds,
            Arc::<MemoryStore>::default(),
        )
        .await
        .unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
