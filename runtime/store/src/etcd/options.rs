//! How to reach etcd.

use std::time::Duration;

use etcd_client::{Certificate, ConnectOptions, Identity, TlsOptions};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};

#[derive(Clone)]
pub struct EtcdOptions {
    pub urls: Vec<String>,
    /// What every key starts with. A final `/` is implied.
    pub prefix: String,
    /// PEM of the authority that vouches for the members.
    pub authority: Option<Vec<u8>>,
    /// PEM of a client certificate and of its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// A user's name and password.
    pub login: Option<(String, String)>,
    /// How much history etcd keeps. `None` leaves compaction to someone else.
    pub history: Option<Duration>,
    /// How long a member may stay silent before the next is tried.
    pub silence: Duration,
    /// How long a request goes on trying.
    pub patience: Duration,
}

impl EtcdOptions {
    pub fn new(urls: Vec<String>) -> Self {
        Self {
            urls,
            prefix: "/registry".to_owned(),
            authority: None,
            identity: None,
            login: None,
            history: Some(Duration::from_secs(60)),
            silence: Duration::from_secs(2),
            patience: Duration::from_secs(15),
        }
    }

    /// Refuses what no member could accept, and what would send in the clear what was meant for
    /// TLS.
    pub fn check(&self) -> ApiResult<()> {
        let wants_tls = self.authority.is_some() || self.identity.is_some();
        let problem = |url: &String| match url.split_once("://") {
            Some((_, host)) if host.contains('@') => {
                Some("an etcd URL cannot hold a user; use --etcd-user".to_owned())
            }
            Some(("http", _)) if wants_tls => Some(format!(
                "certificates were given, but {url} is not an https URL"
            )),
            Some(("https", _)) if self.authority.is_none() => {
                Some(format!("{url} needs --etcd-ca"))
            }
            Some(("http" | "https", host)) if !host.is_empty() => None,
            _ => Some(format!(
                "{url:?} is not an etcd URL; write it like http://127.0.0.1:2379"
            )),
        };
        let problem = self
            .urls
            .iter()
            .find_map(problem)
            .or(self.urls.is_empty().then(|| "no etcd URL was given".into()));
        problem.map_or(Ok(()), |problem| {
            Err(ApiError::new(ApiReason::BadRequest, problem))
        })
    }

    pub(super) fn for_client(&self) -> ConnectOptions {
        let mut options = ConnectOptions::new()
            .with_connect_timeout(self.silence)
            .with_tcp_keepalive(Duration::from_secs(10))
            .with_require_leader(true);
        if let Some((user, password)) = &self.login {
            options = options
                .with_user(user, password)
                .with_auto_token_refresh(true);
        }
        let Some(authority) = &self.authority else {
            return options;
        };
        let tls = TlsOptions::new().ca_certificate(Certificate::from_pem(authority));
        options.with_tls(match &self.identity {
            Some((certificate, key)) => tls.identity(Identity::from_pem(certificate, key)),
            None => tls,
        })
    }
}
