//! The ControllerRevisions of a StatefulSet or a DaemonSet, as `kubectl rollout` reads them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use trimtab::{ApiError, Error, Meta, Object, ObjectMeta, Outcome, Owned, Result};
use trimtab_api::{ControllerRevision, DaemonSet, PodTemplateSpec, StatefulSet};

use super::owners::{self, Owner};
use super::pod_writes::after_failure;
use super::templates::stem;
use crate::deployment::template_hash;

/// On a pod: the revision that it was made from.
pub(crate) const REVISION_LABEL: &str = "controller-revision-hash";

/// An owner that keeps its templates.
pub(crate) trait Versioned: Owner {
    /// On its revisions: their hash.
    const HASH_LABEL: &'static str;
    /// The longest name of a revision.
    const MAX_REVISION_NAME: usize;

    fn collisions(&self) -> i32;
}

/// A template that is replaced quickly may never get a revision, so runs of a simulation differ.
pub(super) fn is_history(revision: &ControllerRevision) -> bool {
    let controller = revision.metadata.controller();
    controller
        .is_some_and(|owner| [StatefulSet::KIND, DaemonSet::KIND].contains(&owner.kind.as_str()))
}

/// `None` if the revision holds none that can be read.
pub(crate) fn template_of(revision: &ControllerRevision) -> Option<PodTemplateSpec> {
    let mut template = revision.data["spec"]["template"].as_object()?.clone();
    template.remove("$patch");
    serde_json::from_value(template.into()).ok()
}

/// Its name follows from the template, so it is made only once.
fn new_revision<O: Versioned>(owner: &O, revision: i64) -> ControllerRevision {
    let hash = template_hash(owner.template(), owner.collisions());
    let name = format!(
        "{}-{hash}",
        stem(owner.name(), O::MAX_REVISION_NAME - 1 - hash.len())
    );
    let mut metadata = ObjectMeta::named(name).in_namespace(owner.namespace());
    metadata
        .labels
        .clone_from(&owner.template().metadata.labels);
    metadata.labels.insert(O::HASH_LABEL.to_owned(), hash);
    // Among them is `kubernetes.io/change-cause`.
    metadata.annotations.clone_from(&owner.meta().annotations);
    let mut template = json!(owner.template());
    template["$patch"] = "replace".into();
    ControllerRevision {
        metadata,
        data: json!({"spec": {"template": template}}),
        revision,
    }
}

/// All revisions of an owner.
pub(crate) struct History {
    /// From the oldest on.
    pub(crate) old: Vec<Arc<ControllerRevision>>,
    /// The one with the owner's template.
    pub(crate) latest: Arc<ControllerRevision>,
}

pub(crate) enum Recorded {
    History(History),
    /// The name of the new revision is taken, so the owner must raise its `collisionCount`.
    Collision,
    /// The pass ends here.
    Blocked(Outcome),
}

/// Makes the owner's template its latest revision.
pub(crate) async fn record<O: Versioned>(
    owner: &O,
    revisions: &Owned<ControllerRevision>,
) -> Result<Recorded> {
    let held = owners::children(owner, revisions);
    let mut old = owners::claim(owner, revisions, held, |_| true).await?;
    old.sort_by_cached_key(|it| {
        (
            it.revision,
            it.metadata.creation_timestamp,
            it.name().to_owned(),
        )
    });
    let is_latest = |it: &ControllerRevision| template_of(it).as_ref() == Some(owner.template());
    let found = old
        .iter()
        .rposition(|it| is_latest(it))
        .map(|place| old.remove(place));
    let next = old.last().map_or(0, |it| it.revision).saturating_add(1);
    let latest = match found {
        Some(found) if found.revision >= next => found,
        // A return to an earlier template gets a new number.
        Some(found) => revisions.update(&found, |it| it.revision = next).await?,
        None => {
            let new = new_revision(owner, next);
            let selector = owner.selector()?;
            if !selector.matches(&new.metadata.labels) {
                // It would make and release revisions without end.
                return Err(Error::fatal(format!(
                    "spec.selector must not depend on {}",
                    O::HASH_LABEL
                )));
            }
            if let Some(taken) = revisions.get(new.key()) {
                let is_wanted = is_latest(&taken) && selector.matches(&taken.metadata.labels);
                return name_is_taken(owner, &taken, is_wanted);
            }
            match revisions.create(owner, &new).await {
                Ok(created) => created,
                Err(error) => return after_failure(error).map(Recorded::Blocked),
            }
        }
    };
    Ok(Recorded::History(History { old, latest }))
}

fn name_is_taken<O: Versioned>(
    owner: &O,
    taken: &ControllerRevision,
    is_wanted: bool,
) -> Result<Recorded> {
    let (controller, name) = (taken.metadata.controller(), taken.name());
    let is_left_over = controller
        .as_ref()
        .is_some_and(|it| it.kind == O::KIND && it.name == owner.name() && it.uid != owner.uid());
    if is_left_over || taken.metadata.is_deleting() {
        let why = format!("ControllerRevision {name} has yet to go");
        return Ok(Recorded::Blocked(Outcome::waiting(why)));
    }
    if is_wanted && controller.is_none_or(|it| it.uid == owner.uid()) {
        return Err(Error::transient(format!(
            "ControllerRevision {name} changed during the pass"
        )));
    }
    Ok(Recorded::Collision)
}

impl History {
    /// Deletes the oldest revisions beyond the limit. Those in use, which `id` tells, do not count.
    pub(crate) async fn truncate(
        &self,
        revisions: &Owned<ControllerRevision>,
        limit: i32,
        in_use: &BTreeSet<&str>,
        id: fn(&ControllerRevision) -> &str,
    ) -> Result<(), ApiError> {
        let unused: Vec<_> = self
            .old
            .iter()
            .filter(|it| !it.metadata.is_deleting() && !in_use.contains(id(it)))
            .collect();
        for revision in &unused[..unused.len().saturating_sub(super::amount(limit))] {
            revisions.delete(revision).await?;
        }
        Ok(())
    }
}
