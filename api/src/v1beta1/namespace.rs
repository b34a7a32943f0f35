//! Namespace, whose hub belongs to the runtime.

use trimtab::convert::{Convert, same_json};
use trimtab::{Result, data, kinds};

use super::metadata::Metadata;
use super::values::fill;

/// A scope for names.
#[data(sparse)]
#[derive(Convert)]
#[convert(hub = kinds::Namespace, version = "v1beta1", flat, lenient, before_up = Self::settle)]
pub(crate) struct Namespace {
    #[serde(flatten)]
    metadata: Metadata,
    #[convert(with = same_json)]
    spec: Spec,
    #[convert(with = same_json)]
    status: Status,
}

impl Namespace {
    fn settle(&mut self) -> Result<()> {
        fill(&mut self.status.phase, "Active");
        Ok(())
    }
}

#[data(sparse)]
struct Spec {
    finalizers: Vec<String>,
}

#[data(sparse)]
struct Status {
    phase: String,
}
