use trimtab_admission::WriteOptions;
use trimtab_core::resource::kind::{ConvertFn, VersionSpec};

use super::*;
use crate::ABSENT;

const OLD: &str = "example.com/v0";

/// Widgets whose `spec.size` was `spec.length` in v0.
fn versioned(storage: &str) -> KindSpec {
    let rename = |from: &'static str, to: &'static str, version: &'static str| -> ConvertFn {
        Arc::new(move |mut object| {
            object["spec"] = json!({to: object["spec"][from]});
            object["apiVersion"] = version.into();
            Ok(object)
        })
    };
    let old = VersionSpec {
        api_version: OLD.into(),
        kind_names: vec!["Widget".into()],
        flat: false,
        lenient: false,
        schema: Arc::new(|| {
            Ok(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}))
        }),
        to_hub: rename("length", "size", "example.com/v1"),
        from_hub: rename("size", "length", OLD),
    };
    KindSpec {
        versions: vec![old],
        storage_version: Some(storage.into()),
        ..spec("Widget")
    }
}

#[tokio::test]
async fn bodies_patches_and_storage_may_each_be_in_another_version() {
    let widgets = Fixture::new(versioned("v0")).await;
    let options = WriteOptions {
        version: Some(OLD.into()),
        ..WriteOptions::default()
    };
    let length = |length| json!({"spec": {"length": length}});
    for (action, size) in [
        (Action::Create(length(1)), 1),
        (Action::Patch(Patch::Merge(length(2))), 2),
    ] {
        let written = widgets
            .registry
            .write_external(widgets.request("a", action), &options)
            .await
            .unwrap();
        assert_eq!(object(written)["spec"], json!({"size": size}));
    }
    assert!(
        widgets.stored("widgets").await[0]
            .1
            .ends_with(r#""spec":{"length":2}}"#)
    );
    assert_eq!(
        widgets
            .send("a", Action::Patch(Patch::Merge(json!({}))))
            .await
            .unwrap()
            .effect,
        Effect::Unchanged
    );

    let old_type = widgets.of(Kind::from_spec(KindSpec {
        version: "v0".into(),
        ..spec("Widget")
    }));
    assert_eq!(
        old_type.patch("a", length(3)).await.unwrap()["spec"],
        json!({"length": 3})
    );
}

#[tokio::test]
async fn a_process_that_disagrees_with_the_record_reads_but_does_not_write() {
    let pairs = [
        (hooks::hooked(), spec("Widget"), "\"placement\""),
        (versioned("v0"), versioned("v1"), "`migrate`"),
        (
            spec("Widget"),
            KindSpec {
                namespaced: false,
                ..spec("Widget")
            },
            "in namespaces",
        ),
    ];
    for (first, second, expected) in pairs {
        let first = Fixture::new(first).await;
        first.create("a", json!({})).await.unwrap();
        let second = Fixture::on(first.store.clone(), second).await;
        let refusal = second.create("b", json!({})).await.unwrap_err();
        assert!(
            refusal.is(ApiReason::Forbidden) && refusal.to_string().contains(expected),
            "{refusal}"
        );
        assert_eq!(second.get("a").await.is_some(), second.kind.is_namespaced());
        first.create("b", json!({})).await.unwrap();
    }
}

#[tokio::test]
async fn added_hooks_are_recorded_and_shut_out_the_process_without_them() {
    let first = Fixture::plain().await;
    Fixture::on(first.store.clone(), hooks::hooked())
        .await
        .create("a", json!({}))
        .await
        .unwrap();
    assert_eq!(reason(first.delete("a").await), Some(ApiReason::Forbidden));
}

#[tokio::test]
async fn after_the_record_is_adopted_an_empty_write_migrates_an_object_once() {
    let first = Fixture::new(versioned("v0")).await;
    first
        .create("a", json!({"spec": {"size": 1}}))
        .await
        .unwrap();
    let second = Fixture::on(first.store.clone(), versioned("v1")).await;
    second.registry.adopt_record(&second.kind).await.unwrap();
    for effect in [Effect::Changed, Effect::Unchanged] {
        assert_eq!(
            second
                .send("a", Action::Patch(Patch::Merge(json!({}))))
                .await
                .unwrap()
                .effect,
            effect
        );
    }
    assert!(
        second.stored("widgets").await[0]
            .1
            .ends_with(r#""spec":{"size":1}}"#)
    );
}

#[tokio::test]
async fn a_kind_added_at_run_time_finds_its_objects_and_its_removal_ends_watches() {
    let earlier = Fixture::new(spec("Gadget")).await;
    let created = earlier.create("a", json!({})).await.unwrap();
    let gadgets = Fixture::on(earlier.store.clone(), spec("Widget"))
        .await
        .of(earlier.kind.clone());
    assert_eq!(
        reason(gadgets.create("b", json!({})).await),
        Some(ApiReason::NotFound)
    );

    let kinds = gadgets.registry.kinds().unwrap();
    for _ in 0..2 {
        gadgets
            .registry
            .add_kind(gadgets.kind.clone())
            .await
            .unwrap();
        assert_eq!(gadgets.get("a").await.as_ref(), Some(&created));
    }
    assert!(kinds.borrow().contains(&gadgets.kind));
    let mut watch = gadgets.watch(Filter::default());
    assert_eq!(drain(&mut watch), [""; 0]);
    gadgets.registry.remove_kind(&gadgets.kind).await.unwrap();
    assert!(watch.next().await.is_none() && !kinds.borrow().contains(&gadgets.kind));
}

#[tokio::test]
async fn a_newer_format_and_a_store_of_another_program_are_refused_untouched() {
    for (path, expected) in [
        ("_format", "newer release"),
        ("namespaces/default", "another program's"),
    ] {
        let (store, mut txn) = (Arc::new(MemoryStore::default()), Txn::default());
        txn.swap(path.into(), ABSENT, Some("2".into()));
        store.commit(txn).await.unwrap();
        let refusal = Registry::open(store.clone(), vec![namespaces()])
            .await
            .err()
            .unwrap();
        assert!(refusal.to_string().contains(expected), "{refusal}");
        assert_eq!(store.snapshot().await.unwrap().revision, 1);
    }
}

#[tokio::test]
async fn the_first_to_ask_sets_a_shared_secret() {
    let registry = Registry::in_memory(vec![namespaces()]).unwrap();
    for fresh in ["first", "second"] {
        assert_eq!(
            registry.shared_secret("key", fresh.into()).await.unwrap(),
            "first"
        );
    }
}
