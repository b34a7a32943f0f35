//! A small blocking client of the Kubernetes API, the same for every server that is measured.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::support::{kubectl, wait_until};

/// An error that can leave a thread.
pub(super) type Fallible<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const JSON: &str = "application/json";
pub(super) const MERGE_PATCH: &str = "application/merge-patch+json";
/// No workload has more clients.
const CONNECTIONS: usize = 32;
const CREATORS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub(super) struct Api {
    agent: ureq::Agent,
    pub(super) server: String,
    pub(super) authorization: String,
    pub(super) authorities: Arc<Vec<Certificate<'static>>>,
}

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Fallible<Self> {
        let view = kubectl(kubeconfig)
            .args([
                "config",
                "view",
                "--raw",
                "--minify",
                "--flatten",
                "-o=json",
            ])
            .output()?;
        let config: Value = serde_json::from_slice(&view.stdout)?;
        let text = |pointer| {
            config
                .pointer(pointer)
                .and_then(Value::as_str)
                .ok_or(format!("the kubeconfig lacks {pointer}"))
        };
        let pem = base64::engine::general_purpose::STANDARD
            .decode(text("/clusters/0/cluster/certificate-authority-data")?)?;
        let authorities = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
            Ok(ureq::tls::PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        let authorities: Arc<Vec<_>> = Arc::new(authorities.collect());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(crypto())
            .root_certs(RootCerts::Specific(authorities.clone()));
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .max_idle_age(Duration::from_secs(5))
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS);
        let authorization = format!("Bearer {}", text("/users/0/user/token")?);
        let server = text("/clusters/0/cluster/server")?.to_owned();
        Ok(Self {
            agent: agent.build().into(),
            server,
            authorization,
            authorities,
        })
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        accept: &str,
        body: Option<(&str, &Value)>,
    ) -> Fallible<impl Read + use<>> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header("Authorization", &self.authorization)
            .header("Accept", accept);
        let mut response = match body {
            Some((media, body)) => self.agent.run(
                request
                    .header("Content-Type", media)
                    .body(body.to_string())?,
            )?,
            None => self.agent.run(request.body(())?)?,
        };
        if !response.status().is_success() {
            return Err(
                format!("{method} {path}: {}", response.body_mut().read_to_string()?).into(),
            );
        }
        Ok(response.into_body().into_reader())
    }

    pub(super) fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Fallible<Value> {
        let media = if method == "PATCH" { MERGE_PATCH } else { JSON };
        let answer = self.send(method, path, JSON, body.map(|body| (media, body)))?;
        Ok(serde_json::from_str(&std::io::read_to_string(answer)?)?)
    }

    /// It does not parse the answer, which would take the server's cores.
    pub(super) fn apply(&self, collection: &str, object: &Value) -> Fallible {
        let path = format!("{collection}/{}?fieldManager=bench", name(object));
        let body = Some(("application/apply-patch+yaml", object));
        std::io::copy(
            &mut self.send("PATCH", &path, JSON, body)?,
            &mut std::io::sink(),
        )?;
        Ok(())
    }

    pub(super) fn text(&self, path: &str) -> Fallible<String> {
        Ok(std::io::read_to_string(
            self.send("GET", path, "*/*", None)?,
        )?)
    }

    fn lines(&self, path: &str, accept: &str) -> Fallible<Box<dyn BufRead + Send>> {
        let answer = self.send("GET", path, accept, None)?;
        Ok(Box::new(BufReader::with_capacity(1 << 16, answer)))
    }

    /// Creates a CRD, and waits until its `collection` is served.
    pub(super) fn define(&self, definition: &Value, collection: &str) -> Fallible {
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        self.call("POST", path, Some(definition))?;
        wait_until("the kind is served", || self.get(collection).ok());
        Ok(())
    }

    pub(super) fn get(&self, path: &str) -> Fallible<Value> {
        self.call("GET", path, None)
    }

    pub(super) fn create_all(&self, path: &str, objects: &[Value]) -> Fallible {
        in_parallel(CREATORS, objects, |one| {
            self.call("POST", path, Some(one)).map(drop)
        })
    }

    /// Visits every object of a list, page by page.
    pub(super) fn each(&self, path: &str, mut visit: impl FnMut(&Value) -> Fallible) -> Fallible {
        let mut resume = String::new();
        loop {
            let page = self.get(&format!("{path}?limit=2000&continue={resume}"))?;
            page["items"]
                .as_array()
                .into_iter()
                .flatten()
                .try_for_each(&mut visit)?;
            match page["metadata"]["continue"]
                .as_str()
                .filter(|token| !token.is_empty())
            {
                Some(token) => resume = token.bytes().map(|byte| format!("%{byte:02X}")).collect(),
                None => return Ok(()),
            }
        }
    }

    pub(super) fn version(&self, path: &str) -> Fallible<String> {
        Ok(text(&self.get(&format!("{path}?limit=1"))?["metadata"]["resourceVersion"]).to_owned())
    }

    /// A watch from now on. `query` is empty, or starts with `&`.
    pub(super) fn watch(&self, path: &str, query: &str, accept: &'static str) -> Fallible<Watch> {
        let target = format!("{path}?watch=true{query}&resourceVersion=");
        let lines = self.lines(&format!("{target}{}", self.version(path)?), accept)?;
        Ok(Watch {
            api: self.clone(),
            target,
            accept,
            lines,
            last: String::new(),
        })
    }

    pub(super) fn create_namespace(&self, name: &str) -> Fallible {
        let namespace =
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        self.call("POST", "/api/v1/namespaces", Some(&namespace))
            .map(drop)
    }
}

pub(super) struct Watch {
    api: Api,
    target: String,
    accept: &'static str,
    lines: Box<dyn BufRead + Send>,
    last: String,
}

impl Watch {
    /// The next event, unparsed. A watch that the server drops for lagging is resumed.
    pub(super) fn next(&mut self) -> Fallible<&str> {
        for _ in 0..100 {
            let mut line = String::new();
            if self.lines.read_line(&mut line).is_ok() && line.ends_with('\n') {
                self.last = line;
                return if self.last.starts_with(r#"{"type":"ERROR""#) {
                    Err(self.last.clone().into())
                } else {
                    Ok(&self.last)
                };
            }
            let event: Value =
                serde_json::from_str(&self.last).map_err(|_| "a watch ended with no event")?;
            let target = format!(
                "{}{}",
                self.target,
                text(&event["object"]["metadata"]["resourceVersion"])
            );
            self.lines = self.api.lines(&target, self.accept)?;
        }
        Err("a watch keeps ending with no event".into())
    }
}

#[allow(
    deprecated,
    reason = "the same provider as the server that it measures"
)]
pub(super) fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Gives each of some threads an equal share of the items.
pub(super) fn in_parallel<T: Sync>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Fallible + Sync,
) -> Fallible {
    std::thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(threads).max(1));
        let threads: Vec<_> = parts
            .map(|part| scope.spawn(|| part.iter().try_for_each(&work)))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| "a thread panicked")?)
    })
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(super) fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Fallible {
    if holds {
        Ok(())
    } else {
        Err(otherwise().into())
    }
}
