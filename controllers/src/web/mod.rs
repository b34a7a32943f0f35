//! The HTTP client and the TLS that the node agent and image import share.

pub(crate) mod http;
pub(crate) mod tls;
