//! How long a write takes to reach each of many watchers.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Round, Samples};
use crate::bench::api::{Api, Fallible, ensure};
use crate::bench::report::{Sample, Target, quantile};
use crate::bench::systems::{self, Trimtab};

const WATCHERS: usize = 1000;
const WRITES: u32 = 300;
const PERIOD: Duration = Duration::from_millis(50);
const SECRETS: &str = "/api/v1/namespaces/load/secrets";

pub(super) fn delivery(round: &Round<'_>) -> Samples {
    let ours = slowest_percent(&Trimtab::start(round.programs, &[])?.api()?)?;
    let theirs = slowest_percent(&Api::connect(&systems::kubernetes(0)?.kubeconfig())?)?;
    Ok(vec![Sample::beside("1,000 watchers, 20 writes/s: p99 delivery, ms", ours, theirs, Target::AtMost(0.2))])
}

/// From the moment at which a write is sent.
fn slowest_percent(api: &Api) -> Fallible<f64> {
    api.create_namespace("load")?;
    let listen = |_| {
        let mut watch = api.watch(SECRETS, "", "application/json")?;
        let mut arrival = move |number| {
            let event = watch.next()?;
            let arrived = Instant::now();
            ensure(event.contains(&format!("\"secret-{number}\"")), || format!("event {number} is {event}"))?;
            Ok(arrived)
        };
        Ok(std::thread::spawn(move || (0..WRITES).map(&mut arrival).collect::<Fallible<Vec<_>>>()))
    };
    let watchers = (0..WATCHERS).map(listen).collect::<Fallible<Vec<_>>>()?;
    let start = Instant::now() + Duration::from_secs(1);
    let write = |number: u32| {
        std::thread::sleep((start + PERIOD * number).saturating_duration_since(Instant::now()));
        let (metadata, sent) = (json!({ "name": format!("secret-{number}") }), Instant::now());
        let secret =
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": { "x": "A".repeat(1000) } });
        api.call("POST", SECRETS, Some(&secret)).map(|_| sent)
    };
    let sent = (0..WRITES).map(write).collect::<Fallible<Vec<_>>>()?;
    let mut delays = Vec::new();
    for watcher in watchers {
        let arrivals = watcher.join().map_err(|_| "a thread panicked")??;
        delays.extend(
            arrivals.iter().zip(&sent).map(|(arrived, sent)| arrived.duration_since(*sent).as_secs_f64() * 1000.0),
        );
    }
    Ok(quantile(delays, 0.99))
}
