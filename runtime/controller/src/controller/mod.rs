//! Controllers: what an author implements, the fields that it may have, and the loop that runs it.

mod bucket;
mod contract;
pub(crate) mod delay;
mod events;
mod fields;
mod history;
mod host;
mod manager;
mod metrics;
mod outcome;
mod own_kind;
pub(crate) mod queue;
mod recorder;
pub mod report;
mod retry;
mod retry_controller;
mod runnable;
mod spec;
mod strays;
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
pub use spec::{Access, ControllerSpec, Role, Rule};
pub use wiring::{Capability, FieldOptions, Wiring};
