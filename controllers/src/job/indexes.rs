//! Sets of completion indexes, written as `1,3-5`.

use std::collections::BTreeMap;
use std::fmt;

/// The last index of each run, by its first. Runs never touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Indexes(BTreeMap<usize, usize>);

impl Indexes {
    /// Leaves out what cannot be read, and what a Job that was scaled down no longer has.
    pub(super) fn parse(text: &str, completions: usize) -> Self {
        let mut indexes = Self::default();
        for run in text.split(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            if let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse::<usize>())
                && first <= last
                && first < completions
            {
                indexes.insert_run(first, last.min(completions - 1));
            }
        }
        indexes
    }

    pub(super) fn insert(&mut self, index: usize) {
        self.insert_run(index, index);
    }

    fn insert_run(&mut self, mut first: usize, mut last: usize) {
        while let Some((&start, &end)) = self.0.range(..=last + 1).next_back()
            && end + 1 >= first
        {
            self.0.remove(&start);
            (first, last) = (first.min(start), last.max(end));
        }
        self.0.insert(first, last);
    }

    pub(super) fn union(mut self, other: &Self) -> Self {
        for (first, last) in &other.0 {
            self.insert_run(*first, *last);
        }
        self
    }

    /// The first index from this one on that is not in the set.
    fn next_absent(&self, index: usize) -> usize {
        self.0
            .range(..=index)
            .next_back()
            .map_or(index, |(_, last)| index.max(last + 1))
    }

    pub(super) fn contains(&self, index: usize) -> bool {
        self.next_absent(index) != index
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    /// The indexes that are not in the set, in order and without end.
    pub(super) fn absent(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.next_absent(0)), |index| {
            Some(self.next_absent(index + 1))
        })
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (first, last)) in self.0.iter().enumerate() {
            f.write_str(if place == 0 { "" } else { "," })?;
            match last - first {
                0 => write!(f, "{first}")?,
                1 => write!(f, "{first},{last}")?,
                _ => write!(f, "{first}-{last}")?,
            }
        }
        Ok(())
    }
}
