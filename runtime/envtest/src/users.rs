//! The ways in which kube-apiserver knows a user, besides the tokens of service accounts.

use std::collections::BTreeMap;
use std::path::Path;

use http::header::AUTHORIZATION;
use trimtab_admission::UserInfo;
use trimtab_core::{Error, Result};
use trimtab_http::{ClientCertificate, Request};
use x509_parser::prelude::{FromDer, X509Certificate};

#[derive(Default)]
pub(crate) struct Users {
    pub(crate) by_token: BTreeMap<String, UserInfo>,
    pub(crate) allows_anonymous: bool,
}

impl Users {
    pub(crate) fn sender(&self, request: &Request) -> Option<UserInfo> {
        let (certificate, header) = (
            request.extensions().get(),
            request.headers().get(AUTHORIZATION),
        );
        match (certificate, header) {
            (Some(ClientCertificate::Trusted(certificate)), _) => subject(certificate),
            (_, Some(header)) => self
                .by_token
                .get(header.to_str().ok()?.strip_prefix("Bearer ")?)
                .cloned(),
            (None, None) if self.allows_anonymous => Some(UserInfo {
                username: "system:anonymous".to_owned(),
                groups: vec![UserInfo::UNAUTHENTICATED.to_owned()],
                ..UserInfo::default()
            }),
            _ => None,
        }
    }
}

/// The common name is the user, and the organizations are its groups.
fn subject(certificate: &[u8]) -> Option<UserInfo> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let subject = certificate.subject();
    let groups: Vec<_> = subject
        .iter_organization()
        .filter_map(|group| group.as_str().ok())
        .collect();
    Some(UserInfo::new(
        subject.iter_common_name().last()?.as_str().ok()?,
        &groups,
    ))
}

/// Reads a `--token-auth-file`.
pub(crate) fn read_tokens(path: &Path) -> Result<BTreeMap<String, UserInfo>> {
    let failed = |why: &dyn std::fmt::Display| {
        Error::new(format!(
            "cannot use {}: {why}; each line is token,user,uid,\"groups\"",
            path.display()
        ))
    };
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_path(path);
    let entry = |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(|error| failed(&error))?;
        let [token, name, uid, ref groups @ ..] = Vec::from_iter(&record)[..] else {
            return Err(failed(&"a line has fewer than three fields"));
        };
        let groups = Vec::from_iter(groups.iter().take(1).flat_map(|groups| groups.split(',')));
        Ok((
            token.to_owned(),
            UserInfo {
                uid: uid.to_owned(),
                ..UserInfo::new(name, &groups)
            },
        ))
    };
    reader
        .map_err(|error| failed(&error))?
        .into_records()
        .map(entry)
        .collect()
}
