//! What a DaemonSet does next, and what it reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::{Meta, Object, Time};
use trimtab_api::{DaemonSet, DaemonSetStatus, Node, Pod, UpdateStrategyType};

use super::placement::{Fit, Placement, node_of};
use crate::workloads::availability::{Availability, Progress};
use crate::workloads::replacements::Replacements;
use crate::workloads::revisions::REVISION_LABEL;
use crate::workloads::{BURST, amount, number};

/// A node, and the set's pods for it.
#[derive(Default)]
struct Site<'a> {
    /// `None` if there is no such node.
    fit: Option<Fit>,
    /// Bound ones first, and then the oldest.
    pods: Vec<&'a Arc<Pod>>,
}

impl<'a> Site<'a> {
    fn undeleted(&self) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods
            .iter()
            .copied()
            .filter(|pod| !pod.metadata.is_deleting())
    }
}

#[derive(Debug, Default)]
pub(super) struct Plan<'a> {
    /// Pods that have ended, each with its node. A later pass makes them again.
    pub(super) replace: Vec<(&'a str, Arc<Pod>)>,
    pub(super) delete: Vec<Arc<Pod>>,
    /// The nodes that get a pod.
    pub(super) create: Vec<&'a str>,
    pub(super) progress: Progress,
}

pub(super) struct Observed<'a> {
    set: &'a DaemonSet,
    /// That of the present template.
    hash: &'a str,
    sites: BTreeMap<&'a str, Site<'a>>,
    availability: Availability,
}

impl<'a> Observed<'a> {
    /// `nodes` has all that the set may fit, and all that its pods are for.
    pub(super) fn new(
        set: &'a DaemonSet,
        hash: &'a str,
        nodes: &'a [Arc<Node>],
        pods: &'a [Arc<Pod>],
        now: Time,
    ) -> Self {
        let placement = Placement::of(set);
        let mut sites = BTreeMap::<_, Site<'_>>::new();
        for node in nodes {
            sites.entry(node.name()).or_default().fit = Some(placement.fit(node));
        }
        for pod in pods {
            // Only a finalizer keeps such a pod, and that must not hold up its successor.
            let is_past = pod.metadata.is_deleting() && pod.status.phase.has_ended();
            if let Some(node) = node_of(pod).filter(|_| !is_past) {
                sites.entry(node).or_default().pods.push(pod);
            }
        }
        for site in sites.values_mut() {
            site.pods.sort_by_key(|&pod| {
                (
                    pod.spec.node_name.is_empty(),
                    pod.metadata.creation_timestamp,
                    pod.name(),
                )
            });
        }
        let availability = Availability::new(set.spec.min_ready_seconds, now);
        Self {
            set,
            hash,
            sites,
            availability,
        }
    }

    fn is_new(&self, pod: &Pod) -> bool {
        pod.label(REVISION_LABEL) == Some(self.hash)
    }

