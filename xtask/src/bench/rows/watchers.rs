//! How long a write takes to reach each of many watchers.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::timeout;

use super::{Round, Samples};
use crate::bench::api::{Api, Fallible, ensure};
use crate::bench::report::{Sample, Target, quantile};
use crate::bench::stream::Lines;
use crate::bench::systems::{self, Trimtab};

const WATCHERS: usize = 1000;
const WRITES: u32 = 300;
const PERIOD: Duration = Duration::from_millis(50);
const TIMEOUT: Duration = Duration::from_secs(60);
const SECRETS: &str = "/api/v1/namespaces/load/secrets";

pub(super) fn delivery(round: &Round<'_>) -> Samples {
    let trimtab = Trimtab::start(round.programs, &[])?;
    let ours = measure(&trimtab.api()?, trimtab.process.id())?;
    drop(trimtab);
    let cluster = systems::kubernetes(0)?;
    let theirs = measure(
        &Api::connect(&cluster.kubeconfig())?,
        cluster.api_server.id(),
    )?;
    Ok(vec![
        Sample::beside(
            "1,000 watchers, 20 writes/s: p99 delivery, ms",
            ours.p99_milliseconds,
            theirs.p99_milliseconds,
            Target::None,
        ),
        Sample::beside(
            "The same: the server's CPU time for a delivery, µs",
            ours.cpu_microseconds,
            theirs.cpu_microseconds,
            Target::AtMost(0.5),
        ),
    ])
}

struct WatchMeasurement {
    /// From the moment at which a write is sent.
    p99_milliseconds: f64,
    cpu_microseconds: f64,
}

/// The watchers are tasks: switching between a thousand threads would take the server's cores.
fn measure(api: &Api, server: u32) -> Fallible<WatchMeasurement> {
    api.create_namespace("load")?;
    let target = format!(
        "{SECRETS}?watch=true&resourceVersion={}",
        api.version(SECRETS)?
    );
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut watchers = Vec::new();
        for _ in 0..WATCHERS {
            watchers.push(tokio::spawn(arrivals(Lines::get(api, &target).await?)));
        }
        let (api, cpu_before) = (api.clone(), systems::cpu_seconds(server)?);
        let sent = tokio::task::spawn_blocking(move || write_steadily(&api)).await??;
        let (cpu_seconds, mut delays) = (systems::cpu_seconds(server)? - cpu_before, Vec::new());
        for watcher in watchers {
            let arrivals = timeout(TIMEOUT, watcher).await???;
            delays.extend(
                arrivals
                    .iter()
                    .zip(&sent)
                    .map(|(arrived, sent)| (*arrived - *sent).as_secs_f64() * 1000.0),
            );
        }
        let cpu_microseconds = cpu_seconds * 1e6 / delays.len() as f64;
        Ok(WatchMeasurement {
            p99_milliseconds: quantile(delays, 0.99),
            cpu_microseconds,
        })
    })
}

async fn arrivals(mut watch: Lines) -> Fallible<Vec<Instant>> {
    let mut arrivals = Vec::new();
    for number in 0..WRITES {
        let event = watch.next().await?;
        arrivals.push(Instant::now());
        ensure(event.contains(&format!("\"secret-{number}\"")), || {
            format!("event {number} is {event}")
        })?;
    }
    // Closing it now would cost the server time while others still wait for the last event.
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok(arrivals)
}

/// When each write was sent.
fn write_steadily(api: &Api) -> Fallible<Vec<Instant>> {
    let start = Instant::now() + Duration::from_secs(1);
    let write = |number: u32| {
        std::thread::sleep((start + PERIOD * number).saturating_duration_since(Instant::now()));
        let (metadata, sent) = (
            json!({ "name": format!("secret-{number}") }),
            Instant::now(),
        );
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": { "x": "A".repeat(1000) } });
        api.call("POST", SECRETS, Some(&secret)).map(|_| sent)
    };
    (0..WRITES).map(write).collect()
}
