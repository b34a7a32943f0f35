//! `portforward` on a WebSocket: two channels for each port, or SPDY in a tunnel.

use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::ByteStream;

use super::exec::{goodbye, message};
use super::spdy;
use super::upgrade::{BUFFER_BYTES, Opener, Socket};
use crate::query::Query;

/// How long a client has to answer a close.
pub(super) const LINGER: Duration = Duration::from_secs(2);
/// A channel's number is one byte.
const MOST_PORTS: usize = 127;

pub(super) fn connect(
    opener: &Opener,
    port: &str,
) -> (DuplexStream, BoxFuture<'static, ApiResult<ByteStream>>) {
    opener.open(vec![("ports".to_owned(), port.to_owned())])
}

/// Sends all that a pod answers, and gives the reason if it could not be reached.
pub(super) async fn relay<T>(
    opened: BoxFuture<'static, ApiResult<ByteStream>>,
    to: &mpsc::Sender<T>,
    wrap: impl Fn(&[u8]) -> T,
) -> Option<String> {
    let (mut answer, mut buffer) = match opened.await {
        Ok(answer) => (answer, vec![0; BUFFER_BYTES]),
        Err(error) => return Some(error.to_string()),
    };
    while let Ok(count @ 1..) = answer.read(&mut buffer).await {
        to.send(wrap(&buffer[..count])).await.ok()?;
    }
    None
}

pub(super) async fn serve(socket: Socket, opener: Opener, query: Query) {
    let ports = query
        .0
        .iter()
        .filter(|(name, _)| name == "ports")
        .flat_map(|(_, list)| list.split(','));
    let ((mut sink, mut messages), (sender, mut outgoing)) = (socket.split(), mpsc::channel(8));
    let forward = |(port, channel): (&str, u8)| {
        let ((upload, opened), sender) = (connect(&opener, port), sender.clone());
        let number = port.parse::<u16>().unwrap_or(0).to_le_bytes();
        let answer = async move {
            for each in [channel, channel + 1] {
                sender.send(message(each, &number)).await.ok()?;
            }
            let failure = relay(opened, &sender, |data| message(channel, data)).await?;
            sender
                .send(message(channel + 1, failure.as_bytes()))
                .await
                .ok()
        };
        (upload, answer)
    };
    let (mut uploads, answers): (Vec<_>, Vec<_>) = ports
        .take(MOST_PORTS)
        .zip((0..=u8::MAX).step_by(2))
        .map(forward)
        .unzip();
    drop(sender);
    let mut input = std::pin::pin!(async {
        while let Some(Ok(message)) = messages.next().await {
            if let Message::Binary(bytes) = message
                && let [channel, data @ ..] = &bytes[..]
                && let Some(upload) = uploads
                    .get_mut(usize::from(channel / 2))
                    .filter(|_| channel % 2 == 0)
            {
                let _ = upload.write_all(data).await;
            }
        }
    });
    let output = async {
        while let Some(message) = outgoing.recv().await {
            sink.send(message).await?;
        }
        sink.send(goodbye()).await
    };
    tokio::select! {
        biased;
        () = &mut input => {}
        _ = futures::future::join(join_all(answers), output) => drop(tokio::time::timeout(LINGER, input).await),
    }
}

pub(super) async fn tunnel(socket: Socket, opener: Opener) {
    let ((mut sink, mut messages), (near, far)) = (socket.split(), tokio::io::duplex(BUFFER_BYTES));
    let (mut from_spdy, mut to_spdy) = tokio::io::split(near);
    let input = async {
        while let Some(Ok(message)) = messages.next().await {
            if let Message::Binary(bytes) = message {
                to_spdy.write_all(&bytes).await.ok()?;
            }
        }
        Some(())
    };
    let output = async {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(count @ 1..) = from_spdy.read(&mut buffer).await {
            sink.send(Message::binary(buffer[..count].to_vec())).await?;
        }
        sink.send(goodbye()).await
    };
    tokio::select! {
        biased;
        _ = input => {}
        _ = futures::future::join(spdy::serve(far, opener), output) => {}
    }
}
