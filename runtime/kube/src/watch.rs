//! The events of a watch, one JSON object a line.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use http_body_util::BodyExt;
use hyper::body::{Frame, Incoming};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Batch, Change, Filter, Revision};

use super::endpoint::Endpoint;
use super::session::Session;
use super::status;

/// The server sends a bookmark about once a minute, so a watch that is silent for longer may have
/// stalled.
const SILENCE: Duration = Duration::from_secs(90);
const BATCH: usize = 256;
const END_OF_LIST: &str = "k8s.io/initial-events-end";

pub(super) struct WatchDecoder {
    session: Arc<Session>,
    endpoint: Endpoint,
    metadata_only: bool,
    body: Incoming,
    lines: Lines,
    /// How the stream ended, once the events before that have been handed over.
    end: Option<ApiResult<()>>,
    /// Whether the bookmark that ends a streamed list has come. Nothing after it is read.
    pub(super) is_listed: bool,
}

impl WatchDecoder {
    pub(super) async fn open(
        session: Arc<Session>,
        endpoint: Endpoint,
        filter: &Filter,
        start: &[(&str, &str)],
    ) -> ApiResult<Self> {
        // Spread out, so that the watches of many clients do not all end together.
        let seconds = (300 + trimtab_core::random() % 300).to_string();
        let parameters = [
            &[
                ("watch", "true"),
                ("allowWatchBookmarks", "true"),
                ("timeoutSeconds", &seconds),
            ],
            start,
        ]
        .concat();
        let response = session
            .open(&endpoint.query(filter, &parameters)?, true)
            .await;
        let body = response
            .map_err(|error| endpoint.explain(error))?
            .into_body();
        Ok(Self {
            session,
            endpoint,
            metadata_only: filter.metadata_only,
            body,
            lines: Lines::default(),
            end: None,
            is_listed: false,
        })
    }

    /// Waits for an event, and takes those with it that have already arrived. `None` means: watch
    /// again.
    pub(super) async fn next(&mut self) -> ApiResult<Option<Batch>> {
        let mut batch = Batch {
            changes: Vec::new(),
            revision: 0,
        };
        while self.end.is_none() && batch.changes.len() < BATCH {
            if let Some(line) = self.lines.next() {
                match self.take_event(&line, &mut batch) {
                    Ok(()) if !self.is_listed => {}
                    ended => self.end = Some(ended),
                }
            } else if batch.revision == 0 {
                let frame = timeout(SILENCE, self.body.frame())
                    .await
                    .unwrap_or_default();
                self.take_frame(frame);
            } else if let Some(frame) = self.body.frame().now_or_never() {
                self.take_frame(frame);
            } else {
                break;
            }
        }
        match &self.end {
            Some(end) if batch.revision == 0 => end.clone().map(|()| None),
            _ => Ok(Some(batch)),
        }
    }

    fn take_frame(&mut self, frame: Option<Result<Frame<Bytes>, hyper::Error>>) {
        match frame {
            Some(Ok(frame)) => self.lines.push(&frame.into_data().unwrap_or_default()),
            Some(Err(error)) => self.end = Some(Err(self.session.lost(false, error.into()))),
            None => self.end = Some(Ok(())),
        }
    }

    fn take_event(&mut self, line: &Bytes, batch: &mut Batch) -> ApiResult<()> {
        let (event_type, object) = split(line)?;
        let change = match event_type {
            "ADDED" => Change::Added,
            "MODIFIED" => Change::Modified,
            "DELETED" => Change::Deleted,
            "BOOKMARK" => {
                let metadata =
                    &serde_json::from_slice::<Value>(object).map_err(malformed)?["metadata"];
                batch.revision =
                    revision(metadata["resourceVersion"].as_str().unwrap_or_default())?;
                self.is_listed = metadata["annotations"][END_OF_LIST] == "true";
                return Ok(());
            }
            "ERROR" => return Err(status::from_event(object)),
            other => return Err(malformed(format!("its type is {other:?}"))),
        };
        let document = self
            .endpoint
            .document(line.slice_ref(object), self.metadata_only)?;
        batch.revision = batch.revision.max(document.revision());
        batch.changes.push(change(document));
        Ok(())
    }
}

pub(super) fn revision(text: &str) -> ApiResult<Revision> {
    let why = || {
        format!(
            "the server's resourceVersion {text:?} is not a number, so changes cannot be put in order"
        )
    };
    text.parse()
        .map_err(|_| ApiError::new(ApiReason::Internal, why()))
}

fn malformed(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(
        ApiReason::Internal,
        format!("an event of the watch is malformed: {cause}"),
    )
}

/// An event's type and object. In the form that Kubernetes writes, the object need not be scanned
/// to find its end.
fn split(line: &[u8]) -> ApiResult<(&str, &[u8])> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
    }
    let usual = || {
        let rest = line.strip_prefix(br#"{"type":""#)?;
        let (event_type, rest) = rest.split_at(rest.iter().position(|byte| *byte == b'"')?);
        Some((
            str::from_utf8(event_type).ok()?,
            rest.strip_prefix(br#"","object":"#)?.strip_suffix(b"}\n")?,
        ))
    };
    usual().map_or_else(
        || {
            let event: Event<'_> = serde_json::from_slice(line).map_err(malformed)?;
            Ok((
                event.r#type,
                trimtab_core::resource::json::raw_field(line, "object")
                    .ok_or_else(|| malformed("it has no object"))?,
            ))
        },
        Ok,
    )
}

/// Bytes that arrive in any pieces, as whole lines.
#[derive(Default)]
struct Lines {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
}

impl Lines {
    fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    fn next(&mut self) -> Option<Bytes> {
        while let Some(position) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
            let line = self
                .buffer
                .split_to(std::mem::take(&mut self.searched) + position + 1)
                .freeze();
            if !line.trim_ascii().is_empty() {
                return Some(line);
            }
        }
        self.searched = self.buffer.len();
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_found_however_they_are_cut_and_spelled() {
        let stream = b"{\"type\":\"ADDED\",\"object\":{\"a\":1}}\n\n{\"object\": {\"b\":2}, \"type\": \"DELETED\"}\r\n{\"type\":\"MOD";
        for size in 1..stream.len() {
            let (mut lines, mut events) = (Lines::default(), Vec::new());
            for piece in stream.chunks(size) {
                lines.push(piece);
                while let Some(line) = lines.next() {
                    let (event_type, object) = split(&line).unwrap();
                    events.push(format!("{event_type} {}", String::from_utf8_lossy(object)));
                }
            }
            assert_eq!(
                events,
                [r#"ADDED {"a":1}"#, r#"DELETED {"b":2}"#],
                "in pieces of {size}"
            );
        }
    }
}
