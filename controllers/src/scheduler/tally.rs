//! Counts of pods by node and by topology domain, kept up to date one pod at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::memo::Recent;
use super::nodes::{NodeId, Nodes};
use super::peers::{Among, Cohort, Namespaces, PeerCheck, PeerRule, PodTerm, Scope, Subject, Test};
use crate::counts::Counts;

/// How many of some pods each topology domain has.
pub(super) struct Tally {
    /// By node.
    domain_of: Vec<Option<u32>>,
    /// By domain.
    pods: Vec<u32>,
    /// How many domains have each number of pods.
    levels: Counts<u32>,
}

impl Tally {
    fn empty(scope: &Scope, nodes: &Nodes) -> Self {
        let mut domain_of = vec![None; nodes.span()];
        let mut domains = BTreeMap::new();
        for (id, node) in nodes.iter().filter(|(_, node)| scope.among.includes(node)) {
            let name = scope.topology_key.as_ref().map_or(Some(&node.name), |key| node.labels.get(key));
            let next = domains.len() as u32;
            domain_of[id.index()] = name.map(|name| *domains.entry(name).or_insert(next));
        }
        let mut levels = Counts::default();
        levels.change(&0, domains.len() as i32);
        Self { domain_of, pods: vec![0; domains.len()], levels }
    }

    fn domain(&self, node: NodeId) -> Option<usize> {
        Some((*self.domain_of.get(node.index())?)? as usize)
    }

    fn change(&mut self, node: NodeId, by: i32) {
        let Some(domain) = self.domain(node) else { return };
        let pods = &mut self.pods[domain];
        self.levels.change(pods, -1);
        *pods = pods.saturating_add_signed(by);
        self.levels.change(pods, 1);
    }

    /// The count of the node's domain, if it is in one.
    pub(super) fn around(&self, node: NodeId) -> Option<u32> {
        self.domain(node).map(|domain| self.pods[domain])
    }

    /// The count of the emptiest domain.
    pub(super) fn least(&self) -> u32 {
        self.levels.iter().next().map_or(0, |(level, _)| *level)
    }

    pub(super) fn is_zero(&self) -> bool {
        self.levels.iter().next_back().is_none_or(|(level, _)| *level == 0)
    }

    pub(super) fn domains(&self) -> usize {
        self.pods.len()
    }
}

/// Who is where.
#[derive(Default)]
pub(super) struct Population {
    namespaces: Namespaces,
    cohorts: BTreeMap<Arc<Cohort>, Counts<NodeId>>,
    /// The pods that are not being deleted, by the uid of their controller.
    siblings: BTreeMap<String, Counts<NodeId>>,
    /// The required anti-affinity of the placed pods.
    repelling: Counts<PodTerm>,
    tallies: Recent<Scope, Tally>,
}

impl Population {
    pub(super) fn change(&mut self, cohort: &Arc<Cohort>, node: NodeId, by: i32) {
        change_within(&mut self.cohorts, cohort, node, by);
        if let Some(controller) = cohort.controller.as_ref().filter(|_| !cohort.terminating) {
            change_within(&mut self.siblings, controller, node, by);
        }
        cohort.repels.iter().for_each(|term| self.repelling.change(term, by));
        for (scope, tally) in self.tallies.iter_mut() {
            if scope.subject.covers(cohort, &self.namespaces) {
                tally.change(node, by);
            }
        }
    }

    pub(super) fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    pub(super) fn namespaces_mut(&mut self) -> &mut Namespaces {
        self.forget_tallies();
        &mut self.namespaces
    }

    /// For when the domains may have changed.
    pub(super) fn forget_tallies(&mut self) {
        self.tallies.clear();
    }

    pub(super) fn siblings(&self, controller: &str) -> Option<&Counts<NodeId>> {
        self.siblings.get(controller)
    }

    /// The rules that the placed pods impose on a newcomer.
    pub(super) fn imposed_on(&self, cohort: &Cohort) -> Vec<PeerRule> {
        let terms = self.repelling.iter().filter(|(term, _)| term.pods.holds(cohort, &self.namespaces));
        let scopes = terms.map(|(term, _)| Scope {
            subject: Subject::Repelling(term.clone()),
            topology_key: Some(term.topology_key.clone()),
            among: Among::default(),
        });
        scopes.map(|scope| PeerRule { test: Test::Repelled, scope }).collect()
    }

    /// Makes the tallies that `checks` needs for these rules.
    pub(super) fn prepare(&mut self, rules: &[PeerRule], nodes: &Nodes) {
        self.tallies.trim();
        for rule in rules {
            self.tallies.get_or_make(rule.scope.clone(), |scope| {
                let mut tally = Tally::empty(scope, nodes);
                let covered = self.cohorts.iter().filter(|(cohort, _)| scope.subject.covers(cohort, &self.namespaces));
                for (node, pods) in covered.flat_map(|(_, counts)| counts.iter()) {
                    tally.change(*node, pods as i32);
                }
                tally
            });
        }
    }

    pub(super) fn checks<'a>(&'a self, rules: &'a [PeerRule], cohort: &Cohort) -> Vec<PeerCheck<'a>> {
        let check = |rule: &'a PeerRule| {
            let counts_itself = rule.scope.subject.covers(cohort, &self.namespaces);
            Some(PeerCheck { rule, tally: self.tallies.get(&rule.scope)?, counts_itself })
        };
        rules.iter().filter_map(check).collect()
    }
}

fn change_within<K: Ord + Clone>(groups: &mut BTreeMap<K, Counts<NodeId>>, group: &K, node: NodeId, by: i32) {
    let counts = match groups.get_mut(group) {
        Some(counts) => counts,
        None => groups.entry(group.clone()).or_default(),
    };
    counts.change(&node, by);
    if counts.is_empty() {
        groups.remove(group);
    }
}
