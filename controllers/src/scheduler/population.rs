//! Which pods are on which nodes, and the tallies that rules about other pods read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::index::{Index, SelectorIndex};
use super::memo::Recent;
use super::nodes::{NodeId, Nodes};
use super::peers::{Cohort, Namespaces, PeerCheck, PeerRule, PodTerm, Scope, Subject, Test};
use super::tally::Tally;
use super::topology::{Division, Topology};
use crate::counts::Counts;

/// Who is where.
#[derive(Default)]
pub(super) struct Population {
    namespaces: Namespaces,
    cohorts: BTreeMap<Arc<Cohort>, Counts<NodeId>>,
    /// Made when a rule first needs it.
    cohorts_by_label: Option<Index<Arc<Cohort>>>,
    /// The pods that are not being deleted, by the uid of their controller.
    siblings: BTreeMap<String, Counts<NodeId>>,
    /// The pods that have each term of required anti-affinity.
    repelling: BTreeMap<PodTerm, Counts<NodeId>>,
    terms_by_selector: SelectorIndex<Arc<PodTerm>>,
    topologies: Recent<Division, Arc<Topology>>,
    tallies: Recent<Scope, Tally>,
    tallies_by_selector: SelectorIndex<Arc<Scope>>,
}

/// What a change did to a group of pods.
enum Group {
    Began,
    GoesOn,
    Ended,
}

impl Population {
    pub(super) fn change(&mut self, cohort: &Arc<Cohort>, node: NodeId, by: i32) {
        match (change_within(&mut self.cohorts, cohort, node, by), &mut self.cohorts_by_label) {
            (Group::Began, Some(index)) => index.insert(&cohort.index_keys(), cohort),
            (Group::Ended, Some(index)) => index.remove(&cohort.index_keys(), cohort),
            _ => {}
        }
        if let Some(controller) = cohort.controller.as_ref().filter(|_| !cohort.terminating) {
            change_within(&mut self.siblings, controller, node, by);
        }
        for term in &cohort.repels {
            match change_within(&mut self.repelling, term, node, by) {
                Group::Began => self.terms_by_selector.insert(&Arc::new(term.clone()), [&term.pods.lookups]),
                Group::GoesOn => {}
                Group::Ended => self.terms_by_selector.remove(term),
            }
            if let Some(tally) = self.tallies.get_mut(&repelling_scope(term)) {
                tally.change(node, by);
            }
        }
        for scope in self.tallies_by_selector.candidates(&cohort.namespace, &cohort.labels) {
            if scope.subject.covers(cohort, &self.namespaces)
                && let Some(tally) = self.tallies.get_mut(scope)
            {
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

    /// For when a node may have entered or left a domain.
    pub(super) fn forget_domains(&mut self) {
        self.topologies.clear();
        self.forget_tallies();
    }

    fn forget_tallies(&mut self) {
        self.tallies.clear();
        self.tallies_by_selector = SelectorIndex::default();
    }

    pub(super) fn siblings(&self, controller: &str) -> Option<&Counts<NodeId>> {
        self.siblings.get(controller)
    }

    /// The rules that the placed pods impose on a newcomer.
    pub(super) fn imposed_on(&self, cohort: &Cohort) -> Vec<PeerRule> {
        let candidates = self.terms_by_selector.candidates(&cohort.namespace, &cohort.labels);
        let terms = candidates.into_iter().filter(|term| term.pods.holds(cohort, &self.namespaces));
        terms.map(|term| PeerRule { test: Test::Repelled, scope: repelling_scope(term) }).collect()
    }

    /// Makes the tallies that `checks` needs for these rules.
    pub(super) fn prepare(&mut self, rules: &[PeerRule], nodes: &Nodes) {
        let Self { namespaces, cohorts, cohorts_by_label, repelling, topologies, tallies, tallies_by_selector, .. } =
            self;
        tallies.trim().iter().for_each(|scope| tallies_by_selector.remove(scope));
        topologies.trim();
        for rule in rules {
            tallies.get_or_make(rule.scope.clone(), |Scope { subject, division }| {
                let groups: Vec<_> = match subject {
                    Subject::Repelling(term) => Vec::from_iter(repelling.get(term)),
                    Subject::All(pods) | Subject::Staying(pods) => {
                        tallies_by_selector.insert(&Arc::new(rule.scope.clone()), [&pods.lookups]);
                        let index = cohorts_by_label.get_or_insert_with(|| index_of(cohorts.keys()));
                        let candidates = index.candidates(&pods.lookups).into_iter();
                        let covered = candidates.filter(|cohort| subject.covers(cohort, namespaces));
                        covered.filter_map(|cohort| cohorts.get(cohort)).collect()
                    }
                };
                let topology = topologies.get_or_make(division.clone(), |it| Arc::new(Topology::new(it, nodes)));
                let mut tally = Tally::empty(topology.clone());
                groups.into_iter().flat_map(Counts::iter).for_each(|(node, pods)| tally.change(*node, pods as i32));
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

fn repelling_scope(term: &PodTerm) -> Scope {
    Scope { subject: Subject::Repelling(term.clone()), division: Division::by(term.topology_key.clone()) }
}

fn index_of<'a>(cohorts: impl Iterator<Item = &'a Arc<Cohort>>) -> Index<Arc<Cohort>> {
    let mut index = Index::default();
    cohorts.for_each(|cohort| index.insert(&cohort.index_keys(), cohort));
    index
}

fn change_within<K: Ord + Clone>(groups: &mut BTreeMap<K, Counts<NodeId>>, group: &K, node: NodeId, by: i32) -> Group {
    let (counts, outcome) = match groups.get_mut(group) {
        Some(counts) => (counts, Group::GoesOn),
        None => (groups.entry(group.clone()).or_default(), Group::Began),
    };
    counts.change(&node, by);
    if counts.is_empty() {
        groups.remove(group);
        return Group::Ended;
    }
    outcome
}
