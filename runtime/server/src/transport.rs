//! The HTTPS client that calls webhooks.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use trimtab_controlplane::{Endpoint, Transport};
use trimtab_core::env::{self, Task};
use trimtab_http::JSON;

/// A conversion answers with hundreds of objects.
const MAX_ANSWER_BYTES: usize = 256 << 20;
/// Each takes a file descriptor.
const MOST_IDLE: usize = 32;

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    _driver: Task,
}

/// Each call has a connection to itself, so a slow one holds up no other.
#[derive(Default)]
pub struct Https {
    /// The newest last.
    idle: Mutex<Vec<(Endpoint, Connection)>>,
    /// By CA bundle.
    configs: Mutex<BTreeMap<Vec<u8>, Arc<ClientConfig>>>,
}

impl Transport for Https {
    fn post<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        path: &'a str,
        body: Vec<u8>,
    ) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(async move {
            self.exchange(endpoint, path, body.into())
                .await
                .map_err(|error| error.to_string())
        })
    }
}

impl Https {
    async fn exchange(
        &self,
        endpoint: &Endpoint,
        path: &str,
        body: Bytes,
    ) -> Result<Vec<u8>, Failure> {
        let host = match &endpoint.server_name {
            name if name.contains(':') => format!("[{name}]:{}", endpoint.port),
            name => format!("{name}:{}", endpoint.port),
        };
        let request = || {
            http::Request::post(path)
                .header(HOST, &host)
                .header(CONTENT_TYPE, JSON)
                .header(ACCEPT, JSON)
                .body(Full::new(body.clone()))
        };
        let mut answered = None;
        // The server may have closed an idle connection just now, so that gets a second try.
        if let Some(mut idle) = self.take_idle(endpoint)
            && idle.sender.ready().await.is_ok()
        {
            answered = idle
                .sender
                .send_request(request()?)
                .await
                .ok()
                .map(|response| (idle, response));
        }
        let (connection, response) = match answered {
            Some(answered) => answered,
            None => {
                let mut fresh = self.connect(endpoint).await?;
                let response = fresh.sender.send_request(request()?).await?;
                (fresh, response)
            }
        };
        let status = response.status();
        let answer = Limited::new(response.into_body(), MAX_ANSWER_BYTES)
            .collect()
            .await?
            .to_bytes();
        let mut idle = self.idle.lock();
        idle.push((endpoint.clone(), connection));
        if idle.len() > MOST_IDLE {
            idle.remove(0);
        }
        match status.is_success() {
            true => Ok(answer.into()),
            false => Err(format!("it answered {status}").into()),
        }
    }

    fn take_idle(&self, endpoint: &Endpoint) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, connection)| !connection.sender.is_closed());
        let position = idle.iter().rposition(|(other, _)| other == endpoint)?;
        Some(idle.remove(position).1)
    }

    async fn connect(&self, endpoint: &Endpoint) -> Result<Connection, Failure> {
        let connector = TlsConnector::from(self.config(&endpoint.ca_bundle)?);
        let stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
        stream.set_nodelay(true)?;
        let stream = connector
            .connect(ServerName::try_from(endpoint.server_name.clone())?, stream)
            .await?;
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        Ok(Connection {
            sender,
            _driver: env::spawn(async { drop(connection.await) }),
        })
    }

    fn config(&self, bundle: &[u8]) -> Result<Arc<ClientConfig>, Failure> {
        if let Some(config) = self.configs.lock().get(bundle) {
            return Ok(config.clone());
        }
        let provider = Arc::new(trimtab_http::provider());
        let verifier: Arc<dyn ServerCertVerifier> = if bundle.is_empty() {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?)
        } else {
            let certificates: Vec<_> = CertificateDer::pem_slice_iter(bundle).flatten().collect();
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates.clone());
            let chains =
                WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone())
                    .build();
            Arc::new(Bundle {
                chains: chains.map_err(|_| "caBundle holds no certificate in PEM")?,
                certificates,
            })
        };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let config = Arc::new(
            builder
                .dangerous()
                .with_custom_certificate_verifier(verifier)
                .with_no_client_auth(),
        );
        let mut configs = self.configs.lock();
        // Certificates are renewed, and the old bundles never come back.
        if configs.len() >= MOST_IDLE {
            configs.clear();
        }
        configs.insert(bundle.to_vec(), config.clone());
        Ok(config)
    }
}

/// Also trusts a server whose own certificate is in the bundle, as Go does: envtest puts it there
/// in place of its issuer's, and `openssl req -x509` marks it as a CA's.
#[derive(Debug)]
struct Bundle {
    chains: Arc<WebPkiServerVerifier>,
    certificates: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Bundle {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .chains
            .verify_server_cert(own, intermediates, name, ocsp, now)
        {
            // An expired one fails before this, with an error of its own.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if self.certificates.contains(own) => {
                verify_server_name(&ParsedCertificate::try_from(own)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
