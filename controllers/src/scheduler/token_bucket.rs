//! The limit on the rate of binds.

use std::time::Duration;

use trimtab::Time;

/// A token bucket that hands out tokens ahead of time, so that nobody waits in line for it.
#[derive(Debug)]
pub(super) struct TokenBucket {
    interval: Duration,
    /// How long an empty bucket takes to gain all tokens but one.
    slack: Duration,
    full_at: Time,
}

impl TokenBucket {
    pub(super) fn new(per_second: f64, burst: u32) -> Self {
        let interval = Duration::try_from_secs_f64(per_second.recip()).unwrap_or(Duration::MAX);
        Self {
            interval,
            slack: interval.saturating_mul(burst.saturating_sub(1)),
            full_at: Time::default(),
        }
    }

    /// Takes a token, and says from when it may be used.
    pub(super) fn take(&mut self, now: Time) -> Time {
        let full_at = self.full_at.max(now);
        self.full_at = full_at + self.interval;
        (full_at - self.slack).max(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(bucket: &mut TokenBucket, now: Time, count: usize) -> Vec<u64> {
        (0..count)
            .map(|_| bucket.take(now).since(now).as_secs())
            .collect()
    }

    #[test]
    fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let now = Time::now();
        assert_eq!(waits(&mut TokenBucket::new(0.02, 1), now, 3), [0, 50, 100]);
        let mut bucket = TokenBucket::new(1.0, 3);
        assert_eq!(waits(&mut bucket, now, 5), [0, 0, 0, 1, 2]);
        assert_eq!(
            waits(&mut bucket, now + Duration::from_secs(3600), 4),
            [0, 0, 0, 1]
        );
    }
}
