//! A token bucket that hands out delays, so that a key waits and no worker does.

use std::time::Duration;

use tokio::time::Instant;

pub(crate) struct TokenBucket {
    per_second: f64,
    burst: f64,
    /// Below zero when tokens have been promised ahead.
    tokens: f64,
    counted: Instant,
}

impl TokenBucket {
    pub(crate) fn full(per_second: f64, burst: u32) -> Self {
        Self {
            per_second,
            burst: burst.into(),
            tokens: burst.into(),
            counted: Instant::now(),
        }
    }

    /// Takes one token, and says how long it is until that token exists.
    pub(crate) fn reserve(&mut self, now: Instant) -> Duration {
        let earned = now.saturating_duration_since(self.counted).as_secs_f64() * self.per_second;
        (self.tokens, self.counted) = ((self.tokens + earned).min(self.burst) - 1.0, now);
        Duration::try_from_secs_f64((-self.tokens / self.per_second).max(0.0))
            .unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_at_the_rate() {
        let (mut bucket, now) = (TokenBucket::full(1.0, 10), Instant::now());
        let delays: Vec<_> = (0..13).map(|_| bucket.reserve(now).as_secs()).collect();
        assert_eq!(delays, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3]);
        let later = now + Duration::from_secs(1000);
        assert_eq!(
            (0..11).filter(|_| bucket.reserve(later).is_zero()).count(),
            10
        );
    }
}
