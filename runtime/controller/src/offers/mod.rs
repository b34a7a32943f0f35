//! A registry of short-lived offers, each of which one taker can claim.

mod book;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use trimtab_core::env;
use trimtab_core::env::Task;

use self::book::{Book, Callback};
use crate::controller::delay;

type Filter<T> = Arc<dyn Fn(&T) -> bool + Send + Sync>;

/// A short-lived grant of something that one host has. Clones are the same offer.
pub struct Offer<T>(Arc<Grant<T>>);

impl<T> std::fmt::Debug for Offer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Offer")
            .field("id", &self.0.id)
            .field("host", &self.0.host)
            .finish_non_exhaustive()
    }
}

struct Grant<T> {
    id: String,
    host: String,
    state: Mutex<GrantState<T>>,
}

struct GrantState<T> {
    /// `None` once it has ended.
    details: Option<Arc<T>>,
    is_claimed: bool,
}

impl<T> Clone for Offer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Offer<T> {
    /// What tells it from other offers.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Whose it is.
    pub fn host(&self) -> &str {
        &self.0.host
    }

    /// What is offered, or `None` once the offer has ended.
    pub fn details(&self) -> Option<Arc<T>> {
        self.0.state.lock().details.clone()
    }

    /// Claims it. This is true for one caller, and for none once the offer has ended.
    #[must_use]
    pub fn acquire(&self) -> bool {
        let mut state = self.0.state.lock();
        state.details.is_some() && !std::mem::replace(&mut state.is_claimed, true)
    }

    /// Gives up the claim, so that another can take it or, if it has ended, so that it is declined.
    pub fn release(&self) {
        self.0.state.lock().is_claimed = false;
    }
}

type Decline<T> = Box<dyn Fn(&str, &T) + Send + Sync>;

/// Makes [`Offers`].
#[must_use]
pub struct OffersBuilder<T> {
    ttl: Duration,
    linger: Duration,
    is_compatible: Filter<T>,
    decline: Decline<T>,
}

impl<T> std::fmt::Debug for OffersBuilder<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OffersBuilder")
            .field("ttl", &self.ttl)
            .field("linger", &self.linger)
            .finish_non_exhaustive()
    }
}

impl<T: Send + Sync + 'static> OffersBuilder<T> {
    /// How long an offer lives; 5 s by default.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// How long [`Offers::get`] still finds an offer that has ended; 120 s by default.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// Declines at once the offers for which this is false.
    pub fn only(self, is_compatible: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        Self {
            is_compatible: Arc::new(is_compatible),
            ..self
        }
    }

    /// Starts the registry's clock, on the current tokio runtime. It runs until the last clone is
    /// dropped.
    pub fn start(self) -> Offers<T> {
        let book = Mutex::new(Book::new(self.ttl, self.linger));
        let shared = Arc::new(Shared {
            settings: self,
            book,
            changed: Notify::new(),
        });
        Offers {
            _clock: Arc::new(env::spawn(shared.clone().keep_time())),
            shared,
        }
    }
}

/// Offers by id. Each is either claimed by one taker or declined, once, so that its host can offer
/// it again.
///
/// It is cheap to clone, and fits a `#[controller(given)]` field.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let offers = trimtab::offers::Offers::builder(|id, cores: &u32| println!("{id}: {cores} cores go back")).start();
/// offers.add("first", "host-1", 4);
/// let offer = offers.get("first").unwrap();
/// assert!(offer.acquire() && !offer.acquire());
/// # }
/// ```
pub struct Offers<T> {
    shared: Arc<Shared<T>>,
    _clock: Arc<Task<()>>,
}

impl<T> std::fmt::Debug for Offers<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Offers").finish_non_exhaustive()
    }
}

impl<T> Clone for Offers<T> {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            _clock: self._clock.clone(),
        }
    }
}

struct Shared<T> {
    settings: OffersBuilder<T>,
    book: Mutex<Book<T>>,
    changed: Notify,
}

