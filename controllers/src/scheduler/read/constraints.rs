//! The rules of a pod about nodes and about other pods.

use std::collections::BTreeSet;

use trimtab::resource::{LabelSelector, Requirement, SelectorError};
use trimtab_api::{
    NodeSelectorTerm, Pod, PodAffinityTerm, PodSpec, TolerationOperator, TopologySpreadConstraint,
};

use super::PreFilterError;
use crate::scheduler::inter_pod::{
    AffinityTerm, CountedPods, InterPodRule, PodSet, RuleKind, Scope,
};
use crate::scheduler::node_rules::{NodeRules, NodeTerm, Selection, Toleration, Tolerations};
use crate::scheduler::topology::{NodeInclusion, TopologySpec};

/// A requirement that is not implemented must stop the pod, since a node that breaks it would be
/// chosen silently.
pub(super) fn check_supported(spec: &PodSpec, knows_claims: bool) -> Result<(), PreFilterError> {
    if !spec.scheduling_gates.is_empty() {
        let gates: Vec<_> = spec
            .scheduling_gates
            .iter()
            .map(|gate| gate.name.as_str())
            .collect();
        return Err(PreFilterError::Gated(gates.join(", ")));
    }
    if !spec.resource_claims.is_empty() {
        return Err(PreFilterError::Unsupported(
            "spec.resourceClaims".to_owned(),
        ));
    }
    for volume in &spec.volumes {
        let claims = [
            (
                "persistentVolumeClaim",
                volume.persistent_volume_claim.is_some() && !knows_claims,
            ),
            ("ephemeral", volume.ephemeral.is_some()),
        ];
        if let Some((field, _)) = claims.iter().find(|(_, unsupported)| *unsupported) {
            return Err(PreFilterError::Unsupported(format!(
                "the {field} of the volume {:?}",
                volume.name
            )));
        }
    }
    Ok(())
}

pub(super) fn node_rules(spec: &PodSpec) -> Result<NodeRules, PreFilterError> {
    let affinity = spec
        .affinity
        .as_ref()
        .and_then(|affinity| affinity.node_affinity.as_ref());
    let required = affinity.and_then(|affinity| affinity.required.as_ref());
    let any_of = required
        .map(|required| required.node_selector_terms.iter().map(node_term).collect())
        .transpose()?;
    let mut preferred = Vec::new();
    for term in affinity.iter().flat_map(|affinity| &affinity.preferred) {
        preferred.push((weight(term.weight), node_term(&term.preference)?));
    }
    // An operator of a newer Kubernetes tolerates nothing.
    let known = spec
        .tolerations
        .iter()
        .filter(|each| !matches!(each.operator, Some(TolerationOperator::Other(_))));
    let tolerations = known.map(|each| Toleration {
        key: each.key.clone(),
        value: (each.operator != Some(TolerationOperator::Exists)).then(|| each.value.clone()),
        effect: each.effect,
    });
    let selection = Selection {
        labels: spec.node_selector.clone(),
        any_of,
    };
    Ok(NodeRules {
        selection,
        tolerations: Tolerations(tolerations.collect()),
        preferred,
        volumes: Vec::new(),
    })
}

fn weight(weight: i32) -> u16 {
    weight.clamp(0, 100) as u16
}

pub(in crate::scheduler) fn node_term(term: &NodeSelectorTerm) -> Result<NodeTerm, PreFilterError> {
    let names =
        term.match_fields.iter().map(
            |field| match (field.key.as_str(), field.operator.as_str()) {
                ("metadata.name", operator @ ("In" | "NotIn")) => {
                    Ok((operator == "In", field.values.clone()))
                }
                (key, operator) => Err(PreFilterError::Unsupported(format!(
                    "node affinity with matchFields {key:?} {operator:?}"
                ))),
            },
        );
    let labels = LabelSelector::from(term.match_expressions.clone()).compile()?;
    Ok(NodeTerm {
        labels,
        names: names.collect::<Result<_, _>>()?,
    })
}

/// A pod that is already bound may hold an invalid term, which is ignored.
pub(super) fn required_anti_affinity(pod: &Pod) -> Vec<AffinityTerm> {
    let anti = pod
        .spec
        .affinity
        .iter()
        .flat_map(|affinity| &affinity.pod_anti_affinity);
    let terms = anti
        .flat_map(|anti| &anti.required)
        .filter_map(|term| affinity_term(pod, term).ok());
    // A pod counts once for a term that it repeats.
    Vec::from_iter(terms.collect::<BTreeSet<_>>())
}

