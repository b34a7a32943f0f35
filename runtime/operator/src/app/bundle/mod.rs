//! What an operator is made of.

mod extensions;
mod launch;
mod probes;
mod root_ca;
mod selection;
mod shell;

use std::sync::Arc;

use trimtab_controller::admission::{Admission, Hook};
use trimtab_controller::{
    Cluster, ControllerSpec, Givens, Handle, Manager, Registration, housekeeping,
};
use trimtab_core::kinds::{Event, Lease, Namespace};
use trimtab_core::resource::{Kind, Resource, Serving};
use trimtab_core::{Error, Result};

use self::extensions::Extensions;
pub(super) use self::extensions::Flags;
pub use self::launch::Launch;
pub use self::root_ca::RootCa;
pub use self::shell::Shell;
use super::varying::Varying;

/// Kinds and controllers that belong together, for adding to an [`App`](crate::App) in one call.
#[derive(Clone, Default)]
#[must_use]
pub struct Bundle {
    #[doc(hidden)]
    pub kinds: Vec<Kind>,
    pub(crate) controllers: Vec<Registration>,
    #[doc(hidden)]
    pub givens: Givens,
    #[doc(hidden)]
    pub varying: Varying,
    #[doc(hidden)]
    pub servings: Vec<Arc<Serving>>,
    pub(crate) admissions: Vec<Hook>,
    #[doc(hidden)]
    pub probes: probes::OwnProbes,
    pub(crate) extensions: Extensions,
    pub(crate) stand_ins: selection::StandIns,
    #[doc(hidden)]
    pub is_control_plane: bool,
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Bundle")
            .field("kinds", &self.kinds)
            .finish_non_exhaustive()
    }
}

impl Bundle {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a controller, and the kinds that it names.
    pub fn controller<C: Handle>(mut self) -> Self {
        self.controllers.push(Registration::of::<C>());
        self
    }

    /// Adds a kind that no controller names.
    pub fn resource<K: Resource>(self) -> Self {
        self.kinds([K::kind()])
    }

    /// Adds kinds. Each replaces an earlier one of its group and plural, and any that a controller
    /// names. One of Kubernetes' own kinds keeps its rules, and gains the hooks.
    pub fn kinds(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.kinds.extend(kinds);
        self
    }

