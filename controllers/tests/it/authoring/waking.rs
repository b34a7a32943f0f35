//! What wakes a key, and what its user hears of a pass that keeps failing.

use std::time::Duration;

use trimtab_api::{ConfigMap, Event};

use super::*;

#[derive(Controller)]
#[controller(resource = Shop)]
struct Readers {
    configs: Cache<ConfigMap>,
    #[controller(given)]
    diary: Diary,
}

impl Handle for Readers {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let tier = |config: &ConfigMap| config.label("tier").map(str::to_owned);
        match shop.spec.word.as_str() {
            "list" => self.configs.list(),
            "namespace" => self.configs.in_namespace("default"),
            "by" => self.configs.by(tier, "db"),
            "peeking" => self.configs.peeking().list(),
            "require" => vec![self.configs.require("wanted")?],
            selector => self.configs.select("default", &selector.parse()?),
        };
        self.diary.write(shop.name());
        Ok(Outcome::done())
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_is_woken_when_an_object_enters_leaves_or_changes_in_what_it_read() -> Result<()> {
    let (cluster, diary) = start::<Readers>().await;
    let readers = [
        ("all", "list"),
        ("by", "by"),
        ("db", "tier=db"),
        ("has", "tier"),
        ("here", "namespace"),
        ("in", "tier in (db,web)"),
        ("not", "tier!=db"),
        ("peek", "peeking"),
    ];
    apply(&cluster, readers.map(|(name, word)| shop(name, word))).await?;
    let woken = || Vec::from_iter(std::collections::BTreeSet::from_iter(diary.take())).join(" ");
    woken();
    for (change, expected) in [
        (config("a", json!({})), "all here not"),
        (
            config("a", json!({ "tier": "db" })),
            "all by db has here in not",
        ),
        (
            config("a", json!({ "tier": "db", "x": "y" })),
            "all by db has here in",
        ),
        (
            config("a", json!({ "tier": "web" })),
            "all by db has here in not",
        ),
        (
            config("a", json!({ "tier": "web", "x": "y" })),
            "all has here in not",
        ),
        (config("kube-system/a", json!({ "tier": "db" })), "all by"),
    ] {
        apply(&cluster, [change.clone()]).await?;
        assert_eq!(woken(), expected, "{change}");
    }
    // Only the last pass counts.
    apply(&cluster, [shop("all", "peeking")]).await?;
    woken();
    delete::<ConfigMap>(&cluster, "a").await?;
    assert_eq!(woken(), "has here in not");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_required_object_is_waited_for_by_name() -> Result<()> {
    let (cluster, _) = start::<Readers>().await;
    let waiting = apply(&cluster, [shop("a", "require")]).await.unwrap_err();
    assert_eq!(
        waiting.to_string(),
        "Shop default/a: readers is waiting: there is no ConfigMap wanted"
    );
    apply(&cluster, [config("wanted", json!({}))]).await
}

#[derive(Controller)]
#[controller(resource = Shop, condition = "Synced", backoff(max = "1s"))]
struct Failing {}

impl Handle for Failing {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        match shop.spec.word.as_str() {
            "fail" => Err(Error::new("the till is jammed")),
            "fatal" => Err(Error::fatal("there is no till")),
            _ => Ok(Outcome::done()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_keeps_failing_shows_in_an_event_each_minute_and_in_a_condition() -> Result<()>
{
    let (cluster, _) = start::<Failing>().await;
    let synced = async || -> Result<String> {
        let shop = cluster.get::<Shop>("a").await?;
        let condition = shop
            .status
            .conditions
            .get("Synced")
            .filter(|it| it.is_current(&*shop));
        Ok(condition
            .map(|it| format!("{} {} {}", it.is_true(), it.reason, it.message))
            .unwrap_or_default())
    };
    cluster.apply(shop("a", "fail")).await?;
    cluster.advance(Duration::from_millis(500)).await;
    assert!(Event::client(&cluster).list(Query::all()).await?.is_empty());
    cluster.advance(Duration::from_secs(150)).await;
    let events = json!(Event::client(&cluster).list(Query::all()).await?.items);
    let facts = ["type", "reason", "message", "count"].map(|field| &events[0][field]);
    assert_eq!(
        (json!(facts), &events[1]),
        (
            json!(["Warning", "ReconcileError", "the till is jammed", 3]),
            &Value::Null
        )
    );
    assert_eq!(synced().await?, "false ReconcileError the till is jammed");

    apply(&cluster, [shop("a", "work")]).await?;
    assert_eq!(synced().await?, "true Reconciled ");
    apply(&cluster, [shop("a", "fatal")]).await.unwrap_err();
    assert_eq!(synced().await?, "false ReconcileError there is no till");
    Ok(())
}
