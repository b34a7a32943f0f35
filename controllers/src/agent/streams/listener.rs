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

use super::{Action, Endpoint, Request, Response, TIMEOUT, command, key, read_line, send_line};
use crate::agent::context::Context;
use crate::agent::pod_workers::Sandboxes;
use crate::agent::runtime::{Attached, RunId};
use crate::agent::{files, tls};

/// More wait their turn, so that streams cannot use up the descriptors that pods need.
const MOST_CONNECTIONS: usize = 256;

pub(in crate::agent) struct Listener {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    endpoint: Endpoint,
}

#[derive(Clone)]
struct Responder {
    acceptor: TlsAcceptor,
    token_digest: String,
    context: Arc<Context>,
    sandboxes: watch::Receiver<Sandboxes>,
}

enum Opened {
    Log(ByteStream),
    Command(Attached, RunId),
    Port(TcpStream),
}

impl Listener {
    pub(in crate::agent) async fn bind(address: IpAddr) -> io::Result<Self> {
        let socket = TcpListener::bind(SocketAddr::new(address, 0)).await?;
        let (acceptor, certificate) = tls::new_acceptor()?;
        let endpoint = Endpoint {
            address: socket.local_addr()?,
            certificate,
            token: tls::new_secret()?,
            is_interactive: true,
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
        context: Arc<Context>,
        sandboxes: watch::Receiver<Sandboxes>,
    ) {
        let token_digest = tls::digest(self.endpoint.token.as_bytes());
        let (responder, mut connections) = (
            Responder {
                acceptor: self.acceptor,
                token_digest,
                context,
                sandboxes,
            },
            JoinSet::new(),
        );
        loop {
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                accepted = self.socket.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(responder.clone().respond(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }
}

impl Responder {
    async fn respond(self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let asked = async {
            let mut stream = BufReader::new(self.acceptor.accept(stream).await?);
            read_line(&mut stream)
                .await
                .map(|request| (request, stream))
        };
        let (request, mut stream) = tokio::time::timeout(TIMEOUT, asked).await??;
        let opened = self.open(request).await;
        let response: Response = opened.as_ref().err().cloned();
        send_line(&mut stream, &response).await?;
        match opened {
            Err(_) => stream.shutdown().await,
            Ok(Opened::Port(mut port)) => tokio::io::copy_bidirectional(&mut stream, &mut port)
                .await
                .map(drop),
            Ok(Opened::Command(attached, run)) => {
                let (from, to) = tokio::io::split(stream);
                command::relay(attached, from, to, self.context.runtime.ended(&run)).await
            }
            Ok(Opened::Log(mut log)) => {
                let (mut from, mut to) = tokio::io::split(stream);
                tokio::select! {
                    biased;
                    // Nothing more is sent, so this ends when the reader leaves.
                    _ = from.read_u8() => {}
                    copied = tokio::io::copy(&mut log, &mut to) => drop(copied?),
                }
                to.shutdown().await
            }
        }
    }

    async fn open(
        &self,
        Request {
            token,
            pod,
            container,
            run,
            options,
            action,
            key,
        }: Request,
    ) -> Result<Opened, String> {
        // Digests are compared, so that the time taken tells nothing of the token.
        if tls::digest(token.as_bytes()) != self.token_digest {
            return Err("the agent does not accept the token on its Node".to_owned());
        }
        if action.is_some() {
            key::check(&self.context, &key).await?;
        }
        let (runtime, pod) = (
            &self.context.runtime,
            self.sandboxes.borrow().get(&pod).cloned(),
        );
        let pod = pod
            .filter(|_| files::is_plain_name(&container))
            .ok_or("the node does not have this pod")?;
        let runs = runtime.runs(&pod, &container).await;
        match action {
            Some(Action::Forward { port }) => {
                let address = runtime.sandbox(&pod).map_err(|error| error.to_string())?;
                let connected = TcpStream::connect((address, port))
                    .await
                    .and_then(|stream| stream.set_nodelay(true).map(|()| stream));
                let refused = |error| {
                    format!(
                        "cannot connect to {address}:{port}: {error}; the process must listen on its pod's address"
                    )
                };
                return connected.map(Opened::Port).map_err(refused);
            }
            Some(Action::Exec { command, tty }) => {
                let running = runs.last().filter(|last| last.exit.is_none());
                let attempt = running
                    .ok_or_else(|| format!("the container {container:?} is not running"))?
                    .attempt;
                let id = RunId {
                    pod,
                    container,
                    attempt,
                };
                let attached = runtime
                    .attach(&id, &command, tty)
                    .map_err(|error| error.to_string())?;
                return Ok(Opened::Command(attached, id));
            }
            None => {}
        }
        // The status lags, and a container that keeps crashing may be two runs further.
        let found = runs.iter().rfind(|each| each.id == run).or(runs.first());
        let attempt = found
            .ok_or("the node no longer has the log of this container")?
            .attempt;
        runtime
            .log(
                &RunId {
                    pod,
                    container,
                    attempt,
                },
                options,
            )
            .map(Opened::Log)
            .map_err(|error| error.to_string())
    }
}
