//! The one way in which a deployment fails, so that every failure rolls back.

use trimtab::prelude::*;
use trimtab_api::ReplicationController;

use super::record::{self, DeploymentAnnotations, Phase};
use crate::openshift::unless_gone;

pub(super) const CANCELLED: &str = "cancelled by the user";

fn config_of(deployment: &ReplicationController) -> Option<String> {
    Some(
        deployment
            .key()
            .sibling(deployment.label(record::CONFIG_NAME)?)
            .to_string(),
    )
}

/// Restores the last good version first: the phase is what tells a later pass that this is still to
/// do.
pub(super) async fn fail(
    deployment: &ReplicationController,
    reason: &str,
    (cache, client): (
        &Cache<ReplicationController>,
        &Client<ReplicationController>,
    ),
    events: &Recorder,
) -> Result<Outcome> {
    let mut others = cache
        .peeking()
        .by(config_of, &config_of(deployment).unwrap_or_default());
    others.retain(|other| record::are_siblings(deployment, other));
    let is_newest = others
        .iter()
        .all(|other| other.version() < deployment.version());
    if let Some(earlier) = record::newest_complete(&others).filter(|_| is_newest) {
        unless_gone(
            client
                .update(earlier, |it| it.spec.replicas = deployment.target())
                .await,
        )
        .map_err(Error::transient)?;
    }
    let reason = deployment
        .annotation(record::REASON)
        .unwrap_or(if deployment.is_cancelled() {
            CANCELLED
        } else {
            reason
        });
    let mark = |deployment: &mut ReplicationController| {
        if deployment.is_in_flight() {
            deployment.spec.replicas = 0;
            deployment.note(record::REASON, reason);
            deployment.advance(Phase::Failed);
        }
    };
    unless_gone(client.update(deployment, mark).await).map_err(Error::transient)?;
    events.warning(deployment, "DeploymentFailed", reason);
    Ok(Outcome::done())
}
