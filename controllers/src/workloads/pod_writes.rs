//! Creating and deleting an owner's pods, with an event for each.

use std::sync::Arc;

use futures::future::join_all;
use trimtab::{ApiError, ApiReason, Object, Outcome, Owned, Recorder, Resource, Result};
use trimtab_api::Pod;

/// The message of an event, from the verb, the pod's name and the error if there was one.
pub(crate) type Wording<O> = fn(&O, Verb, &str, Option<&ApiError>) -> String;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Verb {
    Create,
    Delete,
}

/// That of every kind but StatefulSet.
pub(crate) fn usual_wording<O>(_: &O, verb: Verb, pod: &str, error: Option<&ApiError>) -> String {
    match (verb, error) {
        (Verb::Create, None) => format!("Created pod: {pod}"),
        (Verb::Delete, None) => format!("Deleted pod: {pod}"),
        (Verb::Create, Some(error)) => format!("Error creating: {error}"),
        (Verb::Delete, Some(error)) => format!("Error deleting: {error}"),
    }
}

pub(crate) struct PodWrites<'a, O> {
    pub(crate) owner: &'a O,
    pub(crate) pods: &'a Owned<Pod>,
    pub(crate) events: &'a Recorder,
    pub(crate) wording: Wording<O>,
}

impl<O: Resource> PodWrites<'_, O> {
    /// One pod goes first, so that a template that is refused costs one request.
    pub(crate) async fn create(&self, pods: &[Pod]) -> Result<(), ApiError> {
        let Some((first, others)) = pods.split_first() else {
            return Ok(());
        };
        self.create_one(first).await?;
        let results = join_all(others.iter().map(|pod| self.create_one(pod))).await;
        results.into_iter().collect()
    }

    pub(crate) async fn delete(&self, pods: &[Arc<Pod>]) -> Result<(), ApiError> {
        let results = join_all(pods.iter().map(|pod| self.delete_one(pod))).await;
        results.into_iter().collect()
    }

    async fn create_one(&self, pod: &Pod) -> Result<(), ApiError> {
        let result = self.pods.create(self.owner, pod).await;
        let name = result.as_deref().unwrap_or(pod).name();
        self.record(Verb::Create, name, result.as_ref().err());
        result.map(drop)
    }

    pub(crate) async fn delete_one(&self, pod: &Pod) -> Result<(), ApiError> {
        let result = self.pods.delete(pod).await;
        self.record(Verb::Delete, pod.name(), result.as_ref().err());
        result
    }

    fn record(&self, verb: Verb, pod: &str, error: Option<&ApiError>) {
        let message = (self.wording)(self.owner, verb, pod, error);
        match error {
            None => self
                .events
                .normal(self.owner, &format!("Successful{verb:?}"), message),
            Some(error) if is_namespace_terminating(error) => {}
            Some(_) => self
                .events
                .warning(self.owner, &format!("Failed{verb:?}"), message),
        }
    }
}

pub(crate) fn is_namespace_terminating(error: &ApiError) -> bool {
    error.is(ApiReason::Forbidden) && error.to_string().contains("because it is being terminated")
}

/// How a pass ends whose write failed. No retry helps in a namespace that is going.
pub(crate) fn after_failure(error: ApiError) -> Result<Outcome> {
    if is_namespace_terminating(&error) {
        return Ok(Outcome::waiting("its namespace is being deleted"));
    }
    Err(error.into())
}
