//! Keeps the API's picture of one pod current, away from the worker, which must not wait for the
//! API.

use std::time::Duration;

use tokio::sync::watch;
use trimtab::{ApiError, ApiReason, Client, DeleteOptions, Object};
use trimtab_api::{Pod, PodStatus};

use super::{DesiredState, PodUpdate, status};
use crate::agent::context::{Retry, with_api_timeout};

/// How long the last status of a stopped pod may take to be written.
const FINAL_STATUS_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns soon after the worker does.
pub(in crate::agent) async fn report(
    pods: Client<Pod>,
    mut updates: watch::Receiver<PodUpdate>,
    mut statuses: watch::Receiver<Option<PodStatus>>,
) {
    let mut worker = statuses.clone();
    tokio::select! {
        biased;
        () = async { while worker.changed().await.is_ok() {} } => {}
        () = keep_current(&pods, &mut updates, &mut statuses) => {}
    }
    let (update, status) = (updates.borrow().clone(), statuses.borrow().clone());
    if update.desired == DesiredState::Suspend {
        let _ = tokio::time::timeout(FINAL_STATUS_TIMEOUT, write(&pods, update, status)).await;
    }
}

async fn keep_current(
    pods: &Client<Pod>,
    updates: &mut watch::Receiver<PodUpdate>,
    statuses: &mut watch::Receiver<Option<PodStatus>>,
) {
    let mut retry = Retry::default();
    loop {
        let (update, status) = (
            updates.borrow_and_update().clone(),
            statuses.borrow_and_update().clone(),
        );
        let key = update.pod.key();
        if let Err(error) = with_api_timeout(write(pods, update, status)).await
            && !error.is(ApiReason::NotFound)
        {
            retry
                .after(&format!("report the status of the pod {key}"), error)
                .await;
            continue;
        }
        retry.succeeded();
        let changed = tokio::select! {
            biased;
            changed = statuses.changed() => changed,
            changed = updates.changed() => changed,
        };
        if changed.is_err() {
            return;
        }
    }
}

/// A write that an older `api_pod` hides is made when the newer one arrives.
async fn write(
    pods: &Client<Pod>,
    update: PodUpdate,
    status: Option<PodStatus>,
) -> Result<(), ApiError> {
    let Some((pod, own)) = update.api_pod.zip(status) else {
        return Ok(());
    };
    // A status that is refused must not hold up a deletion.
    let written = pods
        .update_status(&pod, |stored| status::merge(&own, &pod, stored))
        .await;
    let is_held_by_us = pod.metadata.deletion_grace_period_seconds != Some(0);
    if matches!(update.desired, DesiredState::Delete(_)) && own.phase.has_ended() && is_held_by_us {
        crate::workloads::termination::linger(&pod).await;
        return pods.delete_with(&pod, DeleteOptions::at_once()).await;
    }
    written.map(drop)
}
