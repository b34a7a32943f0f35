//! An unkind server, for testing clients. It does only what Kubernetes may do.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_http::{JSON, RequestBody, Response, stream_answer};

use crate::{Api, Call, dispatch, watch};

/// In percent of the requests, or of a watch's deliveries, that each can strike.
const THROTTLED: u8 = 4;
const LOST_REPLY: u8 = 8;
const CONFLICT: u8 = 15;
const STALE_READ: u8 = 50;
const SLOW_WATCH: u8 = 30;
const DROPPED_WATCH: u8 = 5;
const EXPIRED_WATCH: u8 = 3;

const DELAY_MILLIS: std::ops::Range<u64> = 20..1000;
const MOST_MISSED_CHANGES: usize = 4;

/// What a suite installs before its tests, with no second try.
const SET_UP_GROUPS: [&str; 2] = ["apiextensions.k8s.io", "admissionregistration.k8s.io"];

pub struct Faults {
    seed: u64,
    spares_admin: bool,
    /// How many requests there have been, by verb and kind. A request's faults follow from its
    /// number there, so they do not depend on the order of unrelated requests.
    counts: Mutex<BTreeMap<(&'static str, String), u64>>,
}

impl Faults {
    pub fn new(seed: u64, spares_admin: bool) -> Self {
        Self {
            seed,
            spares_admin,
            counts: Mutex::default(),
        }
    }

    /// `None` if the request is spared.
    pub(super) fn draw(&self, call: &Call) -> Option<Draw> {
        let (target, user) = (&call.target, &call.caller.identity.user.username);
        let kind = &target.served.kind;
        if (self.spares_admin && user == "admin") || SET_UP_GROUPS.contains(&kind.group()) {
            return None;
        }
        let (mut counts, mut hasher) = (self.counts.lock(), DefaultHasher::new());
        let count = counts
            .entry((target.verb, kind.id().to_owned()))
            .or_default();
        *count += 1;
        (self.seed, target.verb, kind.id(), *count).hash(&mut hasher);
        let part = target.subresource.map(|name| format!("/{name}"));
        Some(Draw {
            rng: fastrand::Rng::with_seed(hasher.finish()),
            seed: self.seed,
            request: format!(
                "{} {kind}{} {:?} by {user:?}",
                target.verb,
                part.unwrap_or_default(),
                target.key().to_string()
            ),
        })
    }
}

/// The luck of one request.
pub(super) struct Draw {
    rng: fastrand::Rng,
    seed: u64,
    request: String,
}

impl Draw {
    fn strikes(&mut self, percent: u8) -> bool {
        self.rng.u8(0..100) < percent
    }

    fn log(&self, fault: impl std::fmt::Display) {
        tracing::info!("fault: {fault}: {}", self.request);
    }

    fn error(&self, reason: ApiReason, fault: &str) -> ApiError {
        self.log(fault);
        ApiError::new(reason, format!("{fault} (a fault of seed {})", self.seed))
    }

    pub(super) async fn answer(
        mut self,
        api: &std::sync::Arc<Api>,
        mut call: Call,
        body: RequestBody,
    ) -> ApiResult<Response> {
        if self.strikes(THROTTLED) {
            return Err(self.error(ApiReason::TooManyRequests, "too many requests"));
        }
        let (verb, served) = (call.target.verb, call.target.served.clone());
        let is_read = matches!(verb, "get" | "list" | "watch");
        if is_read && self.strikes(STALE_READ) {
            self.make_stale(api, &mut call)?;
        }
        // A real write, so that a client may count on the watch event that follows a conflict.
        if matches!(verb, "update" | "patch")
            && !call.query.flag("dryRun")
            && self.strikes(CONFLICT)
            && api.registry.touch(&served.kind, &call.target.key()).await?
        {
            self.log("a conflict, if it names a resourceVersion");
        }
        let response = dispatch::answer_call(api, call, body).await?;
        match verb {
            "watch" => Ok(self.disturb(response, served)),
            _ if !is_read && self.strikes(LOST_REPLY) => Err(self.error(
                ApiReason::OutcomeUnknown,
                "the reply was lost, and the write took effect",
            )),
            _ => Ok(response),
        }
    }

    /// Only a read that names a resourceVersion allows an answer from a lagging cache.
    fn make_stale(&mut self, api: &Api, call: &mut Call) -> ApiResult<()> {
        let (query, oldest) = (&call.query, call.query.revision()?);
        let resumes = call.target.verb == "watch" && !query.flag("sendInitialEvents");
        if query.text("resourceVersion").is_none()
            || query.text("resourceVersionMatch") == Some("Exact")
            || query.text("continue").is_some()
            || (resumes && oldest.is_some())
        {
            return Ok(());
        }
        let missed = self.rng.usize(1..=MOST_MISSED_CHANGES);
        call.as_of = api
            .registry
            .revision_before(&call.target.served.kind, missed)
            .filter(|revision| Some(*revision) >= oldest);
        if let Some(revision) = call.as_of {
            self.log(format_args!("a stale read, as of {revision}"));
        }
        Ok(())
    }

    /// Each chunk of a watch holds whole events.
    fn disturb(
        self,
        response: Response,
        served: std::sync::Arc<crate::catalog::ApiResource>,
    ) -> Response {
        let chunks = response.into_body().into_data_stream();
        let disturbed = stream::unfold(Some((self, chunks, served)), |state| async {
            let (mut draw, mut chunks, served) = state?;
            let chunk = chunks.next().await?.ok()?;
            if draw.strikes(SLOW_WATCH) {
                let delay = Duration::from_millis(draw.rng.u64(DELAY_MILLIS));
                draw.log(format_args!("a watch is {delay:?} late"));
                tokio::time::sleep(delay).await;
            }
            if draw.strikes(DROPPED_WATCH) {
                draw.log("a dropped watch");
                return None;
            }
            if draw.strikes(EXPIRED_WATCH) {
                let error = draw.error(ApiReason::Expired, "too old resource version");
                return Some((Ok(watch::error_event(&error, Some(&served))), None));
            }
            Some((Ok(chunk), Some((draw, chunks, served))))
        });
        stream_answer(JSON, disturbed)
    }
}
