//! The built-in controllers of trimtab.
//!
//! Each is a `derive(Controller)` around a pure planner, and uses only trimtab's public API.
//!
//! ```
//! use trimtab::{prelude::*, testing::TestCluster};
//! use trimtab_api::{Container, Pod};
//! use trimtab_controllers::{builtins, simulated_nodes};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<()> {
//! let cluster = TestCluster::start(App::new("small").with(builtins()).with(simulated_nodes(1))).await?;
//! Pod::client(&cluster).create(&Pod::new("web", Container::new("web", "web:1"))).await?;
//! cluster.settle().await?;
//! assert_eq!(cluster.get::<Pod>("web").await?.spec.node_name, "simulated-1");
//! # Ok(())
//! # }
//! ```

#[cfg(all(unix, feature = "agent"))]
mod agent;
#[cfg(feature = "binary")]
#[doc(hidden)]
pub mod binary;
mod counts;
mod deployment;
#[cfg(doctest)]
mod manual;
mod node_lifecycle;
#[cfg(feature = "openshift")]
mod openshift;
mod orphans;
mod replication;
mod rollout;
#[cfg(feature = "binary")]
mod scaffold;
mod scheduler;
mod serving;
mod simulated;
#[cfg(any(all(unix, feature = "agent"), feature = "openshift"))]
#[cfg_attr(
    not(all(unix, feature = "agent")),
    expect(dead_code, reason = "only the agent serves and pins TLS")
)]
mod web;

#[cfg(feature = "openshift")]
pub use openshift::openshift;
pub use scheduler::Scheduling;
use trimtab::Bundle;

/// The built-in kinds, with the controllers `scheduler`, `replication`, `deployment`, `node-lifecycle` and
/// `simulated-nodes`.
///
/// It brings no node. Add [`simulated_nodes`] for some.
pub fn builtins() -> Bundle {
    Bundle::new()
        .kinds(trimtab_api::kinds())
        .varying::<trimtab_api::Service>(&[
            "spec.clusterIP",
            "spec.clusterIPs",
            "spec.ports.nodePort",
            "spec.healthCheckNodePort",
        ])
        .with(serving::bundle())
        .with(scheduler::bundle())
        .with(replication::bundle())
        .with(deployment::bundle())
        .with(node_lifecycle::bundle())
        .with(simulated::bundle())
        .stands_in_for_kubernetes()
}

/// Gives [`builtins`] this many nodes that start no process and report their pods as ready.
///
/// They are `simulated-1` and so on, each with 4 cores, 16 GiB and room for 110 pods.
pub fn simulated_nodes(count: u32) -> Bundle {
    simulated::nodes_bundle(count)
}

/// Adds real nodes to a program that has [`builtins`]: `run --node`, the `agent` command and `kubectl logs`.
///
/// A node runs its pods as local processes, with no isolation. Nothing runs unless the command line names a node.
#[cfg(all(unix, feature = "agent"))]
pub fn node_agent() -> Bundle {
    agent::bundle()
}
