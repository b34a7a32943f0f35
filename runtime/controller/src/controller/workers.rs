//! Hands the keys of a queue to passes, several at once.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::delay;
use super::queue::{PassResult, Queue};
use crate::cache::Synced;
use crate::client::pass::OwnWrites;

pub(crate) struct Workers<K> {
    pub(crate) queue: Arc<Queue<K>>,
    pub(crate) limit: usize,
    /// No pass starts while one of these waits for a relist.
    pub(crate) caches: Vec<Arc<dyn Synced>>,
    /// Told once, it lets the running passes end and starts no more.
    pub(crate) stop: Arc<Notify>,
}

pub(crate) async fn until_listed(caches: &[Arc<dyn Synced>]) {
    while let Some(cache) = caches.iter().find(|cache| !cache.is_listed()) {
        cache.until_listed().await;
    }
}

impl<K: Ord + Clone + Send + Sync + 'static> Workers<K> {
    /// `pass` must not panic.
    pub(crate) async fn run(self, pass: impl Fn(K) -> BoxFuture<'static, (PassResult, OwnWrites)>) {
        let (queue, mut running) = (&self.queue, JoinSet::new());
        queue
            .metrics
            .workers
            .set(i64::try_from(self.limit).unwrap_or(i64::MAX));
        loop {
            let now = Instant::now();
            let next_due = queue.release_due(now);
            while running.try_join_next().is_some() {}
            let listed = self.is_listed();
            while listed && running.len() < self.limit {
                let Some(key) = queue.take(now) else { break };
                let (queue, work, caches) =
                    (queue.clone(), pass(key.clone()), self.relisting_caches());
                running.spawn(async move {
                    trimtab_core::env::take_virtual_time().await;
                    until_listed(&caches).await;
                    queue.metrics.active.inc();
                    let (result, own) = work.await;
                    queue.metrics.active.dec();
                    measure(&queue, &result, now);
                    queue.finish(&key, result, own);
                    queue.changed.notify_one();
                });
            }
            tokio::select! {
                biased;
                () = self.stop.notified() => break,
                Some(_) = running.join_next(), if running.len() >= self.limit => {}
                () = queue.changed.notified(), if running.len() < self.limit => {}
                () = until_listed(&self.caches), if !listed => {}
                () = delay::until(next_due) => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    fn is_listed(&self) -> bool {
        self.caches.iter().all(|cache| cache.is_listed())
    }

    /// A write of this key's last pass may have requested a relist between the check and the take.
    fn relisting_caches(&self) -> Vec<Arc<dyn Synced>> {
        self.caches
            .iter()
            .filter(|cache| !cache.is_listed())
            .cloned()
            .collect()
    }
}

fn measure<K>(queue: &Queue<K>, result: &PassResult, started: Instant) {
    let (metrics, seconds) = (&queue.metrics, started.elapsed().as_secs_f64());
    metrics.work_time.observe(seconds);
    let result = match result {
        PassResult::Gone => return,
        PassResult::Ended(outcome) if outcome.again_after.is_some() => &metrics.requeued,
        PassResult::Ended(_) => &metrics.succeeded,
        PassResult::Retry(_) | PassResult::GaveUp(_) => {
            metrics.errors.inc();
            &metrics.failed
        }
    };
    result.inc();
    metrics.pass_time.observe(seconds);
}
