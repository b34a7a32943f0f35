//! What the API server, the webhook and the probes of an operator on Kubernetes share.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod authority;
mod body;
mod clients;
mod descriptors;
mod get;
mod listener;
mod private_file;
mod probes;
mod stall;
pub mod status;
mod tls;

pub use authority::Authority;
pub use body::{Body, JSON, RequestBody, TEXT, answer, read_body, stream_answer};
pub use clients::{ClientAuthority, ClientCertificate};
pub use get::get;
pub use listener::{FirstOnConnection, Listener, Listening};
pub use private_file::write_private;
pub use probes::Probes;
pub use tls::{CertificateFiles, Identity, provider, read_pem};

pub type Request = ::http::Request<RequestBody>;
pub type Response = ::http::Response<Body>;
