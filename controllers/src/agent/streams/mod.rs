//! `kubectl logs`, `exec` and `port-forward`: the API server passes each on to the agent of the pod's node.
//!
//! Each agent listens with a certificate and a token of its own making, and leaves both on its
//! Node. So any replica of the server can reach it, and only those who may read the Node can ask for a
//! log. To run a command or reach a port also takes a [`key`]. A connection carries a request and an
//! answer, each one line of JSON, and then the stream.

mod command;
mod key;
mod listener;
mod route;

use std::io;
use std::net::SocketAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub(super) use self::listener::Listener;
pub(super) use self::route::bundle;
use super::runtime::LogOptions;

pub(super) const ENDPOINT_ANNOTATION: &str = "trimtab.dev/log-endpoint";
const LINE_BYTES: u64 = 256 * 1024;
/// How long the connection, the request and the answer may take together.
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Endpoint {
    address: SocketAddr,
    /// The digest of the listener's certificate.
    certificate: String,
    token: String,
    /// An agent of the first release would take any request for that of a log.
    #[serde(default)]
    is_interactive: bool,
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
    /// Without one, the request is for the log.
    #[serde(default)]
    action: Option<Action>,
    #[serde(default)]
    key: String,
}

#[derive(Serialize, Deserialize)]
enum Action {
    Exec { command: Vec<String>, tty: bool },
    Forward { port: u16 },
}

/// Why no stream follows, if none does.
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
