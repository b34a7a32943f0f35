//! What is known of a controller without running it.

use std::time::Duration;

use trimtab_core::kinds::Event;
use trimtab_core::resource::{Kind, Resource};

use super::{Pacing, RetryPolicy};

/// A controller's attributes, and all that its fields may do.
#[derive(Clone, Debug)]
pub struct ControllerSpec {
    /// In logs, metrics and events, and as the manager of the fields that it applies.
    pub name: &'static str,
    /// Its doc comment.
    pub description: &'static str,
    /// The kind that it handles.
    pub kind: Kind,
    /// Added to each object before its first pass.
    pub finalizer: Option<&'static str>,
    /// For ordinary errors.
    pub retry: RetryPolicy,
    /// For all retries.
    pub pacing: Pacing,
    /// A key that rests this long is handled again.
    pub resync: Option<Duration>,
    /// A pass that takes longer is dropped, and fails.
    pub timeout: Duration,
    /// How many keys may be handled at once.
    pub workers: usize,
    /// A label selector for the objects that it handles.
    pub labels: &'static str,
    /// A field selector for the objects that it handles.
    pub fields: &'static str,
    /// What its fields may do; `access` adds what the loop itself does.
    pub field_access: Vec<Access>,
    /// What it asks for besides.
    pub rules: Vec<Rule>,
}

/// `#[controller(rule(..))]`.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Empty for the core group.
    pub group: &'static str,
    /// Plurals, each perhaps with a slash and a subresource.
    pub resources: &'static [&'static str],
    /// In the terms of RBAC.
    pub verbs: &'static [&'static str],
    /// Empty for every object.
    pub names: &'static [&'static str],
    /// It holds in the whole cluster, also for an operator that watches some namespaces.
    pub is_cluster_wide: bool,
}

/// One RBAC rule, and the reason for it.
#[derive(Clone, Debug)]
pub struct Access {
    /// Of what.
    pub kind: Kind,
    /// Of which part of it.
    pub subresource: Option<&'static str>,
    /// In the terms of RBAC.
    pub verbs: Vec<&'static str>,
    /// Why.
    pub role: Role,
    /// The cluster may lack the kind, which is somebody else's to define.
    pub is_optional: bool,
    /// It reaches beyond the namespaces that the operator watches.
    pub is_cluster_wide: bool,
}

/// Why a controller touches a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It handles it.
    Handled,
    /// A `Cache`.
    Cache,
    /// An `Owned`.
    Owned,
    /// A `Client`.
    Client,
    /// A `StatusWriter`.
    Status,
    /// Events.
    Events,
}

impl Access {
    pub(crate) fn new(
        role: Role,
        kind: Kind,
        subresource: Option<&'static str>,
        verbs: &[&'static str],
    ) -> Self {
        Self {
            kind,
            subresource,
            verbs: verbs.to_vec(),
            role,
            is_optional: false,
            is_cluster_wide: false,
        }
    }
}

impl ControllerSpec {
    /// With the default of every attribute.
    pub fn new<R: Resource>(name: &'static str) -> Self {
        Self {
            name,
            description: "",
            kind: R::kind(),
            finalizer: None,
            retry: RetryPolicy::Always,
            pacing: Pacing::default(),
            resync: None,
            timeout: Duration::from_secs(300),
            workers: 64,
            labels: "",
            fields: "",
            field_access: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// All that it may do.
    #[doc(hidden)]
    pub fn access(&self) -> Vec<Access> {
        let mut handled = Access::new(
            Role::Handled,
            self.kind.clone(),
            None,
            &["get", "list", "watch"],
        );
        handled.verbs.extend(self.finalizer.map(|_| "patch"));
        // Every controller may record events, because giving up is one.
        let events = Access::new(Role::Events, Event::kind(), None, &["create", "patch"]);
        // Blocking an owner's deletion needs this where the cluster enforces owner references.
        let owns = self
            .field_access
            .iter()
            .any(|access| access.role == Role::Owned);
        let blocks = owns.then(|| {
            Access::new(
                Role::Handled,
                self.kind.clone(),
                Some("finalizers"),
                &["update"],
            )
        });
        [handled]
            .into_iter()
            .chain(blocks)
            .chain(self.field_access.iter().cloned())
            .chain([events])
            .collect()
    }
}