pub(super) fn inter_pod_rules(
    pod: &Pod,
    node_rules: &NodeRules,
) -> Result<Vec<InterPodRule>, PreFilterError> {
    let mut terms = Vec::new();
    if let Some(affinity) = &pod.spec.affinity {
        if let Some(near) = &affinity.pod_affinity {
            terms.extend(near.required.iter().map(|term| (RuleKind::Affinity, term)));
            let kind = |of| RuleKind::PreferredAffinity {
                weight: weight(of).into(),
            };
            terms.extend(
                near.preferred
                    .iter()
                    .map(|each| (kind(each.weight), &each.pod_affinity_term)),
            );
        }
        if let Some(apart) = &affinity.pod_anti_affinity {
            terms.extend(
                apart
                    .required
                    .iter()
                    .map(|term| (RuleKind::AntiAffinity, term)),
            );
            let kind = |of| RuleKind::PreferredAntiAffinity {
                weight: weight(of).into(),
            };
            terms.extend(
                apart
                    .preferred
                    .iter()
                    .map(|each| (kind(each.weight), &each.pod_affinity_term)),
            );
        }
    }
    let affinities = terms.into_iter().map(|(kind, term)| {
        Ok(InterPodRule {
            kind,
            scope: affinity_term(pod, term)?.into(),
        })
    });
    let spreads = pod
        .spec
        .topology_spread_constraints
        .iter()
        .map(|spread| spread_rule(pod, spread, node_rules));
    affinities.chain(spreads).collect()
}

fn affinity_term(pod: &Pod, term: &PodAffinityTerm) -> Result<AffinityTerm, SelectorError> {
    let selector = narrowed(
        pod,
        term.label_selector.as_ref(),
        &term.match_label_keys,
        &term.mismatch_label_keys,
    );
    let pods = if term.namespaces.is_empty() && term.namespace_selector.is_none() {
        PodSet::within(&pod.metadata.namespace, selector.as_ref())?
    } else {
        let namespace_selector = term
            .namespace_selector
            .as_ref()
            .map(LabelSelector::compile)
            .transpose()?;
        PodSet::new(
            selector.as_ref(),
            term.namespaces.clone(),
            namespace_selector,
        )?
    };
    Ok(AffinityTerm {
        pods,
        topology_key: term.topology_key.clone(),
    })
}

/// The selector, which also asks that some labels are the same as the pod's own and that others
/// differ.
fn narrowed(
    pod: &Pod,
    selector: Option<&LabelSelector>,
    same: &[String],
    different: &[String],
) -> Option<LabelSelector> {
    let mut selector = selector?.clone();
    for (operator, keys) in [("In", same), ("NotIn", different)] {
        for (key, value) in keys
            .iter()
            .filter_map(|key| pod.metadata.labels.get_key_value(key))
        {
            let mut requirement = Requirement::default();
            (requirement.key, requirement.operator) = (key.clone(), operator.to_owned());
            requirement.values.push(value.clone());
            selector.match_expressions.push(requirement);
        }
    }
    Some(selector)
}

fn spread_rule(
    pod: &Pod,
    spread: &TopologySpreadConstraint,
    node_rules: &NodeRules,
) -> Result<InterPodRule, PreFilterError> {
    let count = |number: i32| number.max(1).unsigned_abs();
    let kind = match spread.when_unsatisfiable.as_str() {
        "DoNotSchedule" => RuleKind::Spread {
            max_skew: count(spread.max_skew),
            min_domains: spread.min_domains.map_or(1, count),
        },
        "ScheduleAnyway" => RuleKind::PreferredSpread,
        other => {
            return Err(PreFilterError::Unsupported(format!(
                "topology spread with whenUnsatisfiable {other:?}"
            )));
        }
    };
    let spreads = pod.spec.topology_spread_constraints.iter();
    let alike = spreads.filter(|other| other.when_unsatisfiable == spread.when_unsatisfiable);
    let inclusion = NodeInclusion {
        selection: if spread.node_affinity_policy == "Ignore" {
            Selection::default()
        } else {
            node_rules.selection.clone()
        },
        tolerations: (spread.node_taints_policy == "Honor").then(|| node_rules.tolerations.clone()),
        with_labels: alike.map(|other| other.topology_key.clone()).collect(),
    };
    let selector = narrowed(
        pod,
        spread.label_selector.as_ref(),
        &spread.match_label_keys,
        &[],
    );
    let counted =
        CountedPods::NotTerminating(PodSet::within(&pod.metadata.namespace, selector.as_ref())?);
    let topology_spec = TopologySpec {
        topology_key: Some(spread.topology_key.clone()),
        inclusion,
    };
    Ok(InterPodRule {
        kind,
        scope: Scope {
            counted,
            topology_spec,
        },
    })
}
