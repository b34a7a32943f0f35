use std::time::Duration;

use super::super::token_bucket::TokenBucket;
use super::*;

fn whole_node() -> Value {
    asking(json!({"cpu": "4"}))
}

fn bind(node: &str) -> Decision {
    Decision::Bind(node.to_owned())
}

#[test]
fn the_back_off_doubles_up_to_a_minute() {
    let mut fixture = Fixture::new();
    fixture.see("pod", json!({}));
    let delays = [(); 8].map(|()| {
        let Decision::NoFit { retry, .. } = fixture.decide("pod") else {
            panic!("it fits")
        };
        fixture.now = fixture.now + retry;
        retry.as_secs()
    });
    assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60]);
}

#[test]
fn freed_room_wakes_only_the_head_of_a_line_that_it_helps() {
    let mut fixture = Fixture::with_nodes(&["a"]);
    fixture.place_named("first", &whole_node()).unwrap();
    fixture
        .place_named("giant", &asking(json!({"cpu": "5"})))
        .unwrap_err();
    (0..9).for_each(|number| {
        drop(
            fixture
                .place_named(&format!("w{number}"), &whole_node())
                .unwrap_err(),
        )
    });
    fixture.delete("first");
    assert_eq!(fixture.woken(), ["w0"]);
    fixture.delete("w0");
    assert_eq!(fixture.woken(), ["w1", "w2"], "its turn passes on");
    assert_eq!(fixture.decide("w1"), bind("a"));
    assert_eq!(fixture.woken(), ["w3", "w4"]);
    assert!(matches!(fixture.decide("w2"), Decision::NoFit { .. }));
    assert!(fixture.woken().is_empty());
}

#[test]
fn a_changed_node_wakes_unschedulable_pods_and_a_heartbeat_does_not() {
    let mut fixture = Fixture::with_nodes(&["a"]);
    fixture
        .place_named("giant", &asking(json!({"cpu": "5"})))
        .unwrap_err();
    let beat =
        json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"});
    fixture.node("a", json!({"status": {"conditions": [beat]}}));
    assert!(fixture.woken().is_empty());
    fixture.node("a", offering(json!({"cpu": "5"})));
    assert_eq!(
        (fixture.woken(), fixture.decide("giant")),
        (vec!["giant".to_owned()], bind("a"))
    );
}

#[test]
fn room_goes_to_the_higher_priority_whichever_pass_runs_first() {
    let mut fixture = Fixture::with_nodes(&["a", "b"]);
    let urgent = merged(whole_node(), json!({"spec": {"priority": 10}}));
    fixture.see("low", whole_node());
    ["u1", "u2", "u3"]
        .iter()
        .for_each(|name| fixture.see(name, urgent.clone()));
    assert!(matches!(fixture.decide("low"), Decision::NoFit { .. }));
    let Decision::Bind(node) = fixture.decide("u1") else {
        panic!("it has no room")
    };
    fixture.delete("u1");
    assert!(matches!(fixture.decide("low"), Decision::NoFit { .. }));
    assert_eq!(fixture.decide("u3"), bind(&node));
}

#[test]
fn a_pod_never_counts_twice() {
    let (mut fixture, half) = (Fixture::with_nodes(&["a"]), asking(json!({"cpu": "2"})));
    fixture.place_named("pod", &half).unwrap();
    fixture.see("pod", half.clone());
    assert_eq!(fixture.decide("pod"), bind("a"));
    assert!(fixture.planner.assume(&key("pod"), "pod", "a", fixture.now));
    assert_eq!(fixture.choices(&half), "a");
    fixture.see_on("a", "pod", half.clone());
    assert!(!fixture.planner.assume(&key("pod"), "pod", "a", fixture.now));
    assert_eq!(
        (
            fixture.choices(&half),
            fixture.choices(&asking(json!({"cpu": "2001m"})))
        ),
        ("a".into(), "".into())
    );
}

#[test]
fn a_pod_that_was_deleted_unseen_holds_its_port_until_its_assumption_is_checked() {
    let port = json!({"spec": {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 8080}]}]}});
    let mut fixture = Fixture::with_nodes(&["a"]);
    fixture.place_named("foo", &port).unwrap();
    fixture.planner.assume(&key("foo"), "foo", "a", fixture.now);
    fixture.now = fixture.now + Duration::from_secs(29);
    assert_eq!(
        fixture.decide("foo"),
        Decision::Assumed(Duration::from_secs(1))
    );
    fixture.place_named("bar", &port).unwrap_err();
    fixture.now = fixture.now + Duration::from_secs(1);
    assert_eq!(fixture.decide("foo"), bind("a"));
    fixture.planner.abandon(&key("foo"), "foo");
    assert_eq!(
        (fixture.woken(), fixture.decide("bar")),
        (vec!["bar".to_owned()], bind("a"))
    );
}

#[test]
fn a_reservation_follows_the_server_and_ends_with_the_pods_uid() {
    let mut fixture = Fixture::with_nodes(&["a"]);
    fixture.place_named("pod", &whole_node()).unwrap();
    fixture.node("b", json!({}));
    fixture.planner.assume(&key("pod"), "pod", "b", fixture.now);
    assert_eq!(fixture.choices(&whole_node()), "a");
    fixture.see(
        "pod",
        merged(whole_node(), json!({"metadata": {"uid": "another"}})),
    );
    assert_eq!(
        (fixture.decide("pod"), fixture.choices(&whole_node())),
        (Decision::Nothing, "a b".into())
    );
}

#[test]
fn the_bind_rate_delays_a_pod_which_then_avoids_a_node_that_was_cordoned_meanwhile() {
    let mut fixture = Fixture {
        planner: Planner::new(Some(TokenBucket::new(0.02, 1))),
        ..Fixture::new()
    };
    fixture.node("a", json!({}));
    fixture.place(&json!({})).unwrap();
    ["second", "third"]
        .iter()
        .for_each(|name| fixture.see(name, json!({})));
    assert_eq!(
        fixture.decide("second"),
        Decision::Throttled(Duration::from_secs(50))
    );
    assert_eq!(
        fixture.decide("third"),
        Decision::Throttled(Duration::from_secs(100))
    );
    fixture.now = fixture.now + Duration::from_secs(50);
    assert_eq!(fixture.decide("second"), bind("a"));
    fixture.node("a", json!({"spec": {"unschedulable": true}}));
    assert!(matches!(fixture.decide("third"), Decision::NoFit { .. }));
}
