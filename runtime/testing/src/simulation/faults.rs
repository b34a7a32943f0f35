//! What can go wrong, and the plan of it that a seed stands for.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fault {
    /// The process dies just before a write, or a call to a fake.
    CrashBefore,
    /// The process dies just after one.
    CrashAfter,
    /// Just after one, a standby with lagging caches takes over.
    LeaderChange,
    /// It takes effect, but its answer is an error.
    LostReply,
    /// It, or a read, fails without effect.
    Refusal,
    /// An update fails with a conflict.
    Conflict,
    /// A watch stalls, so a cache lags.
    Lag,
    /// A watch closes.
    DroppedWatch,
    /// A watch stalls and then expires, so that what happened meanwhile is seen only as one merged
    /// change.
    ExpiredWatch,
    /// The script's next step does not wait for the controllers.
    Hurry,
    /// An object that the script has just made is deleted, and made again under its name.
    Recreation,
    /// The process restarts onto an API server that lags, so its caches show an older state than the last
    /// one acted on. This and all that follow need [`Simulation::thorough`](super::Simulation::thorough).
    StaleRestart,
    /// A standby takes over, and a write of the old leader lands afterwards.
    LateWrite,
    /// A running pod fails, and is removed later.
    PodFailure,
    /// A running pod is not ready for a while.
    UnreadyPod,
    /// A running pod is deleted.
    Eviction,
    /// A deleted pod lingers.
    SlowTermination,
    /// A node is not ready for a while, and its pods are lost.
    LostNode,
    /// The garbage collector, or the deletion of a namespace, is late.
    SlowCollector,
    /// For a while, the app's admission functions cannot be reached.
    WebhookDown,
}

impl Fault {
    pub(super) const OF_PODS: [Self; 4] = [
        Self::PodFailure,
        Self::UnreadyPod,
        Self::Eviction,
        Self::LostNode,
    ];

    /// The range of the powers of two that its length in milliseconds stays below.
    fn scales(self) -> std::ops::Range<u32> {
        use Fault::*;
        match self {
            Hurry | Recreation => 0..8,
            PodFailure | UnreadyPod | SlowTermination | LostNode | SlowCollector | WebhookDown => {
                8..17
            }
            _ => 3..13,
        }
    }
}

/// A kind of moment at which a fault can strike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Site {
    Write,
    Read,
    Delivery,
    Call,
    Step,
    Creation,
    /// The controllers have settled, and the script is about to go on.
    Rest,
    Termination,
    Collection,
}

impl Site {
    pub(super) fn needs_thorough(self) -> bool {
        self >= Self::Rest
    }

    /// What a thorough simulation adds to [`Site::faults`].
    fn thorough_faults(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Write => &[
                CrashAfter,
                CrashAfter,
                CrashBefore,
                StaleRestart,
                LateWrite,
                LateWrite,
                WebhookDown,
                PodFailure,
                UnreadyPod,
                Eviction,
            ],
            Self::Call => &[StaleRestart],
            Self::Rest => &[
                StaleRestart,
                StaleRestart,
                StaleRestart,
                StaleRestart,
                CrashAfter,
                PodFailure,
                UnreadyPod,
                Eviction,
                LostNode,
            ],
            Self::Termination => &[SlowTermination],
            Self::Collection => &[SlowCollector],
            Self::Read | Self::Delivery | Self::Step | Self::Creation => &[],
        }
    }

    /// Its faults; one that stands twice is twice as likely.
    fn faults(self) -> &'static [Fault] {
        use Fault::*;
        match self {
            Self::Write => &[
                CrashBefore,
                CrashAfter,
                CrashAfter,
                LeaderChange,
                LostReply,
                LostReply,
                Refusal,
                Conflict,
            ],
            Self::Read => &[Refusal],
            Self::Delivery => &[Lag, Lag, DroppedWatch, ExpiredWatch, ExpiredWatch],
            Self::Call => &[CrashBefore, CrashAfter, LeaderChange, LostReply, Refusal],
            Self::Step => &[Hurry],
            Self::Creation => &[Recreation],
            Self::Rest | Self::Termination | Self::Collection => &[],
        }
    }

    fn weight(self) -> usize {
        match self {
            Self::Write => 5,
            Self::Delivery | Self::Step | Self::Rest => 3,
            Self::Call => 2,
            Self::Read | Self::Creation | Self::Termination | Self::Collection => 1,
        }
    }
}

