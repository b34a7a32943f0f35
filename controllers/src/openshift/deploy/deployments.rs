use std::sync::Arc;

use trimtab::prelude::*;
use trimtab::{ApiReason, Credentials, Scope};
use trimtab_api::{Pod, ReplicationController, Secret};

use super::record::{self, DeploymentAnnotations, Phase};
use super::{DeployerSettings, failure, pods};
use crate::openshift::{is_mirror, is_taken, unless_gone};

/// Gives each deployment its deployer pod, cancels it on request, and cleans up after it.
#[derive(Controller)]
#[controller(resource = ReplicationController, name = "deployer", labels = "openshift.io/deployment-config.name")]
#[controller(resync = "2m", retry(limit = 2), rate(per_second = 1, burst = 10))]
pub(super) struct Deployments {
    #[controller(labels = "openshift.io/deployment-config.name")]
    deployments: Cache<ReplicationController>,
    #[controller(verbs(update))]
    writer: Client<ReplicationController>,
    #[controller(labels = "openshift.io/deployer-pod-for.name", wakes = served_deployment)]
    helpers: Cache<Pod>,
    #[controller(verbs(get, create, update, delete))]
    pods: Client<Pod>,
    #[controller(verbs(get, create, delete))]
    secrets: Client<Secret>,
    #[controller(component = "deployer")]
    events: Recorder,
    #[controller(given)]
    settings: DeployerSettings,
}

fn served_deployment(pod: &Pod, _: &Cache<ReplicationController>) -> Option<Key> {
    Some(pod.key().sibling(pod.label(record::DEPLOYER_FOR)?))
}

impl Handle for Deployments {
    async fn handle(&self, deployment: &ReplicationController) -> Result<Outcome> {
        match deployment.phase() {
            None => {}
            Some(Phase::New) => return self.begin(deployment).await,
            Some(Phase::Pending | Phase::Running) => match self.deployer(deployment).await? {
                None => return self.fail(deployment, "its deployer pod was deleted").await,
                Some(_) if deployment.is_cancelled() => self.stop_helpers(deployment).await?,
                Some(_) => {}
            },
            Some(Phase::Complete) => {
                for pod in self.helpers(deployment) {
                    self.pods.delete(&pod).await?;
                }
                self.revoke_credential(deployment).await?;
            }
            Some(Phase::Failed) => {
                // The pods stay for their logs, but a hook must not outlive its deployment.
                self.stop_helpers(deployment).await?;
                self.revoke_credential(deployment).await?;
            }
        }
        Ok(Outcome::done())
    }
}

impl Deployments {
    fn helpers(&self, deployment: &ReplicationController) -> Vec<Arc<Pod>> {
        let mut helpers = self
            .helpers
            .peeking()
            .by(pods::served, &deployment.key().to_string());
        helpers.retain(|pod| !pod.meta().is_deleting());
        helpers
    }

    async fn deployer(&self, deployment: &ReplicationController) -> Result<Option<Arc<Pod>>> {
        let key = record::deployer_key(deployment);
        // Only the server can say that it is gone.
        Ok(if let Some(pod) = self.helpers.peek(&key) {
            Some(pod)
        } else {
            self.pods.get(key).await?
        })
    }

    async fn fail(&self, deployment: &ReplicationController, reason: &str) -> Result<Outcome> {
        failure::fail(
            deployment,
            reason,
            (&self.deployments, &self.writer),
            &self.events,
        )
        .await
    }

    async fn begin(&self, deployment: &ReplicationController) -> Result<Outcome> {
        let pod = match self.deployer(deployment).await? {
            Some(pod) => pod,
            None if deployment.is_cancelled() => {
                return self.fail(deployment, failure::CANCELLED).await;
            }
            None => self.create_deployer(deployment).await?,
        };
        if pods::is_leftover(&pod, deployment) {
            return Ok(Outcome::waiting(format!(
                "pod {} of an earlier deployment is still there",
                pod.name()
            )));
        }
        if pod.annotation(record::DEPLOYMENT_NAME) != Some(deployment.name()) || is_mirror(&pod) {
            return self
                .fail(
                    deployment,
                    &format!("an unrelated pod has the name {}", pod.name()),
                )
                .await;
        }
        let adopt = |pod: &mut Pod| {
            _ = pod
                .metadata
                .labels
                .insert(record::DEPLOYER_FOR.into(), deployment.name().into())
        };
        self.pods.update(&pod, adopt).await?;
        let mark = |deployment: &mut ReplicationController| {
            deployment.note(record::DEPLOYER_NAME, pod.name());
            deployment.advance(Phase::Pending);
        };
        self.writer.update(deployment, mark).await?;
        Ok(Outcome::done())
    }

    async fn create_deployer(&self, deployment: &ReplicationController) -> Result<Arc<Pod>> {
        let pod = pods::deployer(deployment, &deployment.config()?, &self.settings)?;
        self.issue_credential(deployment).await?;
        let created = self.pods.create(&pod).await;
        if let Some(error) = created
            .as_ref()
            .err()
            .filter(|error| !error.is(ApiReason::AlreadyExists))
        {
            self.events
                .warning(deployment, "FailedCreate", error.to_string());
        }
        Ok(created?)
    }

    /// Puts a credential for the deployment's namespace alone into a Secret that has the deployer pod's name.
    async fn issue_credential(&self, deployment: &ReplicationController) -> Result<()> {
        let Some(data_dir) = &self.settings.data_dir else {
            return Ok(());
        };
        let (key, scope) = (
            record::deployer_key(deployment),
            Scope::Namespace(deployment.namespace().to_owned()),
        );
        // The server may not have announced itself yet.
        let kubeconfig = Credentials::read(data_dir)
            .and_then(|admin| admin.kubeconfig(&scope))
            .map_err(Error::transient)?;
        let mut secret = Secret::new(key.name(), [(pods::CREDENTIAL_KEY, kubeconfig)]);
        secret.metadata.namespace = key.namespace().to_owned();
        secret.metadata.owner_references = vec![deployment.owner_reference()];
        self.revoke_credential(deployment).await?;
        let created = self.secrets.create(&secret).await;
        if is_taken(&created) {
            return Err(Error::new(format!(
                "the deployer needs the name of the Secret {key}: delete or rename that"
            )));
        }
        Ok(created.map(drop)?)
    }

    async fn revoke_credential(&self, deployment: &ReplicationController) -> Result<()> {
        if self.settings.data_dir.is_some()
            && let Some(secret) = self.secrets.get(record::deployer_key(deployment)).await?
            && secret
                .meta()
                .controller()
                .is_some_and(|owner| owner.name == deployment.name())
        {
            self.secrets.delete(&secret).await?;
        }
        Ok(())
    }

    async fn stop_helpers(&self, deployment: &ReplicationController) -> Result<()> {
        for pod in self
            .helpers(deployment)
            .iter()
            .filter(|pod| pod.is_active())
        {
            // It is the node that enforces a deadline.
            match pod.spec.node_name.as_str() {
                "" => self.pods.delete(pod).await?,
                _ => unless_gone(
                    self.pods
                        .update(pod, |pod| pod.spec.active_deadline_seconds = Some(1))
                        .await,
                )?,
            }
        }
        Ok(())
    }
}
