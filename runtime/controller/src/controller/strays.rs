//! Objects that hold a controller's finalizer, and no longer match its selectors.
//!
//! Its cache does not show them, so their deletion would wait for ever.

use std::sync::Arc;

use trimtab_core::backend::Filter;
use trimtab_core::resource::{Key, Meta, Resource, Selector};

use super::{ControllerSpec, Host};
use crate::cache::{Informers, Reach};
use crate::client::Metadata;

pub(super) struct Strays<R> {
    pub(super) all: Arc<Informers<Metadata<R>>>,
    finalizer: &'static str,
    /// Those of the app's other controllers that share the finalizer. What one matches is theirs.
    others: Vec<Selector>,
}

impl<R: Resource> Strays<R> {
    /// `None` if the controller can have none.
    pub(super) fn of(host: &Host, own: &ControllerSpec) -> Option<Arc<Self>> {
        let finalizer = own
            .finalizer
            .filter(|_| !own.labels.is_empty() || !own.fields.is_empty())?;
        let sharing = host.specs.iter().map(|spec| spec());
        let sharing = sharing.filter(|other| {
            other.name != own.name && other.kind == own.kind && other.finalizer == own.finalizer
        });
        let filter = Filter {
            metadata_only: true,
            ..Filter::default()
        };
        Some(Arc::new(Self {
            all: host.caches.informers(&own.kind, &filter, Reach::default()),
            finalizer,
            others: sharing
                .filter_map(|other| other.labels.parse().ok())
                .collect(),
        }))
    }

    pub(super) fn is_held_up(&self, Metadata { metadata, .. }: &Metadata<R>) -> bool {
        metadata.is_deleting()
            && metadata
                .finalizers
                .iter()
                .any(|name| name == self.finalizer)
            && !self
                .others
                .iter()
                .any(|other| other.matches(&metadata.labels))
    }

    /// Whether the deletion of this object waits for the controller.
    pub(super) fn has(&self, key: &Key) -> bool {
        self.all
            .get(key)
            .is_some_and(|object| self.is_held_up(&object))
    }
}
