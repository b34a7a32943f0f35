//! The rules of endpoints, ingresses and network policies.

mod endpoints;
mod ingress;
mod policy;

pub(crate) use self::endpoints::{ENDPOINT_SLICE, ENDPOINTS};
pub(crate) use self::ingress::{INGRESS, INGRESS_CLASS};
pub(crate) use self::policy::NETWORK_POLICY;

const PROTOCOLS: [&str; 3] = ["SCTP", "TCP", "UDP"];
