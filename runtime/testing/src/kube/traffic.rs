//! Tells when kube-rs controllers have settled. Their queues are hidden, so it goes by their requests.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{Method, StatusCode};
use http_body_util::{BodyExt, Either, Full};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use trimtab_core::backend::{Backend, Revision};
use trimtab_http::{Request, Response};
use trimtab_store::registry::Registry;

/// How long nothing must change, and how long a failed request may wait for its retry: on a paused
/// clock, and on a running one.
const QUIET: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(250)];
const RETRY: [Duration; 2] = [Duration::from_secs(6 * 60), Duration::from_secs(5)];

pub(crate) struct Traffic {
    registry: Registry,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Whether there is a client. Otherwise settling takes no extra time.
    is_used: bool,
    writes: usize,
    /// The requests that have not succeeded since they failed, by method and path.
    failed: BTreeMap<(String, String), Failed>,
}

struct Failed {
    since: Instant,
    /// Present if RBAC refused it, which no retry mends.
    refusal: Option<String>,
}

impl Traffic {
    pub(super) fn new(registry: Registry) -> Self {
        Self {
            registry,
            log: Mutex::default(),
        }
    }

    pub(crate) async fn carry<F: Future<Output = Response>>(
        &self,
        request: Request,
        respond: impl FnOnce(Request) -> F,
    ) -> Response {
        let is_write = request.method() != Method::GET;
        let is_watch = request
            .uri()
            .query()
            .is_some_and(|query| query.contains("watch=true"));
        let verb = if is_watch {
            "WATCH"
        } else {
            request.method().as_str()
        };
        let id = (verb.to_owned(), request.uri().path().to_owned());

        self.expect();
        // So that a controller that never rests cannot stop a paused clock.
        sleep(Duration::from_millis(1)).await;
        let response = respond(request).await;
        if response.status().is_success() {
            let mut log = self.log.lock();
            log.writes += usize::from(is_write);
            log.failed.remove(&id);
            return response;
        }
        let (head, body) = response.into_parts();
        let body = body
            .collect()
            .await
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = status["message"].as_str().unwrap_or_default();
        let is_refusal = head.status == StatusCode::FORBIDDEN
            && (message.contains("User \"") || message.contains("RBAC"));
        let is_passing = status["reason"] == "Conflict"
            || head.status == StatusCode::TOO_MANY_REQUESTS
            || head.status.is_server_error();
        let mut log = self.log.lock();
        if is_refusal || is_passing {
            let refusal = is_refusal.then(|| message.to_owned());
            log.failed.entry(id).or_insert(Failed {
                since: Instant::now(),
                refusal,
            });
        } else {
            log.failed.remove(&id);
        }
        Response::from_parts(head, Either::Left(Full::new(body)))
    }

    pub(crate) fn expect(&self) {
        self.log.lock().is_used = true;
    }

    pub(crate) fn writes(&self) -> usize {
        self.log.lock().writes
    }

    /// What failed before was perhaps meant to, by the test itself.
    pub(crate) fn forget_failures(&self) {
        self.log.lock().failed.clear();
    }

    /// Gives the refusals of RBAC if all stays quiet for a while, and `None` if something changes.
    pub(crate) async fn after_quiet(&self, is_paused: bool) -> Option<Vec<String>> {
        let (before, clock) = (self.last_change(), usize::from(!is_paused));

        if !self.log.lock().is_used {
            return Some(Vec::new());
        }
        loop {
            sleep(QUIET[clock]).await;
            (self.last_change() == before).then_some(())?;
            let log = self.log.lock();
            let awaits_retry =
                |failed: &Failed| failed.refusal.is_none() && failed.since.elapsed() < RETRY[clock];
            if !log.failed.values().any(awaits_retry) {
                return Some(
                    log.failed
                        .values()
                        .filter_map(|failed| failed.refusal.clone())
                        .collect(),
                );
            }
        }
    }

    /// Heartbeats never end, so they do not count.
    fn last_change(&self) -> Option<Revision> {
        let kinds = self.registry.served();
        let counted = kinds
            .iter()
            .filter(|kind| !matches!(kind.id(), "events" | "leases.coordination.k8s.io"));
        counted
            .filter_map(|kind| self.registry.last_change(kind))
            .max()
    }
}
