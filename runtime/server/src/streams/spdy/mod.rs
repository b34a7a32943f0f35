//! As much of SPDY/3.1 as port forwarding uses. For each connection the client opens a stream for an
//! error, and then one for the data.

mod headers;

use std::collections::BTreeMap;
use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::headers::Headers;
use super::ports;
use super::upgrade::Opener;

/// The first four bytes of a control frame. Those of a data frame are its stream's id.
const SYN_STREAM: u32 = 0x8003_0001;
const SYN_REPLY: u32 = 0x8003_0002;
const RST_STREAM: u32 = 0x8003_0003;
const PING: u32 = 0x8003_0006;
const GOAWAY: u32 = 0x8003_0007;
const HEADERS: u32 = 0x8003_0008;
const FIN: u8 = 1;
const REFUSED_STREAM: u32 = 3;

const MOST_FRAME_BYTES: usize = 1 << 20;
const MOST_CONNECTIONS: usize = 256;

fn frame(head: u32, flags: u8, data: &[u8]) -> Vec<u8> {
    let length = u32::from(flags) << 24 | data.len() as u32;
    [&head.to_be_bytes()[..], &length.to_be_bytes(), data].concat()
}

struct Session {
    opener: Opener,
    frames: mpsc::Sender<Vec<u8>>,
    headers: Headers,
    /// The error streams that wait for their data streams, by request id.
    errors: BTreeMap<String, u32>,
    uploads: BTreeMap<u32, DuplexStream>,
    /// Each ends with its stream's id.
    answers: JoinSet<u32>,
    aborts: BTreeMap<u32, tokio::task::AbortHandle>,
}

pub(super) async fn serve(connection: impl AsyncRead + AsyncWrite, opener: Opener) {
    let ((from, mut to), (frames, mut outgoing)) =
        (tokio::io::split(connection), mpsc::channel::<Vec<u8>>(8));
    let (headers, errors, uploads, answers, aborts) = Default::default();
    let session = Session {
        opener,
        frames,
        headers,
        errors,
        uploads,
        answers,
        aborts,
    };
    let output = async {
        while let Some(frame) = outgoing.recv().await {
            to.write_all(&frame).await?;
            to.flush().await?;
        }
        io::Result::Ok(())
    };
    tokio::select! {
        biased;
        _ = output => {}
        _ = session.read(from) => {}
    }
}

impl Session {
    async fn read(mut self, mut from: impl AsyncRead + Unpin) -> io::Result<()> {
        loop {
            let (head, word) = (from.read_u32().await?, from.read_u32().await?);
            let (flags, length) = ((word >> 24) as u8, (word & 0xff_ffff) as usize);
            if length > MOST_FRAME_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
            let mut data = vec![0; length];
            from.read_exact(&mut data).await?;
            let named = data
                .first_chunk()
                .map_or(0, |id| u32::from_be_bytes(*id) & 0x7fff_ffff);
            match head {
                SYN_STREAM => self.open(named, data.get(10..).unwrap_or_default()).await?,
                HEADERS => drop(self.headers.read(data.get(4..).unwrap_or_default())?),
                RST_STREAM => self.close(named),
                PING => self.send(frame(PING, 0, &data)).await?,
                GOAWAY => return Ok(()),
                id => {
                    if let Some(upload) = self.uploads.get_mut(&id)
                        && (upload.write_all(&data).await.is_err() || flags & FIN != 0)
                    {
                        self.uploads.remove(&id);
                    }
                }
            }
        }
    }

    async fn send(&self, frame: Vec<u8>) -> io::Result<()> {
        self.frames.send(frame).await.map_err(io::Error::other)
    }

    fn close(&mut self, id: u32) {
        self.uploads.remove(&id);
        self.aborts.remove(&id).inspect(|answer| answer.abort());
    }

    async fn open(&mut self, id: u32, block: &[u8]) -> io::Result<()> {
        let headers = self.headers.read(block)?;
        let header = |name: &str| headers.get(name).map_or("", String::as_str);
        while let Some(ended) = self.answers.try_join_next() {
            ended.ok().and_then(|id| self.aborts.remove(&id));
        }
        if self
            .errors
            .len()
            .max(self.uploads.len())
            .max(self.answers.len())
            >= MOST_CONNECTIONS
        {
            return self
                .send(frame(
                    RST_STREAM,
                    0,
                    &[id.to_be_bytes(), REFUSED_STREAM.to_be_bytes()].concat(),
                ))
                .await;
        }
        let reply = [&id.to_be_bytes()[..], &self.headers.write_none()].concat();
        self.send(frame(SYN_REPLY, 0, &reply)).await?;
        if header("streamtype") == "error" {
            self.errors.insert(header("requestid").to_owned(), id);
            return Ok(());
        }
        let (upload, opened) = ports::connect(&self.opener, header("port"));
        let (frames, errors) = (self.frames.clone(), self.errors.remove(header("requestid")));
        self.uploads.insert(id, upload);
        let abort = self.answers.spawn(async move {
            let failure = ports::relay(opened, &frames, |data| frame(id, 0, data))
                .await
                .unwrap_or_default();
            // The client stops listening to the error stream only when that is closed.
            let last = errors.into_iter().flat_map(|errors| {
                [
                    frame(errors, 0, failure.as_bytes()),
                    frame(errors, FIN, &[]),
                ]
            });
            let _ = frames
                .send(
                    last.chain([frame(id, FIN, &[])])
                        .collect::<Vec<_>>()
                        .concat(),
                )
                .await;
            id
        });
        self.aborts.insert(id, abort);
        Ok(())
    }
}
