//! Whether and when a failed pass is tried again.

use std::fmt;
use std::time::Duration;

/// The failures of one key since it last succeeded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attempts {
    /// How often it has been retried; 0 at its first failure.
    pub retries: u32,
    /// The time since its first failure.
    pub failing_for: Duration,
}

/// How long ordinary errors are retried.
#[derive(Clone, Copy, Debug, Default)]
pub enum RetryPolicy {
    /// For ever.
    #[default]
    Always,
    /// This many retries, and so one attempt more.
    Limit(u32),
    /// Until this long after the first failure.
    Within(Duration),
    /// As the function of this name says; it is given to [`super::Wiring::retry_if`].
    Function(&'static str),
}

impl RetryPolicy {
    pub(crate) fn allows(self, attempts: &Attempts) -> bool {
        match self {
            Self::Always | Self::Function(_) => true,
            Self::Limit(limit) => attempts.retries < limit,
            Self::Within(window) => attempts.failing_for < window,
        }
    }
}

impl fmt::Display for RetryPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Always => f.write_str("always"),
            Self::Limit(1) => f.write_str("once"),
            Self::Limit(limit) => write!(f, "{limit} times"),
            Self::Within(window) => write!(f, "for {}s", window.as_secs_f64()),
            Self::Function(name) => write!(f, "as `{name}` says"),
        }
    }
}

/// The pace of retries: a doubling delay for each key, and a token bucket for the controller.
#[derive(Clone, Copy, Debug)]
pub struct Pacing {
    /// The first delay.
    pub min_backoff: Duration,
    /// The longest delay.
    pub max_backoff: Duration,
    /// Retries a second, over all keys.
    pub per_second: f64,
    /// Retries that may go at once.
    pub burst: u32,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            min_backoff: Duration::from_millis(5),
            max_backoff: Duration::from_secs(300),
            per_second: 10.0,
            burst: 100,
        }
    }
}

impl Pacing {
    pub(crate) fn backoff(&self, earlier_waits: u32) -> Duration {
        self.min_backoff
            .saturating_mul(2u32.saturating_pow(earlier_waits))
            .min(self.max_backoff)
    }
}
