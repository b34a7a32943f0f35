//! One HTTP request without a body, on a connection of its own.

use std::io;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper::http::request;
use hyper::{Response, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::TokioExecutor;
use trimtab::{Error, Result};

use super::tls::{self, Trust};

/// `trust` applies if the URL is HTTPS. The body is read only if it has a limit. Redirects are not
/// followed.
pub(crate) async fn send(
    mut request: request::Builder,
    trust: Trust,
    body_limit: Option<usize>,
) -> Result<Response<Bytes>> {
    let uri = request.uri_ref().cloned().unwrap_or_default();
    let address = address(&uri);
    for (name, value) in [
        ("host", &*address),
        ("user-agent", "trimtab"),
        ("accept", "*/*"),
        ("connection", "close"),
    ] {
        if request
            .headers_ref()
            .is_some_and(|own| !own.contains_key(name))
        {
            request = request.header(name, value);
        }
    }
    let request = request.body(Empty::<Bytes>::new())?;

    let (mut client, mut tcp) = (Client::builder(TokioExecutor::new()), HttpConnector::new());
    // The client's own way to add `host` panics if a probe has filled the header map.
    client.set_host(false).pool_max_idle_per_host(0);
    let response = if uri.scheme_str() == Some("https") {
        tcp.enforce_http(false);
        client
            .build(HttpsConnector::from((tcp, tls::client_config(trust)?)))
            .request(request)
    } else {
        client.build(tcp).request(request)
    };
    let (head, body) = response
        .await
        .map_err(|error| root_cause(error).context(address))?
        .into_parts();
    let body = match body_limit {
        Some(limit) => Limited::new(body, limit)
            .collect()
            .await
            .map_err(Error::new)?
            .to_bytes(),
        None => Bytes::new(),
    };
    Ok(Response::from_parts(head, body))
}

/// The host and any port, without a user name.
fn address(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default();
    uri.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// Callers tell a refused connection from a lack of descriptors, so a failure to connect is given
/// as its I/O error.
fn root_cause(error: legacy::Error) -> Error {
    let mut causes =
        std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
    match causes
        .find_map(|cause| cause.downcast_ref::<io::Error>())
        .filter(|_| error.is_connect())
    {
        Some(cause) => match cause.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code).into(),
            None => io::Error::new(cause.kind(), cause.to_string()).into(),
        },
        None => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use hyper::Request;
    use tokio::io::{
        AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    };
    use tokio::net::TcpListener;

    use super::*;

    async fn listen(scheme: &str) -> (TcpListener, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{scheme}://{}/", listener.local_addr().unwrap());
        (listener, url)
    }

    /// Answers with the head of the request.
    async fn echo(stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).await.unwrap() > 2 {}
        let response = format!(
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{head}",
            head.len()
        );
        stream.write_all(response.as_bytes()).await.unwrap();
        stream.flush().await.unwrap();
    }

    #[tokio::test]
    async fn own_headers_replace_the_usual_ones_and_the_body_is_bounded() {
        let (listener, url) = listen("http").await;
        tokio::spawn(async move {
            loop {
                echo(listener.accept().await.unwrap().0).await;
            }
        });
        let get = |limit| {
            send(
                Request::get(format!("{url}a/../b")).header("Host", "shop"),
                Trust::System,
                limit,
            )
        };
        let head = "GET /a/../b HTTP/1.1\r\nhost: shop\r\nuser-agent: trimtab\r\naccept: */*\r\nconnection: close\r\n\r\n";
        assert_eq!(get(Some(head.len())).await.unwrap().body(), head);
        assert!(get(Some(head.len() - 1)).await.is_err());
        assert_eq!(get(None).await.unwrap().body(), "");
    }

    #[tokio::test]
    async fn only_a_trusted_certificate_is_accepted() {
        let ((listener, url), (acceptor, digest)) =
            (listen("https").await, tls::new_acceptor().unwrap());
        tokio::spawn(async move {
            loop {
                if let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await {
                    echo(stream).await;
                }
            }
        });
        let other = Trust::Only(tls::digest(b""));
        for (trust, accepts) in [
            (Trust::Anyone, true),
            (Trust::Only(digest), true),
            (other, false),
            (Trust::System, false),
        ] {
            assert_eq!(
                send(Request::get(&url), trust.clone(), None).await.is_ok(),
                accepts,
                "{trust:?}"
            );
        }
    }

    #[tokio::test]
    async fn a_request_that_is_dropped_closes_its_connection() {
        let (listener, url) = listen("http").await;
        let request = tokio::spawn(send(Request::get(url), Trust::System, None));
        let mut stream = listener.accept().await.unwrap().0;
        stream.read_u8().await.unwrap();
        request.abort();
        let closed = tokio::time::timeout(
            std::time::Duration::from_secs(30),
            stream.read_to_end(&mut Vec::new()),
        )
        .await;
        assert!(closed.is_ok());
    }

    #[tokio::test]
    async fn a_failure_to_connect_keeps_its_error_code() {
        // It is bound, so that nothing else has the port, and does not listen.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = closed.local_addr().unwrap();
        let error = send(
            Request::get(format!("http://{address}/")),
            Trust::System,
            None,
        )
        .await
        .unwrap_err();
        assert!(
            error
                .downcast_ref::<io::Error>()
                .unwrap()
                .raw_os_error()
                .is_some()
        );
        assert!(
            error.to_string().starts_with(&format!("{address}: ")),
            "{error}"
        );
    }
}
