//! The one seam for time, randomness and spawning.
//!
//! A test or a simulation runs on one thread and installs a [`Virtual`] environment there, so that
//! a seed replays it. Timers need no seam: they are tokio's, whose clock can be paused.

use std::cell::RefCell;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::task::JoinHandle;
use tokio::time::Instant;

struct Seeded {
    started: Instant,
    rng: fastrand::Rng,
}

thread_local! {
    static VIRTUAL: RefCell<Option<Seeded>> = const { RefCell::new(None) };
}

/// 2030-01-01, where virtual time starts.
const VIRTUAL_EPOCH_MICROS: i64 = 1_893_456_000_000_000;

/// While it lives, this thread's wall clock follows tokio's clock and its randomness follows a
/// seed.
pub struct Virtual(Option<Seeded>);

impl Virtual {
    pub fn install(seed: u64) -> Self {
        Self(VIRTUAL.replace(Some(Seeded {
            started: Instant::now(),
            rng: fastrand::Rng::with_seed(seed),
        })))
    }
}

impl Drop for Virtual {
    fn drop(&mut self) {
        VIRTUAL.set(self.0.take());
    }
}

pub(crate) fn unix_micros() -> i64 {
    let micros =
        |elapsed: std::time::Duration| i64::try_from(elapsed.as_micros()).unwrap_or(i64::MAX);
    VIRTUAL.with_borrow(|state| match state {
        Some(state) => VIRTUAL_EPOCH_MICROS.saturating_add(micros(state.started.elapsed())),
        None => micros(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default(),
        ),
    })
}

/// Takes a millisecond in a virtual environment, so that work that never waits cannot keep a paused
/// clock still.
pub async fn take_virtual_time() {
    if VIRTUAL.with_borrow(Option::is_some) {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
}

/// Computes for long, while another thread takes over this one's tasks. A runtime of one thread has
/// to wait.
pub fn block_in_place<T>(mut compute: impl FnMut() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    let is_threaded = Handle::try_current()
        .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if !is_threaded || tokio::task::try_id().is_none() {
        return compute();
    }
    // In a task of a `LocalSet` tokio panics, and there is no way to ask beforehand.
    let handed_over = std::panic::AssertUnwindSafe(|| tokio::task::block_in_place(&mut compute));
    std::panic::catch_unwind(handed_over).unwrap_or_else(|_| compute())
}

/// A random number that is fit for secrets. In a `TestCluster` or a `Simulation` it follows the
/// seed instead.
pub fn random() -> u64 {
    VIRTUAL.with_borrow_mut(|state| match state {
        Some(state) => state.rng.u64(..),
        None => rand::random(),
    })
}

/// Like [`random`], but a virtual environment gives one `purpose` the same numbers whatever its seed,
/// so that the runs of a simulation can be compared.
pub fn random_for(purpose: &str) -> impl FnMut() -> u64 + use<> {
    let mut steady = VIRTUAL.with_borrow(Option::is_some).then(|| {
        let seed = purpose.bytes().fold(0_u64, |seed, byte| {
            seed.wrapping_mul(257).wrapping_add(byte.into())
        });
        fastrand::Rng::with_seed(seed)
    });
    move || steady.as_mut().map_or_else(rand::random, |rng| rng.u64(..))
}

/// A version 4 UUID.
pub fn new_uid() -> String {
    let (high, low) = (random(), random());
    let (version, variant) = (high & 0x0fff | 0x4000, (low >> 48) & 0x3fff | 0x8000);
    let node = low & 0xffff_ffff_ffff;
    format!(
        "{:08x}-{:04x}-{version:04x}-{variant:04x}-{node:012x}",
        high >> 32,
        (high >> 16) & 0xffff
    )
}

/// A spawned task that ends when this is dropped, so that dropping a part is like a crash of it.
#[must_use = "dropping a task ends it"]
pub struct Task<T = ()>(JoinHandle<T>);

impl<T> Task<T> {
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Its result, or `None` if it panicked.
    pub async fn join(mut self) -> Option<T> {
        (&mut self.0).await.ok()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    Task(tokio::spawn(future))
}
