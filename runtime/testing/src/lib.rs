//! Testing an operator on the real registry and the memory store.

mod cluster;
mod control_plane;
#[cfg(feature = "kube-5")]
mod kube;
mod manifests;
mod record;
mod scripts;
mod simulation;

pub use cluster::TestCluster;
pub use record::Written;
pub use scripts::{script_exec, script_logs, script_ports};
pub use simulation::{Coverage, Failure, Fake, Fault, Simulation, State};
