//! The built-in controllers and the binary, from outside.

#[cfg(all(feature = "binary", unix))]
mod api_server;
#[cfg(all(feature = "binary", unix))]
mod authoring;
#[cfg(all(feature = "binary", unix))]
mod command_line;
#[cfg(all(feature = "binary", unix))]
mod kill;
#[cfg(all(feature = "binary", unix))]
mod kubernetes;
#[cfg(feature = "binary")]
mod manifests;
mod node_lifecycle;
#[cfg(all(feature = "binary", target_os = "linux"))]
mod nodes;
#[cfg(all(feature = "binary", feature = "openshift", target_os = "linux"))]
mod openshift;
mod public_api;
#[cfg(all(feature = "binary", feature = "etcd", unix))]
mod replicas;
#[cfg(all(feature = "binary", target_os = "linux"))]
mod rules;
#[cfg(feature = "binary")]
mod settle;
mod simulation;
#[cfg(feature = "binary")]
mod stateful_operator;
#[cfg(all(feature = "binary", unix))]
mod status;
#[cfg(all(feature = "binary", unix))]
mod types;
mod workloads;

use trimtab_test_support as support;
