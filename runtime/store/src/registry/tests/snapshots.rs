use std::collections::BTreeMap;

use trimtab_admission::metadata;
use trimtab_core::resource::{Hooks, Transaction};

use super::*;

/// Each order has a ticket, which shows the prices as they were when the order was made.
struct Prices;

fn kinds() -> [Kind; 3] {
    let hooked = |name| KindSpec {
        hooks: vec![Arc::new(Prices)],
        ..spec(name)
    };
    [
        spec("Price"),
        hooked("Order"),
        KindSpec {
            read_only: true,
            ..hooked("Ticket")
        },
    ]
    .map(Kind::from_spec)
}

impl Hooks for Prices {
    fn name(&self) -> &str {
        "prices"
    }

    fn commit(
        &self,
        object: Option<&mut Value>,
        old: Option<&Value>,
        change: &mut dyn Transaction,
    ) -> ApiResult<()> {
        let ([prices, _, tickets], key) =
            (kinds(), metadata::key(object.as_deref().or(old).unwrap()));
        let ticket = object.map(|order| {
            let prices = change.snapshot(order, &prices, &[], |price| price.get("spec").cloned());
            json!({"metadata": {"uid": order["metadata"]["uid"]}, "prices": prices})
        });
        change.set_companion(&tickets, "orders/tickets.example.com", &key, ticket);
        Ok(())
    }

    fn expand(&self, ticket: &mut Value, _: &str, excerpts: &BTreeMap<&str, &Value>) {
        ticket["prices"] = json!(excerpts);
    }
}

async fn shop(store: Arc<dyn Store>) -> [Fixture; 3] {
    let registry = Registry::open(store.clone(), [&kinds()[..], &[namespaces()]].concat())
        .await
        .unwrap();
    kinds().map(|kind| Fixture {
        store: store.clone(),
        registry: registry.clone(),
        kind,
    })
}

const RECORDS: &str = "snapshots.trimtab.dev/";

#[tokio::test]
async fn each_companion_keeps_its_moment_and_what_none_refers_to_is_removed() {
    let (store, mut rng) = (Arc::new(Slow::default()), fastrand::Rng::with_seed(5));
    let replicas = [shop(store.clone()).await, shop(store.clone()).await];
    let spaces = replicas[0][0].of(namespaces());
    spaces.create("shop", json!({})).await.unwrap();
    let (mut current, mut expected) = (serde_json::Map::new(), BTreeMap::new());
    for round in 0..600 {
        let ([prices, orders, _], price) =
            (&replicas[rng.usize(..2)], format!("shop/p{}", rng.u8(..6)));
        match current.remove(&price) {
            Some(_) => drop(prices.delete(&price).await.unwrap()),
            None => {
                prices.create(&price, json!({"spec": round})).await.unwrap();
                current.insert(price, round.into());
            }
        }
        let names = [0, 1].map(|twin| format!("shop/o{round}-{twin}"));
        let both = names
            .iter()
            .zip(&replicas)
            .map(|(name, [_, orders, _])| orders.create(name, json!({})));
        futures::future::try_join_all(both).await.unwrap();
        for name in names {
            match round % 250 {
                7 => drop(expected.insert(
                    name,
                    if current.is_empty() {
                        Value::Null
                    } else {
                        json!(current)
                    },
                )),
                _ => drop(orders.delete(&name).await.unwrap()),
            }
        }
    }
    let [prices, orders, tickets] = shop(store).await;
    assert!(prices.stored(RECORDS).await.len() < 5 * 80);
    for (name, snapshot) in &expected {
        for tickets in [&tickets, &replicas[0][2], &replicas[1][2]] {
            assert_eq!(tickets.get(name).await.unwrap()["prices"], *snapshot);
        }
        orders.delete(name).await.unwrap();
    }
    spaces.delete("shop").await.unwrap();
    assert_eq!(prices.stored(RECORDS).await, []);
}

#[tokio::test]
async fn a_snapshot_larger_than_a_transaction_is_stored_once_in_parts() {
    let [prices, orders, tickets] = shop(Arc::new(Slow::default())).await;
    for number in 0..10 {
        prices
            .create(&format!("p{number}"), json!({"spec": "x".repeat(200_000)}))
            .await
            .unwrap();
    }
    let names: Vec<_> = (0..20).map(|number| format!("o{number}")).collect();
    futures::future::try_join_all(names.iter().map(|name| orders.create(name, json!({}))))
        .await
        .unwrap();
    let sizes: Vec<_> = prices
        .stored(RECORDS)
        .await
        .iter()
        .map(|(_, record)| record.len() / 100_000)
        .collect();
    assert_eq!(sizes, [2; 10]);
    for name in [&names[0], &names[19]] {
        assert_eq!(
            tickets.get(name).await.unwrap()["prices"]
                .as_object()
                .unwrap()
                .len(),
            10
        );
    }
}
