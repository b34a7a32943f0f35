//! Tells whether a transaction whose answer was lost has happened: its stamp comes back through the
//! watch.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use trimtab_core::backend::Revision;

/// What a transaction writes to the head key.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    writer: u64,
    number: u64,
    /// How many other keys the transaction changes.
    pub(super) changes: usize,
}

impl Stamp {
    pub(super) fn encode(self) -> String {
        format!("{} {} {}", self.writer, self.number, self.changes)
    }

    pub(super) fn decode(value: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(value).ok()?.split(' ');
        let (writer, number) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Self {
            writer,
            number,
            changes: parts.next()?.parse().ok()?,
        })
    }
}

pub(super) struct Tickets {
    writer: u64,
    next: AtomicU64,
    open: Mutex<BTreeMap<u64, Option<Revision>>>,
}

pub(super) struct Ticket<'a> {
    tickets: &'a Tickets,
    pub(super) stamp: Stamp,
}

impl Tickets {
    pub(super) fn new() -> Self {
        // From the system's entropy, since two replicas must differ whatever their seeds.
        Self {
            writer: RandomState::new().hash_one(()),
            next: AtomicU64::new(0),
            open: Mutex::default(),
        }
    }

    pub(super) fn issue(&self, changes: usize) -> Ticket<'_> {
        let number = self.next.fetch_add(1, Ordering::Relaxed);
        self.open.lock().insert(number, None);
        Ticket {
            tickets: self,
            stamp: Stamp {
                writer: self.writer,
                number,
                changes,
            },
        }
    }

    pub(super) fn land(&self, stamp: Stamp, revision: Revision) {
        if stamp.writer == self.writer {
            self.open
                .lock()
                .entry(stamp.number)
                .and_modify(|landed| *landed = Some(revision));
        }
    }
}

impl Ticket<'_> {
    pub(super) fn landed(&self) -> Option<Revision> {
        *self.tickets.open.lock().get(&self.stamp.number)?
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.tickets.open.lock().remove(&self.stamp.number);
    }
}
