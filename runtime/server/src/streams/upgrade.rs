//! Agrees on a protocol for `exec` or `portforward`, and takes the connection over.

use futures::FutureExt;
use futures::future::BoxFuture;
use http::HeaderMap;
use http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE,
};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::DuplexStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::serving::StreamFn;
use trimtab_core::resource::{ByteStream, Key, StreamRequest};
use trimtab_http::{Response, TEXT, answer};

use super::{exec, ports, spdy};
use crate::query::Query;
use crate::target::Target;
use crate::{Api, Scope, bad_request};

const V4: &str = "v4.channel.k8s.io";
const V5: &str = "v5.channel.k8s.io";
const SPDY: &str = "SPDY/3.1";
const PORTS: &str = "portforward.k8s.io";
const TUNNEL: &str = "SPDY/3.1+portforward.k8s.io";
const SPDY_PROTOCOL: &str = "x-stream-protocol-version";
const MOST_MESSAGE_BYTES: usize = 4 << 20;
pub(super) const BUFFER_BYTES: usize = 32 << 10;

pub(super) type Socket = WebSocketStream<TokioIo<Upgraded>>;

/// The subresource of one pod, for a caller who is allowed to open it.
#[derive(Clone)]
pub(super) struct Opener {
    open: StreamFn,
    key: Key,
    object: Value,
}

impl Opener {
    /// Where to write the upload, and the answer that is to come.
    pub(super) fn open(
        &self,
        query: Vec<(String, String)>,
    ) -> (DuplexStream, BoxFuture<'static, ApiResult<ByteStream>>) {
        let (writer, upload) = tokio::io::duplex(BUFFER_BYTES);
        let request = StreamRequest::new(
            self.key.clone(),
            self.object.clone(),
            query,
            Some(Box::pin(upload)),
        );
        (writer, (self.open)(request))
    }
}

pub(crate) async fn upgrade(
    api: &Api,
    scope: &Scope,
    target: &Target,
    query: Query,
    (headers, upgrade): (&HeaderMap, Option<OnUpgrade>),
    open: &StreamFn,
) -> ApiResult<Response> {
    let object = super::allowed_object(api, scope, target).await?.value()?;
    let opener = Opener {
        open: open.clone(),
        key: target.key(),
        object,
    };
    let is_exec = target.subresource == Some("exec");
    let (protocol, mut response) = negotiate(headers, is_exec).zip(upgrade.is_some().then(|| answer(101, TEXT, ""))).ok_or_else(|| {
        bad_request(match is_exec {
            true => format!("Upgrade request required: exec needs a WebSocket with {V5} or {V4}, as kubectl has from 1.30"),
            false => format!("Upgrade request required: portforward needs {SPDY}, or a WebSocket with {TUNNEL} or {V4}"),
        })
    })?;
    let (permit, stopped) = (api.admit_stream()?, api.stopped());
    accept(response.headers_mut(), headers, protocol)?;
    let session = async move {
        let connection = TokioIo::new(upgrade?.await.ok()?);
        if protocol == PORTS {
            return spdy::serve(connection, opener).map(Some).await;
        }
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MOST_MESSAGE_BYTES))
            .max_frame_size(Some(MOST_MESSAGE_BYTES));
        let socket = WebSocketStream::from_raw_socket(connection, Role::Server, Some(limits)).await;
        match protocol {
            TUNNEL => ports::tunnel(socket, opener).await,
            _ if is_exec => exec::serve(socket, opener, query).await,
            _ => ports::serve(socket, opener, query).await,
        }
        Some(())
    };
    // It outlives its request, as the connection does.
    tokio::spawn(async move {
        let _permit = permit;
        tokio::select! {
            biased;
            () = stopped => {}
            _ = session => {}
        }
    });
    Ok(response)
}

/// The first that the client offers and that is known here.
fn negotiate(headers: &HeaderMap, is_exec: bool) -> Option<&'static str> {
    let wanted = headers.get(UPGRADE)?.to_str().ok()?;
    let (header, known): (_, &[&str]) = match (wanted.eq_ignore_ascii_case("websocket"), is_exec) {
        (true, true) => (SEC_WEBSOCKET_PROTOCOL.as_str(), &[V5, V4]),
        (true, false) => (SEC_WEBSOCKET_PROTOCOL.as_str(), &[TUNNEL, V4]),
        (false, false) if wanted.eq_ignore_ascii_case(SPDY) => (SPDY_PROTOCOL, &[PORTS]),
        _ => return None,
    };
    let mut offered = headers
        .get_all(header)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|list| list.split(','));
    offered.find_map(|name| known.iter().copied().find(|own| *own == name.trim()))
}

fn accept(response: &mut HeaderMap, request: &HeaderMap, protocol: &'static str) -> ApiResult<()> {
    let fixed = http::HeaderValue::from_static;
    response.insert(CONNECTION, fixed("Upgrade"));
    if protocol == PORTS {
        response.insert(UPGRADE, fixed(SPDY));
        response.insert(SPDY_PROTOCOL, fixed(protocol));
        return Ok(());
    }
    let key = request
        .get(SEC_WEBSOCKET_KEY)
        .ok_or_else(|| bad_request("a WebSocket needs the header Sec-WebSocket-Key"))?;
    response.insert(UPGRADE, fixed("websocket"));
    response.insert(SEC_WEBSOCKET_PROTOCOL, fixed(protocol));
    response.insert(
        SEC_WEBSOCKET_ACCEPT,
        derive_accept_key(key.as_bytes())
            .try_into()
            .map_err(bad_request)?,
    );
    Ok(())
}
