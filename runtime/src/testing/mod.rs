//! Testing an operator on the real registry and the memory store.

mod cluster;
mod record;

pub use cluster::TestCluster;
pub use record::Written;
