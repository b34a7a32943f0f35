use super::*;
use crate::ABSENT;

fn labelled(selector: &str) -> Filter {
    Filter {
        labels: selector.parse().unwrap(),
        ..Filter::default()
    }
}

fn by_field(selector: &str) -> Filter {
    Filter {
        fields: selector.parse().unwrap(),
        namespace: Some("default".into()),
        ..Filter::default()
    }
}

#[tokio::test]
async fn pages_are_one_snapshot_in_key_order_whatever_is_written_between_them() {
    let (widgets, mut rng) = (Fixture::plain().await, fastrand::Rng::with_seed(3));
    widgets
        .of(namespaces())
        .create("default-2", json!({}))
        .await
        .unwrap();
    let mut churn = async |writes| {
        for _ in 0..writes {
            let name = format!(
                "{}/w{}",
                rng.choice(["default", "default-2", "kube-system"]).unwrap(),
                rng.u8(..120)
            );
            let body = json!({"metadata": {"labels": {"n": rng.u8(..3).to_string()}}, "spec": {"node": rng.bool()}});
            match (widgets.get(&name).await, rng.u8(..3)) {
                (None, _) => drop(widgets.create(&name, body).await.unwrap()),
                (Some(_), 0) => drop(widgets.delete(&name).await.unwrap()),
                (Some(_), _) => drop(widgets.replace(&name, body).await.unwrap()),
            }
        }
    };
    churn(400).await;
    for filter in [
        Filter::default(),
        labelled("n=1"),
        by_field("spec.node=true"),
        by_field(""),
    ] {
        let list = |limit, resume| {
            widgets.registry.list(
                &widgets.kind,
                ListOptions {
                    filter: filter.clone(),
                    limit,
                    resume,
                },
            )
        };
        let whole = list(None, None).await.unwrap();
        assert!(whole.items.len() > 20 && whole.items.is_sorted_by(|a, b| a.key() < b.key()));
        assert!(whole.items.iter().all(|item| filter.matches(item)));
        let (mut paged, mut resume) = (Vec::new(), None);
        loop {
            let page = list(Some(7), resume).await.unwrap();
            assert!(
                page.revision == whole.revision && (page.items.len() == 7 || page.resume.is_none())
            );
            paged.extend(page.items);
            churn(10).await;
            let Some(token) = page.resume else { break };
            resume = Some(token);
        }
        assert_eq!(format!("{paged:?}"), format!("{:?}", whole.items));
    }
}

#[tokio::test]
async fn a_bad_selector_or_token_fails_and_matches_nothing() {
    let widgets = Fixture::plain().await;
    widgets.create("a", json!({})).await.unwrap();
    assert!(
        format!("a={}", "v".repeat(64))
            .parse::<trimtab_core::resource::Selector>()
            .is_err()
    );
    let list = |options| widgets.registry.list(&widgets.kind, options);
    let filter = by_field("spec.other!=1");
    assert_eq!(
        reason(widgets.watch(filter.clone()).next().await.unwrap()),
        Some(ApiReason::BadRequest)
    );
    assert_eq!(
        reason(
            list(ListOptions {
                filter,
                ..ListOptions::default()
            })
            .await
        ),
        Some(ApiReason::BadRequest)
    );
    let resume = Some("nonsense".to_owned());
    assert_eq!(
        reason(
            list(ListOptions {
                resume,
                ..ListOptions::default()
            })
            .await
        ),
        Some(ApiReason::BadRequest)
    );
    for (selector, count) in [("metadata.name=a", 1), ("metadata.name=b", 0)] {
        let page = list(ListOptions {
            filter: by_field(selector),
            ..ListOptions::default()
        })
        .await
        .unwrap();
        assert_eq!(page.items.len(), count);
    }
}

