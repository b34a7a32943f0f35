use futures::future::join_all;
use trimtab_core::resource::{Hooks, Transaction, Violations};

use super::*;

/// A widget is placed on a node, where it claims its port and has a receipt. A node takes three
/// widgets.
struct Placement;

pub(super) fn hooked() -> KindSpec {
    KindSpec {
        hooks: vec![Arc::new(Placement)],
        ..spec("Widget")
    }
}

pub(super) fn receipts() -> Kind {
    Kind::from_spec(KindSpec {
        read_only: true,
        ..spec("Receipt")
    })
}

impl Hooks for Placement {
    fn name(&self) -> &str {
        "placement"
    }

    fn prepare(&self, object: &mut Value, _: Option<&Value>) {
        assert!(object["spec"]["colour"] != "panic");
        if object["spec"]["colour"].is_null() {
            object["spec"]["colour"] = "grey".into();
        }
    }

    fn validate(&self, object: &Value, _: Option<&Value>, violations: &mut Violations) {
        if object["spec"]["colour"] == "none" {
            violations.invalid("spec.colour", "must be a colour");
        }
    }

    fn grace_period(&self, object: &Value, requested: Option<i64>) -> i64 {
        object["spec"]["grace"]
            .as_i64()
            .map_or(0, |own| requested.unwrap_or(own))
    }

    fn holds_deletion(&self, object: &Value) -> bool {
        object["spec"]["held"] == true
    }

    fn subresources(&self) -> &[&'static str] {
        &["place"]
    }

    fn subresource(&self, _: &str, request: &Value, object: &mut Value) -> ApiResult<()> {
        object["spec"]["node"] = request["node"].clone();
        Ok(())
    }

    fn commit(
        &self,
        object: Option<&mut Value>,
        old: Option<&Value>,
        change: &mut dyn Transaction,
    ) -> ApiResult<()> {
        let Some(state) = object.as_deref().or(old) else {
            return Ok(());
        };
        let Some(node) = state["spec"]["node"].as_str() else {
            return Ok(());
        };
        let (prefix, folder) = (
            format!("ports/{node}/"),
            format!("nodes/{node}/receipts.example.com"),
        );
        let (claim, key) = (
            format!("{prefix}{}", state["spec"]["port"]),
            trimtab_admission::metadata::key(state),
        );
        change.set_companion(
            &receipts(),
            &folder,
            &key,
            object.is_some().then(|| json!({"spec": {"node": node}})),
        );
        if object.is_none() {
            change.release(&claim);
            return Ok(());
        }
        if state["spec"]["counted"] == true {
            change.guard(&prefix);
        }
        match change.claims(&prefix).len() < 3 && change.claim(&claim) {
            true => Ok(()),
            false => Err(ApiError::new(ApiReason::Conflict, "no room")),
        }
    }
}

/// Places widgets with these specs on one node at once, and gives how many got there.
async fn place_all(specs: Vec<Value>) -> usize {
    let widgets = Fixture::new(hooked()).await;
    for (number, spec) in specs.iter().enumerate() {
        widgets
            .create(&format!("w{number}"), json!({"spec": spec}))
            .await
            .unwrap();
    }
    let place = async |number| {
        widgets
            .create(&format!("w{number} place"), json!({"node": "n"}))
            .await
    };
    let placed = join_all((0..specs.len()).map(place))
        .await
        .into_iter()
        .flatten()
        .count();
    assert_eq!(
        (
            widgets.stored("claims/").await.len(),
            widgets.stored("nodes/").await.len()
        ),
        (placed, placed)
    );
    placed
}

#[tokio::test]
async fn of_racing_claims_one_wins() {
    assert_eq!(place_all(vec![json!({"port": 80}); 8]).await, 1);
}

#[tokio::test]
async fn a_guard_makes_racing_writes_see_each_other() {
    assert_eq!(
        place_all(
            (0..8)
                .map(|port| json!({"port": port, "counted": true}))
                .collect()
        )
        .await,
        3
    );
}

#[tokio::test]
async fn claims_and_companions_come_and_go_with_their_object() {
    let widgets = Fixture::new(hooked()).await;
    let placed = widgets
        .create("a", json!({"spec": {"port": 80, "node": "n"}}))
        .await
        .unwrap();
    assert_eq!(
        widgets.stored("claims/").await,
        [(
            "claims/ports/n/80".into(),
            "widgets.example.com/default/a".into()
        )]
    );
    assert_eq!(
        widgets.stored("nodes/").await[0].0,
        "nodes/n/receipts.example.com/default/a"
    );

    let restarted = Fixture::on(widgets.store.clone(), hooked()).await;
    let receipts = restarted.of(receipts());
    let version = &receipts.get("a").await.unwrap()["metadata"]["resourceVersion"];
    assert_eq!(*version, placed["metadata"]["resourceVersion"]);
    assert_eq!(
        reason(receipts.delete("a").await),
        Some(ApiReason::MethodNotAllowed)
    );

    let mut watch = receipts.watch(Filter::default());
    restarted
        .patch("a", json!({"spec": {"colour": "red"}}))
        .await
        .unwrap();
    restarted.delete("a").await.unwrap();
    assert_eq!(drain(&mut watch), ["-a"]);
    assert_eq!(widgets.stored("claims/").await, []);
}

#[tokio::test]
async fn a_hook_that_panics_fails_one_write() {
    let widgets = Fixture::new(hooked()).await;
    assert_eq!(
        reason(
            widgets
                .create("a", json!({"spec": {"colour": "panic"}}))
                .await
        ),
        Some(ApiReason::Internal)
    );
    widgets.create("a", json!({})).await.unwrap();
}
