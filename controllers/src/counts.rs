//! A sorted multiset.

use std::collections::BTreeMap;

/// How often each value occurs. One that does not is not kept.
#[derive(Clone, Debug)]
pub(crate) struct Counts<T>(BTreeMap<T, u32>);

impl<T> Default for Counts<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord + Clone> Counts<T> {
    pub(crate) fn change(&mut self, value: &T, by: i32) {
        match self.0.get_mut(value) {
            Some(count) if count.saturating_add_signed(by) > 0 => {
                *count = count.saturating_add_signed(by)
            }
            Some(_) => drop(self.0.remove(value)),
            None if by > 0 => drop(self.0.insert(value.clone(), by.unsigned_abs())),
            None => {}
        }
    }

    pub(crate) fn get(&self, value: &T) -> u32 {
        self.0.get(value).copied().unwrap_or(0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&T, u32)> {
        self.0.iter().map(|(value, count)| (value, *count))
    }
}
