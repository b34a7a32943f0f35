//! What operators ask about their workloads. It reads JSON, so any Rust type of a kind will do.

mod checksum;
mod rollout;

pub use checksum::{ConfigSource, checksum};
pub use rollout::Rollout;
