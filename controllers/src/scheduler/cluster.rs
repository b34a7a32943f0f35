//! The nodes with their pods, and the choice of a node for one more.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use trimtab::Key;
use trimtab::resource::LabelSelector;

use super::filter_failure::{self, FilterFailure};
use super::index::{Lookups, SelectorIndex};
use super::inter_pod::{
    CountedPods, InterPodCheck, InterPodRule, Labels, PodMeta, PodSet, RuleKind, Scope,
};
use super::memo::LruCache;
use super::nodes::{NodeId, NodeProperties, Nodes};
use super::placed_pods::PlacedPods;
use super::pod_info::{AssignedPod, EquivalenceClass, PodInfo};
use super::ranking::{Cost, Prescored, Ranking};
use super::topology::TopologySpec;

/// Pods of one equivalence class share a ranking, and the search adds the cost of a pod's siblings:
/// the pods of its controller. That is quick while they are on few nodes. Once a search has to skip
/// this many nodes for their siblings, the controller gets a ranking of its own.
const SHARED_BUDGET: usize = 16;

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) nodes: Nodes,
    pub(super) placed_pods: PlacedPods,
    /// The selectors of Services.
    services: BTreeMap<Key, Labels>,
    services_by_selector: SelectorIndex<Key>,
    /// By the uid of the controller whose pods it counts, if any, and by equivalence class.
    rankings: LruCache<(Option<String>, Arc<EquivalenceClass>), LazyRanking>,
    cheaper_nodes: CheaperNodes,
    /// Counts the changes of nodes and of their pods.
    pub(super) version: u64,
}

/// The latest nodes that may have got cheaper.
#[derive(Default)]
struct CheaperNodes {
    nodes: VecDeque<NodeId>,
    /// How many there have ever been.
    total: u64,
}

impl CheaperNodes {
    fn push(&mut self, node: NodeId, kept: usize) {
        self.nodes.push_back(node);
        self.total += 1;
        if self.nodes.len() > kept {
            self.nodes.pop_front();
        }
    }

    fn after(&self, seen: u64) -> Option<impl Iterator<Item = NodeId>> {
        let start = self
            .nodes
            .len()
            .checked_sub(usize::try_from(self.total - seen).ok()?)?;
        Some(self.nodes.range(start..).copied())
    }
}

/// A ranking that catches up with [`CheaperNodes`] only when it is used, so that an idle one costs
/// nothing.
#[derive(Default)]
struct LazyRanking {
    ranking: Ranking,
    seen: Option<u64>,
}

impl LazyRanking {
    fn current(
        &mut self,
        nodes: &Nodes,
        cheaper_nodes: &CheaperNodes,
        cost: impl Fn(NodeId) -> Option<Cost>,
    ) -> &mut Ranking {
        match self
            .seen
            .replace(cheaper_nodes.total)
            .and_then(|seen| cheaper_nodes.after(seen))
        {
            Some(cheaper) => cheaper.for_each(|node| self.ranking.set(node, cost(node))),
            None => nodes
                .iter()
                .for_each(|(node, _)| self.ranking.set(node, cost(node))),
        }
        &mut self.ranking
    }
}

impl Cluster {
    /// Adds, changes or removes a node. Says whether that changed anything.
    pub(super) fn set_node(&mut self, name: &str, properties: Option<NodeProperties>) -> bool {
        let node = self.nodes.id(name);
        let changed = self.nodes[node].properties != properties;
        if changed {
            let both = self.nodes[node]
                .properties
                .as_ref()
                .zip(properties.as_ref());
            if both.is_none_or(|(old, new)| old.labels != new.labels || old.taints != new.taints) {
                self.placed_pods.forget_domains();
            }
            self.nodes[node].properties = properties;
            self.mark_cheaper(node);
        }
        self.nodes.remove_if_unused(node);
        changed
    }

    pub(super) fn set_service(&mut self, key: &Key, selector: Option<&Labels>) {
        self.services.remove(key);
        self.services_by_selector.remove(key);
        if let Some(selector) = selector.filter(|selector| !selector.is_empty()) {
            let lookups = Lookups::new(
                Some(&selector.clone().into()),
                Some(&[key.namespace().to_owned()]),
            );
            self.services_by_selector.insert(key, [&lookups]);
            self.services.insert(key.clone(), selector.clone());
        }
    }

    pub(super) fn add(&mut self, node: NodeId, pod: &AssignedPod) {
        self.nodes[node].usage.add(&pod.load);
        self.placed_pods.change(&pod.meta, node, 1);
        self.version += 1;
    }

    pub(super) fn remove(&mut self, node: NodeId, pod: &AssignedPod) {
        self.nodes[node].usage.remove(&pod.load);
        self.placed_pods.change(&pod.meta, node, -1);
        self.mark_cheaper(node);
        self.nodes.remove_if_unused(node);
    }

    fn mark_cheaper(&mut self, node: NodeId) {
        // A ranking that is further behind is quicker made anew.
        self.cheaper_nodes.push(node, self.nodes.span());
        self.version += 1;
    }

