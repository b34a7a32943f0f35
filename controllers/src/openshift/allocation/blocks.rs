//! Blocks of user ids, their labels, and which are free.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// The pairs of 1024 categories.
const LABELS: u64 = 1024 * 1023 / 2;
const LABELS_PER_BLOCK: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct UidRange {
    first: u64,
    last: u64,
    size: u64,
}

impl Default for UidRange {
    fn default() -> Self {
        Self {
            first: 1_000_000_000,
            last: 1_999_999_999,
            size: 10_000,
        }
    }
}

impl fmt::Display for UidRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}/{}", self.first, self.last, self.size)
    }
}

fn pair(text: &str, separator: char) -> Option<(u64, u64)> {
    let (one, other) = text.split_once(separator)?;
    Some((
        one.trim().parse::<u32>().ok()?.into(),
        other.trim().parse::<u32>().ok()?.into(),
    ))
}

impl FromStr for UidRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once('/')
            .and_then(|(ids, size)| Some((pair(ids, '-')?, size.parse().ok()?)));
        let ((first, last), size) =
            parts.ok_or_else(|| format!("write it as in {}", Self::default()))?;
        let (range, most) = (
            Self { first, last, size },
            LABELS.div_ceil(LABELS_PER_BLOCK),
        );
        match size > 0 && first <= last && (1..=most).contains(&range.block_count()) {
            true => Ok(range),
            false => Err(format!(
                "it must hold 1 to {most} blocks, since each needs a label of its own"
            )),
        }
    }
}

impl UidRange {
    pub(super) fn block_count(self) -> u64 {
        (self.last - self.first + 1) / self.size
    }

    pub(super) fn block(self, number: u64) -> String {
        format!("{}/{}", self.first + number * self.size, self.size)
    }

    /// The blocks that share an id with an annotation's `start/size` or `start-end`, of which it
    /// may list several.
    pub(super) fn blocks_under(self, annotation: &str) -> impl Iterator<Item = u64> {
        annotation
            .split(',')
            .filter_map(ids)
            .filter(|ids| !ids.is_empty())
            .flat_map(move |ids| {
                let [start, end] = [ids.start, ids.end].map(|id| id.saturating_sub(self.first));
                start / self.size..end.div_ceil(self.size).min(self.block_count())
            })
    }
}

fn ids(text: &str) -> Option<Range<u64>> {
    pair(text, '/')
        .map(|(start, size)| start..start + size)
        .or_else(|| pair(text, '-').map(|(start, end)| start..end + 1))
}

pub(super) fn mcs_label(block: u64) -> String {
    let number = block * LABELS_PER_BLOCK;
    // The largest `a` with a(a-1)/2 <= number.
    let a = (8 * number + 1).isqrt().div_ceil(2);
    format!("s0:c{a},c{}", number - a * (a - 1) / 2)
}

#[derive(Default)]
pub(super) struct BlockAllocator {
    /// Those that a namespace has been seen with. They stay used until the next start.
    used: BTreeSet<u64>,
    /// No block below this is free.
    lowest: u64,
    /// By the uid of the namespace that is being written, with whether a write of it has had no
    /// answer.
    reserved: BTreeMap<String, (u64, bool)>,
}

impl BlockAllocator {
    pub(super) fn mark_used(&mut self, blocks: impl Iterator<Item = u64>) {
        self.used.extend(blocks);
        while self.used.contains(&self.lowest) {
            self.lowest += 1;
        }
    }

    /// The lowest free block, or the one that the namespace may already have been given.
    pub(super) fn reserve(&mut self, namespace: &str, count: u64) -> Option<u64> {
        if let Some((block, _)) = self
            .reserved
            .get(namespace)
            .filter(|held| !self.used.contains(&held.0))
        {
            return Some(*block);
        }
        let is_free = |block: &u64| {
            !self.used.contains(block) && self.reserved.values().all(|held| held.0 != *block)
        };
        let block = (self.lowest..count).find(is_free)?;
        self.reserved.insert(namespace.to_owned(), (block, false));
        Some(block)
    }

    pub(super) fn mark_outcome_unknown(&mut self, namespace: &str) {
        self.reserved
            .entry(namespace.to_owned())
            .and_modify(|held| held.1 = true);
    }

    /// Ends a reservation, unless an unanswered write may still put it to use.
    pub(super) fn release(&mut self, namespace: &str) {
        if self
            .reserved
            .get(namespace)
            .is_some_and(|(block, is_unknown)| !is_unknown || self.used.contains(block))
        {
            self.reserved.remove(namespace);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_have_their_ids_and_labels() {
        let range = UidRange::default();
        let table = [
            (0, "1000000000/10000", "s0:c1,c0"),
            (1, "1000010000/10000", "s0:c3,c2"),
            (2, "1000020000/10000", "s0:c5,c0"),
            (3, "1000030000/10000", "s0:c6,c0"),
            (10, "1000100000/10000", "s0:c10,c5"),
            (99999, "1999990000/10000", "s0:c1000,c495"),
        ];
        for (number, ids, label) in table {
            assert_eq!(
                (range.block(number), mcs_label(number)),
                (ids.to_owned(), label.to_owned())
            );
            assert!(range.blocks_under(ids).eq([number]));
        }
        assert_eq!(range.block_count(), 100_000);
    }

    #[test]
    fn a_foreign_range_uses_every_block_that_it_touches() {
        let under = |text| UidRange::default().blocks_under(text).collect::<Vec<_>>();
        assert_eq!(under("1000010000-1000019999"), [1]);
        assert_eq!(under("1000019999/2,999999999/2"), [1, 2, 0]);
        for outside in [
            "5/10",
            "2000000000/10",
            "1000000005/0",
            "9-3",
            "x",
            "1/99999999999",
        ] {
            assert_eq!(under(outside), [0u64; 0], "{outside}");
        }
    }

    #[test]
    fn a_range_must_hold_a_block_and_have_labels_for_all() {
        assert_eq!(
            "1000000000-1999999999/10000".parse(),
            Ok(UidRange::default())
        );
        for bad in ["", "5-1/1", "1-5/0", "1-5/6", "0-999999/1", "1-5"] {
            assert!(bad.parse::<UidRange>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_refused_write_frees_its_block_and_an_unanswered_one_does_not() {
        let mut allocator = BlockAllocator::default();
        assert_eq!(allocator.reserve("refused", 2), Some(0));
        allocator.release("refused");
        assert_eq!(allocator.reserve("unanswered", 2), Some(0));
        allocator.mark_outcome_unknown("unanswered");
        allocator.release("unanswered");
        assert_eq!(
            [
                allocator.reserve("b", 2),
                allocator.reserve("c", 2),
                allocator.reserve("unanswered", 2)
            ],
            [Some(1), None, Some(0)]
        );
    }
}
