//! The integration tests of the runtime.

mod derive_convert;
#[cfg(feature = "k8s-openapi-0_29")]
mod derive_openapi;
mod derive_resource;
mod derive_schema;
mod dynamic;
mod garden;
#[cfg(all(feature = "kube-5", feature = "server"))]
mod kube_client;
#[cfg(feature = "kube-5")]
mod kube_rs;
#[cfg(feature = "k8s-openapi-0_29")]
mod kubernetes_kinds;
mod promises;
mod simulation;
use trimtab_test_support as support;
