//! A pod's `log`, and its `exec` and `portforward` on a WebSocket, whose messages start with a channel.

use std::future::ready;
use std::io;

use bytes::Bytes;
use futures::stream::SplitSink;
use futures::{SinkExt, StreamExt, TryStreamExt};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http_body_util::BodyExt;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::io::{ReaderStream, StreamReader};
use trimtab_core::backend::ApiResult;
use trimtab_core::env;
use trimtab_core::resource::{ByteStream, ExecChunk, Kind, StreamRequest};

use super::Kubernetes;
use super::session::Call;

/// Only the newer one can tell a command that its input has ended.
const V5: &str = "v5.channel.k8s.io";
const V4: &str = "v4.channel.k8s.io";
const V5_OR_V4: &str = "v5.channel.k8s.io, v4.channel.k8s.io";
const CLOSE_STDIN: [u8; 2] = [255, 0];

type Sink = SplitSink<WebSocketStream<TokioIo<Upgraded>>, Message>;

impl Kubernetes {
    pub(super) async fn open_subresource(
        &self,
        kind: &Kind,
        subresource: &str,
        request: StreamRequest,
    ) -> ApiResult<ByteStream> {
        let target = self
            .endpoint(kind)
            .await?
            .object(&request.key)?
            .segment(subresource)?;
        let target = request
            .query
            .iter()
            .fold(target, |target, (name, value)| target.with_any(name, value));
        let websocket = match subresource {
            "exec" if request.upload.is_some() => Some(V5),
            "exec" => Some(V5_OR_V4),
            "portforward" => Some(V4),
            _ => None,
        };
        let call = Call {
            websocket,
            accept: "*/*",
            ..Call::get(target.finish())
        };
        let response = self
            .session
            .open(&call, true)
            .await
            .map_err(|error| error.about(kind, request.key.name()))?;
        if websocket.is_none() {
            return Ok(Box::pin(StreamReader::new(
                response.into_data_stream().map_err(io::Error::other),
            )));
        }
        let closes_input = response
            .headers()
            .get(SEC_WEBSOCKET_PROTOCOL)
            .is_some_and(|chosen| chosen == V5);
        let upgraded = hyper::upgrade::on(response)
            .await
            .map_err(|error| self.session.lost(false, error.into()))?;
        let (sink, messages) =
            WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Client, None)
                .await
                .split();
        let upload = request
            .upload
            .map(|upload| env::spawn(send(upload, sink, closes_input)));
        let (is_exec, mut greeted) = (subresource == "exec", [false; 2]);
        let read = move |message| {
            // It ends with the answer.
            let _ = &upload;
            ready(match message {
                Message::Binary(bytes) if is_exec => {
                    Ok(exec_chunk(&bytes).map(|chunk| chunk.encode().into()))
                }
                Message::Binary(bytes) => port_data(&bytes, &mut greeted),
                _ => Ok(None),
            })
        };
        // Kubernetes may drop the connection without a closing handshake.
        let messages = messages
            .take_while(|message| ready(message.is_ok()))
            .map_err(io::Error::other);
        Ok(Box::pin(StreamReader::new(messages.try_filter_map(read))))
    }
}

async fn send(upload: ByteStream, mut sink: Sink, closes_input: bool) -> Option<()> {
    let mut chunks = ReaderStream::new(upload);
    while let Some(Ok(data)) = chunks.next().await {
        sink.send(Message::binary([&[0], &data[..]].concat()))
            .await
            .ok()?;
    }
    closes_input.then_some(())?;
    sink.send(Message::binary(CLOSE_STDIN.to_vec())).await.ok()
}

fn exec_chunk(message: &[u8]) -> Option<ExecChunk> {
    match message {
        [] | [_] => None,
        [1, data @ ..] => Some(ExecChunk::Stdout(data.to_vec())),
        [2, data @ ..] => Some(ExecChunk::Stderr(data.to_vec())),
        [3, status @ ..] => {
            let status: Value = serde_json::from_slice(status).unwrap_or_default();
            let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
            let code = causes
                .find(|cause| cause["reason"] == "ExitCode")
                .and_then(|cause| cause["message"].as_str()?.parse().ok());
            let failure = || {
                ExecChunk::Failure(
                    status["message"]
                        .as_str()
                        .unwrap_or("the server gave no reason")
                        .to_owned(),
                )
            };
            Some(
                code.or((status["status"] == "Success").then_some(0))
                    .map_or_else(failure, ExecChunk::Exit),
            )
        }
        _ => None,
    }
}

/// The first message of each channel is only the port's number.
fn port_data(message: &Bytes, greeted: &mut [bool; 2]) -> io::Result<Option<Bytes>> {
    match &message[..] {
        [channel @ (0 | 1), ..]
            if !std::mem::replace(&mut greeted[usize::from(*channel)], true) =>
        {
            Ok(None)
        }
        [0, ..] => Ok(Some(message.slice(1..))),
        [1, why @ ..] if !why.is_empty() => Err(io::Error::other(String::from_utf8_lossy(why))),
        _ => Ok(None),
    }
}
