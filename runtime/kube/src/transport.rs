//! Connections to an API server, with the TLS and the credentials that `kube` makes of a
//! configuration.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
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
use trimtab_core::{Error, Result};

use super::pool::{NewClient, Pool, Protocol, Request, Response, Service};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A connection that is quiet for this long is probed, and dropped if the probe gets no answer in
/// as long again.
const QUIET_TIME: Duration = Duration::from_secs(15);

const LEASES: &str = "/apis/coordination.k8s.io/";

pub(super) struct Transport {
    /// Requests in flight share HTTP/2 connections, and so their system calls and TLS records.
    calls: Pool,
    /// The renewal of a Lease must not wait behind a large body, or for a proxy that allows few
    /// streams.
    leases: Pool,
    /// A watch has a connection of its own: it cannot use up the streams of another one, or stall
    /// it by lagging.
    watches: Service,
}

impl Transport {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let (tcp, tls) = (tcp_connector(config)?, config.rustls_client_config()?);
        let server_name = config
            .tls_server_name
            .clone()
            .map(TryInto::try_into)
            .transpose()?;
        let layers = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?);
        let new_client: NewClient = Arc::new(move |protocol: Protocol| {
            let mut https = HttpsConnectorBuilder::new()
                .with_tls_config(tls.clone())
                .https_or_http();
            if let Some(name) = server_name.clone() {
                https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
            }
            let connector = match protocol {
                Protocol::Negotiated => https.enable_all_versions().wrap_connector(tcp.clone()),
                Protocol::Http2 => https.enable_http2().wrap_connector(tcp.clone()),
                Protocol::Http1 => https.enable_http1().wrap_connector(tcp.clone()),
            };
            let client = Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .http2_only(protocol == Protocol::Http2)
                .http2_keep_alive_interval(QUIET_TIME)
                .http2_keep_alive_timeout(QUIET_TIME)
                .build(connector);
            Service::new(layers.service(client.map_err(BoxError::from)))
        });
        let watches = new_client(Protocol::Http1);
        Ok(Self {
            calls: Pool::new(new_client.clone()),
            leases: Pool::new(new_client),
            watches,
        })
    }

    pub(super) async fn send(
        &self,
        request: Request,
        is_watch: bool,
    ) -> Result<Response, BoxError> {
        if is_watch {
            return self.watches.clone().oneshot(request).await;
        }
        let pool = if request.uri().path().starts_with(LEASES) {
            &self.leases
        } else {
            &self.calls
        };
        pool.send(request).await
    }
}

/// Whether a failed request may have reached the server. It has not if no connection or no
/// credential was had.
pub(super) fn may_have_arrived(error: &BoxError) -> bool {
    error
        .downcast_ref::<legacy::Error>()
        .is_some_and(|error| !error.is_connect())
}

fn tcp_connector(
    config: &Config,
) -> Result<BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIME));
    tcp.set_keepalive(Some(QUIET_TIME));
    tcp.set_keepalive_interval(Some(QUIET_TIME / 3));
    tcp.set_keepalive_retries(Some(3));
    let Some(proxy) = &config.proxy_url else {
        return Ok(BoxCloneSyncService::new(tcp.map_err(BoxError::from)));
    };
    if proxy.scheme_str() != Some("http") {
        let scheme = proxy.scheme_str().unwrap_or_default();
        return Err(Error::new(format!(
            "its proxy has the scheme {scheme:?}, and only http proxies are supported"
        )));
    }
    let mut tunnel = Tunnel::new(proxy.clone(), tcp);
    if let Some((user, _)) = proxy
        .authority()
        .and_then(|authority| authority.as_str().rsplit_once('@'))
    {
        let user: Vec<u8> = percent_encoding::percent_decode_str(user).collect();
        tunnel = tunnel.with_auth(HeaderValue::try_from(format!(
            "Basic {}",
            BASE64_STANDARD.encode(user)
        ))?);
    }
    Ok(BoxCloneSyncService::new(tunnel.map_err(BoxError::from)))
}
