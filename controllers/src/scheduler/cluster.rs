//! The nodes with their pods, and the choice of a node for one more.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use trimtab::resource::Selector;

use super::demand::{Demand, Footprint, Shape};
use super::memo::Recent;
use super::misfit::{self, Misfit};
use super::nodes::{NodeId, Nodes, Traits};
use super::peers::{Among, Cohort, Labels, PeerCheck, PeerRule, PodSet, Scope, Subject, Test};
use super::ranking::{Cost, Ranking};
use super::tally::Population;

/// Pods of one shape share a ranking, in which their siblings are a surcharge. That is quick while a controller's pods
/// are on few of the nodes. Once a search has to pass over this many, the controller gets a ranking of its own.
const SHARED_BUDGET: usize = 16;

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) nodes: Nodes,
    pub(super) population: Population,
    /// The selectors of Services, by namespace and name.
    services: BTreeMap<String, BTreeMap<String, Labels>>,
    /// By the uid of the controller whose pods it counts, if any, and by shape.
    rankings: Recent<(Option<String>, Arc<Shape>), Follower>,
    reliefs: Reliefs,
    /// Counts the changes of nodes and of their pods.
    pub(super) version: u64,
}

/// The latest nodes that may have got cheaper.
#[derive(Default)]
struct Reliefs {
    nodes: VecDeque<NodeId>,
    /// How many there have ever been.
    total: u64,
}

impl Reliefs {
    fn push(&mut self, node: NodeId, kept: usize) {
        self.nodes.push_back(node);
        self.total += 1;
        if self.nodes.len() > kept {
            self.nodes.pop_front();
        }
    }

    fn after(&self, seen: u64) -> Option<impl Iterator<Item = NodeId>> {
        let start = self.nodes.len().checked_sub(usize::try_from(self.total - seen).ok()?)?;
        Some(self.nodes.range(start..).copied())
    }
}

/// A ranking that catches up with the reliefs when it is used, so that an idle one costs nothing.
#[derive(Default)]
struct Follower {
    ranking: Ranking,
    seen: Option<u64>,
}

impl Follower {
    fn current(&mut self, nodes: &Nodes, reliefs: &Reliefs, cost: impl Fn(NodeId) -> Option<Cost>) -> &mut Ranking {
        match self.seen.replace(reliefs.total).and_then(|seen| reliefs.after(seen)) {
            Some(relieved) => relieved.for_each(|node| self.ranking.set(node, cost(node))),
            None => nodes.iter().for_each(|(node, _)| self.ranking.set(node, cost(node))),
        }
        &mut self.ranking
    }
}

impl Cluster {
    /// Adds, changes or removes a node. Says whether that changed anything.
    pub(super) fn set_node(&mut self, name: &str, traits: Option<Traits>) -> bool {
        let node = self.nodes.id(name);
        let changed = self.nodes[node].traits != traits;
        if changed {
            self.nodes[node].traits = traits;
            self.population.forget_tallies();
            self.relieve(node);
        }
        self.nodes.tidy(node);
        changed
    }

    pub(super) fn set_service(&mut self, namespace: &str, name: &str, selector: Option<&Labels>) {
        let services = self.services.entry(namespace.to_owned()).or_default();
        match selector.filter(|selector| !selector.is_empty()) {
            Some(selector) => services.insert(name.to_owned(), selector.clone()),
            None => services.remove(name),
        };
        if services.is_empty() {
            self.services.remove(namespace);
        }
    }

    pub(super) fn add(&mut self, node: NodeId, pod: &Footprint) {
        self.nodes[node].usage.add(&pod.load);
        self.population.change(&pod.cohort, node, 1);
        self.version += 1;
    }

    pub(super) fn remove(&mut self, node: NodeId, pod: &Footprint) {
        self.nodes[node].usage.remove(&pod.load);
        self.population.change(&pod.cohort, node, -1);
        self.relieve(node);
        self.nodes.tidy(node);
    }

