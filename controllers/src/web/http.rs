//! One HTTP GET or HEAD on a connection of its own.

use std::fmt::Write;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use trimtab::{Error, Result};

use super::tls::{self, Trust};

pub(crate) struct Get<'a> {
    pub(crate) host: &'a str,
    pub(crate) port: u16,
    pub(crate) tls: Option<Trust>,
    /// The path and query.
    pub(crate) target: &'a str,
    pub(crate) headers: Vec<(&'a str, &'a str)>,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: hyper::HeaderMap,
    pub(crate) body: Bytes,
}

impl Get<'_> {
    /// The body is read only if it has a limit. Redirects are not followed.
    pub(crate) async fn send(self, body_limit: Option<usize>) -> Result<Answer> {
        self.send_as(Method::GET, body_limit).await
    }

    /// With `HEAD`, the answer is that of a GET without its body.
    pub(crate) async fn send_as(self, method: Method, body_limit: Option<usize>) -> Result<Answer> {
        let mut request = self.request()?;
        *request.method_mut() = method;
        let stream = TcpStream::connect((self.host, self.port)).await;
        let stream = stream.map_err(|error| Error::from(error).context(self.authority()))?;
        match self.tls {
            Some(trust) => exchange(tls::connect(stream, self.host, trust).await?, request, body_limit).await,
            None => exchange(stream, request, body_limit).await,
        }
    }

    fn authority(&self) -> String {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        format!("{open}{}{close}:{}", self.host, self.port)
    }

    fn request(&self) -> Result<Request<Empty<Bytes>>> {
        let authority = self.authority();
        let usual =
            [("host", authority.as_str()), ("user-agent", "trimtab"), ("accept", "*/*"), ("connection", "close")];
        let is_missing =
            |(name, _): &&(&str, &str)| !self.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        let headers = usual.iter().filter(is_missing).chain(&self.headers);
        let request =
            headers.fold(Request::get(escaped(self.target)), |request, (name, value)| request.header(*name, *value));
        Ok(request.body(Empty::new())?)
    }
}

fn escaped(target: &str) -> String {
    let mut escaped = String::from(if target.starts_with('/') { "" } else { "/" });
    for byte in target.bytes() {
        if byte.is_ascii_graphic() && !b"\"<>`".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
    }
    escaped
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Empty<Bytes>>,
    body_limit: Option<usize>,
) -> Result<Answer> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let answer = async {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = match body_limit {
            Some(limit) => Limited::new(body, limit).collect().await.map_err(Error::new)?.to_bytes(),
            None => Bytes::new(),
        };
        Ok(Answer { status: head.status.as_u16(), headers: head.headers, body })
    };
    tokio::select! {
        biased;
        answer = answer => answer,
        Err(error) = connection => Err(error.into()),
    }
}
