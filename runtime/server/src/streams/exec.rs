//! `exec` on a WebSocket. The first byte of each message names its channel.

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use trimtab_core::backend::{ApiError, ApiReason};
use trimtab_core::resource::ExecChunk;

use super::upgrade::{Opener, Socket};
use crate::query::Query;

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
/// Its second byte is a channel that the client has closed.
const CLOSE: u8 = 255;

pub(super) fn message(channel: u8, data: &[u8]) -> Message {
    Message::binary([&[channel], data].concat())
}

/// client-go takes a close without a code for a failure.
pub(super) fn goodbye() -> Message {
    Message::Close(Some(CloseFrame {
        code: CloseCode::Normal,
        reason: "".into(),
    }))
}

pub(super) async fn serve(socket: Socket, opener: Opener, query: Query) {
    let [has_stdin, has_stdout, has_stderr] =
        ["stdin", "stdout", "stderr"].map(|name| query.flag(name));
    let ((mut sink, mut messages), (stdin, opened)) = (socket.split(), opener.open(query.0));
    let mut stdin = Some(stdin).filter(|_| has_stdin);
    let input = async {
        while let Some(Ok(message)) = messages.next().await {
            let Message::Binary(bytes) = message else {
                continue;
            };
            match (&bytes[..], &mut stdin) {
                // A command may stop reading and still go on.
                ([STDIN, data @ ..], Some(open)) => drop(open.write_all(data).await),
                ([CLOSE, STDIN], _) => stdin = None,
                _ => {}
            }
        }
    };
    let output = async {
        let status = match opened.await {
            Err(error) => trimtab_http::status::failure(&error),
            Ok(mut chunks) => loop {
                match ExecChunk::read(&mut chunks).await {
                    ExecChunk::Stdout(data) if has_stdout && !data.is_empty() => {
                        sink.send(message(STDOUT, &data)).await?
                    }
                    ExecChunk::Stderr(data) if has_stderr => {
                        sink.send(message(STDERR, &data)).await?
                    }
                    ExecChunk::Exit(code) => break exit_status(code),
                    ExecChunk::Failure(why) => {
                        break trimtab_http::status::failure(&ApiError::new(
                            ApiReason::Internal,
                            why,
                        ));
                    }
                    _ => {}
                }
            },
        };
        sink.send(message(STATUS, status.to_string().as_bytes()))
            .await?;
        sink.send(goodbye()).await
    };
    let mut input = std::pin::pin!(input);
    tokio::select! {
        biased;
        () = &mut input => {}
        // Closing on unread input would reset the status away.
        _ = output => drop(tokio::time::timeout(super::ports::LINGER, input).await),
    }
}

fn exit_status(code: i32) -> Value {
    if code == 0 {
        return json!({ "metadata": {}, "status": "Success" });
    }
    json!({
        "metadata": {},
        "status": "Failure",
        "message": format!("command terminated with non-zero exit code: {code}"),
        "reason": "NonZeroExitCode",
        "details": { "causes": [{ "reason": "ExitCode", "message": code.to_string() }] },
    })
}
