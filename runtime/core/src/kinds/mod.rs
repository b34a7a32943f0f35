//! The kinds that the runtime itself needs, which every app has.

mod event;
mod lease;
mod namespace;

pub use event::{Event, EventSource, ObjectReference};
pub use lease::{Lease, LeaseSpec};
pub use namespace::{Namespace, NamespaceSpec, NamespaceStatus};
