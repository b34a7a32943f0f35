//! The part of the OCI distribution protocol that import needs: tags, digests and anonymous tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use hyper::body::Bytes;
use hyper::{Method, Request, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use trimtab::Error;
use url::Url;

use super::repository::{Repository, is_digest, is_tag};
use crate::web::http;
use crate::web::tls::{self, Trust};

const TIMEOUT: Duration = Duration::from_secs(30);
const BODY_LIMIT: usize = 4 << 20;
const PAGE: usize = 100;
/// More would not fit in one stream.
const MOST_TAGS: usize = 2000;
const MOST_REDIRECTS: usize = 5;
/// How a server refuses the method. One to which a registry redirects may have signed its URL for
/// GET alone.
const NO_HEAD: [u16; 4] = [400, 403, 405, 501];
const ACCEPTED: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
                        application/vnd.docker.distribution.manifest.list.v2+json, \
                        application/vnd.docker.distribution.manifest.v2+json, application/json";

type Response = hyper::Response<Bytes>;

pub(in crate::openshift) enum ImportError {
    /// Asking again would give the same.
    Permanent(String),
    Transient(Error),
}

impl<E: Into<Error>> From<E> for ImportError {
    fn from(error: E) -> Self {
        Self::Transient(error.into())
    }
}

fn transient(why: String) -> ImportError {
    ImportError::Transient(Error::new(why))
}

pub(super) struct Registry {
    /// Scheme and host.
    origin: String,
    path: String,
    is_insecure: bool,
    authorization: Mutex<Option<String>>,
}

impl Registry {
    /// An insecure registry may have any certificate, or no TLS at all.
    pub(super) async fn connect(
        repository: Repository,
        is_insecure: bool,
    ) -> Result<Self, ImportError> {
        let Repository {
            registry: host,
            path,
        } = repository;
        let mut registry = Self {
            origin: format!("https://{host}"),
            path,
            is_insecure,
            authorization: Mutex::default(),
        };
        let mut response = registry
            .send(Method::GET, &format!("{}/v2/", registry.origin), None)
            .await;
        if is_insecure && response.is_err() {
            registry.origin = format!("http://{host}");
            response = registry
                .send(Method::GET, &format!("{}/v2/", registry.origin), None)
                .await;
        }
        match response {
            Ok(response) if response.status() == 404 => {
                Err(ImportError::Permanent(format!("{host} is no registry")))
            }
            Err(error) if is_absent(&error) => Err(ImportError::Permanent(format!(
                "there is no registry at {host}: {error}"
            ))),
            response => Ok(response.map(|_| registry)?),
        }
    }

    pub(super) async fn tags(&self) -> Result<BTreeSet<String>, ImportError> {
        let (mut tags, mut url) = (
            BTreeSet::new(),
            format!("{}/v2/{}/tags/list?n={PAGE}", self.origin, self.path),
        );
        loop {
            let response = self.get(&url).await?;
            let response = response.ok_or_else(|| {
                ImportError::Permanent(format!("{} has no repository {}", self.origin, self.path))
            })?;
            let (page, known) = (
                serde_json::from_slice::<Value>(response.body())?,
                tags.len(),
            );
            tags.extend(
                page["tags"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(str::to_owned),
            );
            if tags.len() > MOST_TAGS {
                return Err(ImportError::Permanent(format!(
                    "{} has more than {MOST_TAGS} tags, which is the limit",
                    self.path
                )));
            }
            match next_page(&response) {
                Some(_) if tags.len() == known => {
                    return Err(transient(
                        "the registry's pages of tags do not end".to_owned(),
                    ));
                }
                Some(next) => url = Url::parse(&url)?.join(next)?.into(),
                None => return Ok(tags.into_iter().filter(|tag| is_tag(tag)).collect()),
            }
        }
    }

    /// `None` if the tag's image is missing.
    pub(super) async fn digest(&self, tag: &str) -> Result<Option<String>, ImportError> {
        let url = format!("{}/v2/{}/manifests/{tag}", self.origin, self.path);
        let stated = |response: &Response| {
            header(response, "docker-content-digest")
                .filter(|digest| is_digest(digest))
                .map(str::to_owned)
        };
        // A GET of a manifest counts against a registry's quota of pulls, and a HEAD does not.
        let head = self.ask(Method::HEAD, &url).await?;
        if !NO_HEAD.contains(&head.status().as_u16()) {
            let Some(head) = found(&url, head)? else {
                return Ok(None);
            };
            if let Some(digest) = stated(&head) {
                return Ok(Some(digest));
            }
        }
        let response = self.get(&url).await?;
        Ok(response.map(|response| {
            stated(&response).unwrap_or_else(|| format!("sha256:{}", tls::digest(response.body())))
        }))
    }

    async fn get(&self, url: &str) -> Result<Option<Response>, ImportError> {
        found(url, self.ask(Method::GET, url).await?)
    }

    /// Follows redirects and answers a challenge.
    async fn ask(&self, method: Method, url: &str) -> Result<Response, ImportError> {
        let (home, mut url, mut has_asked) =
            (Url::parse(&self.origin)?.origin(), Url::parse(url)?, false);
        for _ in 0..=MOST_REDIRECTS {
            // The token goes to the registry alone.
            let is_home = url.origin() == home;
            let authorization = self.authorization.lock().clone().filter(|_| is_home);
            let response = self
                .send(method.clone(), url.as_str(), authorization.as_deref())
                .await?;
            match (
                response.status().as_u16(),
                header(&response, "location"),
                header(&response, "www-authenticate"),
            ) {
                (301..=308, Some(location), _) => url = url.join(location)?,
                (401, _, Some(challenge)) if is_home && !has_asked => {
                    let token = self.token(challenge).await?;
                    (*self.authorization.lock(), has_asked) =
                        (Some(format!("Bearer {token}")), true);
                }
                _ => return Ok(response),
            }
        }
        Err(transient(format!("{url} redirects too often")))
    }

    async fn token(&self, challenge: &str) -> Result<String, ImportError> {
        let mut parameters = bearer_parameters(challenge);
        let realm = parameters.remove("realm").ok_or_else(|| {
            transient("the registry wants a password, and import has none".to_owned())
        })?;
        let mut url = Url::parse(realm)?;
        url.query_pairs_mut()
            .extend_pairs(
                parameters
                    .get("service")
                    .map(|service| ("service", service)),
            )
            .append_pair("scope", &format!("repository:{}:pull", self.path));
        let response = self.send(Method::GET, url.as_str(), None).await?;
        let body = serde_json::from_slice::<Value>(response.body()).unwrap_or_default();
        let token = body["token"]
            .as_str()
            .or(body["access_token"].as_str())
            .filter(|_| response.status() == 200);
        token.map(str::to_owned).ok_or_else(|| {
            transient(format!(
                "{realm} gives no token: status {}",
                response.status().as_u16()
            ))
        })
    }

    async fn send(
        &self,
        method: Method,
        url: &str,
        authorization: Option<&str>,
    ) -> Result<Response, Error> {
        let uri: Uri = url.parse()?;
        let trust = match (uri.scheme_str(), self.is_insecure) {
            (Some("https"), false) => Trust::System,
            (Some("https" | "http"), true) => Trust::Anyone,
            _ => {
                return Err(Error::new(format!(
                    "{url} is not HTTPS, and the stream is not marked insecure"
                )));
            }
        };
        let mut request = Request::builder()
            .method(method)
            .uri(uri)
            .header("accept", ACCEPTED);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        let late = |_| {
            Error::new(format!(
                "{url} gave no answer within {} s",
                TIMEOUT.as_secs()
            ))
        };
        tokio::time::timeout(TIMEOUT, http::send(request, trust, Some(BODY_LIMIT)))
            .await
            .map_err(late)?
    }
}

/// `None` for 404.
fn found(url: &str, response: Response) -> Result<Option<Response>, ImportError> {
    match response.status().as_u16() {
        200 => Ok(Some(response)),
        404 => Ok(None),
        status => Err(transient(format!("{url} answers with status {status}"))),
    }
}

/// Whether nothing listens there, or the host has no address. The resolver's errors have no kind of
/// their own.
fn is_absent(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| {
        error.kind() == io::ErrorKind::ConnectionRefused
            || ["not known", "No address"]
                .iter()
                .any(|words| error.to_string().contains(words))
    })
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn next_page(response: &Response) -> Option<&str> {
    let mut links = header(response, "link")?
        .split('<')
        .filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| parameters.contains("next"))
        .map(|(url, _)| url)
}

/// The parameters of `Bearer realm="..",service=".."`; none for another scheme.
fn bearer_parameters(challenge: &str) -> BTreeMap<String, &str> {
    let list = challenge
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |parts| parts.1);
    let mut is_quoted = false;
    let parameters = list.split(|each| {
        is_quoted ^= each == '"';
        each == ',' && !is_quoted
    });
    let pairs = parameters.filter_map(|parameter| parameter.split_once('='));
    pairs
        .map(|(name, value)| {
            (
                name.trim().to_ascii_lowercase(),
                value.trim().trim_matches('"'),
            )
        })
        .collect()
}
