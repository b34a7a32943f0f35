//! Keeps a pod of each DaemonSet on every node that it fits.

mod placement;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use trimtab::prelude::*;
use trimtab::resource::Selector;
use trimtab::{ApiError, Bundle, Change};
use trimtab_api::{
    ControllerRevision, DaemonSet, DaemonSetStatus, LabelSelector, Node, Pod, PodPhase,
    PodTemplateSpec,
};

use self::placement::{GENERATION_ANNOTATION, GENERATION_LABEL, Placement, node_of};
use self::plan::{Observed, Plan};
use crate::workloads::memory::Memory;
use crate::workloads::owners::{self, Owner, adopters};
use crate::workloads::pod_writes::{PodWrites, after_failure, usual_wording};
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::{self, REVISION_LABEL, Recorded, Versioned};

pub(crate) fn bundle() -> Bundle {
    // After a quick undo, a pod may be from either generation of its template.
    Bundle::new()
        .controller::<DaemonSets>()
        .varying::<DaemonSet>(&[&format!("metadata.annotations.{GENERATION_ANNOTATION}")])
        .varying::<Pod>(&[&format!("metadata.labels.{GENERATION_LABEL}")])
}

impl Owner for DaemonSet {
    const KIND: &'static str = "DaemonSet";

    fn label_selector(&self) -> Option<&LabelSelector> {
        Some(&self.spec.selector)
    }

    fn template(&self) -> &PodTemplateSpec {
        &self.spec.template
    }
}

impl Versioned for DaemonSet {
    const HASH_LABEL: &'static str = REVISION_LABEL;
    const MAX_REVISION_NAME: usize = 253;

    fn collisions(&self) -> i32 {
        self.status.collision_count.unwrap_or(0)
    }
}

/// Keeps the pods of each DaemonSet.
#[derive(Controller)]
#[controller(resource = DaemonSet, name = "daemonset", backoff(max = "60s"), workers = 8)]
struct DaemonSets {
    sets: Cache<DaemonSet>,
    nodes: Cache<Node>,
    #[controller(verbs(create, update, delete), wakes = adopters)]
    pods: Owned<Pod>,
    #[controller(verbs(create, update, delete), wakes = adopters)]
    revisions: Owned<ControllerRevision>,
    status: StatusWriter<DaemonSet>,
    trigger: Trigger<DaemonSet>,
    #[controller(component = "daemonset-controller")]
    events: Recorder,
    #[controller(default)]
    replacements: Memory<Replacements>,
}

/// What the pods of a revision have as their label.
fn hash_of(revision: &ControllerRevision) -> &str {
    let name = revision.name();
    revision
        .label(REVISION_LABEL)
        .unwrap_or_else(|| name.rsplit_once('-').map_or(name, |(_, hash)| hash))
}

impl Handle for DaemonSets {
    async fn start(&self) -> Result<()> {
        self.replacements.follow(&self.sets);
        let (sets, trigger) = (self.sets.clone(), self.trigger.clone());
        self.nodes.observe(move |change| match change {
            // Most changes are of the status.
            Change::Updated { old, new }
                if old.metadata.labels == new.metadata.labels
                    && old.spec.taints == new.spec.taints => {}
            Change::Updated { old, new } => {
                for set in sets.list() {
                    let placement = Placement::of(&set);
                    if placement.fit(old) != placement.fit(new) {
                        trigger.wake(set.key());
                    }
                }
            }
            Change::Added(_) | Change::Deleted { .. } => trigger.wake_all(),
        });
        Ok(())
    }

    /// The status tells what was seen. Each write of a pod causes another pass, which tells more.
    async fn handle(&self, set: &DaemonSet) -> Result<Outcome> {
        let history = match revisions::record(set, &self.revisions).await? {
            Recorded::History(history) => history,
            Recorded::Blocked(outcome) => return Ok(outcome),
            Recorded::Collision => {
                let collisions = Some(set.collisions().wrapping_add(1));
                self.status
                    .update(set, |status| status.collision_count = collisions)
                    .await?;
                return Ok(Outcome::busy(
                    "the name of its new revision was taken",
                    Duration::ZERO,
                ));
            }
        };
        let pods =
            owners::claim(set, &self.pods, owners::children(set, &self.pods), |_| true).await?;
        let (nodes, hash, now) = (
            self.nodes_of(set, &pods)?,
            hash_of(&history.latest),
            Time::now(),
        );
        let observed = Observed::new(set, hash, &nodes, &pods, now);
        let status = observed.status();
        self.report(set, &status).await?;

        let replacements = self
            .replacements
            .get(set)
            .recent(set.metadata.generation, now);
        let plan = observed.plan(&status, &replacements);
        if let Err(error) = self.carry_out(set, hash, &plan, replacements).await {
            return after_failure(error);
        }

        let in_use = pods
            .iter()
            .filter_map(|pod| pod.label(REVISION_LABEL))
            .collect();
        history
            .truncate(
                &self.revisions,
                set.spec.revision_history_limit,
                &in_use,
                hash_of,
            )
            .await?;
        Ok(plan.progress.outcome())
    }
}

impl DaemonSets {
    /// Those that its `nodeSelector` allows, and those that its pods are for.
    fn nodes_of(&self, set: &DaemonSet, pods: &[Arc<Pod>]) -> Result<Vec<Arc<Node>>> {
        let selector =
            Selector::from_labels(&set.spec.template.spec.node_selector).map_err(Error::fatal)?;
        let mut nodes = self.nodes.peeking().select("", &selector);
        let is_other = |name: &&str| {
            nodes
                .binary_search_by(|node| node.name().cmp(name))
                .is_err()
        };
        let others = pods.iter().filter_map(|pod| node_of(pod)).filter(is_other);
        let others: Vec<_> = others
            .filter_map(|name| self.nodes.peek(Key::cluster(name)))
            .collect();
        nodes.extend(others);
        Ok(nodes)
    }

    async fn report(&self, set: &DaemonSet, status: &DaemonSetStatus) -> Result<()> {
        if *status != set.status {
            let edit = |stored: &mut DaemonSetStatus| {
                // Conditions are others' to write.
                let conditions = std::mem::take(&mut stored.conditions);
                *stored = DaemonSetStatus {
                    conditions,
                    ..status.clone()
                };
            };
            self.status.update(set, edit).await?;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        set: &DaemonSet,
        hash: &str,
        plan: &Plan<'_>,
        mut replacements: Replacements,
    ) -> Result<(), ApiError> {
        let writes = PodWrites {
            owner: set,
            pods: &self.pods,
            events: &self.events,
            wording: usual_wording,
        };
        let ended: Vec<_> = plan.replace.iter().map(|(_, pod)| pod.clone()).collect();
        writes.delete(&ended).await?;
        for (node, pod) in &plan.replace {
            self.note_replacement(set, node, pod);
            replacements.record(node, set.metadata.generation, Time::now());
        }
        self.replacements.set(set, replacements);
        writes.delete(&plan.delete).await?;
        let new: Vec<_> = plan
            .create
            .iter()
            .map(|node| placement::new_pod(set, node, hash))
            .collect();
        writes.create(&new).await
    }

    fn note_replacement(&self, set: &DaemonSet, node: &str, pod: &Pod) {
        let place = format!("daemon pod {} on node {node}", pod.key());
        match pod.status.phase {
            PodPhase::Failed => self.events.warning(
                set,
                "FailedDaemonPod",
                format!("Found failed {place}, will try to kill it"),
            ),
            _ => self.events.normal(
                set,
                "SucceededDaemonPod",
                format!("Found succeeded {place}, will try to delete it"),
            ),
        }
    }
}
