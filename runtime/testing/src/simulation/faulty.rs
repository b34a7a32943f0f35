//! The backend of a simulated process or of the user: the real registry behind a network.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use tokio::time::sleep;
use trimtab_controller::pass;
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, Backend, Batch, Document, Effect, Filter, ListOptions, Page,
    Revision, Write, Written,
};
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Key, Kind, Resource};

use super::disruptions::pull_images;
use super::faults::{Fault, Site};
use super::journal::Origin;
use super::world::{USER, World, injected, latency};
use crate::control_plane::Account;
use crate::manifests::Request;
use crate::record;

const STANDBY_LAG: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Client {
    /// One of the operator's processes, by its number. Only these meet faults of the network.
    Process(usize),
    /// What runs beside the operator in a thorough simulation, and outlives it.
    Kubernetes,
    User,
}

#[derive(Clone)]
pub(super) struct Faulty {
    pub(super) world: Arc<World>,
    pub(super) client: Client,
    pub(super) account: Account,
}

impl Faulty {
    async fn write_as_controller(&self, mut write: Write) -> ApiResult<Written> {
        let (world, mut what) = (&self.world, record::Written::of(&write));
        let prefix = match &write.action {
            Action::Create(body) if write.key.name().is_empty() => {
                body["metadata"]["generateName"].as_str()
            }
            _ => None,
        };
        if let Some(prefix) = prefix {
            what.key = what.key.sibling(&format!("{prefix}*"));
        }
        let who =
            pass::with_current(|pass| pass.controller.clone()).or(write.controller.map(Arc::from));
        let site = match (&mut write.action, write.kind.id()) {
            (Action::Delete(options), "pods") if options.grace_period == Some(0) => {
                Some(Site::Termination)
            }
            (Action::Create(pod), "pods") if world.is_thorough => {
                pull_images(pod);
                None
            }
            _ => who.is_none().then_some(Site::Collection),
        };
        if let Some(slowness) = site.and_then(|site| world.pass(site, format_args!("`{what}`"))) {
            sleep(slowness.length).await;
        }
        let fault = match self.client {
            Client::Process(process) => {
                world.only_for(process).await;
                world.pass(Site::Write, format_args!("`{what}`"))
            }
            _ => None,
        };
        match (fault.map(|planned| planned.fault), &write.action) {
            (Some(Fault::Conflict), Action::Patch(_) | Action::Replace(_)) => {
                Err(injected(ApiReason::Conflict))
            }
            (Some(Fault::Conflict), _) => Err(injected(ApiReason::Unavailable)),
            _ => {
                world
                    .write_under(fault, self.clone().deliver(write, what, who))
                    .await
            }
        }
    }

    async fn deliver(
        self,
        write: Write,
        mut what: record::Written,
        who: Option<Arc<str>>,
    ) -> ApiResult<Written> {
        let origin = if self.account.covers(&write) {
            Origin::Operator
        } else {
            Origin::Kubernetes
        };
        let is_unnamed = write.key.name().is_empty();
        let result = self.account.write(&self.world.registry, write).await;
        if is_unnamed && let Some(document) = self.world.note_name(&result) {
            what.key = document.key().clone();
        }
        self.world.wrote(
            (who.as_deref().unwrap_or("housekeeping"), origin),
            what,
            &result,
        );
        result
    }
}

impl World {
    /// Notes the name that a create without one was given, and gives its object.
    pub(super) fn note_name<'a>(&self, result: &'a ApiResult<Written>) -> Option<&'a Document> {
        let written = result
            .as_ref()
            .ok()
            .filter(|written| written.effect == Effect::Created)?;
        let document = written.document.as_ref()?;
        let prefix = document.shared_value()["metadata"]["generateName"]
            .as_str()?
            .to_owned();
        self.log
            .lock()
            .generated
            .insert(document.key().name().to_owned(), prefix);
        Some(document)
    }

    /// Holds up a delivery to a process as its fault says, and gives the fault if that ends the watch.
    pub(super) async fn deliver_to(
        &self,
        what: impl std::fmt::Display,
        on_fault: impl FnOnce(),
    ) -> Option<Fault> {
        latency().await;
        let planned = self.pass(Site::Delivery, format_args!("the watch of {what}"))?;
        on_fault();
        if planned.fault != Fault::DroppedWatch {
            sleep(planned.length).await;
        }
        Some(planned.fault).filter(|fault| *fault != Fault::Lag)
    }
}

impl Backend for Faulty {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        Box::pin(async move {
            let mut fault = None;
            if let Client::Process(process) = self.client {
                self.world.only_for(process).await;
                fault = self
                    .world
                    .pass(Site::Read, format_args!("`get {} {key}`", kind.name()));
            }
            let answer = match fault {
                Some(_) => Err(injected(ApiReason::Unavailable)),
                None => self.world.registry.get(kind, key).await,
            };
            if self.client != Client::User {
                latency().await;
            }
            answer
        })
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        Box::pin(async move {
            // A pass's own list is a consistent read on any API server. Only caches can lag.
            let lag = match self.client {
                Client::Process(process) if pass::with_current(|_| ()).is_none() => {
                    self.world.lag_of(process)
                }
                _ => None,
            };
            let page = self
                .world
                .registry
                .list_as_of(kind, options, lag.map(|lag| lag.revision))
                .await;
            if self.client != Client::User {
                latency().await;
            }
            page
        })
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let batches = self.world.registry.watch(kind, filter, after);
        let Client::Process(process) = self.client else {
            return batches;
        };
        let next = move |(mut batches, world, kind): (
            BoxStream<'static, ApiResult<Batch>>,
            Arc<World>,
            Kind,
        )| async move {
            if world.lag_of(process).is_some() {
                // All of its caches catch up at once, each with one batch.
                world.until_lag_ends().await;
                return Some((batches.next().await?, (batches, world, kind)));
            }
            let mut batch = batches.next().await?;
            if world.leader.load(Ordering::SeqCst) != process {
                sleep(STANDBY_LAG).await;
            } else if batch.as_ref().is_ok_and(|batch| !batch.changes.is_empty()) {
                match world.deliver_to(&kind, || ()).await {
                    Some(Fault::DroppedWatch) => return None,
                    Some(_) => batch = Err(injected(ApiReason::Expired)),
                    None => {}
                }
            }
            Some((batch, (batches, world, kind)))
        };
        stream::unfold((batches, self.world.clone(), kind.clone()), next).boxed()
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        Box::pin(async move {
            let world = &self.world;
            if self.client == Client::User {
                world.before_user_write(&write).await;
                let result = world.registry.write(write.clone()).await;
                world.record(USER, record::Written::of(&write), &result);
                world.note_user_write(Request::from(write), &result);
                return result;
            }
            latency().await;
            if let Client::Process(process) = self.client {
                world.only_for(process).await;
            }
            if write.kind == Event::kind() {
                return world.registry.write(write).await;
            }
            let result = self.write_as_controller(write).await;
            latency().await;
            result
        })
    }

    fn last_change(&self, kind: &Kind) -> Option<Revision> {
        self.world.registry.last_change(kind)
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        self.world.registry.kinds()
    }
}
