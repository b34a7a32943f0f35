//! Keeps the API's picture of one pod current, away from the worker, which must not wait for the API.

use std::time::Duration;

use tokio::sync::watch;
use trimtab::{ApiError, ApiReason, Client, DeleteOptions, Object};
use trimtab_api::{Pod, PodStatus};

use super::{Order, Wish, status};
use crate::agent::context::{Retry, in_time};

/// How long the last status of a stopped pod may take to be written.
const LAST_WORD: Duration = Duration::from_secs(2);

/// Returns soon after the worker does.
pub(in crate::agent) async fn report(
    pods: Client<Pod>,
    mut orders: watch::Receiver<Order>,
    mut statuses: watch::Receiver<Option<PodStatus>>,
) {
    let mut worker = statuses.clone();
    tokio::select! {
        biased;
        () = async { while worker.changed().await.is_ok() {} } => {}
        () = keep_current(&pods, &mut orders, &mut statuses) => {}
    }
    let (order, status) = (orders.borrow().clone(), statuses.borrow().clone());
    if order.wish == Wish::Suspend {
        let _ = tokio::time::timeout(LAST_WORD, write(&pods, order, status)).await;
    }
}

async fn keep_current(
    pods: &Client<Pod>,
    orders: &mut watch::Receiver<Order>,
    statuses: &mut watch::Receiver<Option<PodStatus>>,
) {
    let mut retry = Retry::default();
    loop {
        let (order, status) = (orders.borrow_and_update().clone(), statuses.borrow_and_update().clone());
        let key = order.pod.key();
        if let Err(error) = in_time(write(pods, order, status)).await
            && !error.is(ApiReason::NotFound)
        {
            retry.after(&format!("report the status of the pod {key}"), error).await;
            continue;
        }
        retry.succeeded();
        let changed = tokio::select! {
            biased;
            changed = statuses.changed() => changed,
            changed = orders.changed() => changed,
        };
        if changed.is_err() {
            return;
        }
    }
}

/// A write that an older `shown_as` hides is made when the newer one arrives.
async fn write(pods: &Client<Pod>, order: Order, status: Option<PodStatus>) -> Result<(), ApiError> {
    let Some((pod, own)) = order.shown_as.zip(status) else { return Ok(()) };
    // A status that is refused must not hold up a deletion.
    let written = pods.update_status(&pod, |stored| status::merge(&own, &pod, stored)).await;
    let is_held_by_us = pod.metadata.deletion_grace_period_seconds != Some(0);
    if matches!(order.wish, Wish::Delete(_)) && own.phase.has_ended() && is_held_by_us {
        return pods.delete_with(&pod, DeleteOptions::at_once()).await;
    }
    written.map(drop)
}