impl<T> Shared<T> {
    /// The user's functions run only after the lock is given up, so they may call the registry.
    fn change(&self, change: impl FnOnce(&mut Book<T>, Instant)) {
        let callbacks = {
            let mut book = self.book.lock();
            change(&mut book, Instant::now());
            book.take_callbacks()
        };
        self.changed.notify_one();
        self.carry_out(callbacks);
    }

    fn carry_out(&self, callbacks: Vec<Callback<T>>) {
        for callback in callbacks {
            match callback {
                Callback::Decline(offer, details) => (self.settings.decline)(offer.id(), &details),
                Callback::Filter(listener, filter, offers) => {
                    let found = offers
                        .into_iter()
                        .find(|offer| offer.details().is_some_and(|details| filter(&details)));
                    self.book.lock().looked(&listener, found);
                }
            }
        }
    }

    async fn keep_time(self: Arc<Self>) {
        loop {
            let (callbacks, next) = self.book.lock().tick(Instant::now());
            self.carry_out(callbacks);
            tokio::select! {
                biased;
                () = self.changed.notified() => {}
                () = delay::until(next) => {}
            }
        }
    }
}

impl<T: Send + Sync + 'static> Offers<T> {
    /// `decline` gets the id and the details of each offer that ends unused. It must be quick.
    pub fn builder(decline: impl Fn(&str, &T) + Send + Sync + 'static) -> OffersBuilder<T> {
        let (ttl, linger) = (Duration::from_secs(5), Duration::from_secs(120));
        OffersBuilder {
            ttl,
            linger,
            is_compatible: Arc::new(|_| true),
            decline: Box::new(decline),
        }
    }

    /// Adds an offer. While one of this id is live, the call is taken for a repeat and does
    /// nothing.
    pub fn add(&self, id: impl Into<String>, host: impl Into<String>, details: T) {
        let (id, settings) = (id.into(), &self.shared.settings);
        if !(settings.is_compatible)(&details) {
            return (settings.decline)(&id, &details);
        }
        let state = Mutex::new(GrantState {
            details: Some(Arc::new(details)),
            is_claimed: false,
        });
        self.shared.change(|book, now| {
            book.add(
                Offer(Arc::new(Grant {
                    id,
                    host: host.into(),
                    state,
                })),
                now,
            )
        });
    }

    /// An offer that is live, or that ended not long ago.
    pub fn get(&self, id: &str) -> Option<Offer<T>> {
        self.shared.book.lock().get(id)
    }

    /// Visits the live offers in the order of their ids, until `visit` breaks with a value.
    pub fn walk<B>(&self, mut visit: impl FnMut(&Offer<T>, &T) -> ControlFlow<B>) -> Option<B> {
        let live = self.shared.book.lock().live();
        live.iter()
            .find_map(|offer| visit(offer, &*offer.details()?).break_value())
    }

    /// Ends an offer as its expiry would. If it is claimed, it is declined only if released within
    /// two lifetimes.
    pub fn delete(&self, id: &str) {
        self.shared.change(|book, now| book.expire(id, now));
    }

    /// Ends an offer without declining it: it was used, or its host took it back.
    pub fn invalidate(&self, id: &str) {
        self.shared.change(|book, now| book.invalidate(id, now));
    }

    /// Ends the offers of a host without declining them.
    pub fn invalidate_host(&self, host: &str) {
        self.shared
            .change(|book, now| book.invalidate_where(|offer| offer.host() == host, now));
    }

    /// Ends all offers without declining them.
    pub fn invalidate_all(&self) {
        self.shared
            .change(|book, now| book.invalidate_where(|_| true, now));
    }

    /// Gives a live offer that passes a filter, without claiming it. The offers are looked at each
    /// second.
    ///
    /// It gives `None` after 12 misses, or when a later listener takes its id.
    pub fn listen<I: Into<String>, F: Fn(&T) -> bool + Send + Sync + 'static>(
        &self,
        id: I,
        filter: F,
    ) -> impl Future<Output = Option<Offer<T>>> + Send + use<T, I, F> {
        let (answer, found) = oneshot::channel();
        self.shared
            .change(|book, now| book.listen(id.into(), Arc::new(filter), answer, now));
        async { found.await.ok() }
    }
}
