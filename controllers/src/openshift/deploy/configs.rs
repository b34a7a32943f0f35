use trimtab::prelude::*;
use trimtab_api::ReplicationController;
use trimtab_api::openshift::DeploymentConfig;

use super::plan::{self, Action};
use super::record::{self, DeploymentAnnotations};
use crate::openshift::is_taken;

/// Makes a deployment of each version of a config, one at a time.
#[derive(Controller)]
#[controller(resource = DeploymentConfig, name = "deployment-config", resync = "2m")]
#[controller(retry(limit = 1), rate(per_second = 1, burst = 10))]
pub(super) struct Configs {
    #[controller(labels = "openshift.io/deployment-config.name")]
    deployments: Owned<ReplicationController>,
    status: StatusWriter<DeploymentConfig>,
    #[controller(component = "deployer")]
    events: Recorder,
}

impl Handle for Configs {
    async fn handle(&self, config: &DeploymentConfig) -> Result<Outcome> {
        let deployments = self.deployments.of(config);
        self.status
            .update(config, |status| plan::report(config, &deployments, status))
            .await?;
        for action in plan::plan(config, &deployments) {
            match action {
                Action::Cancel(deployment) => {
                    _ = self.deployments.update(deployment, supersede).await?
                }
                Action::Create => return self.create(config).await,
                Action::WaitFor(older) => {
                    return Err(Error::transient(format!(
                        "{} is still in flight",
                        older.name()
                    )));
                }
                Action::Scale(deployment, size) => {
                    _ = self
                        .deployments
                        .update(deployment, |it| it.spec.replicas = size)
                        .await?
                }
                Action::Delete(deployment) => self.deployments.delete(deployment).await?,
            }
        }
        Ok(plan::outcome(config, &deployments))
    }
}

fn supersede(deployment: &mut ReplicationController) {
    deployment.note(record::CANCELLED, "true");
    deployment.note(record::REASON, "a newer deployment was found running");
}

impl Configs {
    async fn create(&self, config: &DeploymentConfig) -> Result<Outcome> {
        let created = self
            .deployments
            .create(config, &plan::deployment(config)?)
            .await;
        if is_taken(&created) {
            // This wakes the config when the leftover of an earlier one of its name has been
            // collected.
            let holder = record::latest_key(config);
            self.deployments.get(&holder);
            return Ok(Outcome::waiting(format!(
                "the ReplicationController {holder} is not this config's"
            )));
        }
        let created = created.inspect_err(|error| {
            self.events
                .warning(config, "FailedCreate", error.to_string())
        })?;
        self.events.normal(
            config,
            "DeploymentCreated",
            format!("Created deployment {}", created.name()),
        );
        Ok(Outcome::done())
    }
}
