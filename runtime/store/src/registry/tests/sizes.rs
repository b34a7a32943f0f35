use trimtab_core::resource::{Hooks, Room};

use super::*;

/// Asks for as much room again as the spec takes.
struct Doubled;

impl Hooks for Doubled {
    fn name(&self) -> &str {
        "doubled"
    }

    fn room(&self, object: &Value) -> Room {
        let mut room = Room::default();
        room.bytes = object["spec"].to_string().len();
        room
    }
}

#[tokio::test]
async fn room_is_required_of_a_new_object_and_not_of_one_that_was_stored_without_it() {
    let (before, large) = (
        Fixture::plain().await,
        json!({"spec": {"blob": "x".repeat(1_200_000)}}),
    );
    before.create("old", large.clone()).await.unwrap();
    let widgets = Fixture::on(
        before.store,
        KindSpec {
            hooks: vec![Arc::new(Doubled)],
            ..spec("Widget")
        },
    )
    .await;
    assert_eq!(
        reason(widgets.create("new", large.clone()).await),
        Some(ApiReason::TooLarge)
    );
    widgets.create("new", json!({})).await.unwrap();
    assert_eq!(
        reason(widgets.patch("new", large).await),
        Some(ApiReason::TooLarge)
    );

    widgets
        .patch("old", json!({"spec": {"more": "x".repeat(100_000)}}))
        .await
        .unwrap();
    let too_much = json!({"spec": {"more": "x".repeat(400_000)}});
    assert_eq!(
        reason(widgets.patch("old", too_much).await),
        Some(ApiReason::TooLarge)
    );
    assert_eq!(widgets.delete("old").await.unwrap(), Effect::Removed);
}

#[cfg(feature = "etcd")]
#[tokio::test]
async fn a_transaction_too_large_for_etcd_or_for_grpc_is_refused_and_not_in_doubt() {
    use crate::tests::Site;

    let Some(etcd) = trimtab_test_support::Etcd::create().await else {
        return;
    };
    let widgets = Fixture::on(etcd.open().await, spec("Widget")).await;
    for size in [1_800_000, 2_400_000, 9_000_000] {
        let txn = Txn {
            expected: Vec::new(),
            changes: vec![("large".into(), Some(vec![0; size].into()))],
        };
        assert_eq!(
            reason(widgets.store.commit(txn).await),
            Some(ApiReason::TooLarge),
            "{size}"
        );
        assert!(widgets.store.trouble().is_none());
    }
}
