//! What a StatefulSet does next.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use trimtab::resource::OwnerReference;
use trimtab::{Meta, Object};
use trimtab_api::{
    PersistentVolumeClaim, Pod, PodManagementPolicy, PodPhase, StatefulSet, UpdateStrategyType,
};

use super::claims;
use super::identity::{self, Version, claim_name, ordinals, pod_name};
use super::status::is_running_and_ready;
use crate::workloads::BURST;
use crate::workloads::availability::{Availability, Progress};
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::REVISION_LABEL;

/// All that a plan rests on.
pub(super) struct Observed<'a> {
    pub(super) set: &'a StatefulSet,
    /// By ordinal.
    pub(super) pods: BTreeMap<u32, &'a Arc<Pod>>,
    pub(super) current: Version<'a>,
    pub(super) update: Version<'a>,
    /// How many pods are of `current`.
    pub(super) current_replicas: i32,
    pub(super) availability: Availability,
    pub(super) replacements: &'a Replacements,
    /// The claim of this name.
    pub(super) claim: &'a dyn Fn(&str) -> Option<Arc<PersistentVolumeClaim>>,
    /// Whether there is a pod of this name, whoever owns it.
    pub(super) is_taken: &'a dyn Fn(&str) -> bool,
}

/// The writes, in the order in which they must be made.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) relabel: Vec<(Arc<Pod>, u32)>,
    pub(super) reown: Vec<(Arc<PersistentVolumeClaim>, Vec<OwnerReference>)>,
    /// Pods that have ended. They are deleted, and a later pass makes them again.
    pub(super) replace: Vec<Arc<Pod>>,
    pub(super) delete: Vec<Arc<Pod>>,
    /// Each with the name of its pod.
    pub(super) create_claims: Vec<(PersistentVolumeClaim, String)>,
    pub(super) create: Vec<Pod>,
    /// The claims that the retention policy cannot cover, as something else controls them.
    pub(super) conflicts: Vec<String>,
    pub(super) progress: Progress,
}

impl Plan {
    fn lacks(&mut self, why: impl FnOnce() -> String) {
        self.progress.lack.get_or_insert_with(why);
    }

    fn is_full(&self) -> bool {
        self.create.len() + self.replace.len() + self.delete.len() >= BURST
    }
}

