//! A blocking client for one replica.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::support::wait_until;

/// After this a client gives up on a replica, as on one that is paused.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Api {
    tls: Arc<ClientConfig>,
    token: String,
    port: u16,
}

impl Api {
    /// Takes the authority and the token of a kubeconfig, whichever server that names.
    pub fn new(kubeconfig: &Path, port: u16) -> Self {
        let config = trimtab::manifest::read(kubeconfig)
            .unwrap()
            .remove(0)
            .into_value();
        let authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
            .as_str()
            .unwrap();
        let mut roots = RootCertStore::empty();
        roots
            .add(
                CertificateDer::from_pem_slice(&BASE64_STANDARD.decode(authority).unwrap())
                    .unwrap(),
            )
            .unwrap();
        #[allow(deprecated, reason = "it is the provider that the server has")]
        let tls =
            ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let tls = tls
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        Self {
            tls: Arc::new(tls),
            token: config["users"][0]["user"]["token"]
                .as_str()
                .unwrap()
                .to_owned(),
            port,
        }
    }

    /// The status and the unread body, or `None` if no answer came.
    fn open(&self, method: &str, path: &str, body: &Value) -> Option<(u16, impl BufRead + use<>)> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok()?;
        socket
            .set_read_timeout(Some(TIMEOUT))
            .and_then(|()| socket.set_nodelay(true))
            .ok()?;
        let tls = ClientConnection::new(self.tls.clone(), IpAddr::from(Ipv4Addr::LOCALHOST).into())
            .unwrap();
        let mut stream = StreamOwned::new(tls, socket);
        let media = match (method, body) {
            ("PATCH", Value::Array(_)) => "json-patch+json",
            ("PATCH", _) => "strategic-merge-patch+json",
            _ => "json",
        };
        let (token, body) = (
            &self.token,
            if body.is_null() {
                String::new()
            } else {
                body.to_string()
            },
        );
        // In HTTP/1.0 an answer has no chunks.
        let head = format!(
            "{method} {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\nContent-Type: application/{media}"
        );
        stream
            .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .ok()?;
        let mut answer = BufReader::new(stream);
        let mut head = answer.by_ref().lines().map_while(Result::ok);
        let status = head.next()?.split(' ').nth(1)?.parse().ok()?;
        head.find(String::is_empty)?;
        Some((status, answer))
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Option<(u16, Value)> {
        let (status, answer) = self.open(method, path, body)?;
        Some((
            status,
            serde_json::Deserializer::from_reader(answer)
                .into_iter()
                .next()?
                .ok()?,
        ))
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        self.send("GET", path, &Value::Null)
            .filter(|(status, _)| *status == 200)
            .map(|(_, body)| body)
    }

    /// Sends a write that is safe to repeat until it is stored.
    pub fn insist(&self, method: &str, path: &str, body: &Value) {
        wait_until(&format!("{method} {path} is stored"), || {
            let (status, answer) = self.send(method, path, body)?;
            assert!(!(400..500).contains(&status) || status == 409, "{answer}");
            (status < 300 || answer["reason"] == "AlreadyExists").then_some(())
        });
    }

    /// The events after a version, for about a second. A refusal is one `ERROR` event.
    pub fn watch(&self, path: &str, version: u64) -> Vec<Value> {
        let path = format!("{path}?watch=true&resourceVersion={version}&timeoutSeconds=1");
        match self.open("GET", &path, &Value::Null) {
            Some((200, events)) => serde_json::Deserializer::from_reader(events)
                .into_iter()
                .map_while(Result::ok)
                .collect(),
            Some((status, _)) => {
                vec![serde_json::json!({"type": "ERROR", "object": {"code": status}})]
            }
            None => Vec::new(),
        }
    }
}

pub fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn items(list: &Value) -> &[Value] {
    list["items"].as_array().unwrap()
}
