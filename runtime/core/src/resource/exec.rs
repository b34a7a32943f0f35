//! The output of a command, as the stream of the subresource `exec` carries it.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

/// Longer output is written as several chunks.
const MOST_BYTES: usize = 1 << 20;

/// A part of what a command in a pod gives. See [`Serving::stream`](super::Serving::stream).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExecChunk {
    /// Bytes of its standard output.
    Stdout(Vec<u8>),
    /// Bytes of its standard error.
    Stderr(Vec<u8>),
    /// It has ended with this code. Nothing follows.
    Exit(i32),
    /// It could not be run, for this reason. Nothing follows.
    Failure(String),
}

impl ExecChunk {
    /// The bytes that stand for it in a stream.
    pub fn encode(&self) -> Vec<u8> {
        let frame =
            |tag: u8, data: &[u8]| [&[tag][..], &(data.len() as u32).to_be_bytes(), data].concat();
        let frames = |tag: u8, data: &[u8]| match data {
            [] => frame(tag, data),
            _ => data
                .chunks(MOST_BYTES)
                .flat_map(|part| frame(tag, part))
                .collect(),
        };
        match self {
            Self::Stdout(data) => frames(1, data),
            Self::Stderr(data) => frames(2, data),
            Self::Exit(code) => frame(3, &code.to_be_bytes()),
            Self::Failure(why) => frame(4, &why.as_bytes()[..why.floor_char_boundary(MOST_BYTES)]),
        }
    }

    /// A stream that breaks off is a failure.
    #[doc(hidden)]
    pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> Self {
        let read = async {
            let (tag, length) = (from.read_u8().await?, from.read_u32().await? as usize);
            let mut data = vec![0; length.min(MOST_BYTES)];
            from.read_exact(&mut data).await?;
            match (tag, <[u8; 4]>::try_from(&data[..])) {
                _ if length > MOST_BYTES => Err(io::Error::from(io::ErrorKind::InvalidData)),
                (1, _) => Ok(Self::Stdout(data)),
                (2, _) => Ok(Self::Stderr(data)),
                (3, Ok(code)) => Ok(Self::Exit(i32::from_be_bytes(code))),
                (4, _) => Ok(Self::Failure(String::from_utf8_lossy(&data).into_owned())),
                _ => Err(io::ErrorKind::InvalidData.into()),
            }
        };
        read.await.unwrap_or_else(|error| {
            Self::Failure(format!(
                "the command's output broke off before its exit code: {error}"
            ))
        })
    }
}
