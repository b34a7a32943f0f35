//! What must hold through the registry on every store.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::*;
use crate::tests::Site;

async fn pages_keep_key_order_and_their_first_revision(site: &impl Site) {
    let widgets = Fixture::on(site.open().await, spec("Widget")).await;
    // A dash sorts before the slash, and a digit after it.
    let spaces = ["default", "default-2", "default2"];
    for space in &spaces[1..] {
        widgets
            .of(namespaces())
            .create(space, json!({}))
            .await
            .unwrap();
    }
    let mut names: Vec<_> = (0..300)
        .map(|number| format!("{}/w{number}", spaces[number % 3]))
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    let created = join_all(names.iter().map(|name| widgets.create(name, json!({})))).await;
    let expected: BTreeMap<_, _> = names
        .iter()
        .cloned()
        .zip(created.into_iter().map(Result::unwrap))
        .collect();

    let (mut listed, mut revisions, mut resume) = (Vec::new(), Vec::new(), None);
    for victims in names.as_chunks::<2>().0 {
        let options = ListOptions {
            limit: Some(13),
            resume,
            ..ListOptions::default()
        };
        let page = widgets.registry.list(&widgets.kind, options).await.unwrap();
        listed.extend(
            page.items
                .iter()
                .map(|item| (item.key().to_string(), item.value().unwrap())),
        );
        revisions.push(page.revision);
        widgets.delete(&victims[0]).await.unwrap();
        widgets
            .patch(&victims[1], json!({"spec": {"n": 1}}))
            .await
            .unwrap();
        widgets
            .create(&format!("{}-new", victims[1]), json!({}))
            .await
            .unwrap();
        resume = page.resume;
        if resume.is_none() {
            break;
        }
    }
    assert!(listed == Vec::from_iter(expected));
    assert_eq!(revisions, [revisions[0]; 300usize.div_ceil(13)]);
}

/// The store's last revision belongs to no live key, and `compact` drops all that is older.
async fn a_restart_after_churn_lists_and_watches(site: &impl Site, compact: impl AsyncFnOnce(u64)) {
    let widgets = Fixture::on(site.open().await, spec("Widget")).await;
    widgets.create("kept", json!({})).await.unwrap();
    widgets.create("churned", json!({})).await.unwrap();
    for round in 0..10 {
        widgets
            .patch("churned", json!({"spec": {"n": round}}))
            .await
            .unwrap();
    }
    widgets.delete("churned").await.unwrap();
    let before = widgets.registry.revision();
    widgets.store.close().await;
    drop(widgets);
    compact(before).await;

    let widgets = Fixture::on(site.open().await, spec("Widget")).await;
    let page = widgets
        .registry
        .list(&widgets.kind, ListOptions::default())
        .await
        .unwrap();
    assert!(
        page.items.len() == 1 && page.revision >= before,
        "{} before {before}",
        page.revision
    );
    let mut watch = widgets
        .registry
        .watch(&widgets.kind, Filter::default(), page.revision);
    widgets.delete("kept").await.unwrap();
    assert_eq!(drain(&mut watch), ["-kept"]);
}

async fn check<S: Site>(compact: impl AsyncFnOnce(&S, u64)) {
    let Some(site) = S::create().await else {
        return;
    };
    pages_keep_key_order_and_their_first_revision(&site).await;
    let site = S::create().await.unwrap();
    a_restart_after_churn_lists_and_watches(&site, async |revision| compact(&site, revision).await)
        .await;
}

#[tokio::test]
async fn pages_and_restarts_in_memory() {
    check::<Arc<MemoryStore>>(async |_, _| ()).await;
}

/// Its file holds no history, so it is always compacted.
#[cfg(feature = "sqlite")]
#[tokio::test]
async fn pages_and_restarts_on_sqlite() {
    check::<tempfile::TempDir>(async |_, _| ()).await;
}

#[cfg(feature = "etcd")]
#[tokio::test]
async fn pages_and_restarts_on_etcd() {
    check::<trimtab_test_support::Etcd>(async |etcd, revision| {
        let mut direct = etcd_client::Client::connect(etcd.urls(), None)
            .await
            .unwrap();
        direct.compact(revision.cast_signed(), None).await.unwrap();
    })
    .await;
}

/// Enough for the mirror to read them on two threads, and a rest.
#[tokio::test]
async fn a_large_store_opens_whole() {
    let store = Arc::new(MemoryStore::default());
    let widgets = Fixture::on(store.clone(), spec("Widget")).await;
    let mut made = Vec::new();
    for number in 0..8500 {
        let (name, body) = (format!("w{number:04}"), json!({"spec": {"n": number}}));
        made.push(widgets.create(&name, body).await.unwrap());
    }
    drop(widgets);

    let widgets = Fixture::on(store, spec("Widget")).await;
    let page = widgets.registry.list(&widgets.kind, ListOptions::default());
    let page = page.await.unwrap();
    assert!(page.items.iter().map(|it| it.value().unwrap()).eq(made));
}
