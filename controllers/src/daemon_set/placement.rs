//! Which nodes a DaemonSet fits, and how a pod is tied to its node.

use serde_json::json;
use trimtab::Object;
use trimtab::resource::{Requirement, Selector};
use trimtab_api::{
    DaemonSet, LabelSelector, Node, NodeSelector, Pod, PodSpec, TaintEffect, Toleration,
    TolerationOperator,
};

use crate::workloads::revisions::REVISION_LABEL;
use crate::workloads::templates::{part, pod_from};

pub(super) const GENERATION_ANNOTATION: &str = "deprecated.daemonset.template.generation";
pub(super) const GENERATION_LABEL: &str = "pod-template-generation";
const NAME_FIELD: &str = "metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    /// The node should have a pod.
    Wanted,
    /// It gets none, but one that is there stays.
    Tolerated,
    Unwanted,
}

/// What a template asks of a node.
pub(super) struct Placement<'a> {
    spec: &'a PodSpec,
    /// The terms of the required node affinity, without those that can match nothing.
    terms: Option<Vec<(Selector, &'a [Requirement])>>,
    tolerations: Vec<Toleration>,
}

fn required_affinity(spec: &PodSpec) -> Option<&NodeSelector> {
    spec.affinity
        .as_ref()?
        .node_affinity
        .as_ref()?
        .required
        .as_ref()
}

impl<'a> Placement<'a> {
    pub(super) fn of(set: &'a DaemonSet) -> Self {
        let spec = &set.spec.template.spec;
        let terms = required_affinity(spec).map(|required| {
            let terms = required.node_selector_terms.iter();
            let terms = terms
                .filter(|term| !term.match_expressions.is_empty() || !term.match_fields.is_empty());
            terms
                .filter_map(|term| {
                    let labels = LabelSelector::from(term.match_expressions.clone())
                        .compile()
                        .ok()?;
                    Some((labels, term.match_fields.as_slice()))
                })
                .collect()
        });
        Self {
            spec,
            terms,
            tolerations: tolerations(spec),
        }
    }

    pub(super) fn fit(&self, node: &Node) -> Fit {
        let repels = |effect| {
            let mut taints = node
                .spec
                .taints
                .iter()
                .filter(|taint| taint.effect == effect);
            taints.any(|taint| !self.tolerations.iter().any(|it| it.tolerates(taint)))
        };
        if !self.selects(node) || repels(TaintEffect::NoExecute) {
            Fit::Unwanted
        } else if repels(TaintEffect::NoSchedule) {
            Fit::Tolerated
        } else {
            Fit::Wanted
        }
    }

    fn selects(&self, node: &Node) -> bool {
        let has_name = |field: &Requirement| {
            let is_listed = field.values.iter().any(|name| name == node.name());
            field.key == NAME_FIELD && field.operator == if is_listed { "In" } else { "NotIn" }
        };
        let matches = |(labels, fields): &(Selector, &[Requirement])| {
            labels.matches(&node.metadata.labels) && fields.iter().all(has_name)
        };
        (self.spec.node_name.is_empty() || self.spec.node_name == node.name())
            && self
                .spec
                .node_selector
                .iter()
                .all(|(key, value)| node.label(key) == Some(value))
            && self
                .terms
                .as_ref()
                .is_none_or(|terms| terms.iter().any(matches))
    }
}

/// The template's, and those that keep a daemon on a node that is unwell or cordoned.
fn tolerations(spec: &PodSpec) -> Vec<Toleration> {
    use TaintEffect::{NoExecute, NoSchedule};
    let always = [
        ("not-ready", NoExecute),
        ("unreachable", NoExecute),
        ("disk-pressure", NoSchedule),
        ("memory-pressure", NoSchedule),
        ("pid-pressure", NoSchedule),
        ("unschedulable", NoSchedule),
    ];
    let network = spec
        .host_network
        .then_some(("network-unavailable", NoSchedule));
    let mut all = spec.tolerations.clone();
    for (name, effect) in always.into_iter().chain(network) {
        let wanted = Toleration {
            key: format!("node.kubernetes.io/{name}"),
            operator: Some(TolerationOperator::Exists),
            effect: Some(effect),
            ..Toleration::default()
        };
        let is_same = |it: &&mut Toleration| {
            it.key == wanted.key && it.operator == wanted.operator && it.effect == wanted.effect
        };
        match all.iter_mut().find(is_same) {
            Some(same) => same.toleration_seconds = None,
            None => all.push(wanted),
        }
    }
    all
}

/// The node that a pod is on, or was made for.
pub(super) fn node_of(pod: &Pod) -> Option<&str> {
    if !pod.spec.node_name.is_empty() {
        return Some(&pod.spec.node_name);
    }
    let mut fields = required_affinity(&pod.spec)?
        .node_selector_terms
        .iter()
        .flat_map(|term| &term.match_fields);
    match fields
        .find(|field| field.key == NAME_FIELD && field.operator == "In")?
        .values
        .as_slice()
    {
        [name] => Some(name),
        _ => None,
    }
}

/// The scheduler binds it, and its affinity leaves that one choice.
pub(super) fn new_pod(set: &DaemonSet, node: &str, hash: &str) -> Pod {
    let mut pod = pod_from(&set.spec.template, &set.metadata);
    let labels = &mut pod.metadata.labels;
    labels.insert(REVISION_LABEL.to_owned(), hash.to_owned());
    if let Some(generation) = set
        .annotation(GENERATION_ANNOTATION)
        .and_then(|text| text.parse::<u64>().ok())
    {
        labels.insert(GENERATION_LABEL.to_owned(), generation.to_string());
    }
    pod.spec.tolerations = tolerations(&pod.spec);
    let name = json!({"key": NAME_FIELD, "operator": "In", "values": [node]});
    let affinity = pod
        .spec
        .affinity
        .get_or_insert_default()
        .node_affinity
        .get_or_insert_default();
    affinity.required = Some(part(
        json!({"nodeSelectorTerms": [{"matchFields": [name]}]}),
    ));
    pod
}
