//! An answer that is read line by line on a connection of its own, without a thread of its own.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::api::{Api, Fallible, crypto, ensure};

pub(super) struct Lines {
    body: Incoming,
    unread: String,
}

impl Lines {
    pub(super) async fn get(api: &Api, target: &str) -> Fallible<Self> {
        let server: Uri = api.server.parse()?;
        let address = server.authority().ok_or("the kubeconfig names no server")?;
        let tcp = TcpStream::connect(address.as_str()).await?;
        let tls = connector(api)?
            .connect(address.host().to_owned().try_into()?, tcp)
            .await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(tls)).await?;
        tokio::spawn(connection);
        let request = Request::get(target)
            .header(HOST, address.as_str())
            .header(AUTHORIZATION, &api.authorization);
        let response = sender.send_request(request.body(String::new())?).await?;
        ensure(response.status().is_success(), || {
            format!("GET {target}: {}", response.status())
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

fn connector(api: &Api) -> Fallible<TlsConnector> {
    let mut roots = rustls::RootCertStore::empty();
    api.authorities
        .iter()
        .try_for_each(|authority| roots.add(authority.der().into()))?;
    let config = rustls::ClientConfig::builder_with_provider(crypto());
    Ok(Arc::new(
        config
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth(),
    )
    .into())
}
