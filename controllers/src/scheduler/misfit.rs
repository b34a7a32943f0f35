//! Why a node does not fit a pod.

use std::collections::BTreeMap;
use std::fmt;

use super::load::PODS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Misfit<'a> {
    NotReady,
    Cordoned,
    Taint { key: &'a str, value: &'a str },
    Selection,
    Port,
    Disk,
    Short(&'a str),
    Affinity,
    AntiAffinity,
    Repelled,
    Skew,
    NoTopologyLabel(&'a str),
}

/// The wording keeps to the terms that people search for in a cluster's events.
impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReady => write!(f, "not ready"),
            Self::Cordoned => write!(f, "marked unschedulable"),
            Self::Taint { key, value: "" } => write!(f, "with the untolerated taint {key}"),
            Self::Taint { key, value } => write!(f, "with the untolerated taint {key}={value}"),
            Self::Selection => write!(f, "outside the pod's node selector or node affinity"),
            Self::Port => write!(f, "with a wanted host port in use"),
            Self::Disk => write!(f, "with a wanted disk in use"),
            Self::Short(PODS) => write!(f, "Too many pods"),
            Self::Short(resource) => write!(f, "Insufficient {resource}"),
            Self::Affinity => write!(f, "against the pod's pod affinity"),
            Self::AntiAffinity => write!(f, "against the pod's pod anti-affinity"),
            Self::Repelled => write!(f, "against another pod's anti-affinity"),
            Self::Skew => write!(f, "past the maxSkew of a topology spread constraint"),
            Self::NoTopologyLabel(key) => write!(f, "without the topology label {key}"),
        }
    }
}

/// The most reasons in one message. Each node may have a taint of its own.
const MAX_REASONS: usize = 10;

/// Says how many of `nodes` fail for each reason, the commonest first.
pub(super) fn summary<'a>(nodes: usize, misfits: impl Iterator<Item = Misfit<'a>>) -> String {
    if nodes == 0 {
        return "0/0 nodes are available: the cluster has no nodes".to_owned();
    }
    let mut counts = BTreeMap::<_, usize>::new();
    misfits.for_each(|misfit| *counts.entry(misfit).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut parts: Vec<_> = counts.iter().take(MAX_REASONS).map(|(why, count)| format!("{count} {why}")).collect();
    if counts.len() > MAX_REASONS {
        parts.push(format!("and {} more reasons", counts.len() - MAX_REASONS));
    }
    format!("0/{nodes} nodes are available: {}", parts.join(", "))
}
