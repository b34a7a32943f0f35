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
}

impl Site {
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
        }
    }

    fn weight(self) -> usize {
        match self {
            Self::Write => 5,
            Self::Delivery | Self::Step => 3,
            Self::Call => 2,
            Self::Read | Self::Creation => 1,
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
pub(super) fn plan(seed: u64, counts: &Counts, excluded: &[Fault]) -> Vec<Planned> {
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
            .copied()
            .filter(|fault| !excluded.contains(fault))
            .collect();
        let Some(fault) = rng.choice(allowed) else {
            continue;
        };
        let scale = if matches!(site, Site::Step | Site::Creation) {
            rng.u32(0..8)
        } else {
            rng.u32(3..13)
        };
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
        }
    }
}
