//! Containers convert if their items do.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::expansion::{OwnFields, at};
use super::{Convert, FromHub};
use crate::Result;

impl<Hub, Old: FromHub<Hub>> FromHub<Option<Hub>> for Option<Old> {
    fn down(hub: &Option<Hub>) -> Result<Self> {
        hub.as_ref().map(Old::down).transpose()
    }
}

impl<Hub, Old: Convert<Hub>> Convert<Option<Hub>> for Option<Old> {
    fn up(self, previous: Option<&Option<Hub>>) -> Result<Option<Hub>> {
        self.map(|old| old.up(previous.and_then(Option::as_ref)))
            .transpose()
    }
}

impl<Hub, Old: FromHub<Hub>> FromHub<Box<Hub>> for Box<Old> {
    fn down(hub: &Box<Hub>) -> Result<Self> {
        Old::down(hub).map(Box::new)
    }
}

impl<Hub, Old: Convert<Hub>> Convert<Box<Hub>> for Box<Old> {
    fn up(self, previous: Option<&Box<Hub>>) -> Result<Box<Hub>> {
        Old::up(*self, previous.map(Box::as_ref)).map(Box::new)
    }
}

impl<Hub, Old: FromHub<Hub>> FromHub<Vec<Hub>> for Vec<Old> {
    fn down(hub: &Vec<Hub>) -> Result<Self> {
        hub.iter()
            .enumerate()
            .map(|(place, item)| at(format_args!("[{place}]"), Old::down(item)))
            .collect()
    }
}

/// Kept data has followed its items before this runs, so `previous` is in the same order.
impl<Hub, Old: Convert<Hub>> Convert<Vec<Hub>> for Vec<Old> {
    fn up(self, previous: Option<&Vec<Hub>>) -> Result<Vec<Hub>> {
        let up = |(place, item): (usize, Old)| {
            at(
                format_args!("[{place}]"),
                item.up(previous.and_then(|all| all.get(place))),
            )
        };
        self.into_iter().enumerate().map(up).collect()
    }
}

impl<K: Clone + Ord + Display, Hub, Old: FromHub<Hub>> FromHub<BTreeMap<K, Hub>>
    for BTreeMap<K, Old>
{
    fn down(hub: &BTreeMap<K, Hub>) -> Result<Self> {
        hub.iter()
            .map(|(key, item)| Ok((key.clone(), at(format_args!("[{key}]"), Old::down(item))?)))
            .collect()
    }
}

impl<K: Clone + Ord + Display, Hub, Old: Convert<Hub>> Convert<BTreeMap<K, Hub>>
    for BTreeMap<K, Old>
{
    fn up(self, previous: Option<&BTreeMap<K, Hub>>) -> Result<BTreeMap<K, Hub>> {
        let up = |(key, item): (K, Old)| {
            let item = at(
                format_args!("[{key}]"),
                item.up(previous.and_then(|all| all.get(&key))),
            )?;
            Ok((key, item))
        };
        self.into_iter().map(up).collect()
    }
}

impl<T: OwnFields> OwnFields for Option<T> {
    const ANY: bool = T::ANY;
}

impl<T: OwnFields> OwnFields for Box<T> {
    const ANY: bool = T::ANY;
}

impl<T: OwnFields> OwnFields for Vec<T> {
    const ANY: bool = T::ANY;
}

impl<K, T: OwnFields> OwnFields for BTreeMap<K, T> {
    const ANY: bool = T::ANY;
}
