//! Connections to an API server, with the TLS and the credentials that `kube` makes of a configuration.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{HeaderValue, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::{Error, Result};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A connection that is quiet for this long is probed, and dropped if the probe gets no answer in as long again.
const QUIET_TIME: Duration = Duration::from_secs(15);

pub(super) type Request = http::Request<Full<Bytes>>;
pub(super) type Response = http::Response<Incoming>;
type Service = BoxCloneSyncService<Request, Response, BoxError>;

pub(super) struct Transport {
    /// All requests in flight share one HTTP/2 connection, and so their system calls and TLS records.
    calls: Service,
    /// A watch has a connection of its own: it cannot use up the streams of the other one, or stall it by lagging.
    watches: Service,
}

impl Transport {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let (tcp, tls) = (tcp_connector(config)?, config.rustls_client_config()?);
        let server_name = config.tls_server_name.clone().map(TryInto::try_into).transpose()?;
        let layers = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?);
        let service = |multiplexed: bool| {
            let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
            if let Some(name) = server_name.clone() {
                https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
            }
            let connector = match multiplexed {
                true => https.enable_all_versions().wrap_connector(tcp.clone()),
                false => https.enable_http1().wrap_connector(tcp.clone()),
            };
            let client = Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .http2_keep_alive_interval(QUIET_TIME)
                .http2_keep_alive_timeout(QUIET_TIME)
                .build(connector);
            Service::new(layers.service(client.map_err(BoxError::from)))
        };
        Ok(Self { calls: service(true), watches: service(false) })
    }

    pub(super) fn send(
        &self,
        request: Request,
        is_watch: bool,
    ) -> impl Future<Output = Result<Response, BoxError>> + use<> {
        if is_watch { &self.watches } else { &self.calls }.clone().oneshot(request)
    }
}

/// Whether a failed request may have reached the server. It has not if no connection or no credential was had.
pub(super) fn may_have_arrived(error: &BoxError) -> bool {
    error.downcast_ref::<legacy::Error>().is_some_and(|error| !error.is_connect())
}

fn tcp_connector(config: &Config) -> Result<BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIME));
    tcp.set_keepalive(Some(QUIET_TIME));
    tcp.set_keepalive_interval(Some(QUIET_TIME / 3));
    tcp.set_keepalive_retries(Some(3));
    let Some(proxy) = &config.proxy_url else { return Ok(BoxCloneSyncService::new(tcp.map_err(BoxError::from))) };
    if proxy.scheme_str() != Some("http") {
        let scheme = proxy.scheme_str().unwrap_or_default();
        return Err(Error::new(format!("its proxy has the scheme {scheme:?}, and only http proxies are supported")));
    }
    let mut tunnel = Tunnel::new(proxy.clone(), tcp);
    if let Some((user, _)) = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
        let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(user)))?);
    }
    Ok(BoxCloneSyncService::new(tunnel.map_err(BoxError::from)))
}
