//! The `openshift.io/origin` finalizer of namespaces.

use trimtab::prelude::*;
use trimtab_api::Namespace;
use trimtab_api::openshift::{Build, BuildConfig, DeploymentConfig, ImageStream};

use super::unless_gone;

const FINALIZER: &str = "openshift.io/origin";

/// Keeps each namespace until its OpenShift objects are deleted.
#[derive(Controller)]
#[controller(resource = Namespace, name = "origin-namespace", resync = "1m")]
#[controller(retry(limit = 1), rate(per_second = 1, burst = 10))]
pub(super) struct OriginFinalizer {
    #[controller(subresources(finalize))]
    namespaces: Client<Namespace>,
    #[controller(verbs(list, delete))]
    build_configs: Client<BuildConfig>,
    #[controller(verbs(list, delete))]
    builds: Client<Build>,
    #[controller(verbs(list, delete))]
    deployment_configs: Client<DeploymentConfig>,
    #[controller(verbs(list, delete))]
    streams: Client<ImageStream>,
}

fn is_held(namespace: &Namespace) -> bool {
    namespace
        .spec
        .finalizers
        .iter()
        .any(|name| name == FINALIZER)
}

impl Handle for OriginFinalizer {
    async fn handle(&self, namespace: &Namespace) -> Result<Outcome> {
        if !is_held(namespace) {
            self.edit(namespace, |finalizers| {
                finalizers.push(FINALIZER.to_owned())
            })
            .await?;
        }
        Ok(Outcome::done())
    }

    async fn finalize(&self, namespace: &Namespace) -> Result<Outcome> {
        if is_held(namespace) {
            delete_all(&self.build_configs, namespace).await?;
            delete_all(&self.builds, namespace).await?;
            delete_all(&self.deployment_configs, namespace).await?;
            delete_all(&self.streams, namespace).await?;
            self.edit(namespace, |finalizers| {
                finalizers.retain(|name| name != FINALIZER)
            })
            .await?;
        }
        Ok(Outcome::done())
    }
}

impl OriginFinalizer {
    /// The request has the namespace's version, so it cannot undo what the owner of another entry did.
    async fn edit(&self, namespace: &Namespace, edit: impl FnOnce(&mut Vec<String>)) -> Result<()> {
        let mut edited = namespace.clone();
        edit(&mut edited.spec.finalizers);
        Ok(unless_gone(
            self.namespaces
                .put(namespace.key(), "finalize", &edited)
                .await,
        )?)
    }
}

async fn delete_all<K: Resource>(client: &Client<K>, namespace: &Namespace) -> Result<()> {
    for object in client
        .list(Query::all().namespace(namespace.name()))
        .await?
        .items
    {
        client.delete(&object).await?;
    }
    Ok(())
}
