//! `kubectl logs`: the API server fetches a log from the agent of the pod's node.
//!
//! Each agent listens with a certificate and a token of its own making, and leaves both on its
//! Node. So any replica of the server can reach it, and only those who may read the Node can ask. A
//! connection carries a request and an answer, each one line of JSON, and then the log.

mod listener;
mod route;

use std::io;
use std::net::SocketAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub(super) use self::listener::Listener;
pub(super) use self::route::serving;
use super::runtime::LogOptions;

pub(super) const ENDPOINT_ANNOTATION: &str = "trimtab.dev/log-endpoint";
const LINE_BYTES: u64 = 16 * 1024;
/// How long the connection, the request and the answer may take together.
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Endpoint {
    address: SocketAddr,
    /// The digest of the listener's certificate.
    certificate: String,
    token: String,
}

#[derive(Serialize, Deserialize)]
struct Request {
    token: String,
    /// The pod's uid in the API.
    pod: String,
    container: String,
    /// The `containerID` of the run.
    run: String,
    options: LogOptions,
}

/// Why no log follows, if none does.
type Response = Option<String>;

async fn send_line(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    to.write_all((serde_json::to_string(message)? + "\n").as_bytes())
        .await?;
    to.flush().await
}

async fn read_line<T: DeserializeOwned>(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<T> {
    let mut line = Vec::new();
    from.take(LINE_BYTES).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