    /// One of the cheapest nodes that fit, each as likely as the others.
    pub(super) fn pick(
        &mut self,
        pod_info: &PodInfo,
        random: &mut impl FnMut() -> u64,
    ) -> Option<NodeId> {
        let rules = self.inter_pod_rules(pod_info);
        let Self {
            nodes,
            placed_pods,
            rankings,
            cheaper_nodes,
            ..
        } = self;
        let checks = placed_pods.checks(&rules, &pod_info.meta);
        let siblings = pod_info
            .meta
            .controller
            .as_ref()
            .and_then(|uid| placed_pods.siblings(uid));

        let plain = |node| pod_info.class.cost(&nodes[node]);
        let with_siblings = |node, cost| Cost {
            siblings: siblings.map_or(0, |counts| counts.get(&node)),
            ..cost
        };
        let with_inter_pod = |node, cost| apply_all(&checks, node, cost).ok();
        let add_pod_cost = |node, cost| with_inter_pod(node, with_siblings(node, cost));

        // A search of the ranking would meet most nodes before one of the few that an affinity
        // draws the pod to.
        let few = (2 * nodes.span().isqrt()).max(16);
        let (mut near, mut prescored) = (BTreeSet::new(), Prescored::default());
        let mut cheapest = |among: BTreeSet<NodeId>| {
            let costs = among
                .into_iter()
                .filter_map(|node| Some((add_pod_cost(node, plain(node)?)?, random(), node)));
            costs.min().map(|(cost, _, node)| (cost, node))
        };
        for (check, nodes) in checks
            .iter()
            .filter_map(|check| Some((check, check.few_nodes_by_affinity(few)?)))
        {
            let RuleKind::PreferredAffinity { weight } = check.rule.kind else {
                return cheapest(BTreeSet::from_iter(nodes)).map(|(_, node)| node);
            };
            near.extend(nodes);
            prescored.others_miss = prescored.others_miss.saturating_add(weight);
        }
        prescored.best = cheapest(near);

        rankings.trim();
        let own = (pod_info.meta.controller.clone(), pod_info.class.clone());
        if own.0.is_none() || rankings.get(&own).is_none() {
            let shared =
                rankings.get_or_make((None, pod_info.class.clone()), |_| LazyRanking::default());
            let mut met = 0;
            let gives_up = |node| {
                met += usize::from(siblings.is_some_and(|counts| counts.get(&node) > 0));
                met > SHARED_BUDGET
            };
            let shared = shared.current(nodes, cheaper_nodes, plain);
            if let Ok(found) = shared.cheapest(plain, add_pod_cost, prescored, gives_up, random) {
                return found;
            }
        }
        let cost = |node| plain(node).map(|cost| with_siblings(node, cost));
        let own = rankings.get_or_make(own, |_| LazyRanking::default());
        own.current(nodes, cheaper_nodes, cost)
            .cheapest(cost, with_inter_pod, prescored, |_| false, random)
            .ok()
            .flatten()
    }

    /// Why no node fits. This looks at every node.
    pub(super) fn diagnose(&mut self, pod_info: &PodInfo) -> String {
        let rules = self.inter_pod_rules(pod_info);
        let checks = self.placed_pods.checks(&rules, &pod_info.meta);
        let mut failures = Vec::new();
        for (id, node) in self.nodes.iter() {
            let usage = &self.nodes[id].usage;
            match pod_info
                .class
                .check(node, usage)
                .and_then(|()| apply_all(&checks, id, Cost::default()))
            {
                Err(FilterFailure::Insufficient(_)) => {
                    failures.extend(
                        usage
                            .shortages(&pod_info.class.load, &node.capacity)
                            .map(FilterFailure::Insufficient),
                    );
                }
                result => failures.extend(result.err()),
            }
        }
        filter_failure::summary(self.nodes.iter().count(), failures.into_iter())
    }

    /// All inter-pod rules that apply to a pod. Their domain counts are ready afterwards.
    fn inter_pod_rules(&mut self, pod_info: &PodInfo) -> Vec<InterPodRule> {
        let mut rules = pod_info.inter_pod_rules.clone();
        rules.extend(self.placed_pods.imposed_on(&pod_info.meta));
        rules.extend(self.service_rule(&pod_info.meta));
        self.placed_pods.prepare(&rules, &self.nodes);
        rules
    }

    /// A pod without a controller is spread among the pods that all of its Services select.
    fn service_rule(&self, meta: &PodMeta) -> Option<InterPodRule> {
        if meta.controller.is_some() {
            return None;
        }
        let candidates = self
            .services_by_selector
            .candidates(&meta.namespace, &meta.labels)
            .into_iter();
        let services = candidates.filter(|key| key.namespace() == meta.namespace);
        let selects = |selector: &&Labels| {
            selector
                .iter()
                .all(|(key, value)| meta.labels.get(key) == Some(value))
        };
        let labels: Labels = services
            .filter_map(|key| self.services.get(key))
            .filter(selects)
            .flat_map(Labels::clone)
            .collect();
        let selector = (!labels.is_empty()).then(|| LabelSelector::from(labels))?;
        let counted =
            CountedPods::NotTerminating(PodSet::within(&meta.namespace, Some(&selector)).ok()?);
        Some(InterPodRule {
            kind: RuleKind::Siblings,
            scope: Scope {
                counted,
                topology_spec: TopologySpec::default(),
            },
        })
    }
}

fn apply_all<'a>(
    checks: &[InterPodCheck<'a>],
    node: NodeId,
    cost: Cost,
) -> Result<Cost, FilterFailure<'a>> {
    checks
        .iter()
        .try_fold(cost, |cost, check| check.apply(node, cost))
}