    fn relieve(&mut self, node: NodeId) {
        // A ranking that is further behind is quicker made anew.
        self.reliefs.push(node, self.nodes.span());
        self.version += 1;
    }

    /// One of the cheapest nodes that fit, each as likely as the others.
    pub(super) fn pick(&mut self, demand: &Demand, random: &mut impl FnMut() -> u64) -> Option<NodeId> {
        let rules = self.peer_rules(demand);
        let Self { nodes, population, rankings, reliefs, .. } = self;
        let checks = population.checks(&rules, &demand.cohort);
        let siblings = demand.cohort.controller.as_ref().and_then(|uid| population.siblings(uid));

        let plain = |node| demand.shape.cost(&nodes[node]);
        let with_siblings = |node, cost| Cost { siblings: siblings.map_or(0, |counts| counts.get(&node)), ..cost };
        let with_peers = |node, cost| apply_all(&checks, node, cost).ok();

        rankings.trim();
        let own = (demand.cohort.controller.clone(), demand.shape.clone());
        if own.0.is_none() || rankings.get(&own).is_none() {
            let shared = rankings.get_or_make((None, demand.shape.clone()), |_| Follower::default());
            let budget = if siblings.is_some() { SHARED_BUDGET } else { usize::MAX };
            let surcharge = |node, cost| with_peers(node, with_siblings(node, cost));
            if let Ok(found) = shared.current(nodes, reliefs, plain).cheapest(plain, surcharge, budget, random) {
                return found;
            }
        }
        let cost = |node| plain(node).map(|cost| with_siblings(node, cost));
        let own = rankings.get_or_make(own, |_| Follower::default());
        own.current(nodes, reliefs, cost).cheapest(cost, with_peers, usize::MAX, random).ok().flatten()
    }

    /// Why no node fits. This looks at every node.
    pub(super) fn explain(&mut self, demand: &Demand) -> String {
        let rules = self.peer_rules(demand);
        let checks = self.population.checks(&rules, &demand.cohort);
        let mut misfits = Vec::new();
        for (id, node) in self.nodes.iter() {
            let usage = &self.nodes[id].usage;
            match demand.shape.check(node, usage).and_then(|()| apply_all(&checks, id, Cost::default())) {
                Err(Misfit::Short(_)) => {
                    misfits.extend(usage.shortages(&demand.shape.load, &node.capacity).map(Misfit::Short));
                }
                verdict => misfits.extend(verdict.err()),
            }
        }
        misfit::summary(self.nodes.iter().count(), misfits.into_iter())
    }

    /// All rules about other pods that apply to this one, with their tallies made.
    fn peer_rules(&mut self, demand: &Demand) -> Vec<PeerRule> {
        let mut rules = demand.peers.clone();
        rules.extend(self.population.imposed_on(&demand.cohort));
        rules.extend(self.service_rule(&demand.cohort));
        self.population.prepare(&rules, &self.nodes);
        rules
    }

    /// A pod without a controller is spread among the pods that all of its Services select.
    fn service_rule(&self, cohort: &Cohort) -> Option<PeerRule> {
        let services = self.services.get(&cohort.namespace).filter(|_| cohort.controller.is_none())?;
        let selects = |selector: &&Labels| selector.iter().all(|(key, value)| cohort.labels.get(key) == Some(value));
        let labels: Labels = services.values().filter(selects).flat_map(Labels::clone).collect();
        let selector = Selector::from_labels(&labels).ok().filter(|selector| !selector.is_empty())?;
        let subject = Subject::Staying(PodSet::within(&cohort.namespace, Some(selector)));
        Some(PeerRule { test: Test::Siblings, scope: Scope { subject, topology_key: None, among: Among::default() } })
    }
}

fn apply_all<'a>(checks: &[PeerCheck<'a>], node: NodeId, cost: Cost) -> Result<Cost, Misfit<'a>> {
    checks.iter().try_fold(cost, |cost, check| check.apply(node, cost))
}
