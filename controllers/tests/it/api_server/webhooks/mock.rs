//! A webhook on loopback, whose answers a test gives.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

/// The Service for which the certificate is good too, in `default`.
pub const SERVICE: &str = "hooks";

pub struct Mock {
    pub port: u16,
    pub ca_bundle: String,
}

/// From a path and a review's `request` to its `response`.
type Respond = dyn Fn(&str, &Value) -> Value + Send + Sync;

impl Mock {
    #[allow(deprecated, reason = "it uses ring, as the server does")]
    pub fn start(respond: impl Fn(&str, &Value) -> Value + Send + Sync + 'static) -> Self {
        let names = ["127.0.0.1".to_owned(), format!("{SERVICE}.default.svc")];
        // As with envtest, the bundle has this certificate, and not its issuer's.
        let (key, issuer) = (
            rcgen::KeyPair::generate().unwrap(),
            super::super::envtest::environment::authority(),
        );
        let own = rcgen::CertificateParams::new(names)
            .unwrap()
            .signed_by(&key, &issuer)
            .unwrap();
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![own.der().clone()], key);
        let (config, respond) = (Arc::new(config.unwrap()), Arc::new(respond));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, respond) = (
                    ServerConnection::new(config.clone()).unwrap(),
                    respond.clone(),
                );
                std::thread::spawn(move || serve(StreamOwned::new(tls, socket), &*respond));
            }
        });
        Self {
            port,
            ca_bundle: BASE64_STANDARD.encode(own.pem()),
        }
    }

    pub fn client_config(&self, path: &str) -> Value {
        json!({ "url": format!("https://127.0.0.1:{}{path}", self.port), "caBundle": self.ca_bundle })
    }
}

fn serve(stream: StreamOwned<ServerConnection, TcpStream>, respond: &Respond) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            stream.read_line(&mut head).ok().filter(|read| *read > 0)?;
        }
        let head = head.to_lowercase();
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "))?;
        let mut body = vec![0; length.parse().ok()?];
        stream.read_exact(&mut body).ok()?;
        let mut review: Value = serde_json::from_slice(&body).ok()?;
        let request = review["request"].take();
        review["response"] = respond(head.split([' ', '?']).nth(1)?, &request);
        review["response"]["uid"] = request["uid"].clone();
        let body = review.to_string();
        let answer = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.get_mut().write_all(answer.as_bytes()).ok()?;
    }
}
