//! List and watch.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep};

use super::informer::{Informer, Item, Synced};
use crate::backend::{ApiError, ApiReason, ApiResult};

const PAUSE: Duration = Duration::from_secs(1);

enum Step {
    List,
    Watch,
}

pub(super) async fn run<T: Item>(informer: Arc<Informer<T>>) {
    let mut step = Step::List;
    loop {
        let next = match step {
            Step::List => list(&informer).await.map_err(|error| (error, Step::List)),
            Step::Watch => watch(&informer).await,
        };
        step = match next {
            Ok(next) => next,
            Err((error, next)) => {
                let trouble = format!("cannot read {}: {error}", informer.kind);
                if error.is(ApiReason::Expired) || informer.trouble().as_ref() == Some(&trouble) {
                    tracing::debug!("{trouble}");
                } else {
                    tracing::warn!("{trouble}; trying again each second");
                }
                informer.set_trouble(Some(trouble));
                sleep(PAUSE).await;
                next
            }
        };
    }
}

async fn list<T: Item>(informer: &Informer<T>) -> ApiResult<Step> {
    let ticket = informer.begin_list();
    let mut pages = informer.cluster.backend().snapshot(&informer.kind, informer.filter.clone());
    let mut revision = 0;
    while let Some(page) = pages.next().await.transpose()? {
        // A process that wins its Lease at once doubts its very first list, and must not pay for two.
        if informer.is_doubted_since(ticket) {
            return Ok(Step::List);
        }
        revision = page.revision;
        if (1..informer.revision()).contains(&revision) {
            let advice = "if it was restored from a backup, restart this program";
            let message =
                format!("the server is at version {revision}, but {} was seen already; {advice}", informer.revision());
            return Err(ApiError::new(ApiReason::Unavailable, message));
        }
        informer.take_page(ticket, &page.items);
        if page.resume.is_some() {
            tokio::task::yield_now().await;
        }
    }
    informer.end_list(ticket, revision);
    informer.set_trouble(None);
    Ok(Step::Watch)
}

/// Follows one connection, and says what comes after it.
async fn watch<T: Item>(informer: &Informer<T>) -> Result<Step, (ApiError, Step)> {
    let mut batches = informer.cluster.backend().watch(&informer.kind, informer.filter.clone(), informer.revision());
    let (opened, mut heard) = (Instant::now(), false);
    while informer.is_listed() {
        let batch = tokio::select! {
            biased;
            () = informer.doubted.notified() => continue,
            batch = batches.next() => batch,
        };
        match batch {
            Some(Ok(batch)) => {
                if !std::mem::replace(&mut heard, true) {
                    informer.set_trouble(None);
                }
                informer.take_batch(&batch);
                tokio::task::consume_budget().await;
            }
            // The server was not reached, so the position still holds.
            Some(Err(error)) if is_unreachable(&error) => return Err((error, Step::Watch)),
            Some(Err(error)) => return Err((error, Step::List)),
            None if heard || opened.elapsed() >= PAUSE => return Ok(Step::Watch),
            None => return Err((ApiError::new(ApiReason::Expired, "the watch closed at once"), Step::List)),
        }
    }
    Ok(Step::List)
}

fn is_unreachable(error: &ApiError) -> bool {
    matches!(error.reason(), ApiReason::Unavailable | ApiReason::TooManyRequests | ApiReason::OutcomeUnknown)
}
