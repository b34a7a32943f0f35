//! Subresources that stream, such as a pod's log.

mod exec;
mod ports;
mod spdy;
mod upgrade;

use std::io;

use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use tokio_util::io::{ReaderStream, StreamReader};
use trimtab_core::backend::{ApiResult, Backend, Document};
use trimtab_core::resource::serving::StreamFn;
use trimtab_core::resource::{ByteStream, StreamRequest};
use trimtab_http::RequestBody;
use trimtab_http::{Response, TEXT, stream_answer};

pub(super) use self::upgrade::upgrade;
use super::access::{RequestContent, authorize};
use super::query::Query;
use super::target::Target;
use super::{Api, Scope};

/// Whether it is a subresource that goes both ways, on an upgraded connection.
pub(super) fn is_interactive(target: &Target) -> bool {
    target.served.kind.id() == "pods" && matches!(target.subresource, Some("exec" | "portforward"))
}

async fn allowed_object(api: &Api, scope: &Scope, target: &Target) -> ApiResult<Document> {
    match authorize(api, scope, target, RequestContent::None).await? {
        Some(allowed) => Ok(allowed),
        None => api.registry.get(&target.served.kind, &target.key()).await,
    }
}

pub(super) async fn open(
    api: &Api,
    scope: &Scope,
    target: &Target,
    query: Query,
    body: RequestBody,
    open: &StreamFn,
) -> ApiResult<Response> {
    let (key, document) = (target.key(), allowed_object(api, scope, target).await?);
    let permit = api.admit_stream()?;
    let upload = (target.verb == "create").then(|| {
        Box::pin(StreamReader::new(
            body.into_data_stream().map_err(io::Error::other),
        )) as ByteStream
    });
    let reader = open(StreamRequest::new(key, document.value()?, query.0, upload)).await?;
    let chunks = ReaderStream::new(reader).take_until(api.stopped());
    Ok(stream_answer(TEXT, chunks.inspect(move |_| _ = &permit)))
}
