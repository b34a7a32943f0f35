//! Real nodes: the binary runs real processes, and is driven with kubectl.

mod claims;
mod containers;
mod exec;
mod failures;
pub mod machine;
mod rollout;
mod shortage;
mod sources;
