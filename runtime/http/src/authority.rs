//! A certificate authority of our own.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use trimtab_core::{Error, Result, Time};

const DAY: Duration = Duration::from_secs(24 * 3600);
const AUTHORITY_LIFE: Duration = Duration::from_secs(100 * 365 * DAY.as_secs());
const CERTIFICATE_LIFE: Duration = Duration::from_secs(90 * DAY.as_secs());

/// A key and its self-signed certificate, both in PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn generate() -> Result<Self> {
        let key = new_key()?;
        let certificate = authority_params().self_signed(&key)?.pem();
        Ok(Self {
            certificate,
            key: key.serialize_pem(),
        })
    }

    /// A fresh serving certificate for these host names and addresses, and its key.
    pub(super) fn issue(
        &self,
        names: &[String],
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>)> {
        let issuer = Issuer::new(authority_params(), KeyPair::from_pem(&self.key)?);
        let mut params = CertificateParams::new(names).map_err(|error| {
            Error::from(error).context(format!("making a certificate for {names:?}"))
        })?;
        describe(&mut params, "trimtab", CERTIFICATE_LIFE);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = new_key()?;
        let certificate = params.signed_by(&key, &issuer)?;
        Ok((
            certificate.der().clone(),
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        ))
    }
}

/// P-256, since the default curve would take a fifth of a start.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Stored authorities sign under this name, so it can never change.
fn authority_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    describe(&mut params, "trimtab authority", AUTHORITY_LIFE);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn describe(params: &mut CertificateParams, name: &str, life: Duration) {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let date = |time: Time| rcgen::date_time_ymd(1970, 1, 1) + time.since(Time::default());
    // Backdated, for clients whose clocks are behind.
    (params.not_before, params.not_after) = (date(Time::now() - DAY), date(Time::now() + life));
}
