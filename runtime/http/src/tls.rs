//! The certificate that a listener shows, kept fresh without a restart.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use trimtab_core::{Error, Result, Time};

use super::{Authority, ClientAuthority};

const REISSUE_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);
const REREAD_AFTER: Duration = Duration::from_secs(10);

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the alternative is far slower to build"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Where a listener's certificate comes from.
pub enum Identity {
    /// Made for these host names and addresses, and made again when they change and long before it
    /// ends.
    Issued {
        authority: Authority,
        names: watch::Receiver<BTreeSet<String>>,
    },
    /// The user's, read again every few seconds.
    Files(CertificateFiles),
}

/// A certificate chain and its key, in PEM.
#[derive(Clone, Debug)]
pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl CertificateFiles {
    pub fn load(&self) -> Result<CertifiedKey> {
        let Self { chain, key } = self;
        let certificates =
            CertificateDer::pem_slice_iter(&read_pem(chain)?).collect::<Result<Vec<_>, _>>();
        let certificates = certificates
            .ok()
            .filter(|certificates| !certificates.is_empty())
            .ok_or_else(|| {
                Error::new(format!(
                    "{} holds no certificate: give PEM with BEGIN CERTIFICATE",
                    chain.display()
                ))
            })?;
        let private = PrivateKeyDer::from_pem_slice(&read_pem(key)?).map_err(|_| {
            Error::new(format!(
                "{} holds no private key: give PEM without a passphrase",
                key.display()
            ))
        })?;
        CertifiedKey::from_der(certificates, private, &provider()).map_err(|error| {
            Error::new(format!(
                "{} is not a usable key for {}: {error}",
                key.display(),
                chain.display()
            ))
        })
    }
}

pub fn read_pem(path: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path)
        .map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    Ok(bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&bytes)
        .to_vec())
}

impl Identity {
    fn load(&mut self) -> Result<Current> {
        let (key, fresh_for) = match self {
            Self::Files(files) => (files.load()?, REREAD_AFTER),
            Self::Issued { authority, names } => {
                let (certificate, key) =
                    authority.issue(&Vec::from_iter(names.borrow_and_update().clone()))?;
                (
                    CertifiedKey::from_der(vec![certificate], key, &provider())?,
                    REISSUE_AFTER,
                )
            }
        };
        Ok(Current {
            key: Arc::new(key),
            renew_at: Time::now() + fresh_for,
        })
    }

    pub(super) fn acceptor(self, clients: Option<ClientAuthority>) -> Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()?;
        let builder = match clients {
            Some(clients) => builder.with_client_cert_verifier(Arc::new(clients)),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(Arc::new(Renewing::new(self)?));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

struct Current {
    key: Arc<CertifiedKey>,
    renew_at: Time,
}

struct Renewing(Mutex<(Identity, Current)>);

impl Renewing {
    fn new(mut identity: Identity) -> Result<Self> {
        let current = identity.load()?;
        Ok(Self(Mutex::new((identity, current))))
    }

    fn key(&self) -> Arc<CertifiedKey> {
        let (identity, current) = &mut *self.0.lock();
        let renamed = matches!(identity, Identity::Issued { names, .. } if names.has_changed().unwrap_or(false));
        if renamed || Time::now() >= current.renew_at {
            match identity.load() {
                Ok(renewed) => *current = renewed,
                Err(error) => {
                    tracing::warn!("keeping the last certificate: {error}");
                    current.renew_at = Time::now() + REREAD_AFTER;
                }
            }
        }
        current.key.clone()
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.key())
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewing").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;
    use trimtab_core::env::Virtual;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_issued_certificate_is_replaced_before_it_ends_and_when_names_change() {
        let _time = Virtual::install(1);
        let (rename, names) = watch::channel(["localhost".to_owned()].into());
        let identity = Identity::Issued {
            authority: Authority::generate().unwrap(),
            names,
        };
        let renewing = Renewing::new(identity).unwrap();
        let first = renewing.key();
        advance(REISSUE_AFTER / 2).await;
        assert_eq!(renewing.key().cert, first.cert);
        advance(REISSUE_AFTER).await;
        let second = renewing.key();
        assert_ne!(second.cert, first.cert);
        rename.send_replace(["other".to_owned()].into());
        assert_ne!(renewing.key().cert, second.cert);
    }

    #[tokio::test(start_paused = true)]
    async fn given_files_are_followed_but_a_half_replaced_pair_is_not_used() {
        let (_time, folder) = (Virtual::install(1), tempfile::tempdir().unwrap());
        let files = CertificateFiles {
            chain: folder.path().join("tls.crt"),
            key: folder.path().join("tls.key"),
        };
        let (old, new) = (
            Authority::generate().unwrap(),
            Authority::generate().unwrap(),
        );
        std::fs::write(
            &files.chain,
            format!("\u{feff}{}", old.certificate.replace('\n', "\r\n")),
        )
        .unwrap();
        std::fs::write(&files.key, &old.key).unwrap();
        let renewing = Renewing::new(Identity::Files(files.clone())).unwrap();
        let first = renewing.key();

        std::fs::write(&files.chain, &new.certificate).unwrap();
        assert!(
            files
                .load()
                .unwrap_err()
                .to_string()
                .contains("tls.key is not a usable key for")
        );
        advance(REREAD_AFTER).await;
        assert_eq!(renewing.key().cert, first.cert);

        std::fs::write(&files.key, &new.key).unwrap();
        advance(REREAD_AFTER).await;
        assert_ne!(renewing.key().cert, first.cert);
    }
}
