//! The offers, their listeners and their deadlines. It runs none of the user's functions, and reads
//! no clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Filter, Offer};
use crate::controller::delay::{DelayQueue, after};

const LISTEN_PERIOD: Duration = Duration::from_secs(1);
const MOST_MISSES: u32 = 12;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Expire(String),
    Recheck(String),
    Forget(String),
    Listen(String),
}

/// A call of the user's code, which must wait until the lock is released.
pub(super) enum Callback<T> {
    Decline(Offer<T>, Arc<T>),
    /// Try these offers for a listener, and tell [`Book::looked`].
    Filter((String, u64), Filter<T>, Vec<Offer<T>>),
}

struct Listener<T> {
    serial: u64,
    filter: Filter<T>,
    answer: oneshot::Sender<Offer<T>>,
    /// How many offers had been added when it last looked.
    seen: Option<u64>,
    looks: u32,
}

pub(super) struct Book<T> {
    ttl: Duration,
    linger: Duration,
    live: BTreeMap<String, Offer<T>>,
    ended: BTreeMap<String, Offer<T>>,
    /// Those that ended while claimed, and may yet be released.
    in_doubt: BTreeMap<String, (Offer<T>, Arc<T>)>,
    listeners: BTreeMap<String, Listener<T>>,
    deadlines: DelayQueue<Due>,
    added: u64,
    listened: u64,
    callbacks: Vec<Callback<T>>,
}

impl<T> Book<T> {
    pub(super) fn new(ttl: Duration, linger: Duration) -> Self {
        Self {
            ttl,
            linger,
            live: BTreeMap::new(),
            ended: BTreeMap::new(),
            in_doubt: BTreeMap::new(),
            listeners: BTreeMap::new(),
            deadlines: DelayQueue::default(),
            added: 0,
            listened: 0,
            callbacks: Vec::new(),
        }
    }

    pub(super) fn take_callbacks(&mut self) -> Vec<Callback<T>> {
        std::mem::take(&mut self.callbacks)
    }

    pub(super) fn get(&self, id: &str) -> Option<Offer<T>> {
        self.live.get(id).or(self.ended.get(id)).cloned()
    }

    pub(super) fn live(&self) -> Vec<Offer<T>> {
        self.live.values().cloned().collect()
    }

    pub(super) fn add(&mut self, offer: Offer<T>, now: Instant) {
        let id = offer.id().to_owned();
        if !self.live.contains_key(&id) {
            // A late decline of the earlier offer of this id would be taken for one of this.
            self.in_doubt.remove(&id);
            self.ended.remove(&id);
            self.deadlines
                .set(Due::Expire(id.clone()), after(now, self.ttl));
            self.live.insert(id, offer);
            self.added += 1;
        }
    }

    /// Gives the offer, what it held, and whether it was claimed at the moment it ended.
    fn end(&mut self, id: &str, now: Instant) -> Option<(Offer<T>, Arc<T>, bool)> {
        let offer = self.live.remove(id)?;
        self.deadlines.remove(&Due::Expire(id.to_owned()));
        if !self.linger.is_zero() {
            self.ended.insert(id.to_owned(), offer.clone());
            self.deadlines
                .set(Due::Forget(id.to_owned()), after(now, self.linger));
        }
        let mut state = offer.0.state.lock();
        Some((offer.clone(), state.details.take()?, state.is_claimed))
    }

    pub(super) fn expire(&mut self, id: &str, now: Instant) {
        match self.end(id, now) {
            Some((offer, details, false)) => self.callbacks.push(Callback::Decline(offer, details)),
            Some((offer, details, true)) => {
                self.in_doubt.insert(id.to_owned(), (offer, details));
                self.deadlines.set(
                    Due::Recheck(id.to_owned()),
                    after(now, self.ttl.saturating_mul(2)),
                );
            }
            None => {}
        }
    }

    pub(super) fn invalidate(&mut self, id: &str, now: Instant) {
        self.end(id, now);
        self.in_doubt.remove(id);
    }

    pub(super) fn invalidate_where(&mut self, chosen: impl Fn(&Offer<T>) -> bool, now: Instant) {
        self.in_doubt.retain(|_, (offer, _)| !chosen(offer));
        self.live()
            .iter()
            .filter(|offer| chosen(offer))
            .for_each(|offer| self.invalidate(offer.id(), now));
    }

    pub(super) fn listen(
        &mut self,
        id: String,
        filter: Filter<T>,
        answer: oneshot::Sender<Offer<T>>,
        now: Instant,
    ) {
        self.listened += 1;
        self.deadlines
            .set(Due::Listen(id.clone()), after(now, LISTEN_PERIOD));
        self.listeners.insert(
            id,
            Listener {
                serial: self.listened,
                filter,
                answer,
                seen: None,
                looks: 0,
            },
        );
    }

    fn look(&mut self, id: String, now: Instant) {
        let Some(listener) = self.listeners.get_mut(&id) else {
            return;
        };
        listener.looks += 1;
        let is_news = listener.seen.replace(self.added) != Some(self.added);
        let offers = if is_news {
            self.live.values().cloned().collect()
        } else {
            Vec::new()
        };
        self.callbacks.push(Callback::Filter(
            (id.clone(), listener.serial),
            listener.filter.clone(),
            offers,
        ));
        self.deadlines
            .set(Due::Listen(id), after(now, LISTEN_PERIOD));
    }

    pub(super) fn looked(&mut self, (id, serial): &(String, u64), found: Option<Offer<T>>) {
        let is_over = |listener: &Listener<T>| {
            listener.serial == *serial && (found.is_some() || listener.looks >= MOST_MISSES)
        };
        if self.listeners.get(id).is_some_and(is_over)
            && let Some((listener, offer)) = self.listeners.remove(id).zip(found)
        {
            // Nobody may be waiting any more.
            _ = listener.answer.send(offer);
        }
    }

    /// Does what is due, and gives the callbacks of that and the next deadline.
    pub(super) fn tick(&mut self, now: Instant) -> (Vec<Callback<T>>, Option<Instant>) {
        while let Some(due) = self.deadlines.pop_due(now) {
            match due {
                Due::Expire(id) => self.expire(&id, now),
                Due::Recheck(id) => {
                    let released = self
                        .in_doubt
                        .remove(&id)
                        .filter(|(offer, _)| !offer.0.state.lock().is_claimed);
                    self.callbacks
                        .extend(released.map(|(offer, details)| Callback::Decline(offer, details)));
                }
                Due::Forget(id) => _ = self.ended.remove(&id),
                Due::Listen(id) => self.look(id, now),
            }
        }
        (self.take_callbacks(), self.deadlines.next_deadline())
    }
}
