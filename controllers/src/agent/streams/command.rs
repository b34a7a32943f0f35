//! Carries a command's input and output over a connection.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use trimtab::resource::{ByteStream, ExecChunk};

use crate::agent::runtime::Attached;

const BUFFER_BYTES: usize = 32 << 10;
/// The end of the input looks like the end of the connection, so only a write shows that the caller has left.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// A program that has left its group may keep the pipes open.
const LAST_OUTPUT_TIME: Duration = Duration::from_secs(1);

/// The command is killed if the caller leaves, or the container ends.
pub(super) async fn relay(
    command: Attached,
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    container_ended: impl Future,
) -> io::Result<()> {
    let Attached {
        mut stdin,
        stdout,
        stderr,
        exit,
    } = command;
    let input = async move {
        let _ = tokio::io::copy(&mut from, &mut stdin).await;
        drop(stdin);
        // What the command no longer reads must not hold up the sender.
        tokio::io::copy(&mut from, &mut tokio::io::sink()).await
    };
    let ((chunks, mut outgoing), (ended, has_ended)) =
        (mpsc::channel(4), tokio::sync::watch::channel(false));
    let produce = async move {
        let outcome = async {
            let last = tokio::select! {
                biased;
                code = exit => code.map_or_else(|error| ExecChunk::Failure(error.to_string()), ExecChunk::Exit),
                _ = container_ended => ExecChunk::Exit(137),
            };
            ended.send_replace(true);
            last
        };
        let (last, ..) = tokio::join!(
            outcome,
            pass_on(stdout, ExecChunk::Stdout, &chunks, has_ended.clone()),
            pass_on(stderr, ExecChunk::Stderr, &chunks, has_ended)
        );
        let _ = chunks.send(last).await;
        Ok(())
    };
    let output = async {
        let keep_alive = Some(ExecChunk::Stdout(Vec::new()));
        while let Some(chunk) = tokio::time::timeout(KEEP_ALIVE, outgoing.recv())
            .await
            .unwrap_or_else(|_| keep_alive.clone())
        {
            to.write_all(&chunk.encode()).await?;
            to.flush().await?;
        }
        to.shutdown().await
    };
    let mut input = std::pin::pin!(futures::future::maybe_done(input));
    tokio::select! {
        biased;
        result = futures::future::try_join(produce, output) => drop(result?),
        () = async { input.as_mut().await; std::future::pending().await } => {}
    }
    // Closing on unread input would reset the exit code away.
    let _ = tokio::time::timeout(KEEP_ALIVE, input).await;
    Ok(())
}

/// A terminal ends with an error, and a pipe without one.
async fn pass_on(
    mut output: ByteStream,
    chunk: fn(Vec<u8>) -> ExecChunk,
    to: &mpsc::Sender<ExecChunk>,
    mut has_ended: tokio::sync::watch::Receiver<bool>,
) -> Option<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let silence = async {
            let _ = has_ended.wait_for(|ended| *ended).await.is_ok();
            tokio::time::sleep(LAST_OUTPUT_TIME).await;
        };
        let count = tokio::select! {
            biased;
            read = output.read(&mut buffer) => read.ok().filter(|count| *count > 0)?,
            () = silence => return None,
        };
        to.send(chunk(buffer[..count].to_vec())).await.ok()?;
    }
}
