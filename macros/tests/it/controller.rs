//! What the attributes of a controller come to.

use std::time::Duration;

use trimtab::__private::{ControllerSpec, RetryPolicy};
use trimtab::Attempts;
use trimtab::kinds::{Lease, Namespace};
use trimtab::prelude::*;

const FINALIZER: &str = "example.com/keep";

/// Keeps things.
#[derive(Controller)]
#[controller(resource = Namespace, finalizer = FINALIZER, retry(within = "1h30m"), resync = "2m", timeout = "10s")]
#[controller(
    backoff(min = "1s", max = "1m"),
    rate(per_second = 0.5, burst = 3),
    workers = 2
)]
#[controller(labels = "a=b", fields = "metadata.name!=c", only = |it| it.name() != "d", priority = |_| 1)]
#[expect(dead_code, reason = "only its spec is read")]
struct DNSKeeper<T: Clone + Send + Sync + 'static> {
    #[controller(labels = "e", wakes = |lease: &Lease, _: &Cache<Namespace>| [Key::cluster(lease.namespace())])]
    cache: Cache<Lease>,
    #[controller(verbs(create), subresources(status))]
    client: Client<Lease>,
    #[controller(component = "keeper")]
    events: Recorder,
    #[controller(given)]
    given: T,
    #[controller(default = "text")]
    text: String,
    #[controller(default)]
    count: u8,
}

fn twice(_: &Namespace, _: &Error, attempts: &Attempts) -> bool {
    attempts.retries < 2
}

#[derive(Controller)]
#[controller(resource = Namespace, name = "plain", retry(policy = twice))]
struct Unit;

#[derive(Controller)]
#[controller(resource = Namespace, retry(never))]
struct Once;

#[test]
fn attributes_fill_the_spec() {
    let ControllerSpec {
        name,
        description,
        finalizer,
        retry,
        pacing,
        resync,
        timeout,
        workers,
        labels,
        fields,
        ..
    } = DNSKeeper::<u8>::spec();
    let seconds = Duration::from_secs;
    assert_eq!(
        (name, description, finalizer, workers),
        ("dns-keeper", "Keeps things.", Some(FINALIZER), 2)
    );
    assert_eq!(
        (labels, fields, resync, timeout),
        ("a=b", "metadata.name!=c", Some(seconds(120)), seconds(10))
    );
    assert_eq!(
        (
            pacing.min_backoff,
            pacing.max_backoff,
            pacing.per_second,
            pacing.burst
        ),
        (seconds(1), seconds(60), 0.5, 3)
    );
    assert!(matches!(retry, RetryPolicy::Within(window) if window == seconds(5400)));
    assert!(matches!(
        (Unit::spec().name, Unit::spec().retry),
        ("plain", RetryPolicy::Function("twice"))
    ));
    assert!(matches!(Once::spec().retry, RetryPolicy::Limit(0)));
}

#[test]
fn fields_ask_for_their_rules() {
    let access = DNSKeeper::<u8>::spec().field_access;
    let rules: Vec<_> = access
        .iter()
        .map(|rule| (rule.subresource, rule.verbs.join(" ")))
        .collect();
    assert_eq!(
        rules,
        [
            (None, "get list watch".into()),
            (None, "create get".into()),
            (Some("status"), "patch update".into())
        ]
    );
}
