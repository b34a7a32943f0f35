//! Controllers of kube-rs in a simulation: their requests meet the same faults as ours.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use http::Method;
use http_body_util::BodyExt;
use tokio::time::Instant;
use trimtab_core::backend::{ApiResult, Effect, Written};
use trimtab_core::{ApiError, ApiReason, Key, Kind, env};
use trimtab_http::{JSON, Request, Response, stream_answer};
use trimtab_server::{Handler, expiry_event, refusal};

use super::Simulation;
use super::faults::{Fault, Site};
use super::journal::Origin;
use super::processes::Guests;
use super::run::RunResult;
use super::world::{World, injected, latency};
use crate::kube::{Api, admin, client};

/// The longest that an error policy or a watcher's back-off is taken to wait.
const RETRY: Duration = Duration::from_secs(6 * 60);

pub(super) struct KubeController {
    name: &'static str,
    run: Box<dyn Fn(kube::Client) -> BoxFuture<'static, ()> + Send + Sync>,
}

impl Simulation {
    /// Adds a controller of kube-rs, with the admin's rights. `run` is called at each start of the
    /// process, and its future is dropped at a crash. The app must have its kinds.
    ///
    /// kube-rs takes the order of its queue and the jitter of its back-off from the system, so a
    /// seed replays the same faults, but not always at the same requests.
    pub fn kube_controller<F>(
        mut self,
        name: &'static str,
        run: impl Fn(kube::Client) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.kube_controllers.push(KubeController {
            name,
            run: Box::new(move |client| run(client).boxed()),
        });
        self
    }
}

pub(super) async fn guests<'a>(
    simulation: &'a Simulation,
    world: &'a Arc<World>,
) -> RunResult<Option<Guests<'a>>> {
    if !simulation.has_guests() {
        return Ok(None);
    }
    let api = Api::start(&simulation.app, &world.registry).await?;
    Ok(Some(Box::new(move |process| {
        // Named whole, so that it lives as long as the run.
        let api = &api;
        let start = |controller: &KubeController| {
            let connection = Connection {
                world: world.clone(),
                handler: api.handler.clone(),
                name: controller.name,
                process,
            };
            env::spawn((controller.run)(client(
                admin(),
                "default",
                move |request| connection.clone().respond(request),
            )))
        };
        simulation.kube_controllers.iter().map(start).collect()
    })))
}

#[derive(Clone)]
struct Connection {
    world: Arc<World>,
    handler: Handler,
    name: &'static str,
    process: usize,
}

impl Connection {
    async fn respond(self, request: Request) -> Response {
        latency().await;
        self.world.only_for(self.process).await;
        let (target, query) = (
            self.target(request.uri().path()),
            request.uri().query().unwrap_or_default(),
        );
        let has = |pair| query.split('&').any(|own| own == pair);
        let response = match target {
            Some((kind, key))
                if !matches!(
                    kind.id(),
                    "events" | "events.events.k8s.io" | "leases.coordination.k8s.io"
                ) =>
            {
                match *request.method() {
                    Method::GET if has("watch=true") => self.watch(request, kind).await,
                    Method::GET => {
                        let may_be_stale = has("resourceVersion=0") && key.name().is_empty();
                        self.read(
                            request,
                            format!("`get {} {key}`", kind.name()),
                            may_be_stale,
                        )
                        .await
                    }
                    _ => self.write(request, kind, key).await,
                }
            }
            _ => self.handler.respond(request).await,
        };
        if response
            .extensions()
            .get::<ApiError>()
            .is_some_and(|error| {
                !matches!(
                    error.reason(),
                    ApiReason::NotFound | ApiReason::AlreadyExists
                )
            })
        {
            self.await_retry();
        }
        latency().await;
        response
    }

    fn await_retry(&self) {
        self.world.disruptions.lock().awaited_until = Instant::now() + RETRY;
    }

