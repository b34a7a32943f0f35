//! The integration tests of the runtime.

mod derive_resource;
