//! The next size of each ReplicaSet of a Deployment.
//!
//! Each change is safe by itself as long as the reductions are written first, so a crash between
//! two does no harm.

use crate::rollout::Bounds;

/// A ReplicaSet, in numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ReplicaSetSize {
    pub(super) size: u32,
    pub(super) pods: u32,
    pub(super) available: u32,
    /// Its status is of an earlier size, so `pods` and `available` may be wrong either way.
    pub(super) stale: bool,
    /// It was last sized when the Deployment wanted fewer pods.
    pub(super) outgrown: bool,
}

impl ReplicaSetSize {
    /// The most pods that it has or is about to have.
    fn occupancy(&self) -> u32 {
        self.size.max(self.pods)
    }

    fn unavailable(&self) -> u32 {
        self.size.saturating_sub(self.available)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.occupancy() == 0 && !self.stale
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Rolling,
    /// With whether an old pod has yet to end.
    Recreate {
        draining: bool,
    },
    Paused,
}

/// The sizes for `sets`, which are the old ones from the oldest on and then the newest.
///
/// `None` if nothing can be decided until the replication controller has reported.
pub(super) fn next(mode: Mode, bounds: Bounds, sets: &[ReplicaSetSize]) -> Option<Vec<u32>> {
    let mut sets = sets.to_vec();
    let any_stale = sets.iter().any(|set| set.stale);
    let (new, old) = sets.split_last_mut()?;
    match mode {
        Mode::Recreate { draining } if draining || !old.iter().all(ReplicaSetSize::is_empty) => {
            old.iter_mut().for_each(|set| set.size = 0);
            new.size = new.size.min(bounds.target);
        }
        _ if old.iter().all(ReplicaSetSize::is_empty) => new.size = bounds.target,
        _ if any_stale => return None,
        Mode::Rolling => {
            follow_target(bounds, &mut sets);
            roll(bounds, &mut sets);
            trim(bounds.ceiling, &mut sets);
        }
        Mode::Paused | Mode::Recreate { .. } => {
            follow_target(bounds, &mut sets);
            trim(bounds.ceiling, &mut sets);
        }
    }
    Some(sets.iter().map(|set| set.size).collect())
}

fn sum(sets: &[ReplicaSetSize], count: impl Fn(&ReplicaSetSize) -> u32) -> u32 {
    sets.iter().map(count).fold(0, u32::saturating_add)
}

/// Shares the pods that a raised target adds in proportion, so that they do not all go to a version
/// yet unproven.
fn follow_target(bounds: Bounds, sets: &mut [ReplicaSetSize]) {
    let alone = sets.iter().filter(|set| set.size > 0).count() == 1;
    let mut spare = if alone { bounds.target } else { bounds.ceiling }
        .saturating_sub(sum(sets, ReplicaSetSize::occupancy));
    let mut weight = sum(sets, |set| if set.outgrown { set.size } else { 0 });
    for set in sets.iter_mut() {
        if set.outgrown && set.size > 0 {
            let share = (u64::from(spare) * u64::from(set.size))
                .div_ceil(weight.max(set.size).into()) as u32;
            weight = weight.saturating_sub(set.size);
            spare -= share;
            set.size = set.size.saturating_add(share);
        }
        set.size = set.size.min(bounds.target);
    }
}

fn roll(bounds: Bounds, sets: &mut [ReplicaSetSize]) {
    let Some((new, old)) = sets.split_last_mut() else {
        return;
    };
    let new_available = new.available.min(new.size);
    new.size = bounds.raised(sum(old, ReplicaSetSize::occupancy), new.size);
    trim(bounds.lowered(sum(old, |set| set.size), new_available), old);
}

/// Lowers the sets to `total` pods: first by those that are not available, and the oldest set
/// first.
fn trim(total: u32, sets: &mut [ReplicaSetSize]) {
    let mut excess = sum(sets, |set| set.size).saturating_sub(total);
    for removable in [ReplicaSetSize::unavailable, |set: &ReplicaSetSize| set.size] {
        for set in sets.iter_mut() {
            let cut = removable(set).min(excess);
            set.size -= cut;
            excess -= cut;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::rollout::IntOrPercent::Pods;

    fn set(size: u32, available: u32) -> ReplicaSetSize {
        ReplicaSetSize {
            size,
            pods: size,
            available,
            ..ReplicaSetSize::default()
        }
    }

    fn rolling(target: u32, surge: u32, unavailable: u32, sets: &[ReplicaSetSize]) -> Vec<u32> {
        next(
            Mode::Rolling,
            Bounds::rolling(target, Pods(surge), Pods(unavailable)),
            sets,
        )
        .unwrap()
    }

    #[test]
    fn broken_old_pods_go_before_working_ones() {
        assert_eq!(
            rolling(4, 1, 1, &[set(3, 3), set(2, 0), set(0, 0)]),
            [3, 0, 0]
        );
    }

    #[test]
    fn old_pods_that_are_still_to_be_deleted_use_up_the_surge() {
        assert_eq!(
            rolling(
                4,
                1,
                1,
                &[
                    ReplicaSetSize {
                        pods: 4,
                        ..set(2, 4)
                    },
                    set(1, 1)
                ]
            ),
            [2, 1]
        );
    }

    #[test]
    fn a_stale_status_decides_nothing_unless_only_the_newest_set_is_left() {
        let (bounds, stale) = (
            Bounds::rolling(4, Pods(1), Pods(1)),
            ReplicaSetSize {
                stale: true,
                ..set(0, 0)
            },
        );
        assert_eq!(next(Mode::Rolling, bounds, &[stale, set(1, 1)]), None);
        assert_eq!(
            next(Mode::Rolling, bounds, &[set(0, 0), stale]),
            Some(vec![0, 4])
        );
    }

    #[test]
    fn scaling_a_stuck_rollout_up_shares_the_pods_and_scaling_it_down_keeps_the_working_ones() {
        let stuck = [set(8, 8), set(5, 0)];
        assert_eq!(rolling(10, 3, 2, &stuck), [8, 5]);
        assert_eq!(
            rolling(
                20,
                3,
                2,
                &stuck.map(|set| ReplicaSetSize {
                    outgrown: true,
                    ..set
                })
            ),
            [15, 8]
        );
        assert_eq!(rolling(4, 1, 1, &stuck), [3, 2]);
        assert_eq!(rolling(0, 1, 1, &stuck), [0, 0]);
    }

    #[test]
    fn a_paused_deployment_is_scaled_but_does_not_roll() {
        let paused = |target, sets: &[ReplicaSetSize]| {
            next(
                Mode::Paused,
                Bounds::rolling(target, Pods(1), Pods(1)),
                sets,
            )
            .unwrap()
        };
        assert_eq!(paused(4, &[set(3, 3), set(2, 2)]), [3, 2]);
        assert_eq!(
            paused(
                6,
                &[
                    ReplicaSetSize {
                        outgrown: true,
                        ..set(4, 4)
                    },
                    set(0, 0)
                ]
            ),
            [6, 0]
        );
        assert_eq!(paused(2, &[set(4, 4), set(0, 0)]), [2, 0]);
    }

    #[test]
    fn recreate_waits_for_the_last_old_pod() {
        let recreate = |draining, sets: &[ReplicaSetSize]| {
            next(Mode::Recreate { draining }, Bounds::exact(3), sets).unwrap()
        };
        assert_eq!(recreate(true, &[set(3, 3), set(0, 0)]), [0, 0]);
        assert_eq!(recreate(true, &[set(0, 0), set(0, 0)]), [0, 0]);
        assert_eq!(
            recreate(
                false,
                &[
                    ReplicaSetSize {
                        stale: true,
                        ..set(0, 0)
                    },
                    set(0, 0)
                ]
            ),
            [0, 0]
        );
        assert_eq!(recreate(false, &[set(0, 0), set(0, 0)]), [0, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn from_any_state_a_rollout_keeps_its_bounds_and_ends(
            (target, surge, unavailable) in (0..12u32, 0..4u32, 0..4u32),
            start in prop::collection::vec((0..8u32, 0..8u32, any::<bool>()), 1..5),
        ) {
            let bounds = Bounds::rolling(target, Pods(surge), Pods(unavailable));
            let mut sets: Vec<_> =
                start.iter().map(|&(size, up, outgrown)| ReplicaSetSize { outgrown, ..set(size, up.min(size)) }).collect();
            for _ in 0..40 {
                let sizes = next(Mode::Rolling, bounds, &sets).unwrap();
                let kept: u32 = sets.iter().zip(&sizes).map(|(set, size)| set.available.min(*size)).sum();
                prop_assert!(sizes.iter().sum::<u32>() <= bounds.ceiling);
                prop_assert!(kept >= bounds.floor.min(sum(&sets, |set| set.available)));
                sets.iter_mut().zip(sizes).for_each(|(each, size)| *each = set(size, each.available.min(size)));
                let new = sets.last_mut().unwrap();
                new.available = new.size;
            }
            prop_assert_eq!((sum(&sets, |set| set.size), sets.last().unwrap().size), (target, target));
        }
    }
}
