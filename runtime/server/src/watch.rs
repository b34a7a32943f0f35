//! Watches. A client pulls events from the registry's history at its own pace, so a slow one holds
//! up nobody.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};
use trimtab_core::backend::{
    ApiError, ApiReason, ApiResult, Batch, Change, Filter, ListOptions, Revision,
};
use trimtab_core::resource::ViolationKind;
use trimtab_http::{JSON, Response, stream_answer};
use trimtab_store::registry;
use trimtab_store::registry::Wake;

use super::access::{RequestContent, authorize};
use super::catalog::ApiResource;
use super::query::{Query, invalid_option};
use super::read::{CHUNK_BYTES, check_not_older};
use super::view::View;
use super::{Api, Call, status};

const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// A watch without a time-out ends after this, so that one whose client has vanished does not stay
/// for ever.
const DEFAULT_SECONDS: u64 = 3600;

pub(super) async fn open(api: &Arc<Api>, call: Call) -> ApiResult<Response> {
    let Call {
        caller,
        target,
        query,
        view,
        as_of,
        ..
    } = call;
    let mut filter = query.filter(&target)?;
    authorize(
        api,
        &caller.scope,
        &target,
        RequestContent::Selected(&filter),
    )
    .await?;
    let seconds = query
        .number("timeoutSeconds")?
        .filter(|seconds| *seconds > 0)
        .unwrap_or(DEFAULT_SECONDS);
    let permit = api.admit_stream()?;
    let Batch {
        changes: initial,
        revision,
    } = beginning(api, &target.served, &query, &filter, as_of).await?;
    let bookmarks = query.flag("allowWatchBookmarks");
    let converted = registry::take_converted_fields(&target.served.kind, &mut filter);
    let watch = Watch {
        converted,
        changes: Some(
            api.registry
                .clone()
                .start_watch(
                    target.served.kind.clone(),
                    filter,
                    revision,
                    Wake::IfSelected,
                )
                .await,
        ),
        api: api.clone(),
        served: target.served,
        view,
        pending: initial.into(),
        revision,
        owes_initial_bookmark: bookmarks && query.flag("sendInitialEvents"),
        bookmarks: bookmarks.then(bookmark_timer),
        _permit: permit,
    };
    let chunks = futures::stream::unfold(watch, |mut watch| async {
        Some((Ok(watch.next_chunk().await?), watch))
    });
    Ok(stream_answer(
        JSON,
        chunks
            .take_until(sleep(Duration::from_secs(seconds)))
            .take_until(api.stopped()),
    ))
}

fn bookmark_timer() -> Interval {
    let mut timer = interval_at(Instant::now() + BOOKMARK_INTERVAL, BOOKMARK_INTERVAL);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}

/// The events that stand for what exists, if they are wanted, and the revision after which changes
/// follow.
async fn beginning(
    api: &Api,
    served: &ApiResource,
    query: &Query,
    filter: &Filter,
    as_of: Option<Revision>,
) -> ApiResult<Batch> {
    let (asked, revision) = (query.switch("sendInitialEvents"), query.revision()?);
    let problem = match (asked, query.text("resourceVersionMatch")) {
        (None, None) | (Some(_), Some("NotOlderThan")) => None,
        (None, Some(_)) => Some("a watch takes it only with sendInitialEvents"),
        (Some(_), _) => {
            Some("sendInitialEvents requires setting resourceVersionMatch to NotOlderThan")
        }
    };
    if let Some(problem) = problem {
        return Err(invalid_option(
            ViolationKind::Forbidden,
            "resourceVersionMatch",
            problem,
        ));
    }
    let initial = asked.unwrap_or(revision.is_none());
    if let (false, Some(revision)) = (initial, revision) {
        return Ok(Batch {
            changes: Vec::new(),
            revision,
        });
    }
    let options = ListOptions {
        filter: filter.clone(),
        limit: (!initial).then_some(1),
        resume: None,
    };
    let page = api
        .registry
        .list_as_of(&served.kind, options, as_of)
        .await?;
    check_not_older(page.revision, revision)?;
    let changes = page
        .items
        .into_iter()
        .filter(|_| initial)
        .map(Change::Added)
        .collect();
    Ok(Batch {
        changes,
        revision: page.revision,
    })
}

