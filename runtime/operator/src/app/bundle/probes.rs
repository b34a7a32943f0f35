//! What a bundle adds to `/metrics` and `/readyz`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use trimtab_core::{Error, Result};

use super::Bundle;

type Collect = Arc<dyn Fn() -> String + Send + Sync>;
type Check = Arc<dyn Fn() -> Result<()> + Send + Sync>;

#[derive(Clone, Default)]
#[expect(
    missing_debug_implementations,
    reason = "only the test cluster names it"
)]
pub struct OwnProbes {
    metrics: Vec<Collect>,
    checks: Vec<(&'static str, Check)>,
}

impl OwnProbes {
    pub(super) fn extend(&mut self, other: Self) {
        self.metrics.extend(other.metrics);
        self.checks.extend(other.checks);
    }

    /// Without what would end an exposition, since the controllers' metrics follow.
    pub fn metrics(&self) -> String {
        let texts: Vec<_> = self
            .metrics
            .iter()
            .filter_map(|collect| catch_unwind(AssertUnwindSafe(&**collect)).ok())
            .collect();
        let lines = texts.iter().flat_map(|text| text.lines());
        lines
            .filter(|line| !matches!(line.trim(), "" | "# EOF"))
            .flat_map(|line| [line, "\n"])
            .collect()
    }

    /// A line for each check that fails.
    pub fn unready(&self) -> Option<String> {
        let failure = |(name, check): &(&str, Check)| {
            let result = catch_unwind(AssertUnwindSafe(&**check))
                .unwrap_or_else(|_| Err(Error::new("the check panicked")));
            result.err().map(|error| format!("{name}: {error}"))
        };
        Some(Vec::from_iter(self.checks.iter().filter_map(failure)).join("\n"))
            .filter(|lines| !lines.is_empty())
    }
}

impl Bundle {
    /// Adds to `/metrics` what `collect` gives at each request: Prometheus or OpenMetrics text, as the encoder of any
    /// metrics library writes it. It must not block.
    pub fn metrics(mut self, collect: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.probes.metrics.push(Arc::new(collect));
        self
    }

    /// Makes `/readyz` fail, with the name and the error, while `check` does. It must not block, and anybody who
    /// reaches the port sees the error.
    pub fn readiness(
        mut self,
        name: &'static str,
        check: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.probes.checks.push((name, Arc::new(check)));
        self
    }
}