    fn wanted(&self) -> impl Iterator<Item = &Site<'a>> {
        self.sites
            .values()
            .filter(|site| site.fit == Some(Fit::Wanted))
    }

    /// A node counts by its oldest pod.
    pub(super) fn status(&self) -> DaemonSetStatus {
        let count = |counts: &dyn Fn(&Pod) -> bool| {
            number(
                self.wanted()
                    .filter(|site| site.pods.first().is_some_and(|pod| counts(pod)))
                    .count(),
            )
        };
        let is_misscheduled = |site: &&Site<'_>| {
            site.fit.is_some_and(|fit| fit != Fit::Wanted) && !site.pods.is_empty()
        };
        let (desired, available) = (
            number(self.wanted().count()),
            count(&|pod| self.availability.holds(pod)),
        );
        DaemonSetStatus {
            observed_generation: self.set.metadata.generation,
            desired_number_scheduled: desired,
            current_number_scheduled: count(&|_| true),
            number_misscheduled: number(self.sites.values().filter(is_misscheduled).count()),
            updated_number_scheduled: count(&|pod| self.is_new(pod)),
            number_ready: count(&Pod::is_ready),
            number_available: available,
            number_unavailable: desired - available,
            ..self.set.status.clone()
        }
    }

    /// `maxSurge` and `maxUnavailable`, in nodes; `None` if it does not roll.
    fn bounds(&self, desired: i32) -> Option<(usize, usize)> {
        let strategy = &self.set.spec.update_strategy;
        let rolling = strategy.rolling_update.clone().unwrap_or_default();
        // With no node to count, a percentage must still tell whether the set surges.
        let [surge, unavailable] = [rolling.max_surge, rolling.max_unavailable]
            .map(|bound| amount(bound.of_rounded_up(desired.max(1)).unwrap_or(0)));
        (strategy.type_ != UpdateStrategyType::OnDelete).then_some((surge, unavailable.max(1)))
    }

    pub(super) fn plan(&self, status: &DaemonSetStatus, replacements: &Replacements) -> Plan<'a> {
        let desired = status.desired_number_scheduled;
        let (mut plan, bounds) = (Plan::default(), self.bounds(desired));
        let surges = bounds.is_some_and(|(surge, _)| surge > 0);
        for (node, site) in &self.sites {
            self.keep(node, site, surges, replacements, &mut plan);
        }
        // A rollout counts on each node having what it should.
        if plan.create.is_empty() && plan.delete.is_empty() && plan.replace.is_empty() {
            match bounds {
                None => {}
                Some((0, unavailable)) => self.roll(unavailable, &mut plan),
                Some((surge, _)) => self.surge(surge, &mut plan),
            }
        }
        plan.replace.truncate(BURST);
        plan.delete.truncate(BURST);
        plan.create.truncate(BURST);

        let (updated, available) = (status.updated_number_scheduled, status.number_available);
        let is_done = available == desired && (bounds.is_none() || updated == desired);
        plan.progress.lack = (!is_done).then(|| {
            format!("of {desired} pods, {updated} are up to date and {available} available")
        });
        let pods = self.sites.values().flat_map(|site| &site.pods);
        plan.progress.next_available = self.availability.next(pods.map(|pod| &***pod));
        plan
    }

    /// Gives one node the pods that it should have.
    fn keep(
        &self,
        node: &'a str,
        site: &Site<'a>,
        surges: bool,
        replacements: &Replacements,
        plan: &mut Plan<'a>,
    ) {
        let Some(fit) = site.fit else {
            // What runs on a node that is gone is for the node's own controller to end.
            let is_idle =
                |pod: &&Arc<Pod>| pod.spec.node_name.is_empty() || pod.status.phase.has_ended();
            return plan
                .delete
                .extend(site.undeleted().filter(is_idle).cloned());
        };
        if fit == Fit::Unwanted {
            return plan.delete.extend(site.undeleted().cloned());
        }
        let (ended, running): (Vec<_>, Vec<_>) = site
            .undeleted()
            .partition(|pod| pod.status.phase.has_ended());
        // Only a set that surges starts a pod beside one that is being deleted.
        let has_room = site.pods.is_empty() || (surges && running.is_empty() && ended.is_empty());
        if fit == Fit::Wanted && has_room {
            plan.create.push(node);
        }
        for pod in ended {
            match replacements.wait(node, self.availability.now) {
                Some(wait) => plan.progress.replace_after(wait),
                None => plan.replace.push((node, pod.clone())),
            }
        }
        if !surges {
            return plan.delete.extend(running.into_iter().skip(1).cloned());
        }
        let (new, old): (Vec<_>, Vec<_>) = running.into_iter().partition(|pod| self.is_new(pod));
        let is_relieved = new
            .first()
            .zip(old.first())
            .is_some_and(|(new, old)| self.availability.holds(new) || !old.is_ready());
        let surplus = new
            .into_iter()
            .skip(1)
            .chain(old.into_iter().skip(usize::from(!is_relieved)));
        plan.delete.extend(surplus.cloned());
    }

    /// The nodes that a rollout concerns, each with its pods that are not being deleted.
    fn in_rollout(&self) -> impl Iterator<Item = (&'a str, Fit, Vec<&'a Arc<Pod>>)> {
        self.sites.iter().filter_map(|(node, site)| {
            let (fit, pods): (_, Vec<_>) = (site.fit?, site.undeleted().collect());
            (fit == Fit::Wanted || !pods.is_empty()).then_some((*node, fit, pods))
        })
    }

    /// Deletes old pods for as long as enough nodes keep an available one.
    fn roll(&self, max_unavailable: usize, plan: &mut Plan<'a>) {
        let (mut unavailable, mut candidates) = (0, Vec::new());
        for (_, _, pods) in self.in_rollout() {
            match pods[..] {
                [pod] if self.availability.holds(pod) => {
                    candidates.extend((!self.is_new(pod)).then_some(pod))
                }
                // To replace it loses nothing.
                [pod] if !self.is_new(pod) => {
                    unavailable += 1;
                    plan.delete.push(pod.clone());
                }
                _ => unavailable += 1,
            }
        }
        plan.delete.extend(
            candidates
                .into_iter()
                .take(max_unavailable.saturating_sub(unavailable))
                .cloned(),
        );
    }

    /// Starts new pods beside old ones, which `keep` deletes once they are relieved.
    fn surge(&self, max_surge: usize, plan: &mut Plan<'a>) {
        let (mut surging, mut candidates) = (0, Vec::new());
        for (node, fit, pods) in self.in_rollout() {
            match pods[..] {
                [] => {}
                [pod] if self.is_new(pod) => {}
                [pod] if fit != Fit::Wanted => plan.delete.push(pod.clone()),
                [pod] if self.availability.holds(pod) => candidates.push(node),
                [_] => plan.create.push(node),
                _ => surging += 1,
            }
        }
        plan.create.extend(
            candidates
                .into_iter()
                .take(max_surge.saturating_sub(surging)),
        );
    }
}
