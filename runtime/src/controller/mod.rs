//! Controllers: what an author implements, the fields that it may have, and the loop that runs it.

mod bucket;
mod contract;
pub(crate) mod delay;
mod events;
mod fields;
mod manager;
mod metrics;
mod outcome;
pub(crate) mod queue;
mod retry;
mod retry_controller;
mod spec;
mod wiring;
pub(crate) mod workers;

pub use contract::{Controller, Handle};
pub use fields::{Capability, FieldOptions, Owned, Polled, Recorder, StatusWriter, Trigger};
pub(crate) use manager::{Host, Manager, Pending, PendingState, Registration, Running};
pub(crate) use metrics::Metrics;
pub use outcome::Outcome;
pub use retry::{Attempts, Pacing, RetryPolicy};
pub use spec::{Access, ControllerSpec, Role};
pub(crate) use wiring::Givens;
pub use wiring::Wiring;