impl Observed<'_> {
    pub(super) fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        plan.progress.next_available = self
            .availability
            .next(self.pods.values().map(|pod| &***pod));
        for (ordinal, pod) in &self.pods {
            self.repair(*ordinal, pod, &mut plan);
        }
        if self.fill(&mut plan).is_continue() && self.shrink(&mut plan).is_continue() {
            self.roll(&mut plan);
        }
        plan
    }

    fn is_ordered(&self) -> bool {
        self.set.spec.pod_management_policy != PodManagementPolicy::Parallel
    }

    fn is_available(&self, pod: &Pod) -> bool {
        is_running_and_ready(pod) && self.availability.holds(pod) && !pod.metadata.is_deleting()
    }

    /// Brings the labels and claims of a pod that is there into line.
    fn repair(&self, ordinal: u32, pod: &Arc<Pod>, plan: &mut Plan) {
        let is_wanted = ordinals(self.set).contains(&ordinal);
        let stays = is_wanted && pod.is_active();
        if stays && !identity::is_labelled(pod, ordinal) {
            plan.relabel.push((pod.clone(), ordinal));
        }
        for template in &self.set.spec.volume_claim_templates {
            let Some(claim) = (self.claim)(&claim_name(template, pod.name())) else {
                if stays && pod.status.phase == PodPhase::Pending {
                    let claim = claims::new_claim(self.set, template, pod.name());
                    plan.create_claims.push((claim, pod.name().to_owned()));
                }
                continue;
            };
            let Some(ownership) = claims::ownership(self.set, &claim, pod, !is_wanted) else {
                continue;
            };
            plan.conflicts
                .extend(ownership.conflicts.then(|| claim.name().to_owned()));
            if ownership.owners != claim.metadata.owner_references {
                plan.reown.push((claim, ownership.owners));
            }
        }
    }

    /// Gives each ordinal a pod, from the lowest up.
    fn fill(&self, plan: &mut Plan) -> ControlFlow<()> {
        for ordinal in ordinals(self.set) {
            match self.pods.get(&ordinal) {
                Some(pod) if self.is_available(pod) => continue,
                Some(pod) if pod.metadata.is_deleting() => {
                    plan.lacks(|| format!("pod {} is being deleted", pod.name()))
                }
                Some(pod) if pod.status.phase.has_ended() => {
                    plan.lacks(|| format!("pod {} has ended", pod.name()));
                    match self.replacements.wait(pod.name(), self.availability.now) {
                        Some(wait) => plan.progress.replace_after(wait),
                        None => plan.replace.push(Arc::clone(pod)),
                    }
                }
                Some(pod) => plan.lacks(|| format!("pod {} is not ready", pod.name())),
                None => self.create(ordinal, plan),
            }
            if self.is_ordered() || plan.is_full() {
                return Break(());
            }
        }
        Continue(())
    }

    fn create(&self, ordinal: u32, plan: &mut Plan) {
        let name = pod_name(self.set, ordinal);
        if (self.is_taken)(&name) {
            return plan.lacks(|| format!("the name {name} is taken by a pod that is not its own"));
        }
        let mut missing = Vec::new();
        for template in &self.set.spec.volume_claim_templates {
            match (self.claim)(&claim_name(template, &name)) {
                Some(claim) if claims::is_going(self.set, &claim, &name) => {
                    return plan.lacks(|| format!("claim {} has yet to go", claim.name()));
                }
                Some(_) => {}
                None => missing.push((claims::new_claim(self.set, template, &name), name.clone())),
            }
        }
        plan.lacks(|| format!("pod {name} is missing"));
        plan.create_claims.append(&mut missing);
        plan.create.push(identity::new_pod(
            self.set,
            ordinal,
            self.version_of(ordinal),
        ));
    }

    /// Below the partition, a pod comes back as it was.
    fn version_of(&self, ordinal: u32) -> Version<'_> {
        let strategy = &self.set.spec.update_strategy;
        let kept = match &strategy.rolling_update {
            _ if strategy.type_ == UpdateStrategyType::OnDelete => 0,
            Some(rolling) => rolling.partition,
            None => self.current_replicas,
        };
        if i64::from(ordinal - ordinals(self.set).start) < i64::from(kept) {
            self.current
        } else {
            self.update
        }
    }

    /// Deletes the pods of other ordinals, from the highest down.
    fn shrink(&self, plan: &mut Plan) -> ControlFlow<()> {
        let wanted = ordinals(self.set);
        let condemned = || {
            self.pods
                .iter()
                .filter(|(ordinal, _)| !wanted.contains(ordinal))
                .map(|(_, pod)| *pod)
        };
        let first_unavailable = condemned().find(|pod| !self.is_available(pod));
        for pod in condemned().rev() {
            // In order, a sick pod goes only once all before it are well.
            let blocker = first_unavailable.filter(|first| {
                self.is_ordered() && !self.is_available(pod) && first.uid() != pod.uid()
            });
            match blocker {
                Some(first) => plan.lacks(|| format!("pod {} is not ready", first.name())),
                None => {
                    plan.lacks(|| format!("pod {} is being deleted", pod.name()));
                    plan.delete
                        .extend((!pod.metadata.is_deleting()).then(|| pod.clone()));
                }
            }
            if self.is_ordered() || plan.is_full() {
                return Break(());
            }
        }
        Continue(())
    }

    /// Deletes the highest old pod, once all above it are new and available.
    fn roll(&self, plan: &mut Plan) {
        let strategy = &self.set.spec.update_strategy;
        if strategy.type_ == UpdateStrategyType::OnDelete {
            return;
        }
        let partition = strategy
            .rolling_update
            .as_ref()
            .map_or(0, |rolling| rolling.partition);
        let wanted = ordinals(self.set);
        for ordinal in (wanted.start + u32::try_from(partition).unwrap_or(0)..wanted.end).rev() {
            let Some(pod) = self.pods.get(&ordinal).filter(|pod| pod.is_active()) else {
                return;
            };
            if pod.label(REVISION_LABEL) != Some(self.update.name) {
                plan.lacks(|| format!("pod {} is not up to date", pod.name()));
                return plan.delete.push(Arc::clone(pod));
            }
            if !self.is_available(pod) {
                return;
            }
        }
    }
}