struct Watch {
    api: Arc<Api>,
    served: Arc<ApiResource>,
    view: View,
    /// What selects objects once a webhook has converted them.
    converted: Filter,
    /// `None` once an error has been sent.
    changes: Option<ApiResult<registry::Watch>>,
    pending: VecDeque<Change>,
    /// How far the client has come once nothing is pending.
    revision: Revision,
    owes_initial_bookmark: bool,
    bookmarks: Option<Interval>,
    _permit: OwnedSemaphorePermit,
}

impl Watch {
    /// Whole events, so that wherever the stream is ended, it ends between two.
    async fn next_chunk(&mut self) -> Option<Bytes> {
        while self.pending.is_empty() {
            if std::mem::take(&mut self.owes_initial_bookmark) {
                return Some(self.bookmark(true));
            }
            let (changes, bookmarks) = match self.changes.as_mut()? {
                Ok(changes) => (changes, self.bookmarks.as_mut()),
                Err(error) => {
                    let error = error.clone();
                    return Some(self.fail(Vec::new(), &error));
                }
            };
            tokio::select! {
                biased;
                Some(_) = async { Some(bookmarks?.tick().await) } => {
                    self.revision = changes.progress();
                    return Some(self.bookmark(false));
                }
                batch = changes.next() => {
                    let batch = batch?;
                    match self.api.registry.changes_seen_as(batch.changes, &self.served.kind, &self.converted).await {
                        Ok(changes) => (self.pending, self.revision) = (changes.into(), batch.revision),
                        Err(error) => return Some(self.fail(Vec::new(), &error)),
                    }
                }
            }
        }
        Some(self.encode_pending())
    }

    fn encode_pending(&mut self) -> Bytes {
        let mut chunk = Vec::new();
        while let Some(change) = (chunk.len() < CHUNK_BYTES)
            .then(|| self.pending.pop_front())
            .flatten()
        {
            let (name, document) = match &change {
                Change::Added(document) => ("ADDED", document),
                Change::Modified(document) => ("MODIFIED", document),
                Change::Deleted(document) => ("DELETED", document),
            };
            match self.api.encodings.object(self.view, &self.served, document) {
                Ok(object) => push_event(&mut chunk, name, &object),
                Err(error) => return self.fail(chunk, &error),
            }
        }
        chunk.into()
    }

    fn bookmark(&self, ends_initial_events: bool) -> Bytes {
        let mut chunk = Vec::new();
        push_event(
            &mut chunk,
            "BOOKMARK",
            self.view
                .bookmark(&self.served, self.revision, ends_initial_events)
                .as_bytes(),
        );
        chunk.into()
    }

    fn fail(&mut self, mut chunk: Vec<u8>, error: &ApiError) -> Bytes {
        (self.changes, self.pending, self.owes_initial_bookmark) = (None, VecDeque::new(), false);
        chunk.extend(error_event(error, Some(&self.served)));
        chunk.into()
    }
}

pub(super) fn error_event(error: &ApiError, served: Option<&ApiResource>) -> Bytes {
    let mut chunk = Vec::new();
    push_event(
        &mut chunk,
        "ERROR",
        status::describe(error, served).to_string().as_bytes(),
    );
    chunk.into()
}

/// What ends a watch that has fallen too far behind.
pub fn expiry_event() -> Bytes {
    error_event(
        &ApiError::new(ApiReason::Expired, "too old resource version"),
        None,
    )
}

fn push_event(chunk: &mut Vec<u8>, name: &str, object: &[u8]) {
    let pieces = [
        br#"{"type":""#,
        name.as_bytes(),
        br#"","object":"#,
        object,
        b"}\n",
    ];
    chunk.reserve(pieces.iter().map(|piece| piece.len()).sum());
    pieces
        .iter()
        .for_each(|piece| chunk.extend_from_slice(piece));
}
