//! Writes whose caller has stopped waiting, as `try_join` does when another branch fails.
//!
//! Ending one would leave its outcome unknown, and only a list of its whole kind could settle that.
//! So it finishes.

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use trimtab_core::env;
use trimtab_core::env::Task;

/// Owns such writes. Dropping it ends them, as a crash would.
#[derive(Default)]
pub(crate) struct DroppedWrites(Mutex<Vec<Task>>);

impl DroppedWrites {
    /// Awaits a write, and takes it over if this future is dropped first.
    pub(super) async fn see_through<T: Send + 'static>(&self, write: BoxFuture<'static, T>) -> T {
        let mut awaited = Awaited {
            owner: self,
            write,
            is_done: false,
        };
        let answer = (&mut awaited.write).await;
        awaited.is_done = true;
        answer
    }

    /// Waits for those that it has.
    pub(crate) async fn finish(&self) {
        let tasks = std::mem::take(&mut *self.0.lock());
        for task in tasks {
            task.join().await;
        }
    }

    fn adopt(&self, task: Task) {
        let mut tasks = self.0.lock();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.is_finished());
        }
        tasks.push(task);
    }
}

struct Awaited<'a, T: Send + 'static> {
    owner: &'a DroppedWrites,
    write: BoxFuture<'static, T>,
    is_done: bool,
}

impl<T: Send + 'static> Drop for Awaited<'_, T> {
    fn drop(&mut self) {
        // A panic may be the write's own, and then it cannot go on.
        if !self.is_done
            && !std::thread::panicking()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            let write = std::mem::replace(&mut self.write, std::future::pending().boxed());
            self.owner.adopt(env::spawn(write.map(drop)));
        }
    }
}
