//! What the runtime promises to the author of a controller.

mod children;
mod clients;
mod failures;
mod housekeeping;
mod lifecycle;
mod passes;
