//! Why a node is filtered out for a pod.

use std::collections::BTreeMap;
use std::fmt;

use super::load::PODS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FilterFailure<'a> {
    NotReady,
    Unschedulable,
    Taint { key: &'a str, value: &'a str },
    NodeAffinity,
    VolumeAffinity,
    PortConflict,
    DiskConflict,
    Insufficient(&'a str),
    Affinity,
    AntiAffinity,
    ExistingAntiAffinity,
    Skew,
    NoTopologyLabel(&'a str),
}

/// The wording keeps to the terms that people search for in a cluster's events.
impl fmt::Display for FilterFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReady => write!(f, "not ready"),
            Self::Unschedulable => write!(f, "marked unschedulable"),
            Self::Taint { key, value: "" } => write!(f, "with the untolerated taint {key}"),
            Self::Taint { key, value } => write!(f, "with the untolerated taint {key}={value}"),
            Self::NodeAffinity => write!(f, "outside the pod's node selector or node affinity"),
            Self::VolumeAffinity => write!(f, "outside the node affinity of a volume"),
            Self::PortConflict => write!(f, "with a wanted host port in use"),
            Self::DiskConflict => write!(f, "with a wanted disk in use"),
            Self::Insufficient(PODS) => write!(f, "Too many pods"),
            Self::Insufficient(resource) => write!(f, "Insufficient {resource}"),
            Self::Affinity => write!(f, "against the pod's pod affinity"),
            Self::AntiAffinity => write!(f, "against the pod's pod anti-affinity"),
            Self::ExistingAntiAffinity => write!(f, "against another pod's anti-affinity"),
            Self::Skew => write!(f, "past the maxSkew of a topology spread constraint"),
            Self::NoTopologyLabel(key) => write!(f, "without the topology label {key}"),
        }
    }
}

/// The most reasons in one message. Each node may have a taint of its own.
const MAX_REASONS: usize = 10;

/// Says how many of `nodes` fail for each reason, the commonest first.
pub(super) fn summary<'a>(
    nodes: usize,
    failures: impl Iterator<Item = FilterFailure<'a>>,
) -> String {
    if nodes == 0 {
        return "0/0 nodes are available: the cluster has no nodes".to_owned();
    }
    let mut counts = BTreeMap::<_, usize>::new();
    failures.for_each(|failure| *counts.entry(failure).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut parts: Vec<_> = counts
        .iter()
        .take(MAX_REASONS)
        .map(|(why, count)| format!("{count} {why}"))
        .collect();
    if counts.len() > MAX_REASONS {
        parts.push(format!("and {} more reasons", counts.len() - MAX_REASONS));
    }
    format!("0/{nodes} nodes are available: {}", parts.join(", "))
}
