//! Clients that prove who they are with a certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme};
use trimtab_core::{Error, Result};

use super::{provider, read_pem};

/// What a client showed in its handshake. Each of its requests has this as an extension.
#[derive(Clone)]
pub enum ClientCertificate {
    Trusted(Arc<CertificateDer<'static>>),
    Untrusted,
}

/// The authorities whose certificates name clients.
///
/// As with kube-apiserver, the handshake takes any certificate whose key the client holds, so that
/// an untrusted one can be answered with 401.
#[derive(Clone, Debug)]
pub struct ClientAuthority(Arc<dyn ClientCertVerifier>);

impl ClientAuthority {
    pub fn read(path: &Path) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&read_pem(path)?).flatten());
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into());
        verifier.build().map(Self).map_err(|_| {
            Error::new(format!(
                "{} holds no certificate: give PEM with BEGIN CERTIFICATE",
                path.display()
            ))
        })
    }

    pub(super) fn judge(&self, chain: &[CertificateDer<'static>]) -> Option<ClientCertificate> {
        let (own, intermediates) = chain.split_first()?;
        Some(
            match self
                .0
                .verify_client_cert(own, intermediates, UnixTime::now())
            {
                Ok(_) => ClientCertificate::Trusted(Arc::new(own.clone())),
                Err(_) => ClientCertificate::Untrusted,
            },
        )
    }
}

impl ClientCertVerifier for ClientAuthority {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.0.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
