use std::time::Duration;

use super::super::bucket::TokenBucket;
use super::*;

fn whole_node() -> Value {
    asking(json!({"cpu": "4"}))
}

fn bind(node: &str) -> Decision {
    Decision::Bind(node.to_owned())
}

#[test]
fn the_back_off_doubles_up_to_a_minute() {
    let mut bench = Bench::new();
    bench.see("pod", json!({}));
    let delays = [(); 8].map(|()| {
        let Decision::NoFit { retry, .. } = bench.decide("pod") else { panic!("it fits") };
        bench.now = bench.now + retry;
        retry.as_secs()
    });
    assert_eq!(delays, [1, 2, 4, 8, 16, 32, 60, 60]);
}

#[test]
fn freed_room_wakes_only_the_head_of_a_line_that_it_helps() {
    let mut bench = Bench::with_nodes(&["a"]);
    bench.place_named("first", &whole_node()).unwrap();
    bench.place_named("giant", &asking(json!({"cpu": "5"}))).unwrap_err();
    (0..9).for_each(|number| drop(bench.place_named(&format!("w{number}"), &whole_node()).unwrap_err()));
    bench.delete("first");
    assert_eq!(bench.woken(), ["w0"]);
    bench.delete("w0");
    assert_eq!(bench.woken(), ["w1", "w2"], "its turn passes on");
    assert_eq!(bench.decide("w1"), bind("a"));
    assert_eq!(bench.woken(), ["w3", "w4"]);
    assert!(matches!(bench.decide("w2"), Decision::NoFit { .. }));
    assert!(bench.woken().is_empty());
}

#[test]
fn a_changed_node_wakes_the_sleepers_and_a_heartbeat_does_not() {
    let mut bench = Bench::with_nodes(&["a"]);
    bench.place_named("giant", &asking(json!({"cpu": "5"}))).unwrap_err();
    let beat = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"});
    bench.node("a", json!({"status": {"conditions": [beat]}}));
    assert!(bench.woken().is_empty());
    bench.node("a", offering(json!({"cpu": "5"})));
    assert_eq!((bench.woken(), bench.decide("giant")), (vec!["giant".to_owned()], bind("a")));
}

#[test]
fn room_goes_to_the_higher_priority_whichever_pass_runs_first() {
    let mut bench = Bench::with_nodes(&["a", "b"]);
    let urgent = merged(whole_node(), json!({"spec": {"priority": 10}}));
    bench.see("low", whole_node());
    ["u1", "u2", "u3"].iter().for_each(|name| bench.see(name, urgent.clone()));
    assert!(matches!(bench.decide("low"), Decision::NoFit { .. }));
    let Decision::Bind(node) = bench.decide("u1") else { panic!("it has no room") };
    bench.delete("u1");
    assert!(matches!(bench.decide("low"), Decision::NoFit { .. }));
    assert_eq!(bench.decide("u3"), bind(&node));
}

#[test]
fn a_pod_never_counts_twice() {
    let (mut bench, half) = (Bench::with_nodes(&["a"]), asking(json!({"cpu": "2"})));
    bench.place_named("pod", &half).unwrap();
    bench.see("pod", half.clone());
    assert_eq!(bench.decide("pod"), bind("a"));
    assert!(bench.planner.assume(&key("pod"), "pod", "a", bench.now));
    assert_eq!(bench.choices(&half), "a");
    bench.see_on("a", "pod", half.clone());
    assert!(!bench.planner.assume(&key("pod"), "pod", "a", bench.now));
    assert_eq!((bench.choices(&half), bench.choices(&asking(json!({"cpu": "2001m"})))), ("a".into(), "".into()));
}

#[test]
fn a_pod_that_was_deleted_unseen_holds_its_port_until_its_assumption_is_checked() {
    let port = json!({"spec": {"containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 8080}]}]}});
    let mut bench = Bench::with_nodes(&["a"]);
    bench.place_named("foo", &port).unwrap();
    bench.planner.assume(&key("foo"), "foo", "a", bench.now);
    bench.now = bench.now + Duration::from_secs(29);
    assert_eq!(bench.decide("foo"), Decision::Assumed(Duration::from_secs(1)));
    bench.place_named("bar", &port).unwrap_err();
    bench.now = bench.now + Duration::from_secs(1);
    assert_eq!(bench.decide("foo"), bind("a"));
    bench.planner.abandon(&key("foo"), "foo");
    assert_eq!((bench.woken(), bench.decide("bar")), (vec!["bar".to_owned()], bind("a")));
}

#[test]
fn a_reservation_follows_the_server_and_ends_with_the_pods_uid() {
    let mut bench = Bench::with_nodes(&["a"]);
    bench.place_named("pod", &whole_node()).unwrap();
    bench.node("b", json!({}));
    bench.planner.assume(&key("pod"), "pod", "b", bench.now);
    assert_eq!(bench.choices(&whole_node()), "a");
    bench.see("pod", merged(whole_node(), json!({"metadata": {"uid": "another"}})));
    assert_eq!((bench.decide("pod"), bench.choices(&whole_node())), (Decision::Nothing, "a b".into()));
}

#[test]
fn the_bind_rate_delays_a_pod_which_then_avoids_a_node_that_was_cordoned_meanwhile() {
    let mut bench = Bench { planner: Planner::new(Some(TokenBucket::new(0.02, 1))), ..Bench::new() };
    bench.node("a", json!({}));
    bench.place(&json!({})).unwrap();
    ["second", "third"].iter().for_each(|name| bench.see(name, json!({})));
    assert_eq!(bench.decide("second"), Decision::Throttled(Duration::from_secs(50)));
    assert_eq!(bench.decide("third"), Decision::Throttled(Duration::from_secs(100)));
    bench.now = bench.now + Duration::from_secs(50);
    assert_eq!(bench.decide("second"), bind("a"));
    bench.node("a", json!({"spec": {"unschedulable": true}}));
    assert!(matches!(bench.decide("third"), Decision::NoFit { .. }));
}
