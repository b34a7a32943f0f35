//! Takes the place of `spans.rs` without the feature `opentelemetry`.

use tracing_subscriber::layer::Identity;

pub(crate) enum Exporter {}

impl Exporter {
    pub(super) fn start(_: &str) -> Option<Self> {
        None
    }

    pub(super) fn layer(&self) -> Identity {
        match *self {}
    }
}