/// How many moments of each site a run has passed.
pub(super) type Counts = BTreeMap<Site, usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Planned {
    pub(super) site: Site,
    /// Which moment of its site, from 0.
    pub(super) at: usize,
    pub(super) fault: Fault,
    /// Of a stall, an outage or the user's short wait.
    pub(super) length: Duration,
}

const MOST_FAULTS: usize = 8;

/// The faults of a seed, placed among the moments that the run without faults passed.
pub(super) fn plan(
    seed: u64,
    counts: &Counts,
    excluded: &[Fault],
    is_thorough: bool,
) -> Vec<Planned> {
    let mut rng = fastrand::Rng::with_seed(seed ^ 0x9e37_79b9_7f4a_7c15);
    let sites: Vec<_> = counts
        .iter()
        .flat_map(|(site, count)| vec![(*site, *count); site.weight()])
        .collect();
    let mut plan = Vec::new();
    for _ in 0..rng.usize(1..=MOST_FAULTS) {
        let Some((site, count)) = rng.choice(sites.iter().copied()) else {
            break;
        };
        let allowed: Vec<_> = site
            .faults()
            .iter()
            .chain(site.thorough_faults().iter().filter(|_| is_thorough))
            .copied()
            .filter(|fault| !excluded.contains(fault))
            .collect();
        let Some(fault) = rng.choice(allowed) else {
            continue;
        };
        let scale = rng.u32(fault.scales());
        // Faults cause more work, so some may strike after the last moment of a quiet run.
        let at = rng.usize(0..count + count / 8);
        plan.push(Planned {
            site,
            at,
            fault,
            length: Duration::from_millis(rng.u64(0..1 << scale)),
        });
    }
    plan.sort();
    plan.dedup_by_key(|planned| (planned.site, planned.at));
    plan
}

/// One plan for a crash before, and one for a crash after, each write and each call to a fake.
pub(super) fn every_crash(counts: &Counts) -> impl Iterator<Item = Vec<Planned>> {
    let moments = [Site::Write, Site::Call]
        .map(|site| (0..counts.get(&site).copied().unwrap_or(0)).map(move |at| (site, at)));
    let length = Duration::from_secs(1);
    let crashes = move |(site, at)| {
        [Fault::CrashBefore, Fault::CrashAfter].map(|fault| {
            vec![Planned {
                site,
                at,
                fault,
                length,
            }]
        })
    };
    moments.into_iter().flatten().flat_map(crashes)
}

impl fmt::Display for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = self.length;
        match self.fault {
            Fault::CrashBefore => f.write_str("a crash before"),
            Fault::CrashAfter => f.write_str("a crash after"),
            Fault::LeaderChange => f.write_str("a change of leader after"),
            Fault::LostReply => f.write_str("a lost reply to"),
            Fault::Refusal => f.write_str("a refusal of"),
            Fault::Conflict => f.write_str("a conflict at"),
            Fault::Lag => write!(f, "a lag of {length:?} in"),
            Fault::DroppedWatch => f.write_str("a drop of"),
            Fault::ExpiredWatch => write!(f, "a stall of {length:?}, then expiry, of"),
            Fault::Hurry => write!(f, "a wait of only {length:?} after"),
            Fault::Recreation => f.write_str("deleting and making again"),
            Fault::StaleRestart => f.write_str("a restart onto a lagging API server after"),
            Fault::LateWrite => write!(f, "a change of leader, and a delay of {length:?}, at"),
            Fault::PodFailure => f.write_str("the failure of a pod at"),
            Fault::UnreadyPod => write!(f, "a pod that is unready for {length:?} at"),
            Fault::Eviction => f.write_str("the eviction of a pod at"),
            Fault::SlowTermination => write!(f, "a pod that lingers for {length:?} before"),
            Fault::LostNode => write!(f, "a node that is lost for {length:?} at"),
            Fault::SlowCollector => write!(f, "a delay of {length:?} before"),
            Fault::WebhookDown => write!(f, "webhooks that are down for {length:?} at"),
        }
    }
}
