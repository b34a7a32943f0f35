//! What the controllers of one manager share.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::events::EventSink;
use super::{ControllerSpec, Metrics};
use crate::cache::Caches;

pub struct Host {
    pub(crate) caches: Arc<Caches>,
    pub metrics: Metrics,
    pub(super) givens: Givens,
    pub(super) events: Arc<EventSink>,
    pub(super) specs: Vec<fn() -> ControllerSpec>,
}

/// The values of `given` fields, by type.
#[derive(Clone, Default)]
pub struct Givens(BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Givens {
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    /// The other's values win.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }
}