    fn target(&self, path: &str) -> Option<(Kind, Key)> {
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let (group, rest) = match &segments[..] {
            ["api", _, rest @ ..] => (None, rest),
            ["apis", group, _, rest @ ..] => (Some(*group), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..]
                if !matches!(rest, [] | ["status" | "finalize"]) =>
            {
                (*namespace, rest)
            }
            _ => ("", rest),
        };
        let id = Vec::from_iter([*rest.first()?].into_iter().chain(group)).join(".");
        Some((
            self.world.registry.kind(&id)?,
            Key::new(namespace, rest.get(1).copied().unwrap_or_default()),
        ))
    }

    async fn read(&self, mut request: Request, what: String, may_be_stale: bool) -> Response {
        if self.world.pass(Site::Read, what).is_some() {
            return refusal(&injected(ApiReason::Unavailable));
        }
        if let Some(lag) = self.world.lag_of(self.process).filter(|_| may_be_stale) {
            let others = request
                .uri()
                .query()
                .unwrap_or_default()
                .split('&')
                .filter(|pair| !pair.starts_with("resourceVersion"));
            let uri = format!(
                "{}?resourceVersion={}&resourceVersionMatch=Exact&{}",
                request.uri().path(),
                lag.revision,
                Vec::from_iter(others).join("&")
            );
            *request.uri_mut() = uri.parse().unwrap_or_else(|_| request.uri().clone());
            self.await_retry();
        }
        self.handler.respond(request).await
    }

    async fn watch(&self, request: Request, kind: Kind) -> Response {
        let response = self.handler.respond(request).await;
        if !response.status().is_success() {
            return response;
        }
        let start = Some((self.clone(), response.into_body().into_data_stream(), kind));
        let chunks = stream::unfold(start, |state| async {
            let (connection, mut chunks, kind) = state?;
            let (world, process) = (&connection.world, connection.process);
            if world.lag_of(process).is_some() {
                connection.await_retry();
                world.until_lag_ends().await;
            }
            let chunk = chunks.next().await?.ok()?;
            if !chunk.starts_with(br#"{"type":"BOOKMARK""#) {
                let fault = world.deliver_to(&kind, || connection.await_retry()).await;
                if let Some(fault) = fault {
                    return (fault == Fault::ExpiredWatch).then(|| (Ok(expiry_event()), None));
                }
            }
            Some((Ok(chunk), Some((connection, chunks, kind))))
        });
        stream_answer(JSON, chunks)
    }

    async fn write(&self, request: Request, kind: Kind, key: Key) -> Response {
        let part = if request.uri().path().ends_with("/status") {
            "/status"
        } else {
            ""
        };
        let what = format!(
            "{} {}{part}",
            request.method().as_str().to_lowercase(),
            kind.name()
        );
        let fault = self.world.pass(Site::Write, format_args!("`{what} {key}`"));
        if fault.is_some_and(|planned| planned.fault == Fault::Conflict) {
            // A real one, so that the event follows which a controller may count on.
            let _ = self.world.registry.touch(&kind, &key).await;
        }
        let (answer, mut answered) = tokio::sync::oneshot::channel();
        let Self {
            world,
            handler,
            name,
            ..
        } = self.clone();
        let deliver = async move {
            let response = handler.respond(request).await;
            let unknown = || Written {
                document: None,
                effect: Effect::Changed,
                warnings: Vec::new(),
            };
            let result: ApiResult<Written> = match response.extensions().get::<ApiError>() {
                Some(error) => Err(error.clone()),
                None => Ok(response.extensions().get().cloned().unwrap_or_else(unknown)),
            };
            let made = result
                .as_ref()
                .ok()
                .and_then(|written| written.document.as_ref());
            // kube-rs does not put a create's name in the path.
            let is_generated = made.is_some_and(|made| {
                key.name().is_empty() && made.shared_value()["metadata"]["generateName"].is_string()
            });
            if is_generated {
                world.note_name(&result);
            }
            world.wrote(
                (name, Origin::Operator),
                format_args!("{what} {}", made.map_or(&key, |made| made.key())),
                &result,
            );
            let _ = answer.send(response);
            result
        };
        match self.world.write_under(fault, deliver).await {
            Err(error) => refusal(&error),
            Ok(_) => answered
                .try_recv()
                .unwrap_or_else(|_| refusal(&injected(ApiReason::OutcomeUnknown))),
        }
    }
}
