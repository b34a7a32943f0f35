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
mod aggregation;
#[cfg(feature = "binary")]
#[doc(hidden)]
pub mod binary;
mod counts;
mod cron_job;
mod daemon_set;
mod deployment;
mod disruption;
mod endpoints;
mod job;
#[cfg(doctest)]
mod manual;
mod namespaces;
mod node_lifecycle;
#[cfg(feature = "openshift")]
mod openshift;
mod orphans;
mod references;
mod replication;
mod rollout;
#[cfg(feature = "binary")]
mod scaffold;
mod scheduler;
mod selected;
mod serving;
mod simulated;
mod stateful_set;
mod terminating;
#[cfg(test)]
mod test_support;
mod volumes;
#[cfg(any(all(unix, feature = "agent"), feature = "openshift"))]
#[cfg_attr(
    not(all(unix, feature = "agent")),
    expect(dead_code, reason = "only the agent serves and pins TLS")
)]
mod web;
mod workloads;

#[cfg(feature = "openshift")]
pub use openshift::openshift;
pub use scheduler::Scheduling;
pub use simulated::PodBehavior;
use trimtab::Bundle;

/// The built-in kinds, with the controllers `scheduler`, `replication`, `deployment`, `node-lifecycle` and
/// `simulated-nodes`.
///
/// It brings no node. Add [`simulated_nodes`] for some.
pub fn builtins() -> Bundle {
    basics(scheduler::bundle()).stands_in_for_kubernetes()
}

/// All of [`builtins`], every other built-in kind, and the controllers that act on those.
///
/// Add it in place of [`builtins`]. It brings no node, and a later release may add to it.
pub fn control_plane() -> Bundle {
    basics(scheduler::bundle_with_volumes())
        .kinds(trimtab_api::all_kinds())
        .with(serving::claims_bundle())
        .with(simulated::lifelike_bundle())
        .with(volumes::bundle())
        .with(endpoints::bundle())
        .with(namespaces::bundle())
        .with(disruption::bundle())
        .with(aggregation::bundle())
        .with(workloads::bundle())
        .runs_control_plane()
        .stands_in_for_kubernetes()
}

fn basics(scheduler: Bundle) -> Bundle {
    Bundle::new()
        .kinds(trimtab_api::kinds())
        .with(serving::bundle())
        .with(scheduler)
        .with(replication::bundle())
        .with(deployment::bundle())
        .with(node_lifecycle::bundle())
        .with(simulated::bundle())
}

/// Gives [`builtins`] or [`control_plane`] this many nodes that start no process and report their
/// pods as ready.
///
/// They are `simulated-1` and so on, each with 4 cores, 16 GiB and room for 110 pods.
pub fn simulated_nodes(count: u32) -> Bundle {
    simulated::nodes_bundle(count)
}

/// Chooses what simulated pods do. Add it after [`control_plane`].
///
/// `choose` sees each pod before it first runs, perhaps more than once, and `None` leaves it to run
/// as usual. A choice is kept in the pod's annotation `trimtab.dev/simulate`, and a pod that has
/// that annotation is not shown to `choose`.
///
/// ```
/// use trimtab::prelude::*;
/// use trimtab_controllers::{PodBehavior, control_plane, simulated_nodes, simulated_pods};
///
/// let app = App::new("test")
///     .with(control_plane())
///     .with(simulated_nodes(1))
///     .with(simulated_pods(|pod| (pod.name() == "db-1").then_some(PodBehavior::Unready)));
/// ```
pub fn simulated_pods(
    choose: impl Fn(&trimtab_api::Pod) -> Option<PodBehavior> + Send + Sync + 'static,
) -> Bundle {
    simulated::chooser_bundle(choose)
}

/// Adds real nodes to a program that has [`builtins`] or [`control_plane`]: `run --node`, the
/// `agent` command, and the logs, exec and port forwarding of their pods.
///
/// A node runs its pods as local processes, with no isolation. Nothing runs unless the command line names a node.
#[cfg(all(unix, feature = "agent"))]
pub fn node_agent() -> Bundle {
    agent::bundle()
}
