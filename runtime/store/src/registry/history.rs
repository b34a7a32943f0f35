//! A kind's recent changes, from which watches resume and later pages of a list look back.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use trimtab_core::backend::{Change, Document, Filter, Revision};
use trimtab_core::resource::Key;

/// The bytes that the history of any kind may keep alive.
const BASE_BUDGET: usize = 16 << 20;
/// A large kind gets more, since a reader that falls out of its history pays more to list it again.
const BUDGET_PER_OBJECT: usize = 256;
/// About what an event and its replaced document take besides the JSON.
const EVENT_OVERHEAD: usize = 512;

pub(super) struct Event {
    pub(super) revision: Revision,
    pub(super) key: Key,
    pub(super) before: Option<Document>,
    after: Option<Document>,
    /// `before` at this event's revision, made for the first watch that the object leaves.
    departed: OnceLock<Document>,
}

impl Event {
    pub(super) fn new(
        revision: Revision,
        key: Key,
        before: Option<Document>,
        after: Option<Document>,
    ) -> Self {
        Self {
            revision,
            key,
            before,
            after,
            departed: OnceLock::new(),
        }
    }

    /// What a watch with this filter sees of it.
    pub(super) fn through(&self, filter: &Filter) -> Option<Change> {
        let [before, after] =
            [&self.before, &self.after].map(|state| state.as_ref().filter(|it| filter.matches(it)));
        match (before, after) {
            (None, None) => None,
            (None, Some(after)) => Some(Change::Added(after.clone())),
            (Some(_), Some(after)) => Some(Change::Modified(after.clone())),
            (Some(before), None) => Some(Change::Deleted(
                self.departed
                    .get_or_init(|| before.at(self.revision))
                    .clone(),
            )),
        }
    }

    /// `after` is left out: it is either current, or a later event's `before`.
    fn weight(&self) -> usize {
        let copies = if self.after.is_some() { 1 } else { 2 };
        EVENT_OVERHEAD + copies * self.before.as_ref().map_or(0, Document::size)
    }
}

pub(super) struct History {
    events: VecDeque<Arc<Event>>,
    /// Every change after this revision is in `events`.
    floor: Revision,
    weight: usize,
}

impl History {
    pub(super) fn starting_at(floor: Revision) -> Self {
        Self {
            events: VecDeque::new(),
            floor,
            weight: 0,
        }
    }

    /// Adds an event, and compacts.
    pub(super) fn push(&mut self, event: Event, live_objects: usize) {
        self.weight += event.weight();
        self.events.push_back(Arc::new(event));
        while self.weight > BASE_BUDGET + BUDGET_PER_OBJECT * live_objects
            && let Some(oldest) = self.events.pop_front()
        {
            self.weight -= oldest.weight();
            self.floor = oldest.revision;
        }
    }

    pub(super) fn last_change(&self) -> Revision {
        self.events
            .back()
            .map_or(self.floor, |event| event.revision)
    }

    pub(super) fn revision_before(&self, changes: usize) -> Option<Revision> {
        let first = self.events.get(self.events.len().saturating_sub(changes))?;
        Some(first.revision - 1).filter(|revision| *revision >= self.floor)
    }

    /// The events after a revision, or `None` if some are compacted.
    pub(super) fn after(
        &self,
        revision: Revision,
    ) -> Option<impl DoubleEndedIterator<Item = &Arc<Event>>> {
        let start = self
            .events
            .partition_point(|event| event.revision <= revision);
        (revision >= self.floor).then(|| self.events.range(start..))
    }
}
