use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Waker};

use super::*;
use crate::registry::{Wake, Watch};

#[derive(Default)]
struct Counter(AtomicUsize);

impl std::task::Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

async fn watch(of: &Fixture, namespace: Option<&str>, fields: &str) -> Watch {
    let filter = Filter {
        namespace: namespace.map(Into::into),
        fields: fields.parse().unwrap(),
        ..Filter::default()
    };
    of.registry
        .clone()
        .start_watch(
            of.kind.clone(),
            filter,
            of.registry.revision(),
            Wake::IfSelected,
        )
        .await
        .unwrap()
}

#[tokio::test]
async fn a_change_wakes_only_the_watches_that_may_select_it() {
    let widgets = Fixture::plain().await;
    widgets
        .create("a", json!({"spec": {"node": "old"}}))
        .await
        .unwrap();
    let cases = [
        (None, "", 1),
        (Some("default"), "metadata.name=a,spec.node!=other", 1),
        (None, "spec.node=old", 1),
        (None, "spec.node=", 1),
        (None, "spec.node=false", 1),
        (Some("other"), "", 0),
        (Some("other"), "metadata.name=a", 0),
        (None, "metadata.namespace=other", 0),
        (Some("default"), "metadata.name=b", 0),
        (None, "spec.node=other", 0),
    ];
    for (namespace, fields, wakes) in cases {
        widgets
            .patch("a", json!({"spec": {"node": "old"}}))
            .await
            .unwrap();
        let (mut watch, counter) = (
            watch(&widgets, namespace, fields).await,
            Arc::<Counter>::default(),
        );
        let mut next = Box::pin(tokio::task::unconstrained(watch.next()));
        assert!(
            next.poll_unpin(&mut Context::from_waker(&Waker::from(counter.clone())))
                .is_pending()
        );
        widgets
            .patch("a", json!({"spec": {"node": null}}))
            .await
            .unwrap();
        assert_eq!(
            counter.0.load(Ordering::Relaxed),
            wakes,
            "{namespace:?} {fields}"
        );
        assert_eq!(
            next.now_or_never()
                .flatten()
                .map_or(0, |batch| batch.changes.len()),
            wakes,
            "{fields}"
        );
    }
}

#[tokio::test]
async fn a_watch_that_nothing_concerns_outlasts_the_history_and_one_that_lags_does_not() {
    let widgets = Fixture::plain().await;
    let [mut quiet, mut lagging] = [
        watch(&widgets, None, "metadata.name=b").await,
        watch(&widgets, None, "").await,
    ];
    assert!(quiet.next().now_or_never().is_none());
    let began = widgets.registry.revision();
    widgets
        .create("a", json!({"spec": {"blob": "x".repeat(1_400_000)}}))
        .await
        .unwrap();
    for n in 0..14 {
        widgets.patch("a", json!({"spec": {"n": n}})).await.unwrap();
    }
    assert_eq!(
        (quiet.progress(), lagging.progress()),
        (widgets.registry.revision(), began)
    );
    assert!(lagging.next().await.is_none());
    widgets.create("b", json!({})).await.unwrap();
    assert_eq!(quiet.next().await.unwrap().changes.len(), 1);
}
