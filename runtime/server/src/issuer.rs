//! Who signs the tokens of service accounts.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_core::{ApiError, ApiReason, Error, Result};

use crate::credentials::Tokens;

const IN_CLUSTER: &str = "https://kubernetes.default.svc";

pub struct Issuer {
    pub url: String,
    /// Those that this server takes, and that a token has unless others are asked for.
    pub audiences: Vec<String>,
    /// Without one, the admin's token is the secret.
    pub key: Option<SigningKey>,
}

impl Default for Issuer {
    fn default() -> Self {
        Self {
            url: IN_CLUSTER.to_owned(),
            audiences: vec![IN_CLUSTER.to_owned()],
            key: None,
        }
    }
}

impl Issuer {
    pub(super) fn audiences(&self) -> Vec<&str> {
        self.audiences.iter().map(String::as_str).collect()
    }

    pub(super) fn sign(&self, tokens: &Tokens, claims: &Value) -> ApiResult<String> {
        let algorithm = match &self.key {
            None => "HS256",
            Some(SigningKey::P256(_)) => "ES256",
            Some(SigningKey::P384(_)) => "ES384",
            Some(SigningKey::Rsa(_)) => "RS256",
        };
        let unsigned = [&json!({ "alg": algorithm, "typ": "JWT" }), claims]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".");
        let Some(key) = &self.key else {
            return Ok(tokens.sign_jwt(&unsigned));
        };
        let signature = key
            .sign(unsigned.as_bytes())
            .map_err(|_| ApiError::new(ApiReason::Internal, "the token could not be signed"))?;
        Ok(format!("{unsigned}.{}", BASE64.encode(signature)))
    }

    /// The claims of a token that it signed.
    pub(super) fn verify(&self, tokens: &Tokens, token: &str) -> Option<Vec<u8>> {
        let Some(key) = &self.key else {
            return tokens.verify_jwt(token);
        };
        let (unsigned, signature) = token.rsplit_once('.')?;
        key.public()
            .verify(unsigned.as_bytes(), &BASE64.decode(signature).ok()?)
            .ok()?;
        BASE64.decode(unsigned.split_once('.')?.1).ok()
    }
}

pub enum SigningKey {
    P256(EcdsaKeyPair),
    P384(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl SigningKey {
    pub fn read(path: &Path) -> Result<Self> {
        let pem = trimtab_http::read_pem(path)?;
        let key = PrivateKeyDer::from_pem_slice(&pem).ok().and_then(|key| {
            let der = key.secret_der();
            let on = |curve| EcdsaKeyPair::from_pkcs8(curve, der, &SystemRandom::new());
            on(&signature::ECDSA_P256_SHA256_FIXED_SIGNING)
                .map(Self::P256)
                .or_else(|_| on(&signature::ECDSA_P384_SHA384_FIXED_SIGNING).map(Self::P384))
                .or_else(|_| RsaKeyPair::from_pkcs8(der).map(Self::Rsa))
                .or_else(|_| RsaKeyPair::from_der(der).map(Self::Rsa))
                .ok()
        });
        key.ok_or_else(|| {
            Error::new(format!(
                "{} holds no key to sign tokens with: give an RSA key, or a P-256 or P-384 key in PKCS #8",
                path.display()
            ))
        })
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, ring::error::Unspecified> {
        let random = SystemRandom::new();
        match self {
            Self::P256(key) | Self::P384(key) => Ok(key.sign(&random, message)?.as_ref().to_vec()),
            Self::Rsa(key) => {
                let mut signed = vec![0; key.public().modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed)?;
                Ok(signed)
            }
        }
    }

    fn public(&self) -> UnparsedPublicKey<&[u8]> {
        match self {
            Self::P384(key) => UnparsedPublicKey::new(
                &signature::ECDSA_P384_SHA384_FIXED,
                key.public_key().as_ref(),
            ),
            Self::P256(key) => UnparsedPublicKey::new(
                &signature::ECDSA_P256_SHA256_FIXED,
                key.public_key().as_ref(),
            ),
            Self::Rsa(key) => UnparsedPublicKey::new(
                &signature::RSA_PKCS1_2048_8192_SHA256,
                key.public_key().as_ref(),
            ),
        }
    }
}
