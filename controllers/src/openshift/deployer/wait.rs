//! Waiting for objects, and for a control plane that is down.

use std::time::Duration;

use futures::StreamExt;
use trimtab::prelude::*;
use trimtab::{ApiError, ApiReason, WatchEvent};

const PAUSE: Duration = Duration::from_secs(1);
/// With the pause, long enough for a restart of the API server.
const TRIES: u32 = 120;

/// Repeats a request while its error is transient.
pub(super) async fn with_retries<T, F>(mut request: impl FnMut() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    use ApiReason::{Conflict, Expired, Internal, OutcomeUnknown, TooManyRequests, Unavailable};
    for _ in 1..TRIES {
        match request().await {
            Err(error)
                if matches!(
                    error.reason(),
                    Conflict | Expired | Internal | OutcomeUnknown | TooManyRequests | Unavailable
                ) => {}
            answer => return answer,
        }
        tokio::time::sleep(PAUSE).await;
    }
    request().await
}

/// Watches one object until it meets a condition. It is an error if the object is or gets deleted.
pub(super) async fn until<K: Resource>(
    client: &Client<K>,
    key: &Key,
    holds: impl Fn(&K) -> bool,
) -> Result<K> {
    let query = || {
        Query::all()
            .namespace(key.namespace())
            .fields(format!("metadata.name={}", key.name()))
    };
    let gone = || Error::new(format!("{} {key} was deleted", K::kind().name()));
    loop {
        let mut list = with_retries(|| client.list(query())).await?;
        let object = list.items.pop().ok_or_else(gone)?;
        if holds(&object) {
            return Ok(object);
        }
        let mut changes = client.watch(query(), &list.resource_version)?;
        while let Some(Ok(change)) = changes.next().await {
            match change {
                WatchEvent::Added(object) | WatchEvent::Modified(object) if holds(&object) => {
                    return Ok(object);
                }
                WatchEvent::Deleted(_) => return Err(gone()),
                _ => {}
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
