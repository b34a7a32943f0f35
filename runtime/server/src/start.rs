//! Bringing the server up and down.

use std::fs;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use trimtab_core::{Error, Result};
use trimtab_http::{Authority, CertificateFiles, Identity, Listener, Listening, write_private};
use trimtab_store::registry::Registry;

use super::credentials::{FILE_NAME, Tokens};
use super::{Credentials, Handler, HandlerOptions, Scope};

pub struct ServerOptions {
    pub data_dir: PathBuf,
    pub advertise: Option<Advertised>,
    pub certificate: Option<CertificateFiles>,
    /// What signed `certificate`, if clients do not trust it anyway.
    pub certificate_authority: Option<PathBuf>,
}

/// `HOST` or `HOST:PORT`, by which clients reach the server.
#[derive(Clone)]
pub struct Advertised {
    host: String,
    port: Option<u16>,
}

impl std::str::FromStr for Advertised {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.parse::<http::uri::Authority>().ok().filter(|parsed| {
            !text.contains('@')
                && !parsed.host().is_empty()
                && (parsed.host() == text || parsed.port().is_some())
        });
        let parsed = parsed.ok_or("give HOST or HOST:PORT, with IPv6 in brackets")?;
        Ok(Self {
            host: parsed.host().to_owned(),
            port: parsed.port_u16(),
        })
    }
}

/// What replicas share through the store, so that one kubeconfig fits them all.
#[derive(Serialize, Deserialize)]
struct Secrets {
    token: String,
    authority: Authority,
}

/// A server that takes requests.
pub struct Server {
    listening: Listening,
    credentials: Credentials,
    kubeconfig: PathBuf,
}

impl Server {
    pub async fn start(
        listener: Listener,
        options: ServerOptions,
        registry: Registry,
        handling: HandlerOptions,
    ) -> Result<Self> {
        let kubeconfig = options.data_dir.join(FILE_NAME);
        let _ = fs::remove_file(&kubeconfig);
        let Secrets { token, authority } = shared_secrets(&registry).await?;
        let (host, port) = advertised(options.advertise.clone(), listener.address());
        let (identity, trusted) = identity(options, authority, &host, listener.address())?;
        let credentials = Credentials {
            url: format!("https://{host}:{port}"),
            authority: trusted.map(|pem| BASE64_STANDARD.encode(pem)),
            tokens: Tokens::new(token),
        };
        let handler = Handler::with_tokens(
            registry,
            handling,
            listener.stopping(),
            credentials.tokens.clone(),
        );
        let listening = listener.serve(Some(identity), move |request| handler.respond(request))?;
        Ok(Self {
            listening,
            credentials,
            kubeconfig,
        })
    }

    /// The PEM by which clients know the server, unless they trust it anyway.
    pub fn authority(&self) -> Option<String> {
        String::from_utf8(
            BASE64_STANDARD
                .decode(self.credentials.authority.as_ref()?)
                .ok()?,
        )
        .ok()
    }

    /// Writes the admin's kubeconfig, which tells those who wait for it that all is ready.
    pub fn announce(&self) -> Result<()> {
        write_private(
            &self.kubeconfig,
            &self.credentials.kubeconfig(&Scope::Admin)?,
        )
        .map_err(|error| {
            Error::from(error).context(format!("writing {}", self.kubeconfig.display()))
        })?;
        tracing::info!(
            "serving the API at {}; use kubectl --kubeconfig {:?}",
            self.credentials.url,
            self.kubeconfig
        );
        Ok(())
    }

    pub async fn stop(self) {
        let _ = fs::remove_file(&self.kubeconfig);
        self.listening.stop().await;
    }
}

async fn shared_secrets(registry: &Registry) -> Result<Secrets> {
    let fresh = Secrets {
        token: Tokens::new_admin_token()?,
        authority: Authority::generate()?,
    };
    let stored = registry
        .shared_secret("server", serde_json::to_vec(&fresh)?.into())
        .await?;
    serde_json::from_slice(&stored)
        .map_err(|error| Error::from(error).context("reading the server's stored keys"))
}

/// The host, as a URL has it, and the port for clients.
fn advertised(given: Option<Advertised>, bound: SocketAddr) -> (String, u16) {
    let own = match bound.ip() {
        IpAddr::V4(ip) => (if ip.is_unspecified() {
            Ipv4Addr::LOCALHOST
        } else {
            ip
        })
        .to_string(),
        IpAddr::V6(ip) => format!(
            "[{}]",
            if ip.is_unspecified() {
                Ipv6Addr::LOCALHOST
            } else {
                ip
            }
        ),
    };
    given.map_or((own, bound.port()), |given| {
        (given.host, given.port.unwrap_or(bound.port()))
    })
}

/// The server's identity, and the PEM by which clients know it.
fn identity(
    options: ServerOptions,
    authority: Authority,
    host: &str,
    bound: SocketAddr,
) -> Result<(Identity, Option<Vec<u8>>)> {
    if let Some(files) = options.certificate {
        let read = |path: PathBuf| trimtab_http::read_pem(&path);
        return Ok((
            Identity::Files(files),
            options.certificate_authority.map(read).transpose()?,
        ));
    }
    let names = [
        "localhost",
        "127.0.0.1",
        "::1",
        host.trim_matches(['[', ']']),
        &bound.ip().to_string(),
    ];
    let (_, names) = tokio::sync::watch::channel(names.map(str::to_owned).into());
    let trusted = authority.certificate.clone().into_bytes();
    Ok((Identity::Issued { authority, names }, Some(trusted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clients_are_given_an_address_that_they_can_dial() {
        let of = |given: Option<&str>, bound: &str| {
            Some(advertised(
                given.map(str::parse).transpose().ok()?,
                bound.parse().unwrap(),
            ))
        };
        assert_eq!(of(None, "0.0.0.0:1"), Some(("127.0.0.1".into(), 1)));
        assert_eq!(of(None, "[::]:1"), Some(("[::1]".into(), 1)));
        assert_eq!(
            of(Some("api.example"), "0.0.0.0:1"),
            Some(("api.example".into(), 1))
        );
        assert_eq!(
            of(Some("api.example:443"), "0.0.0.0:1"),
            Some(("api.example".into(), 443))
        );
        for bad in [
            "",
            "https://api.example",
            "a b",
            "me@api.example:1",
            "api.example:port",
        ] {
            assert_eq!(of(Some(bad), "0.0.0.0:1"), None, "{bad}");
        }
    }
}
