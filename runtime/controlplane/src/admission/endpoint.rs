//! Finds a webhook, and sends it a review.

use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use trimtab_core::backend::Document;
use trimtab_core::resource::json::{parse, to_bytes};
use trimtab_core::{Key, env};
use trimtab_store::registry::Registry;

use crate::json::Json;
use crate::rbac::Rbac;

/// Where to connect, and whom to expect there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    /// The name that its certificate must have.
    pub server_name: String,
    /// PEM. If it is empty, the system's roots count.
    pub ca_bundle: Vec<u8>,
}

pub trait Transport: Send + Sync {
    /// Posts JSON over HTTPS, and gives the body of a successful answer.
    fn post<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        path: &'a str,
        body: Vec<u8>,
    ) -> BoxFuture<'a, Result<Vec<u8>, String>>;
}

#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub(super) registry: &'a Registry,
    pub(super) rbac: &'a Rbac,
    pub(super) transport: Option<&'a dyn Transport>,
}

impl Caller<'_> {
    /// Sends a review of this `group` and `kind`, in the first of `versions` that is known here, and
    /// gives its `response`.
    pub(super) async fn call(
        self,
        config: &Value,
        (group, kind): (&str, &str),
        versions: &Value,
        mut request: Value,
        seconds: u64,
    ) -> Result<Value, String> {
        let transport = self.transport.ok_or("this process calls no webhooks")?;
        let version = versions
            .texts()
            .find(|version| matches!(*version, "v1" | "v1beta1"))
            .unwrap_or("v1");
        let (endpoint, path) = locate(self.registry, config)?;
        // client-go cleans the path, and envtest writes some with two slashes.
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let path: String = segments
            .flat_map(|segment| ["/", segment])
            .chain(path.ends_with('/').then_some("/"))
            .collect();
        let uid = env::new_uid();
        request["uid"] = uid.as_str().into();
        let mut review = json!({ "apiVersion": format!("{group}/{version}"), "kind": kind });
        review["request"] = request;
        let (path, body) = (
            format!("{path}?timeout={seconds}s"),
            to_bytes(&review).into(),
        );
        drop(review);
        let answer = tokio::time::timeout(
            Duration::from_secs(seconds),
            transport.post(&endpoint, &path, body),
        )
        .await;
        let answer = answer.unwrap_or_else(|_| Err("context deadline exceeded".to_owned()));
        let answer = answer.map_err(|why| {
            format!(
                "Post \"https://{}:{}{path}\": {why}",
                endpoint.server_name, endpoint.port
            )
        })?;
        let mut answer =
            parse(&answer).map_err(|error| format!("the answer is not JSON: {error}"))?;
        match answer.get_mut("response").map(Value::take) {
            Some(response @ Value::Object(_)) if response["uid"] == uid || version == "v1beta1" => {
                Ok(response)
            }
            Some(response @ Value::Object(_)) => Err(format!(
                "expected response.uid={uid:?}, got {}",
                response["uid"]
            )),
            _ => Err("webhook response was absent".to_owned()),
        }
    }
}

/// The endpoint and path of a `clientConfig`.
fn locate(registry: &Registry, config: &Value) -> Result<(Endpoint, String), String> {
    let ca_bundle = BASE64_STANDARD
        .decode(config["caBundle"].text())
        .map_err(|error| format!("caBundle: {error}"))?;
    if let Some(url) = config["url"].as_str() {
        let uri = url
            .parse::<http::Uri>()
            .ok()
            .filter(|uri| uri.scheme_str() == Some("https"));
        let uri = uri.ok_or_else(|| format!("{url:?} is not an https URL"))?;
        let host = uri
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        return Ok((
            Endpoint {
                server_name: host.clone(),
                host,
                port: uri.port_u16().unwrap_or(443),
                ca_bundle,
            },
            uri.path().to_owned(),
        ));
    }
    let reference = &config["service"];
    let key = Key::new(reference["namespace"].text(), reference["name"].text());
    let (host, port) = backend_of(registry, &key, reference["port"].as_u64().unwrap_or(443))?;
    let port = u16::try_from(port).map_err(|_| format!("{port} is not a port"))?;
    let server_name = format!("{}.{}.svc", key.name(), key.namespace());
    Ok((
        Endpoint {
            host,
            port,
            server_name,
            ca_bundle,
        },
        reference["path"]
            .as_str()
            .filter(|path| !path.is_empty())
            .unwrap_or("/")
            .to_owned(),
    ))
}

/// Nothing routes a Service's own address, so this takes one of its ready endpoints.
fn backend_of(registry: &Registry, key: &Key, port: u64) -> Result<(String, u64), String> {
    let name = key.name();
    let service = registry
        .peek_at("services", key)
        .ok_or_else(|| format!("service {name:?} not found"))?
        .shared_value();
    if service["spec"]["type"] == "ExternalName" {
        return Ok((service["spec"]["externalName"].text().to_owned(), port));
    }
    let declared = service["spec"]["ports"]
        .list()
        .iter()
        .find(|declared| declared["port"] == port);
    let port_name = declared
        .ok_or_else(|| format!("no service port {port} found for service {name:?}"))?["name"]
        .text();
    let port_in = |parent: &Value| {
        parent["ports"]
            .list()
            .iter()
            .find(|port| port["name"].text() == port_name)?["port"]
            .as_u64()
    };
    let mut found = Vec::new();
    let slices = registry.peek_all("endpointslices.discovery.k8s.io", Some(key.namespace()));
    for slice in slices
        .iter()
        .filter(|slice| slice.label("kubernetes.io/service-name") == Some(name))
        .map(Document::shared_value)
    {
        let ready = slice["endpoints"]
            .list()
            .iter()
            .filter(|endpoint| endpoint["conditions"]["ready"] != false);
        found.extend(ready.filter_map(|endpoint| {
            Some((endpoint["addresses"][0].text().to_owned(), port_in(&slice)?))
        }));
    }
    // Kubernetes mirrors Endpoints that are written by hand into slices.
    if let Some(endpoints) = registry
        .peek_at("endpoints", key)
        .filter(|_| service["spec"]["selector"].is_null())
    {
        for subset in endpoints.shared_value()["subsets"].list() {
            found.extend(
                subset["addresses"].list().iter().filter_map(|address| {
                    Some((address["ip"].text().to_owned(), port_in(subset)?))
                }),
            );
        }
    }
    // Simulated pods have addresses in the reserved 240.0.0.0/4, where nothing listens.
    found.retain(|(address, _)| !matches!(address.parse(), Ok(IpAddr::V4(address)) if address.octets()[0] >= 240));
    let chosen = env::random()
        .checked_rem(found.len() as u64)
        .ok_or_else(|| format!("no endpoints available for service {name:?}"))?;
    Ok(found.swap_remove(chosen as usize))
}
