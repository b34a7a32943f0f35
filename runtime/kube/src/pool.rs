//! As many HTTP/2 connections as the requests in flight need.
//!
//! hyper's client keeps one connection to a server, and queues what that has no stream for. So each
//! connection here has a client of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// What kube-apiserver allows on a connection, and the least that HTTP/2 recommends.
const STREAMS: usize = 100;

pub(super) type Request = http::Request<Full<Bytes>>;
pub(super) type Response = http::Response<Incoming>;
pub(super) type Service = BoxCloneSyncService<Request, Response, BoxError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http1,
    Http2,
    /// HTTP/2 if the server offers it. Until that is known, each request opens a connection.
    Negotiated,
}

/// Makes a client, which connects at its first request.
pub(super) type NewClient = Arc<dyn Fn(Protocol) -> Service + Send + Sync>;

pub(super) struct Pool {
    new_client: NewClient,
    /// Each request in flight holds a clone.
    connections: Mutex<Vec<Arc<Connection>>>,
    /// Whether the last request was answered in HTTP/2.
    speaks_http2: AtomicBool,
}

struct Connection {
    negotiated: Service,
    http2: Service,
}

impl Pool {
    pub(super) fn new(new_client: NewClient) -> Self {
        Self {
            new_client,
            connections: Mutex::default(),
            speaks_http2: false.into(),
        }
    }

    /// The request counts as in flight for as long as the extensions of its response live.
    pub(super) async fn send(&self, request: Request) -> Result<Response, BoxError> {
        let (index, connection) = self.with_a_free_stream();
        // Further connections are opened in a burst, which must cost one handshake and not one for
        // each request.
        let is_http2 = index > 0 && self.speaks_http2.load(Ordering::Relaxed);
        let client = if is_http2 {
            &connection.http2
        } else {
            &connection.negotiated
        };
        let answer = client.clone().oneshot(request).await;
        let version = answer.as_ref().ok().map(Response::version);
        self.speaks_http2
            .store(version == Some(http::Version::HTTP_2), Ordering::Relaxed);
        let mut response = answer?;
        response.extensions_mut().insert(connection);
        Ok(response)
    }

    /// The first, so that the later ones fall idle and close.
    fn with_a_free_stream(&self) -> (usize, Arc<Connection>) {
        let mut connections = self.connections.lock();
        let index = connections
            .iter()
            .position(|each| Arc::strong_count(each) <= STREAMS)
            .unwrap_or_else(|| {
                let [negotiated, http2] =
                    [Protocol::Negotiated, Protocol::Http2].map(&*self.new_client);
                connections.push(Arc::new(Connection { negotiated, http2 }));
                connections.len() - 1
            });
        (index, connections[index].clone())
    }
}
