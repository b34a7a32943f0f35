//! The arithmetic of a rolling update, for every kind of deployment.

/// `maxSurge` or `maxUnavailable`: a number of pods, or a share of the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IntOrPercent {
    Pods(u32),
    Percent(u32),
}

impl IntOrPercent {
    fn of(self, target: u32, divide: fn(u64, u64) -> u64) -> u32 {
        match self {
            Self::Pods(count) => count,
            Self::Percent(percent) => {
                u32::try_from(divide(u64::from(target) * u64::from(percent), 100))
                    .unwrap_or(u32::MAX)
            }
        }
    }
}

/// How far a rollout may stray from its target size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub(crate) target: u32,
    /// The most pods, old and new together.
    pub(crate) ceiling: u32,
    /// The fewest available pods.
    pub(crate) floor: u32,
}

impl Bounds {
    /// The surge rounds up and the unavailable pods down. If both give 0 nothing could move, so one
    /// may be unavailable.
    pub(crate) fn rolling(target: u32, surge: IntOrPercent, unavailable: IntOrPercent) -> Self {
        let surge = surge.of(target, u64::div_ceil);
        let unavailable = unavailable
            .of(target, |share, whole| share / whole)
            .max(u32::from(surge == 0));
        let ceiling = if target == 0 {
            0
        } else {
            target.saturating_add(surge)
        };
        Self {
            target,
            ceiling,
            floor: target.saturating_sub(unavailable),
        }
    }

    /// No pod more and none fewer.
    pub(crate) fn exact(target: u32) -> Self {
        Self {
            target,
            ceiling: target,
            floor: target,
        }
    }

    /// The size to which the new version may grow beside `old` pods.
    pub(crate) fn raised(self, old: u32, new: u32) -> u32 {
        self.ceiling.saturating_sub(old).max(new).min(self.target)
    }

    /// The size to which the old versions may shrink, given how many new pods are available.
    pub(crate) fn lowered(self, old: u32, new_available: u32) -> u32 {
        self.floor.saturating_sub(new_available).min(old)
    }
}

#[cfg(test)]
mod tests {
    use super::IntOrPercent::{Percent, Pods};
    use super::*;

    /// The sizes as `old/new`, over rounds in which new pods get ready or never do.
    fn trace(bounds: Bounds, gets_ready: bool) -> String {
        let mut sizes = vec![(bounds.target, 0)];
        for _ in 0..20 {
            let (old, new) = *sizes.last().unwrap();
            let new = bounds.raised(old, new);
            sizes.extend([
                (old, new),
                (bounds.lowered(old, if gets_ready { new } else { 0 }), new),
            ]);
        }
        sizes.dedup();
        sizes
            .iter()
            .map(|(old, new)| format!("{old}/{new}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn by_default(target: u32) -> Bounds {
        Bounds::rolling(target, Percent(25), Percent(25))
    }

    #[test]
    fn rounds_pass_through_the_known_sizes() {
        assert_eq!(trace(by_default(3), true), "3/0 3/1 2/1 2/2 1/2 1/3 0/3");
        assert_eq!(trace(by_default(4), true), "4/0 4/1 2/1 2/3 0/3 0/4");
        assert_eq!(
            trace(Bounds::rolling(2, Pods(0), Pods(1)), true),
            "2/0 1/0 1/1 0/1 0/2"
        );
    }

    #[test]
    fn a_version_that_never_gets_ready_leaves_the_floor_standing() {
        assert_eq!(trace(by_default(3), false), "3/0 3/1");
        assert_eq!(trace(by_default(4), false), "4/0 4/1 3/1 3/2");
    }

    #[test]
    fn one_pod_may_be_unavailable_when_both_limits_come_to_nothing() {
        assert_eq!(
            Bounds::rolling(3, Pods(0), Percent(25)),
            Bounds {
                target: 3,
                ceiling: 3,
                floor: 2
            }
        );
    }

    #[test]
    fn huge_limits_do_not_wrap() {
        let bounds = Bounds::rolling(u32::MAX, Percent(u32::MAX), Percent(u32::MAX));
        assert_eq!(
            bounds,
            Bounds {
                target: u32::MAX,
                ceiling: u32::MAX,
                floor: 0
            }
        );
    }
}
