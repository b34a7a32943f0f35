//! The nodes with their pods, and the choice of a node for one more.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use trimtab::Key;
use trimtab::resource::LabelSelector;

use super::demand::{Demand, Footprint, Shape};
use super::index::{Lookups, SelectorIndex};
use super::memo::Recent;
use super::misfit::{self, Misfit};
use super::nodes::{NodeId, Nodes, Traits};
use super::peers::{Cohort, Labels, PeerCheck, PeerRule, PodSet, Scope, Subject, Test};
use super::population::Population;
use super::ranking::{Cost, HeadStart, Ranking};
use super::topology::Division;

/// Pods of one shape share a ranking, in which their siblings are a surcharge. That is quick while a controller's pods
/// are on few of the nodes. Once a search has to pass over this many, the controller gets a ranking of its own.
const SHARED_BUDGET: usize = 16;

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) nodes: Nodes,
    pub(super) population: Population,
    /// The selectors of Services.
    services: BTreeMap<Key, Labels>,
    services_by_selector: SelectorIndex<Key>,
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
            let both = self.nodes[node].traits.as_ref().zip(traits.as_ref());
            if both.is_none_or(|(old, new)| old.labels != new.labels || old.taints != new.taints) {
                self.population.forget_domains();
            }
            self.nodes[node].traits = traits;
            self.relieve(node);
        }
        self.nodes.tidy(node);
        changed
    }

    pub(super) fn set_service(&mut self, key: &Key, selector: Option<&Labels>) {
        self.services.remove(key);
        self.services_by_selector.remove(key);
        if let Some(selector) = selector.filter(|selector| !selector.is_empty()) {
            let lookups = Lookups::new(Some(&selector.clone().into()), Some(&[key.namespace().to_owned()]));
            self.services_by_selector.insert(key, [&lookups]);
            self.services.insert(key.clone(), selector.clone());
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
        let surcharge = |node, cost| with_peers(node, with_siblings(node, cost));

        // A search of the ranking would meet most nodes before one of the few that an affinity draws the pod to.
        let few = (2 * nodes.span().isqrt()).max(16);
        let (mut near, mut head_start) = (BTreeSet::new(), HeadStart::default());
        let mut cheapest = |among: BTreeSet<NodeId>| {
            let costs = among.into_iter().filter_map(|node| Some((surcharge(node, plain(node)?)?, random(), node)));
            costs.min().map(|(cost, _, node)| (cost, node))
        };
        for (check, nodes) in checks.iter().filter_map(|check| Some((check, check.few_near(few)?))) {
            let Test::PreferNear { weight } = check.rule.test else {
                return cheapest(BTreeSet::from_iter(nodes)).map(|(_, node)| node);
            };
            near.extend(nodes);
            head_start.others_miss = head_start.others_miss.saturating_add(weight);
        }
        head_start.best = cheapest(near);

        rankings.trim();
        let own = (demand.cohort.controller.clone(), demand.shape.clone());
        if own.0.is_none() || rankings.get(&own).is_none() {
            let shared = rankings.get_or_make((None, demand.shape.clone()), |_| Follower::default());
            let mut met = 0;
            let gives_up = |node| {
                met += usize::from(siblings.is_some_and(|counts| counts.get(&node) > 0));
                met > SHARED_BUDGET
            };
            let shared = shared.current(nodes, reliefs, plain);
            if let Ok(found) = shared.cheapest(plain, surcharge, head_start, gives_up, random) {
                return found;
            }
        }
        let cost = |node| plain(node).map(|cost| with_siblings(node, cost));
        let own = rankings.get_or_make(own, |_| Follower::default());
        own.current(nodes, reliefs, cost).cheapest(cost, with_peers, head_start, |_| false, random).ok().flatten()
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
        if cohort.controller.is_some() {
            return None;
        }
        let candidates = self.services_by_selector.candidates(&cohort.namespace, &cohort.labels).into_iter();
        let services = candidates.filter(|key| key.namespace() == cohort.namespace);
        let selects = |selector: &&Labels| selector.iter().all(|(key, value)| cohort.labels.get(key) == Some(value));
        let labels: Labels =
            services.filter_map(|key| self.services.get(key)).filter(selects).flat_map(Labels::clone).collect();
        let selector = (!labels.is_empty()).then(|| LabelSelector::from(labels))?;
        let subject = Subject::Staying(PodSet::within(&cohort.namespace, Some(&selector)).ok()?);
        Some(PeerRule { test: Test::Siblings, scope: Scope { subject, division: Division::default() } })
    }
}

fn apply_all<'a>(checks: &[PeerCheck<'a>], node: NodeId, cost: Cost) -> Result<Cost, Misfit<'a>> {
    checks.iter().try_fold(cost, |cost, check| check.apply(node, cost))
}