#[tokio::test]
async fn entering_and_leaving_a_filter_are_added_and_deleted() {
    let widgets = Fixture::plain().await;
    let mut watches = [
        Filter::default(),
        labelled("tier=web"),
        by_field("spec.node=web"),
    ]
    .map(|it| widgets.watch(it));
    let on =
        |tier, n| json!({"metadata": {"labels": {"tier": tier}}, "spec": {"node": tier, "n": n}});
    widgets.create("a", on("db", 0)).await.unwrap();
    for body in [on("web", 0), on("web", 1), on("db", 1)] {
        widgets.replace("a", body).await.unwrap();
    }
    widgets.delete("a").await.unwrap();
    assert_eq!(drain(&mut watches[0]), ["+a", "~a", "~a", "~a", "-a"]);
    assert_eq!(drain(&mut watches[1]), ["+a", "~a", "-a"]);
    assert_eq!(drain(&mut watches[2]), ["+a", "~a", "-a"]);
}

#[tokio::test]
async fn a_watch_resumes_from_any_batch_and_shares_its_json() {
    let widgets = Fixture::plain().await;
    let mut position = widgets.registry.revision();
    for number in 0..1100 {
        widgets
            .create(&format!("w{number}"), json!({}))
            .await
            .unwrap();
    }
    let mut seen = Vec::new();
    while Some(position) < widgets.registry.last_change(&widgets.kind) {
        let batch = widgets
            .registry
            .watch(&widgets.kind, Filter::default(), position)
            .next()
            .await
            .unwrap()
            .unwrap();
        position = batch.revision;
        seen.extend(batch.changes);
    }
    assert_eq!(seen.len(), 1100);
    let Change::Added(last) = &seen[1099] else {
        panic!("{:?}", seen[1099])
    };
    let current = widgets
        .registry
        .get(&widgets.kind, &widgets.key("w1099"))
        .await
        .unwrap();
    assert_eq!(last.json().as_ptr(), current.json().as_ptr());
}

#[tokio::test]
async fn compaction_ends_a_lagging_watch_and_expires_what_is_older() {
    let widgets = Fixture::plain().await;
    for name in ["a", "b"] {
        widgets
            .create(name, json!({"spec": {"blob": "x".repeat(1_400_000)}}))
            .await
            .unwrap();
    }
    let list = |resume| {
        widgets.registry.list(
            &widgets.kind,
            ListOptions {
                limit: Some(1),
                resume,
                ..Default::default()
            },
        )
    };
    let first = list(None).await.unwrap();
    let [mut lagging, mut keen] = [(); 2].map(|()| widgets.watch(Filter::default()));
    assert_eq!(drain(&mut lagging), [""; 0]);
    for n in 0..14 {
        widgets.patch("a", json!({"spec": {"n": n}})).await.unwrap();
        assert_eq!(keen.next().await.unwrap().unwrap().changes.len(), 1);
    }
    assert!(lagging.next().await.is_none());
    for revision in [first.revision, u64::MAX] {
        let resumed = widgets
            .registry
            .watch(&widgets.kind, Filter::default(), revision)
            .next()
            .await
            .unwrap();
        assert_eq!(reason(resumed), Some(ApiReason::Expired));
    }
    assert_eq!(reason(list(first.resume).await), Some(ApiReason::Expired));
}

#[tokio::test]
async fn an_unreadable_entry_costs_no_other_object_and_can_be_replaced() {
    let widgets = Fixture::plain().await;
    let mut txn = Txn::default();
    txn.swap(
        "widgets.example.com/default/bad".into(),
        ABSENT,
        Some("{".into()),
    );
    widgets.store.commit(txn).await.unwrap();
    widgets.create("good", json!({})).await.unwrap();
    assert_eq!(
        widgets
            .registry
            .list(&widgets.kind, ListOptions::default())
            .await
            .unwrap()
            .items
            .len(),
        1
    );
    widgets.create("bad", json!({})).await.unwrap();
    widgets.delete("bad").await.unwrap();
    widgets.create("bad", json!({})).await.unwrap();
}
