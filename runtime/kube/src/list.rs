//! Lists, in pages or as a stream.

use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use serde::Deserialize;
use serde_json::json;
use trimtab_core::backend;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Change, Filter, ListOptions, Page};
use trimtab_core::resource::Kind;
use trimtab_core::resource::json::{raw_field, raw_items};

use super::Kubernetes;
use super::endpoint::Endpoint;
use super::watch::{WatchDecoder, revision};

/// A list but for its items, which stay JSON text.
#[derive(Deserialize)]
struct List {
    metadata: ListMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: Option<String>,
}

impl Kubernetes {
    pub(super) async fn page(&self, kind: &Kind, options: ListOptions) -> ApiResult<Page> {
        let endpoint = self.endpoint(kind).await?;
        let limit = options
            .limit
            .map(|limit| limit.to_string())
            .unwrap_or_default();
        let call = endpoint.query(
            &options.filter,
            &[
                ("limit", &limit),
                ("continue", options.resume.as_deref().unwrap_or_default()),
            ],
        )?;
        let (_, body) = self
            .session
            .call(&call)
            .await
            .map_err(|error| self.forget_if_missing(kind, endpoint.explain(error)))?;
        let list: List = serde_json::from_slice(&body).map_err(|error| {
            ApiError::new(
                ApiReason::Internal,
                format!("the list of {kind} is malformed: {error}"),
            )
        })?;
        let document =
            |item| endpoint.document(typed(&endpoint, &body, item), options.filter.metadata_only);
        Ok(Page {
            items: raw_field(&body, "items")
                .into_iter()
                .flat_map(raw_items)
                .map(document)
                .collect::<ApiResult<_>>()?,
            revision: revision(&list.metadata.resource_version)?,
            resume: list.metadata.r#continue.filter(|token| !token.is_empty()),
        })
    }

    /// A streamed list spares the server its pages. Where it is refused, pages it is.
    pub(super) async fn stream_or_page<'a>(
        &'a self,
        kind: &'a Kind,
        filter: Filter,
    ) -> BoxStream<'a, ApiResult<Page>> {
        if self.streams_lists.load(Ordering::Relaxed) {
            match self.stream(kind, &filter).await {
                Ok(pages) => return pages,
                Err(error)
                    if matches!(
                        error.reason(),
                        ApiReason::BadRequest | ApiReason::Invalid | ApiReason::Internal
                    ) =>
                {
                    tracing::debug!("the server does not stream lists: {error}");
                    self.streams_lists.store(false, Ordering::Relaxed);
                }
                Err(_) => {}
            }
        }
        backend::paged(self, kind, filter)
    }

    async fn stream(
        &self,
        kind: &Kind,
        filter: &Filter,
    ) -> ApiResult<BoxStream<'static, ApiResult<Page>>> {
        let start = [
            ("sendInitialEvents", "true"),
            ("resourceVersionMatch", "NotOlderThan"),
        ];
        let mut events = WatchDecoder::open(
            self.session.clone(),
            self.endpoint(kind).await?,
            filter,
            &start,
        )
        .await?;
        let first = next_page(&mut events).await?;
        let rest = stream::try_unfold(events, |mut events| async move {
            Ok(if events.is_listed {
                None
            } else {
                Some((next_page(&mut events).await?, events))
            })
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }
}

async fn next_page(events: &mut WatchDecoder) -> ApiResult<Page> {
    let cut_short = || {
        ApiError::new(
            ApiReason::Unavailable,
            "the server ended a list before it was complete",
        )
    };
    let batch = events.next().await?.ok_or_else(cut_short)?;
    let listed = |change| match change {
        Change::Added(document) | Change::Modified(document) => Ok(document),
        Change::Deleted(_) => Err(ApiError::new(
            ApiReason::Expired,
            "an object was deleted inside a list",
        )),
    };
    let items = batch
        .changes
        .into_iter()
        .map(listed)
        .collect::<ApiResult<_>>()?;
    Ok(Page {
        items,
        revision: if events.is_listed { batch.revision } else { 0 },
        resume: None,
    })
}

/// The items of a built-in kind's list come without `apiVersion` and `kind`, and so start with
/// their metadata.
fn typed(endpoint: &Endpoint, list: &Bytes, item: &[u8]) -> Bytes {
    match str::from_utf8(item)
        .ok()
        .and_then(|item| item.strip_prefix('{'))
    {
        Some(fields) if endpoint.kind.spec().builtin && fields.starts_with("\"metadata\"") => {
            format!(
                r#"{{"apiVersion":{},"kind":{},{fields}"#,
                json!(endpoint.api_version()),
                json!(endpoint.kind.name())
            )
            .into()
        }
        _ => list.slice_ref(item),
    }
}
