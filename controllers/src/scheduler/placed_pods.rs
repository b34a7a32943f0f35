//! Which pods are on which nodes, and the counts by topology domain that inter-pod rules read.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::domain_counts::DomainCounts;
use super::index::{Index, SelectorIndex};
use super::inter_pod::{
    AffinityTerm, CountedPods, InterPodCheck, InterPodRule, Namespaces, PodMeta, RuleKind, Scope,
};
use super::memo::LruCache;
use super::nodes::{NodeId, Nodes};
use super::topology::{Topology, TopologySpec};
use crate::counts::Counts;

#[derive(Default)]
pub(super) struct PlacedPods {
    namespaces: Namespaces,
    metas: BTreeMap<Arc<PodMeta>, Counts<NodeId>>,
    /// Made when a rule first needs it.
    metas_by_label: Option<Index<Arc<PodMeta>>>,
    /// The pods that are not being deleted, by the uid of their controller.
    siblings: BTreeMap<String, Counts<NodeId>>,
    /// The pods that have each term of required anti-affinity.
    with_anti_affinity: BTreeMap<AffinityTerm, Counts<NodeId>>,
    terms_by_selector: SelectorIndex<Arc<AffinityTerm>>,
    topologies: LruCache<TopologySpec, Arc<Topology>>,
    domain_counts: LruCache<Scope, DomainCounts>,
    scopes_by_selector: SelectorIndex<Arc<Scope>>,
}

/// What a change did to a group of pods.
enum GroupChange {
    Added,
    Kept,
    Removed,
}

impl PlacedPods {
    pub(super) fn change(&mut self, meta: &Arc<PodMeta>, node: NodeId, by: i32) {
        match (
            change_within(&mut self.metas, meta, node, by),
            &mut self.metas_by_label,
        ) {
            (GroupChange::Added, Some(index)) => index.insert(&meta.index_keys(), meta),
            (GroupChange::Removed, Some(index)) => index.remove(&meta.index_keys(), meta),
            _ => {}
        }
        if let Some(controller) = meta.controller.as_ref().filter(|_| !meta.terminating) {
            change_within(&mut self.siblings, controller, node, by);
        }
        for term in &meta.anti_affinity {
            match change_within(&mut self.with_anti_affinity, term, node, by) {
                GroupChange::Added => self
                    .terms_by_selector
                    .insert(&Arc::new(term.clone()), [&term.pods.lookups]),
                GroupChange::Kept => {}
                GroupChange::Removed => self.terms_by_selector.remove(term),
            }
            if let Some(counts) = self.domain_counts.get_mut(&anti_affinity_scope(term)) {
                counts.change(node, by);
            }
        }
        for scope in self
            .scopes_by_selector
            .candidates(&meta.namespace, &meta.labels)
        {
            if scope.counted.covers(meta, &self.namespaces)
                && let Some(counts) = self.domain_counts.get_mut(scope)
            {
                counts.change(node, by);
            }
        }
    }

    pub(super) fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    pub(super) fn namespaces_mut(&mut self) -> &mut Namespaces {
        self.forget_domain_counts();
        &mut self.namespaces
    }

    /// For when a node may have entered or left a domain.
    pub(super) fn forget_domains(&mut self) {
        self.topologies.clear();
        self.forget_domain_counts();
    }

    fn forget_domain_counts(&mut self) {
        self.domain_counts.clear();
        self.scopes_by_selector = SelectorIndex::default();
    }

    pub(super) fn siblings(&self, controller: &str) -> Option<&Counts<NodeId>> {
        self.siblings.get(controller)
    }

    /// The rules that the placed pods impose on a new pod by their anti-affinity.
    pub(super) fn imposed_on(&self, meta: &PodMeta) -> Vec<InterPodRule> {
        let candidates = self
            .terms_by_selector
            .candidates(&meta.namespace, &meta.labels);
        let terms = candidates
            .into_iter()
            .filter(|term| term.pods.holds(meta, &self.namespaces));
        terms
            .map(|term| InterPodRule {
                kind: RuleKind::ExistingAntiAffinity,
                scope: anti_affinity_scope(term),
            })
            .collect()
    }

    /// Makes the counts that `checks` needs for these rules.
    pub(super) fn prepare(&mut self, rules: &[InterPodRule], nodes: &Nodes) {
        let Self {
            namespaces,
            metas,
            metas_by_label,
            with_anti_affinity,
            topologies,
            domain_counts,
            scopes_by_selector,
            ..
        } = self;
        domain_counts
            .trim()
            .iter()
            .for_each(|scope| scopes_by_selector.remove(scope));
        topologies.trim();
        for rule in rules {
            domain_counts.get_or_make(
                rule.scope.clone(),
                |Scope {
                     counted,
                     topology_spec,
                 }| {
                    let groups: Vec<_> = match counted {
                        CountedPods::WithAntiAffinity(term) => {
                            Vec::from_iter(with_anti_affinity.get(term))
                        }
                        CountedPods::All(pods) | CountedPods::NotTerminating(pods) => {
                            scopes_by_selector
                                .insert(&Arc::new(rule.scope.clone()), [&pods.lookups]);
                            let index =
                                metas_by_label.get_or_insert_with(|| index_of(metas.keys()));
                            let candidates = index.candidates(&pods.lookups).into_iter();
                            let covered =
                                candidates.filter(|meta| counted.covers(meta, namespaces));
                            covered.filter_map(|meta| metas.get(meta)).collect()
                        }
                    };
                    let topology = topologies.get_or_make(topology_spec.clone(), |it| {
                        Arc::new(Topology::new(it, nodes))
                    });
                    let mut counts = DomainCounts::empty(topology.clone());
                    groups
                        .into_iter()
                        .flat_map(Counts::iter)
                        .for_each(|(node, pods)| counts.change(*node, pods as i32));
                    counts
                },
            );
        }
    }

    pub(super) fn checks<'a>(
        &'a self,
        rules: &'a [InterPodRule],
        meta: &PodMeta,
    ) -> Vec<InterPodCheck<'a>> {
        let check = |rule: &'a InterPodRule| {
            let counts_itself = rule.scope.counted.covers(meta, &self.namespaces);
            Some(InterPodCheck {
                rule,
                counts: self.domain_counts.get(&rule.scope)?,
                counts_itself,
            })
        };
        rules.iter().filter_map(check).collect()
    }
}

fn anti_affinity_scope(term: &AffinityTerm) -> Scope {
    Scope {
        counted: CountedPods::WithAntiAffinity(term.clone()),
        topology_spec: TopologySpec::by(term.topology_key.clone()),
    }
}

fn index_of<'a>(metas: impl Iterator<Item = &'a Arc<PodMeta>>) -> Index<Arc<PodMeta>> {
    let mut index = Index::default();
    metas.for_each(|meta| index.insert(&meta.index_keys(), meta));
    index
}

fn change_within<K: Ord + Clone>(
    groups: &mut BTreeMap<K, Counts<NodeId>>,
    group: &K,
    node: NodeId,
    by: i32,
) -> GroupChange {
    let (counts, outcome) = match groups.get_mut(group) {
        Some(counts) => (counts, GroupChange::Kept),
        None => (groups.entry(group.clone()).or_default(), GroupChange::Added),
    };
    counts.change(&node, by);
    if counts.is_empty() {
        groups.remove(group);
        return GroupChange::Removed;
    }
    outcome
}
