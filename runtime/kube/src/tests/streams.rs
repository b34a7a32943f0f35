//! Against a server that allows 100 streams on a connection, as kube-apiserver does, and never
//! answers a create.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use trimtab_core::backend::{Action, Backend, Patch, Write};
use trimtab_core::env;
use trimtab_core::kinds::{Event, Lease, Namespace};
use trimtab_core::resource::{Key, Resource};

use super::faults::kubeconfig;
use crate::Kubernetes;

#[derive(Default)]
struct Seen {
    connections: AtomicUsize,
    creates: AtomicUsize,
}

#[allow(
    deprecated,
    reason = "ring is the provider that the crate is built with"
)]
fn acceptor() -> TlsAcceptor {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::ring::default_provider(),
    ));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let mut config = config
        .with_single_cert(vec![own.cert.der().clone()], key.into())
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}

async fn serve(listener: TcpListener, seen: Arc<Seen>) {
    let (tls, mut connections) = (acceptor(), Vec::new());
    loop {
        let (handshake, seen) = (tls.accept(listener.accept().await.unwrap().0), seen.clone());
        seen.connections.fetch_add(1, Ordering::SeqCst);
        let answer =
            hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
                let is_create = request.method() == http::Method::POST;
                seen.creates.fetch_add(is_create.into(), Ordering::SeqCst);
                async move {
                    if is_create {
                        std::future::pending::<()>().await;
                    }
                    drop(request);
                    Ok::<_, Infallible>(http::Response::new(Full::new(Bytes::from(
                        r#"{"metadata":{"name":"a"}}"#,
                    ))))
                }
            });
        connections.push(env::spawn(async move {
            let stream = TokioIo::new(handshake.await.unwrap());
            _ = http2::Builder::new(TokioExecutor::new())
                .max_concurrent_streams(100)
                .serve_connection(stream, answer)
                .await;
        }));
    }
}

#[tokio::test]
async fn slow_writes_hold_up_neither_the_lease_nor_other_requests_and_do_not_flood_the_server() {
    let (listener, seen) = (
        TcpListener::bind("127.0.0.1:0").await.unwrap(),
        Arc::new(Seen::default()),
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        kubeconfig(listener.local_addr().unwrap().port(), "t").replace("http:", "https:"),
    )
    .unwrap();
    let _server = env::spawn(serve(listener, seen.clone()));
    let (backend, key) = (
        Kubernetes::connect(Some(file.path()), "test")
            .await
            .unwrap(),
        Key::new("n", "a"),
    );
    backend.get(&Event::kind(), &key).await.unwrap();

    let write = |kind, action| backend.write(Write::new(&kind, key.clone(), action));
    let kinds = [Event::kind(), Namespace::kind()]
        .into_iter()
        .cycle()
        .take(300);
    let creates =
        futures::future::join_all(kinds.map(|kind| write(kind, Action::Create(json!({})))));
    let others = async {
        while seen.creates.load(Ordering::SeqCst) < 200 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        write(Lease::kind(), Action::Replace(json!({})))
            .await
            .unwrap();
        write(Event::kind(), Action::Patch(Patch::Merge(json!({}))))
            .await
            .unwrap();
        backend.get(&Event::kind(), &key).await.unwrap();
        [&seen.creates, &seen.connections].map(|count| count.load(Ordering::SeqCst))
    };
    tokio::select! {
        biased;
        _ = creates => panic!("the creates timed out before the other requests were answered"),
        // Two connections are full of creates, a third has the rest, and the Lease has its own.
        counts = others => assert_eq!(counts, [200, 4]),
    }
}
