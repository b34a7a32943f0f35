//! Watches. Each is a position in its kind's history, so one that is not read costs nothing and
//! holds up nobody.

use std::sync::Arc;

use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Batch, Filter, Revision};
use trimtab_core::resource::Kind;

use super::history::Event;
use super::mirror::{Contents, Mirror, Table};
use super::served::Served;
use super::watchers::{Place, Watcher};

const BATCH_LIMIT: usize = 1024;

/// Which changes make a watch give a batch.
#[derive(Clone, Copy)]
pub enum Wake {
    /// All of its kind, so that a cache can tell that it has caught up.
    Always,
    /// Only those in its namespace and with the values that its field selector requires.
    IfSelected,
}

pub struct Watch {
    mirror: Arc<Mirror>,
    served: Arc<Served>,
    filter: Filter,
    position: Revision,
    watcher: Arc<Watcher>,
    place: Place,
}

impl Watch {
    pub(super) fn start(
        mirror: Arc<Mirror>,
        kind: &Kind,
        filter: Filter,
        after: Revision,
        wake: Wake,
    ) -> ApiResult<Self> {
        let contents = mirror.read();
        let table = contents.table(kind)?;
        filter.fields.check(&table.served.kind)?;
        let expired = |why| {
            ApiError::new(
                ApiReason::Expired,
                format!("{why} resource version: {after}; list again"),
            )
        };
        if after > contents.revision {
            return Err(expired("unknown"));
        }
        if table.history.after(after).is_none() {
            return Err(expired("too old"));
        }
        let served = table.served.clone();
        let (watcher, place) = match wake {
            Wake::Always => served.watchers.lock().add(&Filter::default(), after),
            Wake::IfSelected => served.watchers.lock().add(&filter, after),
        };
        drop(contents);
        Ok(Self {
            mirror,
            served,
            filter,
            position: after,
            watcher,
            place,
        })
    }

    /// The next batch, or `None` if the watch has fallen out of the history or the kind has
    /// changed.
    pub async fn next(&mut self) -> Option<Batch> {
        // A reader that is never short of changes must still let other tasks run.
        tokio::task::coop::consume_budget().await;
        loop {
            let (events, revision) = self.unread()?;
            self.position = revision;
            if !events.is_empty() {
                let changes = events
                    .iter()
                    .filter_map(|event| event.through(&self.filter))
                    .collect();
                return Some(Batch { changes, revision });
            }
            self.watcher.woken.notified().await;
        }
    }

    /// The revision up to which it has given everything. That advances also while no change wakes
    /// it.
    pub fn progress(&self) -> Revision {
        let contents = self.mirror.read();
        if self.watcher.is_marked() {
            self.position
        } else {
            contents.revision
        }
    }

    fn table<'a>(&self, contents: &'a Contents) -> Option<&'a Table> {
        contents
            .find_table(self.served.kind.id())
            .filter(|table| Arc::ptr_eq(&table.served, &self.served))
    }

    /// Events, and the revision up to which they are complete.
    fn unread(&self) -> Option<(Vec<Arc<Event>>, Revision)> {
        let contents = self.mirror.read();
        let table = self.table(&contents)?;
        let Some(after) = self.watcher.take_mark() else {
            return Some((Vec::new(), contents.revision));
        };
        let Some(events) = table
            .history
            .after(after)
            .filter(|_| after <= contents.revision)
        else {
            self.watcher.mark(after);
            return None;
        };
        let events: Vec<_> = events.take(BATCH_LIMIT).cloned().collect();
        let cut = events
            .get(BATCH_LIMIT - 1)
            .map(|last| last.revision)
            .inspect(|last| self.watcher.mark(*last));
        Some((events, cut.unwrap_or(contents.revision)))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.served.watchers.lock().remove(&self.place);
    }
}
