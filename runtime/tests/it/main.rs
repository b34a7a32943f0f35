//! The integration tests of the runtime.

mod derive_convert;
mod derive_resource;
