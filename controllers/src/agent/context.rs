//! What all parts of an agent share.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use trimtab::{ApiError, ApiReason, Cluster, Key, Recorder};
use trimtab_api::{ConfigMap, ResourceList, Secret};

use super::environment::{Reference, Variables};
use super::runtime::ContainerRuntime;

/// How long the API may take to answer.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Context {
    pub(super) node: String,
    pub(super) address: IpAddr,
    pub(super) capacity: ResourceList,
    pub(super) cluster: Cluster,
    pub(super) events: Recorder,
    pub(super) runtime: Arc<dyn ContainerRuntime>,
    /// The folder that has a checkpoint for each pod.
    pub(super) checkpoints: PathBuf,
    /// The folder that has a directory for each claim, by its uid.
    pub(super) claims: PathBuf,
}

impl Context {
    pub(super) fn host_ip(&self) -> String {
        self.address.to_string()
    }

    pub(super) fn checkpoint(&self, sandbox: &str) -> PathBuf {
        self.checkpoints.join(format!("{sandbox}.json"))
    }

    /// Removes all traces of a pod. What stays is found again by the next agent.
    pub(super) async fn forget(&self, sandbox: &str) {
        if let Err(error) = self.runtime.remove(sandbox).await {
            tracing::warn!("cannot remove the files of a pod: {error}");
        }
        let _ = std::fs::remove_file(self.checkpoint(sandbox));
    }

    /// The text values of a ConfigMap or Secret, or `None` if there is no such object.
    pub(super) async fn read(
        &self,
        namespace: &str,
        reference: &Reference,
    ) -> Result<Option<Variables>, ApiError> {
        Ok(match reference {
            Reference::ConfigMap(name) => {
                let found = with_api_timeout(
                    self.cluster
                        .client::<ConfigMap>()
                        .get(Key::new(namespace, name)),
                )
                .await?;
                found.map(|config_map| config_map.data.clone())
            }
            Reference::Secret(name) => {
                let found = with_api_timeout(
                    self.cluster
                        .client::<Secret>()
                        .get(Key::new(namespace, name)),
                )
                .await?;
                found.map(|secret| {
                    let data = secret.data.clone().into_iter();
                    data.filter_map(|(key, value)| Some((key, String::from_utf8(value.0).ok()?)))
                        .collect()
                })
            }
        })
    }
}

pub(super) async fn with_api_timeout<T>(
    request: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    let late = |_| {
        ApiError::new(
            ApiReason::Unavailable,
            format!("the API did not answer within {TIMEOUT:?}"),
        )
    };
    tokio::time::timeout(TIMEOUT, request).await.map_err(late)?
}

/// The wait between the tries of one thing. Only a new cause of failure is worth a warning.
#[derive(Default)]
pub(super) struct Retry {
    last_cause: String,
}

impl Retry {
    pub(super) fn note(&mut self, doing: &str, error: &impl fmt::Display) {
        let cause = error.to_string();
        if self.last_cause != cause {
            tracing::warn!("cannot {doing}, and will keep trying: {cause}");
        }
        self.last_cause = cause;
    }

    pub(super) async fn after(&mut self, doing: &str, error: ApiError) {
        self.note(doing, &error);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }

    pub(super) fn succeeded(&mut self) {
        self.last_cause.clear();
    }
}
