//! What a running controller says of its queue and its keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trimtab_core::resource::{Key, Kind, Time};

use super::PendingState;
use super::history::{History, LastPass};
use super::queue::{Source, Standing};

/// Further keys of one controller are only counted.
const MOST_KEYS: usize = 100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControllerReport {
    pub name: String,
    pub kind: String,
    /// How many keys are in each state but `done`.
    pub queue: BTreeMap<String, usize>,
    /// Those that were asked for, or else those that are not done.
    pub keys: Vec<KeyReport>,
    pub keys_left_out: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyReport {
    pub key: String,
    pub state: String,
    pub retries: u32,
    /// When it runs next, unless only a change will bring that about.
    pub next_pass: Option<Time>,
    pub last_pass: Option<PassReport>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PassReport {
    pub woken_by: String,
    pub ended: Time,
    pub seconds: f64,
    pub outcome: String,
    pub message: String,
    pub read: Vec<String>,
    pub wrote: Vec<String>,
}

/// `KIND/NAME` or `KIND/NAMESPACE/NAME`, with any of the kind's names.
pub struct Wanted {
    kind: String,
    key: Key,
}

impl Wanted {
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, key) = text.split_once('/')?;
        let key = Key::from(key);
        (!kind.is_empty() && !key.name().is_empty()).then(|| Self {
            kind: kind.to_owned(),
            key,
        })
    }

    pub(super) fn is_of(&self, kind: &Kind) -> bool {
        let names = [kind.name(), kind.plural(), kind.id()].into_iter();
        names
            .chain(kind.spec().short_names.iter().map(String::as_str))
            .any(|name| name.eq_ignore_ascii_case(&self.kind))
    }

    /// Without a namespace it means any.
    pub(super) fn matches(&self, key: &Key) -> bool {
        key.name() == self.key.name() && ["", key.namespace()].contains(&self.key.namespace())
    }
}

fn state(standing: &Standing) -> &'static str {
    match standing.left {
        _ if standing.is_running => "running",
        _ if standing.is_queued => "queued",
        Some(PendingState::BackingOff) => "retrying",
        Some(PendingState::Busy) => "busy",
        Some(PendingState::Waiting) => "waiting",
        Some(PendingState::GaveUp) => "gave up",
        Some(PendingState::Running) | None => "done",
    }
}

impl ControllerReport {
    pub(super) fn new(
        name: &str,
        kind: &Kind,
        standings: &BTreeMap<Key, Standing>,
        history: &History,
        asked: Option<Vec<Key>>,
    ) -> Self {
        let (mut queue, mut unfinished) = (BTreeMap::new(), Vec::new());
        for (key, standing) in standings.iter().filter(|(_, it)| state(it) != "done") {
            *queue.entry(state(standing).to_owned()).or_default() += 1;
            unfinished.push((standing.left.is_none(), key.clone()));
        }
        // Those with a reason first.
        unfinished.sort();
        let keys = asked.unwrap_or_else(|| unfinished.into_iter().map(|(_, key)| key).collect());
        let describe = |key: &Key| {
            let standing = standings.get(key);
            KeyReport {
                key: key.to_string(),
                state: standing.map_or("done", state).to_owned(),
                retries: standing.map_or(0, |it| it.retries),
                next_pass: standing
                    .and_then(|it| it.due_in)
                    .map(|delay| (Time::now() + delay).whole_seconds()),
                last_pass: history.with(key, PassReport::of),
            }
        };
        Self {
            name: name.to_owned(),
            kind: kind.name().to_owned(),
            queue,
            keys: keys.iter().take(MOST_KEYS).map(describe).collect(),
            keys_left_out: keys.len().saturating_sub(MOST_KEYS),
        }
    }
}

impl PassReport {
    fn of(pass: &LastPass) -> Self {
        Self {
            woken_by: match &pass.woken_by {
                Source::Trigger => "a trigger".to_owned(),
                Source::Timer => "its timer".to_owned(),
                Source::Change(kind, key) => format!("{} {key}", kind.name()),
                Source::Served(kind) => format!("the definition of {kind}"),
            },
            ended: pass.ended.whole_seconds(),
            seconds: pass.took.as_secs_f64(),
            outcome: pass.outcome.to_owned(),
            message: pass.message.clone(),
            read: without_repeats(
                pass.trace
                    .reads
                    .lines(|(kind, read)| format!("{} {read}", kind.name())),
            ),
            wrote: pass.trace.writes.lines(ToString::to_string),
        }
    }
}

fn without_repeats(mut lines: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}
