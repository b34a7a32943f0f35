use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use trimtab_admission::WriteOptions;
use trimtab_core::backend::Written;
use trimtab_store::MemoryStore;
use trimtab_store::registry::Registry;

use super::fixtures::{new_site, old_site, releases};
use super::*;

async fn apply(registry: &Registry, kind: &Kind, desired: Value) -> ApiResult<Written> {
    let key = Key::new("default", desired["metadata"]["name"].as_str().unwrap());
    let options = WriteOptions {
        version: desired["apiVersion"].as_str().map(str::to_owned),
        ..Default::default()
    };
    let manager = Some(desired["apiVersion"].as_str().unwrap().replace('/', "-"));
    let write = Write::new(
        kind,
        key,
        Action::Patch(Patch::Apply {
            desired,
            force: false,
        }),
    );
    registry
        .write_external(Write { manager, ..write }, &options)
        .await
}

#[tokio::test]
async fn a_store_is_migrated_in_two_goes_and_then_needs_the_old_version_no_more() {
    const SITES: usize = PAGE + 20;
    let (store, [first, second, third]) = (Arc::new(MemoryStore::default()), releases());
    let open = |kind: &Kind| Registry::open(store.clone(), vec![kind.clone()]);
    let old = open(&first).await.unwrap();
    for number in 0..SITES {
        apply(&old, &first, old_site(&format!("s{number}"), 2))
            .await
            .unwrap();
    }
    drop(old);

    let registry = open(&second).await.unwrap();
    registry.adopt_record(&second).await.unwrap();
    let budget = AtomicUsize::new(0);
    let cut_short = |_: &Document| match budget.fetch_add(1, Ordering::Relaxed) < 100 {
        true => Ok(Some(json!({}))),
        false => Err(ApiError::new(ApiReason::Unavailable, "cut short")),
    };
    assert!(rewrite_all(&registry, &second, &cut_short).await.is_err());
    registry.adopt_record(&second).await.unwrap();
    let report = on_store(&registry, &second).await.unwrap();
    assert_eq!(
        (report.seen, report.rewritten, report.failures.len()),
        (SITES, SITES - 100, 0)
    );
    assert_eq!(on_store(&registry, &second).await.unwrap().rewritten, 0);
    drop(registry);

    let registry = open(&third).await.unwrap();
    assert_eq!(list_all(&registry, &third).await.unwrap().len(), SITES);
    let site = apply(&registry, &third, new_site("s0", json!({ "min": 3 })))
        .await
        .unwrap()
        .document
        .unwrap();
    assert_eq!(
        site.value().unwrap()["spec"],
        json!({ "image": "app:1", "scale": { "min": 3 }, "hosts": ["s0.example.com"] })
    );
}

#[tokio::test]
async fn an_object_that_cannot_be_rewritten_is_named_and_the_others_go_on() {
    let (store, [first, second, _]) = (Arc::new(MemoryStore::default()), releases());
    let lax = Kind::from_spec(trimtab_core::resource::kind::KindSpec {
        hooks: Vec::new(),
        ..first.spec().clone()
    });
    let old = Registry::open(store.clone(), vec![lax.clone()])
        .await
        .unwrap();
    for (name, max) in [("a", 2), ("bad", 0), ("c", 2)] {
        apply(&old, &lax, new_site(name, json!({ "min": 1, "max": max })))
            .await
            .unwrap();
    }
    drop(old);
    let registry = Registry::open(store, vec![second.clone()]).await.unwrap();
    registry.adopt_record(&second).await.unwrap();
    let report = on_store(&registry, &second).await.unwrap();
    assert_eq!(
        report.to_string(),
        "sites.example.com: 2 of 3 are stored as example.com/v1; 2 were rewritten"
    );
    assert!(
        matches!(&report.failures[..], [(key, error)] if key.name() == "bad" && error.is(ApiReason::Invalid))
    );
}
