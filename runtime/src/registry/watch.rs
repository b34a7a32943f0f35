//! Watches. Each is a position in its kind's history, so one that is not read costs nothing and holds up nobody.

use std::sync::Arc;

use super::history::Event;
use super::mirror::Mirror;
use super::served::Served;
use crate::backend::{ApiError, ApiReason, ApiResult, Batch, Filter, Revision};
use crate::resource::Kind;

const BATCH_LIMIT: usize = 1024;

pub(super) struct Watch {
    mirror: Arc<Mirror>,
    served: Arc<Served>,
    filter: Filter,
    position: Revision,
}

impl Watch {
    pub(super) fn start(mirror: Arc<Mirror>, kind: &Kind, filter: Filter, after: Revision) -> ApiResult<Self> {
        let state = mirror.read();
        let table = state.table(kind)?;
        filter.fields.check(&table.served.kind)?;
        let expired = |why| ApiError::new(ApiReason::Expired, format!("{why} resource version: {after}; list again"));
        if after > state.revision {
            return Err(expired("unknown"));
        }
        if table.history.after(after).is_none() {
            return Err(expired("too old"));
        }
        let served = table.served.clone();
        drop(state);
        Ok(Self { mirror, served, filter, position: after })
    }

    /// The next batch, or `None` if the watch has fallen out of the history or the kind has changed.
    pub(super) async fn next(&mut self) -> Option<Batch> {
        // A reader that is never short of changes must still let other tasks run.
        tokio::task::coop::consume_budget().await;
        loop {
            let changed = self.served.changed.notified();
            let (events, revision) = self.unread()?;
            if events.is_empty() {
                changed.await;
                continue;
            }
            self.position = revision;
            let changes = events.iter().filter_map(|event| event.through(&self.filter)).collect();
            return Some(Batch { changes, revision });
        }
    }

    /// Events, and the revision up to which they are complete.
    fn unread(&self) -> Option<(Vec<Arc<Event>>, Revision)> {
        let state = self.mirror.read();
        let table = state.find_table(self.served.kind.id()).filter(|table| Arc::ptr_eq(&table.served, &self.served))?;
        let events: Vec<_> = table.history.after(self.position)?.take(BATCH_LIMIT).cloned().collect();
        let revision = events.get(BATCH_LIMIT - 1).map_or(state.revision, |last| last.revision);
        Some((events, revision))
    }
}
