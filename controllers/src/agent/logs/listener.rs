//! The agent's end.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use trimtab::resource::ByteStream;

use super::{Endpoint, Request, Response, TIMEOUT, read_line, send_line};
use crate::agent::pod_workers::Sandboxes;
use crate::agent::runtime::{ContainerRuntime, RunId};
use crate::agent::{files, tls};

/// More wait their turn, so that readers of logs cannot use up the descriptors that pods need.
const MOST_CONNECTIONS: usize = 256;

pub(in crate::agent) struct Listener {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    endpoint: Endpoint,
}

#[derive(Clone)]
struct Logs {
    acceptor: TlsAcceptor,
    token_digest: String,
    runtime: Arc<dyn ContainerRuntime>,
    sandboxes: watch::Receiver<Sandboxes>,
}

impl Listener {
    pub(in crate::agent) async fn bind(address: IpAddr) -> io::Result<Self> {
        let socket = TcpListener::bind(SocketAddr::new(address, 0)).await?;
        let (acceptor, certificate) = tls::new_acceptor()?;
        let endpoint = Endpoint {
            address: socket.local_addr()?,
            certificate,
            token: tls::new_secret()?,
        };
        Ok(Self {
            socket,
            acceptor,
            endpoint,
        })
    }

    pub(in crate::agent) fn annotation(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.endpoint)
    }

    pub(in crate::agent) async fn serve(
        self,
        runtime: Arc<dyn ContainerRuntime>,
        sandboxes: watch::Receiver<Sandboxes>,
    ) {
        let token_digest = tls::digest(self.endpoint.token.as_bytes());
        let (logs, mut connections) = (
            Logs {
                acceptor: self.acceptor,
                token_digest,
                runtime,
                sandboxes,
            },
            JoinSet::new(),
        );
        loop {
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(logs.clone().respond(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }
}

impl Logs {
    async fn respond(self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let asked = async {
            let mut stream = BufReader::new(self.acceptor.accept(stream).await?);
            read_line(&mut stream)
                .await
                .map(|request| (request, stream))
        };
        let (request, stream) = tokio::time::timeout(TIMEOUT, asked).await??;
        let (mut from, mut to) = tokio::io::split(stream);
        let opened = self.open(request).await;
        let response: Response = opened.as_ref().err().cloned();
        send_line(&mut to, &response).await?;
        if let Ok(mut log) = opened {
            tokio::select! {
                biased;
                // Nothing more is sent, so this ends when the reader leaves.
                _ = from.read_u8() => {}
                copied = tokio::io::copy(&mut log, &mut to) => drop(copied?),
            }
        }
        to.shutdown().await
    }

    async fn open(
        &self,
        Request {
            token,
            pod,
            container,
            run,
            options,
        }: Request,
    ) -> Result<ByteStream, String> {
        // Digests are compared, so that the time taken tells nothing of the token.
        if tls::digest(token.as_bytes()) != self.token_digest {
            return Err("the agent does not accept the token on its Node".to_owned());
        }
        let pod = self.sandboxes.borrow().get(&pod).cloned();
        let pod = pod
            .filter(|_| files::is_plain_name(&container))
            .ok_or("the node does not have this pod")?;
        let runs = self.runtime.runs(&pod, &container).await;
        // The status lags, and a container that keeps crashing may be two runs further.
        let found = runs.iter().rfind(|each| each.id == run).or(runs.first());
        let attempt = found
            .ok_or("the node no longer has the log of this container")?
            .attempt;
        self.runtime
            .log(
                &RunId {
                    pod,
                    container,
                    attempt,
                },
                options,
            )
            .map_err(|error| error.to_string())
    }
}
