//! The built-in controllers and the binary, from outside.

#[cfg(all(feature = "binary", unix))]
mod kill;
#[cfg(feature = "binary")]
mod manifests;
#[cfg(feature = "binary")]
mod settle;
mod simulation;
mod workloads;