    /// Gives a value to each `#[controller(given)]` field of its type.
    pub fn given<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.givens.insert(value);
        self
    }

    /// Adds a function that changes or checks the writes of a kind.
    pub fn admission<K: Resource>(mut self, admission: Admission<K>) -> Self {
        self.admissions.push(admission.into_hook());
        self
    }

    /// Adds to how the API server serves a kind.
    pub fn serving(mut self, serving: Serving) -> Self {
        self.servings.push(Arc::new(serving));
        self
    }

    /// Names fields that may rightly differ between two runs, such as allocated values, so that a
    /// simulation does not compare them. A path is dotted JSON without list indexes, and covers all
    /// below it.
    pub fn varying<K: Resource>(mut self, paths: &[&str]) -> Self {
        self.varying.add_paths(K::kind(), paths);
        self
    }

    /// Names objects that a run may or may not leave, such as a history, so that a simulation
    /// passes over them.
    pub fn varying_objects<K: Resource>(mut self, which: fn(&K) -> bool) -> Self {
        self.varying.add_objects(which);
        self
    }

    /// Says that it has the controllers of a whole control plane.
    ///
    /// A store then starts with Kubernetes' default roles, priority classes and `kubernetes`
    /// Service, and new claims and volumes get their protection finalizers, which those controllers
    /// remove.
    pub fn runs_control_plane(mut self) -> Self {
        self.is_control_plane = true;
        self
    }

    /// Adds all of another bundle.
    pub fn with(mut self, other: Self) -> Self {
        self.kinds.extend(other.kinds);
        self.controllers.extend(other.controllers);
        self.givens.extend(other.givens);
        self.varying.extend(other.varying);
        self.servings.extend(other.servings);
        self.admissions.extend(other.admissions);
        self.probes.extend(other.probes);
        self.is_control_plane |= other.is_control_plane;
        self.extensions.extend(other.extensions);
        self.stand_ins.kinds.extend(other.stand_ins.kinds);
        self.stand_ins
            .controllers
            .extend(other.stand_ins.controllers);
        self
    }

    #[doc(hidden)]
    pub fn specs(&self) -> impl Iterator<Item = ControllerSpec> {
        self.controllers
            .iter()
            .filter_map(|controller| controller.spec)
            .map(|spec| spec())
    }

    /// The kinds that controllers name, the runtime's own, and those added. A later one outranks an
    /// earlier one.
    #[doc(hidden)]
    pub fn declared_kinds(&self) -> Vec<Kind> {
        let own = [Namespace::kind(), Event::kind(), Lease::kind()];
        let needed = self
            .specs()
            .flat_map(|spec| spec.access())
            .filter(|access| !access.is_optional);
        let admitted = self.admissions.iter().flat_map(|hook| {
            hook.access()
                .map(|access| access.kind)
                .chain([hook.kind.clone()])
        });
        let named = admitted.chain(needed.map(|access| access.kind));
        named.chain(own).chain(self.kinds.iter().cloned()).collect()
    }

    /// Each of those once.
    #[doc(hidden)]
    pub fn all_kinds(&self) -> Vec<Kind> {
        let ranked = self
            .declared_kinds()
            .into_iter()
            .map(|kind| (kind.id().to_owned(), kind));
        std::collections::BTreeMap::from_iter(ranked)
            .into_values()
            .collect()
    }

    /// What a store serves for it: those, and all of Kubernetes' own.
    #[doc(hidden)]
    pub fn stored_kinds(&self) -> Vec<Kind> {
        #[cfg(feature = "store")]
        return trimtab_controlplane::served_kinds(
            trimtab_api::all_kinds(),
            &self.declared_kinds(),
        );
        #[cfg(not(feature = "store"))]
        self.all_kinds()
    }

    /// Each admission function with its entry in a webhook configuration.
    pub(crate) fn admission_entries(
        hooks: &[Hook],
        namespaces: &[String],
    ) -> Result<Vec<(Hook, serde_json::Value)>> {
        let mut names = std::collections::BTreeSet::new();
        let entry = |hook: &Hook| match names.insert(hook.name) {
            true => Ok((hook.clone(), hook.entry(namespaces)?)),
            false => Err(Error::fatal(format!(
                "two admissions are named {:?}; give each its own name",
                hook.name
            ))),
        };
        hooks.iter().map(entry).collect()
    }

    /// What a store's control plane takes from it.
    #[cfg(feature = "store")]
    #[doc(hidden)]
    pub fn control_plane(&self, namespaces: &[String]) -> Result<trimtab_controlplane::Options> {
        let local = |(hook, entry): (Hook, _)| trimtab_controlplane::LocalWebhook {
            is_mutating: hook.is_mutating,
            entry,
            respond: Arc::new(move |request, backend| {
                hook.respond(request, Cluster::new(backend, None))
            }),
        };
        let local = Self::admission_entries(&self.admissions, namespaces)?
            .into_iter()
            .map(local)
            .collect();
        Ok(trimtab_controlplane::Options {
            is_whole: self.is_control_plane,
            transport: None,
            upstream: None,
            local,
        })
    }

    /// How a store's API server serves its kinds.
    #[cfg(feature = "store")]
    #[doc(hidden)]
    pub fn api_servings(&self) -> Vec<Serving> {
        use trimtab_api::{Binding, Eviction, Pod, Service};
        let pods = Serving::of(Pod::kind())
            .returns_deleted()
            .request("binding", Binding::kind())
            .request("eviction", Eviction::kind());
        let own = self.servings.iter().map(|serving| (**serving).clone());
        own.chain([pods, Serving::of(Service::kind()).returns_deleted()])
            .collect()
    }

    /// A manager of these controllers and of housekeeping, not yet started.
    #[doc(hidden)]
    pub fn manager(&self, cluster: Cluster) -> Result<Manager> {
        self.manager_of(cluster, |_| true)
    }

    #[doc(hidden)]
    pub fn has_admissions(&self) -> bool {
        !self.admissions.is_empty()
    }

    /// The same for some of them, by name. Housekeeping has none.
    #[doc(hidden)]
    pub fn manager_of(
        &self,
        cluster: Cluster,
        runs: impl Fn(Option<&str>) -> bool,
    ) -> Result<Manager> {
        let registrations = self
            .controllers
            .iter()
            .copied()
            .chain([housekeeping::registration()])
            .filter(|each| runs(each.spec.map(|spec| spec().name)))
            .collect();
        cluster.serve(&self.servings);
        Manager::new(cluster, registrations, self.givens.clone())
    }
}
