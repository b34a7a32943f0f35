//! Controllers: what an author implements, the fields that it may have, and the loop that runs it.

mod bucket;
mod contract;
pub(crate) mod delay;
mod events;
mod fields;
mod host;
mod manager;
mod metrics;
mod outcome;
pub(crate) mod queue;
mod recorder;
mod retry;
mod retry_controller;
mod runnable;
mod spec;
mod wiring;
pub(crate) mod workers;

pub use contract::{Controller, Handle};
pub use fields::{Owned, Polled, StatusWriter, Trigger};
pub use host::{Givens, Host};
pub use manager::{Manager, Registration};
pub use metrics::Metrics;
pub use outcome::Outcome;
pub use recorder::Recorder;
pub use retry::{Attempts, Pacing, RetryPolicy};
pub use runnable::{Pending, PendingState, Runnable};
pub use spec::{Access, ControllerSpec, Role};
pub use wiring::{Capability, FieldOptions, Wiring};
