//! Bounds the work of checking an object. A step is about as much as comparing two short values, or
//! 8 bytes of memory.

use trimtab_core::env;

/// The most steps that the checks of one object may take.
const STEPS: u64 = 50_000_000;
/// A few hundred microseconds.
const QUICK_STEPS: u64 = 30_000;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Exhausted;

#[derive(Clone, Copy)]
pub(crate) struct Budget(pub(super) u64);

impl Default for Budget {
    fn default() -> Self {
        Self(STEPS)
    }
}

impl Budget {
    pub(super) fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.checked_sub(steps as u64);
        self.0 = left.unwrap_or(0);
        left.map(drop).ok_or(Exhausted)
    }

    /// For reading so many bytes.
    pub(super) fn scan(&mut self, bytes: usize) -> Result<(), Exhausted> {
        self.spend(bytes / 32)
    }
}

/// Tries a check with a small budget. Only one that needs more is worth moving off the threads that
/// serve.
pub(super) fn quick_or_in_full<T>(
    quick: impl FnOnce(Budget) -> Result<T, Exhausted>,
    mut in_full: impl FnMut(Budget) -> T,
) -> T {
    quick(Budget(QUICK_STEPS))
        .unwrap_or_else(|Exhausted| env::block_in_place(|| in_full(Budget::default())))
}

/// The start of a text that may be too long for a message.
pub(super) fn shortened(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() < text.len() {
        format!("{start}...")
    } else {
        start.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_during_a_long_check() {
        let checking = env::spawn(async {
            let (sender, receiver) = mpsc::channel();
            let _other = env::spawn(async move { sender.send(()) });
            quick_or_in_full(
                |_| Err(Exhausted),
                |_| receiver.recv_timeout(Duration::from_secs(60)).is_ok(),
            )
        });
        assert_eq!(checking.join().await, Some(true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_check_runs_on_a_runtime_of_one_thread() {
        let checking =
            env::spawn(async { quick_or_in_full(|_| Err(Exhausted), |budget| budget.0) });
        assert_eq!(checking.join().await, Some(STEPS));
    }
}
