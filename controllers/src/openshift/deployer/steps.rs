//! The steps of which strategies are made.

use std::sync::Arc;
use std::time::Duration;

use trimtab::prelude::*;
use trimtab_api::openshift::{DeploymentConfig, FailurePolicy, LifecycleHook};
use trimtab_api::{Pod, ReplicationController};

use super::wait::{until, with_retries};
use crate::openshift::deploy::pods;
use crate::openshift::deploy::record::{self, DeploymentAnnotations};
use crate::openshift::{failure_of, is_mirror, is_taken, names};

pub(super) type Deployment = Arc<ReplicationController>;

/// The work on one deployment.
pub(super) struct Deployer {
    controllers: Client<ReplicationController>,
    pods: Client<Pod>,
    pub(super) new: Deployment,
    pub(super) config: DeploymentConfig,
}

/// Bounds a wait. `what` completes "timed out waiting for".
async fn within<T>(
    limit: Duration,
    what: String,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| {
        Error::new(format!(
            "timed out after {} s waiting for {what}",
            limit.as_secs()
        ))
    };
    tokio::time::timeout(limit, wait).await.map_err(late)?
}

impl Deployer {
    pub(super) async fn open(
        controllers: Client<ReplicationController>,
        pods: Client<Pod>,
        key: Key,
    ) -> Result<Self> {
        let new = with_retries(|| controllers.get(&key)).await?;
        let new = new.ok_or_else(|| Error::new(format!("there is no deployment {key}")))?;
        Ok(Self {
            config: new.config()?,
            controllers,
            pods,
            new,
        })
    }

    fn in_namespace(&self, label: &str, value: &str) -> Query {
        Query::all()
            .namespace(self.new.namespace())
            .labels(format!("{label}={value}"))
    }

    /// The other deployments of the config.
    pub(super) async fn others(&self) -> Result<Vec<Deployment>> {
        let label = names::label_value(self.config.name());
        let all = with_retries(|| {
            self.controllers
                .list(self.in_namespace(record::CONFIG_NAME, &label))
        })
        .await?;
        Ok(all
            .items
            .into_iter()
            .filter(|other| record::are_siblings(&self.new, other))
            .map(Arc::new)
            .collect())
    }

    pub(super) async fn read(&self, deployment: &Deployment) -> Result<Deployment> {
        let current = with_retries(|| self.controllers.get(deployment.key())).await?;
        let current = current.filter(|current| current.uid() == deployment.uid());
        current.ok_or_else(|| Error::new(format!("deployment {} was deleted", deployment.name())))
    }

    /// A deployer whose deployment has failed or been cancelled must not undo the roll-back.
    async fn check_still_wanted(&self) -> Result<()> {
        let new = self.read(&self.new).await?;
        if new.is_in_flight() && !new.is_cancelled() {
            Ok(())
        } else {
            Err(Error::new("the deployment was stopped"))
        }
    }

    /// Resizes a deployment, and waits until it has that many pods.
    pub(super) async fn scale(
        &self,
        deployment: &Deployment,
        size: i32,
        limit: Duration,
    ) -> Result<()> {
        self.check_still_wanted().await?;
        let current = self.read(deployment).await?;
        if current.spec.replicas != size {
            tracing::info!("scaling {} to {size}", deployment.name());
            with_retries(|| {
                self.controllers
                    .update(&current, |it| it.spec.replicas = size)
            })
            .await?;
        }
        let has_size = |it: &ReplicationController| {
            it.status.observed_generation >= it.metadata.generation && it.status.replicas == size
        };
        let what = format!("{} to have {size} pods", deployment.name());
        within(
            limit,
            what,
            until(&self.controllers, &deployment.key(), has_size),
        )
        .await
        .map(drop)
    }

    pub(super) async fn await_available(&self, count: i32, limit: Duration) -> Result<()> {
        let what = format!("{count} pods of {} to be available", self.new.name());
        within(
            limit,
            what,
            until(&self.controllers, &self.new.key(), |it| {
                it.status.available_replicas >= count
            }),
        )
        .await
        .map(drop)
    }

    /// A pod that is being deleted no longer counts as a replica, but may still run.
    pub(super) async fn await_no_pods(
        &self,
        deployment: &Deployment,
        limit: Duration,
    ) -> Result<()> {
        let wait = async {
            loop {
                let left = with_retries(|| {
                    self.pods
                        .list(self.in_namespace("deployment", deployment.name()))
                })
                .await?;
                if left
                    .items
                    .iter()
                    .all(|pod| pod.status.phase.has_ended() || is_mirror(pod))
                {
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        within(
            limit,
            format!("the pods of {} to stop", deployment.name()),
            wait,
        )
        .await
    }

    pub(super) async fn run_hook(&self, point: &str, hook: Option<&LifecycleHook>) -> Result<()> {
        let Some(hook) = hook else { return Ok(()) };
        self.check_still_wanted().await?;
        tracing::info!("running the {point} hook");
        match self
            .run_pod(&pods::hook(&self.new, &self.config, point, hook)?)
            .await
        {
            Err(error) if hook.failure_policy == FailurePolicy::Ignore => {
                tracing::warn!("the {point} hook failed, which is ignored: {error}");
                Ok(())
            }
            ended => ended.map_err(|error| error.context(format!("the {point} hook failed"))),
        }
    }

    async fn run_pod(&self, pod: &Pod) -> Result<()> {
        let created = with_retries(|| self.pods.create(pod)).await;
        if !is_taken(&created) {
            created?;
        }
        let is_foreign = |it: &Pod| it.metadata.owner_references != pod.metadata.owner_references;
        let ended = until(&self.pods, &pod.key(), |it| {
            is_foreign(it) || it.status.phase.has_ended()
        })
        .await?;
        let failure = if is_foreign(&ended) {
            Some(format!("another pod has the name {}", pod.name()))
        } else {
            failure_of(&ended)
        };
        failure.map_or(Ok(()), |why| Err(Error::new(why)))
    }

    /// Leaves the cause where the controller that marks the failure finds it.
    pub(super) async fn record_failure(&self, error: &Error) {
        let note = |deployment: &mut ReplicationController| {
            if deployment.is_in_flight() && !deployment.is_cancelled() {
                deployment.note(record::REASON, error.to_string());
            }
        };
        // The pod's failure says enough if this is lost.
        if let Ok(current) = self.read(&self.new).await {
            _ = with_retries(|| self.controllers.update(&current, note)).await;
        }
    }
}
