//! Accepts connections and speaks HTTP/1.1 and HTTP/2 on them, within time limits.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::Service;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use trimtab_core::env::Task;
use trimtab_core::{Error, Result, env};

use super::stall::StallGuard;
use super::{ClientAuthority, ClientCertificate, Identity, Request, Response, descriptors};

/// The time to send a request's head, and again its body.
pub(super) const SEND_TIME: Duration = Duration::from_secs(60);
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How long running requests may take once the listener is told to stop.
const FINISH_TIME: Duration = Duration::from_secs(2);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: u32 = 128 << 10;
const MAX_STREAMS: u32 = 2000;

type Handler =
    Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Response, Infallible>> + Send + Sync>;

/// An extension of the first request that a connection brings.
#[derive(Clone, Copy)]
pub struct FirstOnConnection;

/// A bound address that is not yet served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    /// Further clients wait in the system's backlog.
    most_connections: usize,
    clients: Option<ClientAuthority>,
    stopping: watch::Sender<bool>,
}

/// A listener at work. Dropping it cuts every connection.
pub struct Listening {
    accepting: Task,
    stopping: watch::Sender<bool>,
}

impl Listener {
    /// `address` is `HOST:PORT`, or `:PORT` for every interface. Port 0 is any free one.
    pub async fn bind(address: &str) -> Result<Self> {
        let failed = |error| {
            Error::new(format!(
                "cannot listen on {address:?}: {error}; give a free HOST:PORT"
            ))
        };
        let full = if address.starts_with(':') {
            format!("0.0.0.0{address}")
        } else {
            address.to_owned()
        };
        let socket = TcpListener::bind(full).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self {
            socket,
            address,
            most_connections: descriptors::most_connections(),
            clients: None,
            stopping: watch::Sender::new(false),
        })
    }

    /// Asks clients for a certificate.
    #[must_use]
    pub fn trusting(self, clients: Option<ClientAuthority>) -> Self {
        Self { clients, ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Turns true when answers that never end by themselves should.
    pub fn stopping(&self) -> watch::Receiver<bool> {
        self.stopping.subscribe()
    }

    /// Serves HTTPS, or plain HTTP/1.1 without an identity.
    pub fn serve<H, F>(self, identity: Option<Identity>, handler: H) -> Result<Listening>
    where
        H: Fn(Request) -> F + Send + Sync + 'static,
        F: Future<Output = Response> + Send + 'static,
    {
        let tls = identity
            .map(|identity| identity.acceptor(self.clients.clone()))
            .transpose()?
            .map(|acceptor| Tls {
                acceptor,
                clients: self.clients,
            });
        let handler = Arc::new(move |request| handler(request).map(Ok).boxed());
        let accepting = env::spawn(accept(
            self.socket,
            self.most_connections,
            tls,
            handler,
            self.stopping.subscribe(),
        ));
        Ok(Listening {
            accepting,
            stopping: self.stopping,
        })
    }
}

impl Listening {
    /// Takes no more requests, and gives the running ones a moment to finish.
    pub async fn stop(self) {
        self.stopping.send_replace(true);
        let _ = timeout(FINISH_TIME, self.accepting.join()).await;
    }
}

#[derive(Clone)]
struct Tls {
    acceptor: TlsAcceptor,
    clients: Option<ClientAuthority>,
}

async fn stopped(stopping: &mut watch::Receiver<bool>) {
    let _ = stopping.wait_for(|stopping| *stopping).await;
}

async fn accept(
    socket: TcpListener,
    most_connections: usize,
    tls: Option<Tls>,
    handler: Handler,
    mut stopping: watch::Receiver<bool>,
) {
    let (mut connections, mut warned) = (JoinSet::new(), None::<Instant>);
    let mut warn = |cause: String| {
        if warned.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            tracing::warn!(
                "new clients must wait: {cause}; if file descriptors are short, raise `ulimit -n`"
            );
            warned = Some(Instant::now());
        }
    };
    loop {
        tokio::select! {
            biased;
            () = stopped(&mut stopping) => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept(), if connections.len() < most_connections => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(greet(stream, tls.clone(), Peer::new(handler.clone(), stopping.clone())));
                    if connections.len() == most_connections {
                        warn(format!("{most_connections} connections are open"));
                    }
                }
                Err(error) => {
                    warn(error.to_string());
                    sleep(Duration::from_millis(200)).await;
                }
            },
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

async fn greet(stream: TcpStream, tls: Option<Tls>, mut peer: Peer) {
    let _ = stream.set_nodelay(true);
    let stream = StallGuard::new(stream);
    let Some(tls) = tls else {
        return peer.speak_http1(stream).await;
    };
    match timeout(HANDSHAKE_TIME, tls.acceptor.accept(stream)).await {
        Ok(Ok(stream)) => {
            let session = stream.get_ref().1;
            peer.certificate = tls
                .clients
                .and_then(|clients| clients.judge(session.peer_certificates()?));
            match session.alpn_protocol() {
                Some(b"h2") => peer.speak_http2(stream).await,
                _ => peer.speak_http1(stream).await,
            }
        }
        Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
        Err(_) => tracing::debug!("a TLS handshake took over {HANDSHAKE_TIME:?}"),
    }
}

/// The server's side of one connection.
#[derive(Clone)]
struct Peer {
    handler: Handler,
    has_asked: Arc<AtomicBool>,
    certificate: Option<ClientCertificate>,
    stopping: watch::Receiver<bool>,
}

impl Service<http::Request<Incoming>> for Peer {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn call(&self, request: http::Request<Incoming>) -> Self::Future {
        let mut request = request.map(Either::Left);
        if !self.has_asked.swap(true, Ordering::Relaxed) {
            request.extensions_mut().insert(FirstOnConnection);
        }
        if let Some(certificate) = &self.certificate {
            request.extensions_mut().insert(certificate.clone());
        }
        (self.handler)(request)
    }
}

impl Peer {
    fn new(handler: Handler, stopping: watch::Receiver<bool>) -> Self {
        Self {
            handler,
            has_asked: Arc::default(),
            certificate: None,
            stopping,
        }
    }

    async fn speak_http1(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(SEND_TIME)
            .max_buf_size(MAX_HEAD_BYTES as usize)
            .serve_connection(TokioIo::new(stream), self.clone())
            .with_upgrades();
        self.drive(connection, http1::UpgradeableConnection::graceful_shutdown)
            .await;
    }

    async fn speak_http2(self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), self.clone());
        self.drive(connection, http2::Connection::graceful_shutdown)
            .await;
    }

    async fn drive<C: Future>(mut self, connection: C, wind_down: fn(Pin<&mut C>)) {
        let mut connection = pin!(connection);
        let silent = async {
            sleep(SEND_TIME).await;
            if self.has_asked.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = stopped(&mut self.stopping) => {}
            () = silent => return,
        }
        wind_down(connection.as_mut());
        connection.await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::{TEXT, answer, read_body};

    /// What a client that sends this much and then waits is told before the connection closes.
    async fn reply_to(sent: &str, is_http2: bool) -> String {
        let (mut client, server) = tokio::io::duplex(4096);
        let stopping = watch::Sender::new(false);
        let handler = |request: Request| async {
            match read_body(request.into_body(), 8).await {
                Ok(body) => answer(200, TEXT, body),
                Err(error) => answer(error.reason().code(), TEXT, error.to_string()),
            }
        };
        client.write_all(sent.as_bytes()).await.unwrap();
        let peer = Peer::new(
            Arc::new(move |request| handler(request).map(Ok).boxed()),
            stopping.subscribe(),
        );
        if is_http2 {
            peer.speak_http2(server).await
        } else {
            peer.speak_http1(server).await
        }
        let mut reply = Vec::new();
        client.read_to_end(&mut reply).await.unwrap();
        String::from_utf8_lossy(&reply).into_owned()
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_that_is_never_finished_loses_its_connection() {
        assert!(
            !reply_to("GET / HTTP/1.1\r\nHost", false)
                .await
                .contains("200")
        );
        assert!(!reply_to("PRI * HT", true).await.contains("200"));
        let reply = reply_to("PUT / HTTP/1.1\r\nContent-Length: 5\r\n\r\nab", false).await;
        assert!(
            reply.starts_with("HTTP/1.1 400") && reply.contains("not sent within 60s"),
            "{reply}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn the_size_limit_holds_with_and_without_a_stated_length() {
        let chunked = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nabcd\r\n";
        assert!(
            reply_to(&format!("{chunked}4\r\nefgh\r\n0\r\n\r\n"), false)
                .await
                .contains("abcdefgh")
        );
        assert!(
            reply_to(&format!("{chunked}5\r\nefghi\r\n0\r\n\r\n"), false)
                .await
                .starts_with("HTTP/1.1 413")
        );
        assert!(
            reply_to("PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\n", false)
                .await
                .starts_with("HTTP/1.1 413")
        );
    }
}
