//! Testing an operator on the real registry and the memory store.

mod cluster;
mod control_plane;
mod manifests;
mod record;
mod simulation;

pub use cluster::TestCluster;
pub use record::Written;
pub use simulation::{Failure, Fake, Fault, Simulation, State};
