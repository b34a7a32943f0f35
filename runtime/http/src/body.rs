//! Reading a request within limits, and making answers.

use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::time::timeout;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

use super::Response;
use super::listener::SEND_TIME;

pub type Body = Either<Full<Bytes>, StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>>;

/// From a connection, or from a client in this process.
pub type RequestBody = Either<Incoming, Full<Bytes>>;

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

/// How long the rest of a refused body is read, since closing on unread bytes would reset the
/// answer away.
const DRAIN_TIME: Duration = Duration::from_millis(500);

pub fn answer(code: u16, media_type: &'static str, body: impl Into<Bytes>) -> Response {
    with_head(code, media_type, Either::Left(Full::new(body.into())))
}

/// An answer whose chunks are made only as fast as the client takes them.
pub fn stream_answer(
    media_type: &'static str,
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    with_head(
        200,
        media_type,
        Either::Right(StreamBody::new(
            chunks.map(|chunk| chunk.map(Frame::data)).boxed(),
        )),
    )
}

fn with_head(code: u16, media_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub async fn read_body(mut body: RequestBody, limit: usize) -> ApiResult<Bytes> {
    let read = timeout(SEND_TIME, read_up_to(&mut body, limit))
        .await
        .unwrap_or_else(|_| {
            Err(ApiError::new(
                ApiReason::BadRequest,
                format!("the request was not sent within {SEND_TIME:?}"),
            ))
        });
    if read.is_err() {
        let _ = timeout(DRAIN_TIME, async {
            while let Some(Ok(_)) = body.frame().await {}
        })
        .await;
    }
    read
}

async fn read_up_to(body: &mut RequestBody, limit: usize) -> ApiResult<Bytes> {
    let too_large = || {
        ApiError::new(
            ApiReason::TooLarge,
            format!("Request entity too large: limit is {limit} bytes"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut all = BytesMut::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| {
            ApiError::new(
                ApiReason::BadRequest,
                format!("the body broke off: {error}"),
            )
        })?;
        let Ok(data) = frame.into_data() else {
            continue;
        };
        if all.len() + data.len() > limit {
            return Err(too_large());
        }
        if all.is_empty() && body.is_end_stream() {
            return Ok(data);
        }
        all.extend_from_slice(&data);
    }
    Ok(all.freeze())
}
