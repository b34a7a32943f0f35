//! The backend of one simulated process: the real registry behind an unreliable network.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use trimtab_controller::pass;
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Batch, Document, Effect, Filter, ListOptions,
    Page, Revision, Write, Written,
};
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Key, Kind, Resource};

use super::faults::{Fault, Site};
use super::world::{World, latency};
use crate::record;

const STANDBY_LAG: Duration = Duration::from_millis(300);

pub(super) struct Faulty {
    pub(super) world: Arc<World>,
    pub(super) process: usize,
    pub(super) account: crate::control_plane::Account,
}

fn injected(reason: ApiReason) -> ApiError {
    ApiError::new(reason, format!("the simulation answered {}", reason.name()))
}

impl Faulty {
    async fn write_through_faults(&self, write: Write) -> ApiResult<Written> {
        let (world, mut what) = (&self.world, record::Written::of(&write));
        let prefix = match &write.action {
            Action::Create(body) if write.key.name().is_empty() => {
                body["metadata"]["generateName"].as_str()
            }
            _ => None,
        };
        let prefix = prefix.map(str::to_owned);
        if let Some(prefix) = &prefix {
            what.key = what.key.sibling(&format!("{prefix}*"));
        }
        let fault = world.pass(Site::Write, format_args!("`{what}`"));
        world.die_of(fault, &[Fault::CrashBefore]).await;
        match (fault.map(|planned| planned.fault), &write.action) {
            (Some(Fault::Conflict), Action::Patch(_) | Action::Replace(_)) => {
                return Err(injected(ApiReason::Conflict));
            }
            (Some(Fault::Conflict | Fault::Refusal), _) => {
                return Err(injected(ApiReason::Unavailable));
            }
            _ => {}
        }
        let result = self.account.write(&world.registry, write).await;
        if let (
            Some(prefix),
            Ok(Written {
                document: Some(document),
                effect: Effect::Created,
                ..
            }),
        ) = (prefix, &result)
        {
            world
                .log
                .lock()
                .generated
                .insert(document.key().name().to_owned(), prefix);
            what.key = document.key().clone();
        }
        let who = pass::with_current(|pass| pass.controller.clone());
        world.wrote(who.as_deref().unwrap_or("housekeeping"), what, &result);
        world
            .die_of(fault, &[Fault::CrashAfter, Fault::LeaderChange])
            .await;
        if fault.is_some_and(|planned| planned.fault == Fault::LostReply) {
            return Err(injected(ApiReason::OutcomeUnknown));
        }
        result
    }
}

impl Backend for Faulty {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        Box::pin(async move {
            self.world.only_for(self.process).await;
            let fault = self
                .world
                .pass(Site::Read, format_args!("`get {} {key}`", kind.name()));
            let answer = match fault {
                Some(_) => Err(injected(ApiReason::Unavailable)),
                None => self.world.registry.get(kind, key).await,
            };
            latency().await;
            answer
        })
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        Box::pin(async move {
            let page = self.world.registry.list(kind, options).await;
            latency().await;
            page
        })
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let start = (
            self.world.registry.watch(kind, filter, after),
            self.world.clone(),
            kind.clone(),
        );
        let process = self.process;
        let next = move |(mut batches, world, kind): (
            BoxStream<'static, ApiResult<Batch>>,
            Arc<World>,
            Kind,
        )| async move {
            let mut batch = batches.next().await?;
            if world.leader.load(Ordering::SeqCst) != process {
                tokio::time::sleep(STANDBY_LAG).await;
            } else if batch.as_ref().is_ok_and(|batch| !batch.changes.is_empty()) {
                latency().await;
                let fault = world.pass(Site::Delivery, format_args!("the watch of {kind}"));
                if let Some(planned) = fault {
                    (planned.fault != Fault::DroppedWatch).then_some(())?;
                    tokio::time::sleep(planned.length).await;
                    if planned.fault == Fault::ExpiredWatch {
                        batch = Err(injected(ApiReason::Expired));
                    }
                }
            }
            Some((batch, (batches, world, kind)))
        };
        stream::unfold(start, next).boxed()
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        Box::pin(async move {
            latency().await;
            self.world.only_for(self.process).await;
            if write.kind == Event::kind() {
                return self.world.registry.write(write).await;
            }
            let result = self.write_through_faults(write).await;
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
