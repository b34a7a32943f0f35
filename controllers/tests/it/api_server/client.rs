//! A plain HTTP/1.1 client, which sends exactly what a test says and reads only when asked to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::support::{Kubernetes, wait_until};

#[derive(Clone)]
pub struct Client {
    pub address: String,
    pub token: Option<String>,
    pub tls: Arc<ClientConfig>,
}

pub struct Answer {
    pub code: u16,
    pub head: String,
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    unread: Vec<u8>,
}

impl Client {
    #[allow(deprecated, reason = "it uses ring, as the server does")]
    pub fn new(kubeconfig: &[u8]) -> Self {
        let config = trimtab::manifest::parse("kubeconfig", kubeconfig)
            .unwrap()
            .remove(0)
            .into_value();
        let text = |pointer| {
            config
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap()
                .to_owned()
        };
        let pem = base64::prelude::BASE64_STANDARD
            .decode(text("/clusters/0/cluster/certificate-authority-data"));
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(&pem.unwrap()).unwrap())
            .unwrap();
        Self {
            address: text("/clusters/0/cluster/server").replace("https://", ""),
            token: Some(text("/users/0/user/token")),
            tls: ClientConfig::builder()
                .with_root_certificates(roots)
                .with_no_client_auth()
                .into(),
        }
    }

    pub fn of(reference: &Kubernetes) -> Self {
        let chain = std::fs::read_to_string(reference.authority()).unwrap();
        let authority =
            base64::prelude::BASE64_STANDARD.encode(&chain[chain.rfind("-----BEGIN").unwrap()..]);
        let cluster = json!({ "server": format!("https://127.0.0.1:{}", reference.port), "certificate-authority-data": authority });
        let config = json!({ "clusters": [{ "cluster": cluster }], "users": [{ "user": { "token": reference.token } }] });
        Self::new(config.to_string().as_bytes())
    }

    /// `request` is a method and a path.
    pub fn send(&self, request: &str, headers: &[&str], body: &[u8]) -> Answer {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        socket.set_nodelay(true).unwrap();
        let host = self.address.rsplit_once(':').unwrap().0.to_owned();
        let mut stream = StreamOwned::new(
            ClientConnection::new(self.tls.clone(), host.try_into().unwrap()).unwrap(),
            socket,
        );
        let token = self
            .token
            .as_ref()
            .map(|token| format!("Authorization: Bearer {token}"));
        let headers: String = headers
            .iter()
            .copied()
            .chain(token.as_deref())
            .map(|line| format!("{line}\r\n"))
            .collect();
        let head = format!(
            "{request} HTTP/1.1\r\nHost: test\r\nContent-Length: {}\r\n{headers}\r\n",
            body.len()
        );
        // A server may answer before it has read a body that it refuses.
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(
                stream.read_line(&mut head).unwrap(),
                0,
                "{request} got no answer"
            );
        }
        Answer {
            code: head[9..12].parse().unwrap(),
            head,
            stream,
            unread: Vec::new(),
        }
    }

    /// Sends JSON, as a merge patch if the method is PATCH. Null is no body.
    pub fn call(&self, request: &str, body: &Value) -> Answer {
        let patch = request
            .starts_with("PATCH")
            .then_some("Content-Type: application/merge-patch+json");
        self.send(
            request,
            patch.as_slice(),
            if body.is_null() {
                String::new()
            } else {
                body.to_string()
            }
            .as_bytes(),
        )
    }

    #[track_caller]
    pub fn expect(&self, code: u16, request: &str, body: &Value) -> Value {
        let mut answer = self.call(request, body);
        let text = answer.text();
        assert_eq!(answer.code, code, "{request}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// Repeats a request until it gets this code, since kube-apiserver decides from caches.
    pub fn eventually(&self, code: u16, request: &str, body: &Value) -> Value {
        wait_until(&format!("{request} gets {code}"), || {
            Some(self.call(request, body)).filter(|answer| answer.code == code)
        })
        .json()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), &Value::Null)
    }

    #[track_caller]
    pub fn create(&self, path: &str, body: &Value) -> Value {
        self.expect(201, &format!("POST {path}"), body)
    }
}

impl Answer {
    pub fn text(&mut self) -> String {
        match self
            .head
            .to_lowercase()
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))
        {
            Some(length) => self.read(length.parse().unwrap()),
            None => while self.read_chunk() {},
        }
        String::from_utf8(std::mem::take(&mut self.unread)).unwrap()
    }

    pub fn json(&mut self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// The next event of a watch, or `None` if it ended cleanly.
    pub fn event(&mut self) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Some(serde_json::from_slice(self.unread.drain(..=end).as_slice()).unwrap());
            }
            if !self.read_chunk() {
                assert!(self.unread.is_empty(), "the watch ended inside an event");
                return None;
            }
        }
    }

    fn read_chunk(&mut self) -> bool {
        let mut line = String::new();
        self.stream.read_line(&mut line).unwrap();
        let length = usize::from_str_radix(line.trim(), 16).unwrap();
        self.read(length);
        self.stream.read_line(&mut line).unwrap();
        length > 0
    }

    fn read(&mut self, length: usize) {
        let start = self.unread.len();
        self.unread.resize(start + length, 0);
        self.stream.read_exact(&mut self.unread[start..]).unwrap();
    }
}
