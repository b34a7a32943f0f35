//! What the API server, the webhook and the probes of an operator on Kubernetes share.

mod authority;
mod body;
mod descriptors;
mod listener;
mod probes;
mod stall;
pub(crate) mod status;
mod tls;

pub(crate) use authority::Authority;
pub(crate) use body::{Body, JSON, TEXT, answer, read_body, stream_answer};
pub(crate) use listener::{Listener, Listening};
pub(crate) use probes::Probes;
pub(crate) use tls::{CertificateFiles, Identity, read_pem};

pub(crate) type Request = ::http::Request<hyper::body::Incoming>;
pub(crate) type Response = ::http::Response<Body>;
