//! What a real server cannot be made to do on cue, from a scripted one.

use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use trimtab_core::backend::{Action, ApiReason, Backend, DeleteOptions, Filter, Write};
use trimtab_core::env;
use trimtab_core::env::Task;
use trimtab_core::kinds::Lease;
use trimtab_core::resource::{Key, Resource};
use trimtab_test_support::free_port;

use crate::Kubernetes;

const LEASE: &str = r#"{"metadata":{"name":"a","namespace":"n","resourceVersion":"7"}}"#;
/// The head of an answer whose connection then stays open.
const STREAM: &str = "HTTP/1.1 200 OK\r\n\r\n";

/// Gives each connection the next answer. An empty one cuts it.
struct Scripted {
    backend: Kubernetes,
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
    kubeconfig: tempfile::NamedTempFile,
    _server: Task,
}

fn answer(status: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub(super) fn kubeconfig(port: u16, token: &str) -> String {
    let config = json!({
        "current-context": "a",
        "clusters": [{ "name": "a", "cluster": { "server": format!("http://127.0.0.1:{port}"), "insecure-skip-tls-verify": true } }],
        "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
        "users": [{ "name": "a", "user": { "token": token } }],
    });
    config.to_string()
}

impl Scripted {
    async fn start(answers: Vec<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, requests) = (
            listener.local_addr().unwrap().port(),
            Arc::new(Mutex::new(Vec::new())),
        );
        let log = requests.clone();
        let _server = env::spawn(async move {
            let mut open = Vec::new();
            for answer in answers {
                let (mut stream, mut request) = (listener.accept().await.unwrap().0, vec![0; 4096]);
                let length = stream.read(&mut request).await.unwrap();
                log.lock()
                    .push(String::from_utf8_lossy(&request[..length]).into_owned());
                stream.write_all(answer.as_bytes()).await.unwrap();
                open.extend((!answer.is_empty()).then_some(stream));
            }
            std::future::pending().await
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig(port, "old")).unwrap();
        Self {
            backend: Kubernetes::connect(Some(file.path()), "test")
                .await
                .unwrap(),
            port,
            requests,
            kubeconfig: file,
            _server,
        }
    }

    async fn get(&self, name: &str) -> Result<u64, ApiReason> {
        let found = self.backend.get(&Lease::kind(), &Key::new("n", name)).await;
        found
            .map(|document| document.revision())
            .map_err(|error| error.reason())
    }
}

fn delete() -> Write {
    Write::new(
        &Lease::kind(),
        Key::new("n", "a"),
        Action::Delete(DeleteOptions::default()),
    )
}

#[tokio::test]
async fn a_throttled_request_is_sent_again_unless_the_wait_is_too_long() {
    let throttled = |seconds| {
        answer(
            &format!("429 Too Many Requests\r\nRetry-After: {seconds}"),
            "",
        )
    };
    let server =
        Scripted::start(vec![throttled(1), answer("200 OK", LEASE), throttled(3600)]).await;
    assert_eq!(
        [server.get("a").await, server.get("a").await],
        [Ok(7), Err(ApiReason::TooManyRequests)]
    );
}

#[tokio::test]
async fn a_429_that_names_no_time_is_returned_at_once() {
    let server = Scripted::start(vec![
        answer("429 Too Many Requests", ""),
        answer("200 OK", LEASE),
    ])
    .await;
    assert_eq!(
        server.backend.write(delete()).await.unwrap_err().reason(),
        ApiReason::TooManyRequests
    );
    assert_eq!(server.requests.lock().len(), 1);
}

#[tokio::test]
async fn a_refused_credential_is_read_again() {
    let server = Scripted::start(vec![
        answer("401 Unauthorized", ""),
        answer("200 OK", LEASE),
    ])
    .await;
    std::fs::write(&server.kubeconfig, kubeconfig(server.port, "new")).unwrap();
    assert_eq!(server.get("a").await, Ok(7));
    assert!(server.requests.lock()[1].contains("Bearer new"));
}

#[tokio::test]
async fn a_running_program_does_not_follow_its_kubeconfig_to_another_server() {
    let server = Scripted::start(vec![answer("401 Unauthorized", "")]).await;
    std::fs::write(&server.kubeconfig, kubeconfig(free_port(), "new")).unwrap();
    assert_eq!(server.get("a").await, Err(ApiReason::Unauthorized));
}

#[tokio::test]
async fn a_write_has_an_unknown_outcome_only_if_it_may_have_arrived() {
    let lost = answer(
        "500 Internal Server Error",
        r#"{"message":"etcdserver: request timed out"}"#,
    );
    let server = Scripted::start(vec![
        String::new(),
        lost,
        answer("502 Bad Gateway", "<html>"),
    ])
    .await;
    for _ in 0..3 {
        assert_eq!(
            server.backend.write(delete()).await.unwrap_err().reason(),
            ApiReason::OutcomeUnknown
        );
    }
    std::fs::write(&server.kubeconfig, kubeconfig(free_port(), "old")).unwrap();
    let unreachable = Kubernetes::connect(Some(server.kubeconfig.path()), "test")
        .await
        .unwrap();
    assert_eq!(
        unreachable.write(delete()).await.unwrap_err().reason(),
        ApiReason::Unavailable
    );
}

#[tokio::test]
async fn a_name_stays_one_step_of_the_path() {
    let server = Scripted::start(vec![answer("200 OK", LEASE)]).await;
    for name in ["", "..", "a/status"] {
        assert_eq!(server.get(name).await, Err(ApiReason::BadRequest));
    }
    server.get("a?b#c %").await.unwrap();
    assert!(
        server.requests.lock()[0]
            .starts_with("GET /apis/coordination.k8s.io/v1/namespaces/n/leases/a%3Fb%23c%20%25 ")
    );
}

#[tokio::test]
async fn a_watch_gives_its_events_and_bookmarks_before_it_expires() {
    let bookmark =
        json!({ "type": "BOOKMARK", "object": { "metadata": { "resourceVersion": "9" } } });
    let gone = json!({ "type": "ERROR", "object": { "code": 410, "reason": "Gone", "message": "too old" } });
    let server = Scripted::start(vec![format!(
        "{STREAM}{{\"type\":\"ADDED\",\"object\":{LEASE}}}\n{bookmark}\n{gone}\n"
    )])
    .await;
    let mut batches: Vec<_> = server
        .backend
        .watch(&Lease::kind(), Filter::default(), 5)
        .collect()
        .await;
    assert!(batches.pop().unwrap().unwrap_err().is(ApiReason::Expired));
    let batches: Vec<_> = batches.into_iter().map(Result::unwrap).collect();
    assert_eq!(
        (
            batches.iter().flat_map(|batch| &batch.changes).count(),
            batches.last().unwrap().revision
        ),
        (1, 9)
    );
}

#[tokio::test]
async fn a_silent_watch_ends_so_that_it_is_opened_again() {
    let server = Scripted::start(vec![STREAM.to_owned()]).await;
    let mut batches = server.backend.watch(&Lease::kind(), Filter::default(), 5);
    assert_eq!(batches.next().await.unwrap().unwrap().revision, 5);
    tokio::time::pause();
    assert!(
        tokio::time::timeout(std::time::Duration::from_secs(120), batches.next())
            .await
            .unwrap()
            .is_none()
    );
}

#[tokio::test]
async fn a_streamed_list_ends_at_its_bookmark_and_fails_if_it_is_cut_short() {
    let metadata =
        json!({ "resourceVersion": "9", "annotations": { "k8s.io/initial-events-end": "true" } });
    let (added, end) = (
        format!("{{\"type\":\"ADDED\",\"object\":{LEASE}}}\n"),
        json!({ "type": "BOOKMARK", "object": { "metadata": metadata } }),
    );
    let (server, kind) = (
        Scripted::start(vec![
            format!("{STREAM}{added}{end}\n{added}"),
            answer("200 OK", &added),
        ])
        .await,
        Lease::kind(),
    );
    let pages: Vec<_> = server
        .backend
        .list_pages(&kind, Filter::default())
        .map(Result::unwrap)
        .collect()
        .await;
    assert_eq!(
        (
            pages.iter().flat_map(|page| &page.items).count(),
            pages.last().unwrap().revision
        ),
        (1, 9)
    );
    assert!(
        server
            .backend
            .list_pages(&kind, Filter::default())
            .collect::<Vec<_>>()
            .await
            .pop()
            .unwrap()
            .is_err()
    );
}
