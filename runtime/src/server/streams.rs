//! Subresources that stream, such as a pod's log.

use std::io;

use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio_util::io::{ReaderStream, StreamReader};

use super::access::{Evidence, authorize};
use super::query::Query;
use super::route::Target;
use super::{Api, Scope};
use crate::backend::{ApiResult, Backend};
use crate::http::{Response, TEXT, stream_answer};
use crate::resource::serving::StreamFn;
use crate::resource::{ByteStream, StreamRequest};

pub(super) async fn open(
    api: &Api,
    scope: &Scope,
    target: &Target,
    query: Query,
    body: Incoming,
    open: &StreamFn,
) -> ApiResult<Response> {
    let key = target.key();
    let document = match authorize(api, scope, target, Evidence::None).await? {
        Some(allowed) => allowed,
        None => api.registry.get(&target.served.kind, &key).await?,
    };
    let permit = api.admit_stream()?;
    let upload = (target.verb == "create")
        .then(|| Box::pin(StreamReader::new(body.into_data_stream().map_err(io::Error::other))) as ByteStream);
    let reader = open(StreamRequest { key, object: document.value()?, query: query.0, upload }).await?;
    let chunks = ReaderStream::new(reader).take_until(api.stopped());
    Ok(stream_answer(TEXT, chunks.inspect(move |_| _ = &permit)))
}
