//! Clients that each have a connection of their own, without a thread of their own.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Request, Response, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::api::{Api, Fallible, MERGE_PATCH, crypto, ensure};

/// HTTP/2, so that requests can go beside a watch.
pub(super) struct Connection {
    api: Api,
    sender: http2::SendRequest<String>,
}

impl Connection {
    pub(super) async fn open(api: &Api) -> Fallible<Self> {
        let (sender, connection) =
            http2::handshake(TokioExecutor::new(), connect(api, "h2").await?).await?;
        tokio::spawn(connection);
        Ok(Self {
            api: api.clone(),
            sender,
        })
    }

    pub(super) async fn lines(&mut self, target: &str) -> Fallible<Lines> {
        let request = Request::get(format!("{}{target}", self.api.server))
            .header(AUTHORIZATION, &self.api.authorization);
        Lines::of(
            target,
            self.sender
                .send_request(request.body(String::new())?)
                .await?,
        )
    }

    pub(super) async fn patch(&mut self, target: &str, patch: &Value) -> Fallible {
        let request = Request::patch(format!("{}{target}", self.api.server))
            .header(AUTHORIZATION, &self.api.authorization)
            .header(CONTENT_TYPE, MERGE_PATCH);
        let response = self
            .sender
            .send_request(request.body(patch.to_string())?)
            .await?;
        Lines::of(target, response)?.body.collect().await?;
        Ok(())
    }
}

/// An answer that is read line by line.
pub(super) struct Lines {
    body: Incoming,
    unread: String,
}

impl Lines {
    /// Over HTTP/1.1.
    pub(super) async fn get(api: &Api, target: &str) -> Fallible<Self> {
        let (mut sender, connection) = http1::handshake(connect(api, "http/1.1").await?).await?;
        tokio::spawn(connection);
        let request = Request::get(target)
            .header(HOST, api.server.trim_start_matches("https://"))
            .header(AUTHORIZATION, &api.authorization);
        Self::of(
            target,
            sender.send_request(request.body(String::new())?).await?,
        )
    }

    fn of(target: &str, response: Response<Incoming>) -> Fallible<Self> {
        ensure(response.status().is_success(), || {
            format!("{target}: {}", response.status())
        })?;
        Ok(Self {
            body: response.into_body(),
            unread: String::new(),
        })
    }

    /// The lines must be ASCII.
    pub(super) async fn next(&mut self) -> Fallible<String> {
        loop {
            if let Some(end) = self.unread.find('\n') {
                let rest = self.unread.split_off(end + 1);
                return Ok(std::mem::replace(&mut self.unread, rest));
            }
            let frame = self.body.frame().await.ok_or("a watch ended early")??;
            self.unread += str::from_utf8(&frame.into_data().unwrap_or_default())?;
        }
    }
}

async fn connect(api: &Api, protocol: &str) -> Fallible<TokioIo<TlsStream<TcpStream>>> {
    let mut roots = rustls::RootCertStore::empty();
    api.authorities
        .iter()
        .try_for_each(|authority| roots.add(authority.der().into()))?;
    let mut config = rustls::ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    let server: Uri = api.server.parse()?;
    let address = server.authority().ok_or("the kubeconfig names no server")?;
    let tcp = TcpStream::connect(address.as_str()).await?;
    tcp.set_nodelay(true)?;
    let tls =
        TlsConnector::from(Arc::new(config)).connect(address.host().to_owned().try_into()?, tcp);
    Ok(TokioIo::new(tls.await?))
}
