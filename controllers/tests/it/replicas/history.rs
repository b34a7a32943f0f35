//! What clients saw, and the rules that it must keep.
//!
//! Each key holds a list, and each write appends an item that no other write has. So the final list
//! is the order in which the writes took effect, and any state that was seen tells its place in
//! that order.

use std::collections::{BTreeMap, BTreeSet};

pub type List = Vec<String>;

/// A key's list, at its resource version.
#[derive(Clone, Debug)]
pub struct VersionedList {
    pub key: String,
    pub list: List,
    pub version: u64,
}

#[derive(Clone, Debug)]
pub enum OperationResult {
    Saw(VersionedList),
    Refused,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Operation {
    pub key: String,
    /// `None` for a read.
    pub appends: Option<String>,
    /// Ticks of a clock that all clients share.
    pub began: u64,
    pub ended: u64,
    pub outcome: OperationResult,
}

/// One list of a collection, and the events that followed it over any number of connections.
#[derive(Clone, Debug)]
pub struct ListAndWatch<T> {
    pub version: u64,
    pub listed: Vec<T>,
    pub events: Vec<T>,
}

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

fn check_prefix(state: &VersionedList, last: &BTreeMap<String, List>) -> Result<(), String> {
    require(last[&state.key].starts_with(&state.list), || {
        format!("lost or reordered: {state:?}")
    })
}

/// No acknowledged write is lost, none is made twice, no refused one is made, and each key is
/// linearizable.
pub fn check_operations(
    operations: &[Operation],
    last: &BTreeMap<String, List>,
) -> Result<(), String> {
    for list in last.values() {
        require(
            list.iter().collect::<BTreeSet<_>>().len() == list.len(),
            || format!("made twice: {list:?}"),
        )?;
    }
    let mut answers = Vec::new();
    for operation in operations {
        if let OperationResult::Saw(state) = &operation.outcome {
            check_prefix(state, last)?;
            let shows_itself =
                operation.appends.is_none() || state.list.last() == operation.appends.as_ref();
            require(shows_itself, || format!("lost or reordered: {operation:?}"))?;
            answers.push((operation.ended, state));
        }
    }
    answers.sort_by_key(|(ended, _)| *ended);
    let mut by_start: Vec<_> = operations.iter().collect();
    by_start.sort_by_key(|operation| operation.began);

    // What had been seen, by anyone, before each operation began.
    let (mut lengths, mut newest, mut answers) = (
        BTreeMap::<&str, usize>::new(),
        0,
        answers.into_iter().peekable(),
    );
    for operation in by_start {
        while let Some((_, state)) = answers.next_if(|(ended, _)| *ended < operation.began) {
            let length = lengths.entry(&state.key).or_default();
            (*length, newest) = (state.list.len().max(*length), state.version.max(newest));
        }
        let seen = lengths.get(&*operation.key).copied().unwrap_or(0);
        let place = last[&operation.key]
            .iter()
            .position(|item| Some(item) == operation.appends.as_ref());
        let in_time = match (&operation.outcome, place) {
            (OperationResult::Refused, Some(_)) => {
                return Err(format!("refused but made: {operation:?}"));
            }
            (OperationResult::Saw(state), Some(place)) => place >= seen && state.version > newest,
            (OperationResult::Saw(state), None) => state.list.len() >= seen,
            (_, place) => place.is_none_or(|place| place >= seen),
        };
        require(in_time, || format!("time went back: {operation:?}"))?;
    }
    Ok(())
}

/// A watcher saw each change after its list once and in order, up to the end.
pub fn check_watcher(
    watches: &[ListAndWatch<VersionedList>],
    last: &BTreeMap<String, List>,
) -> Result<(), String> {
    let (mut lengths, mut version) = (BTreeMap::new(), 0);
    for list_and_watch in watches {
        require(list_and_watch.version >= version, || {
            format!("time went back: a list at {}", list_and_watch.version)
        })?;
        list_and_watch
            .listed
            .iter()
            .try_for_each(|state| check_prefix(state, last))?;
        version = list_and_watch.version;
        lengths = list_and_watch
            .listed
            .iter()
            .map(|state| (&state.key, state.list.len()))
            .collect();
        for event in &list_and_watch.events {
            check_prefix(event, last)?;
            let before = lengths.insert(&event.key, event.list.len()).unwrap_or(0);
            require(
                event.version > version && event.list.len() == before + 1,
                || format!("out of turn: {event:?}"),
            )?;
            version = event.version;
        }
    }
    require(
        lengths == last.iter().map(|(key, list)| (key, list.len())).collect(),
        || "a watch stopped short".to_owned(),
    )
}

#[test]
fn each_sort_of_wrong_history_is_caught() {
    let list = |items: &str| items.chars().map(String::from).collect::<List>();
    let state = |items: &str| VersionedList {
        key: "k".into(),
        list: list(items),
        version: items.len() as u64,
    };
    let last = |items| BTreeMap::from([("k".to_owned(), list(items))]);
    let at = |began, appends: Option<&str>, outcome| Operation {
        key: "k".into(),
        appends: appends.map(String::from),
        began,
        ended: began + 1,
        outcome,
    };
    let first = at(2, Some("a"), OperationResult::Saw(state("a")));
    let cases = [
        (at(4, Some("b"), OperationResult::Unknown), "ab", ""),
        (at(2, None, OperationResult::Saw(state(""))), "a", ""),
        (
            at(4, Some("b"), OperationResult::Saw(state("ab"))),
            "a",
            "lost",
        ),
        (
            at(4, Some("b"), OperationResult::Unknown),
            "abb",
            "made twice",
        ),
        (
            at(4, Some("b"), OperationResult::Refused),
            "ab",
            "refused but made",
        ),
        (
            at(4, None, OperationResult::Saw(state(""))),
            "a",
            "time went back",
        ),
        (
            at(0, None, OperationResult::Saw(state("a"))),
            "a",
            "time went back",
        ),
    ];
    for (second, end, expected) in cases {
        let verdict = check_operations(&[first.clone(), second], &last(end))
            .err()
            .unwrap_or_default();
        assert!(
            verdict.starts_with(expected) && verdict.is_empty() == expected.is_empty(),
            "{verdict}"
        );
    }
    for (events, is_right) in [
        ("ab abc", true),
        ("abc", false),
        ("ab ab abc", false),
        ("ab", false),
    ] {
        let list_and_watch = ListAndWatch {
            version: 1,
            listed: vec![state("a")],
            events: events.split(' ').map(state).collect(),
        };
        assert_eq!(
            check_watcher(&[list_and_watch], &last("abc")).is_ok(),
            is_right,
            "{events}"
        );
    }
}
