//! Deletes old events.

use std::time::Duration;

use serde::Deserialize;
use trimtab_core::backend::{ApiResult, Document};
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Resource, Time};

use super::{delete_all, list};
use crate::client::Cluster;

const PERIOD: Duration = Duration::from_secs(60);
const LIFE: Duration = Duration::from_secs(3600);
/// Beyond this many, the oldest events get only the short life, so that heavy churn cannot fill the
/// store.
const PLENTY: usize = 20_000;
const SHORT_LIFE: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    metadata: Created,
    last_timestamp: Option<Time>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    creation_timestamp: Time,
}

pub(super) async fn expire(cluster: &Cluster) {
    loop {
        tokio::time::sleep(PERIOD).await;
        if let Err(error) = sweep(cluster).await {
            tracing::debug!("cannot expire events now: {error}");
        }
    }
}

async fn sweep(cluster: &Cluster) -> ApiResult<()> {
    let mut events = list(cluster, &Event::kind(), None, None).await?;
    events.sort_unstable_by_key(Document::revision);
    let (surplus, now) = (events.len().saturating_sub(PLENTY), Time::now());
    // They are in the order of their last writes, so the first that is young ends the search.
    let expired = events
        .into_iter()
        .enumerate()
        .take_while(|(position, event)| {
            let life = if *position < surplus {
                SHORT_LIFE
            } else {
                LIFE
            };
            event.decode().is_ok_and(|times: Times| {
                let created = times.metadata.creation_timestamp;
                now.since(
                    times
                        .last_timestamp
                        .filter(|last| *last <= now)
                        .map_or(created, |last| last.max(created)),
                ) >= life
            })
        });
    delete_all(cluster, expired.map(|(_, event)| event).collect()).await
}
