//! One request in plain HTTP, to a listener of our own.

use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http_body_util::{BodyExt, Empty};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use trimtab_core::{Error, Result, env};

const ANSWER_TIME: Duration = Duration::from_secs(20);

/// The status code and the body of the answer.
pub async fn get(address: &str, target: &str, token: &str) -> Result<(u16, Bytes)> {
    let exchange = async {
        let stream = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        let _connection = env::spawn(connection);
        let request = http::Request::get(target)
            .header(HOST, address)
            .header(AUTHORIZATION, format!("Bearer {token}"));
        let response = sender
            .send_request(request.body(Empty::<Bytes>::new())?)
            .await?;
        Ok((
            response.status().as_u16(),
            response.collect().await?.to_bytes(),
        ))
    };
    let late = |_| Error::new(format!("no answer within {ANSWER_TIME:?}"));
    tokio::time::timeout(ANSWER_TIME, exchange)
        .await
        .map_err(late)?
}
