//! Which kinds are served under which versions and names.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;
use trimtab_core::backend::{ApiResult, Backend};
use trimtab_core::resource::kind::Column;
use trimtab_core::resource::{Kind, Serving, table};
use trimtab_fields::rank_of_version;
use trimtab_store::registry::Registry;

use crate::reviews::Review;

/// A kind in one of its versions.
pub(super) struct ApiResource {
    pub(super) kind: Kind,
    pub(super) api_version: String,
    /// Its `kind` in this version.
    pub(super) name: String,
    pub(super) flat: bool,
    pub(super) columns: Vec<Column>,
    pub(super) serving: Arc<Serving>,
}

/// What stands behind a plural in a URL.
#[derive(Clone)]
pub(super) enum Collection {
    Objects(Arc<ApiResource>),
    /// Takes requests to a subresource of the objects that they name, as `bindings` does.
    Requests(Arc<ApiResource>, &'static str),
}

/// One group and version.
#[derive(Default)]
pub(super) struct GroupVersion {
    pub(super) flat: bool,
    /// By plural. A flat version has every spelling, in lower case.
    pub(super) collections: BTreeMap<String, Collection>,
    pub(super) openapi: OnceLock<ApiResult<Bytes>>,
}

/// Everything that is served at one moment, by `apiVersion`.
pub(super) struct Catalog(pub(super) BTreeMap<String, GroupVersion>);

/// Follows the registry's kinds, which CustomResourceDefinitions change.
pub(super) struct Catalogs {
    servings: Vec<Serving>,
    current: Mutex<(Option<KindChanges>, Arc<Catalog>)>,
}

type KindChanges = watch::Receiver<Vec<Kind>>;

impl Catalogs {
    pub(super) fn new(registry: &Registry, servings: Vec<Serving>) -> Self {
        let changes = registry.kinds();
        let catalog = Arc::new(Catalog::new(&registry.served(), &servings));
        Self {
            servings,
            current: Mutex::new((changes, catalog)),
        }
    }

    pub(super) fn current(&self) -> Arc<Catalog> {
        let (changes, catalog) = &mut *self.current.lock();
        if let Some(changes) = changes
            .as_mut()
            .filter(|changes| changes.has_changed().unwrap_or(false))
        {
            *catalog = Arc::new(Catalog::new(&changes.borrow_and_update(), &self.servings));
        }
        catalog.clone()
    }
}

impl Catalog {
    fn new(kinds: &[Kind], servings: &[Serving]) -> Self {
        let mut catalog = Self(BTreeMap::new());
        // Reviews are answered and never stored, also if an app has a type for one.
        let is_review = |kind: &Kind| {
            Review::at(kind.api_version(), kind.plural(), kind.is_namespaced()).is_some()
        };
        for kind in kinds.iter().filter(|kind| !is_review(kind)) {
            let serving = Arc::new(Serving::merged(kind, servings));
            for (api_version, names, flat) in versions_of(kind) {
                let name = names.first().map_or(kind.name(), String::as_str).to_owned();
                let kind = kind.variant(&api_version).unwrap_or(kind);
                let (kind, columns, serving) =
                    (kind.clone(), table::columns(kind), serving.clone());
                catalog.add(
                    Arc::new(ApiResource {
                        kind,
                        api_version,
                        name,
                        flat,
                        columns,
                        serving,
                    }),
                    &names,
                );
            }
        }
        catalog
    }

    fn add(&mut self, served: Arc<ApiResource>, names: &[String]) {
        let entry = self.0.entry(served.api_version.clone()).or_default();
        entry.flat = served.flat;
        let old_plurals = names
            .iter()
            .filter(|_| served.flat)
            .map(|name| format!("{}s", name.to_lowercase()));
        for plural in old_plurals.chain([served.kind.plural().to_owned()]) {
            entry
                .collections
                .entry(plural)
                .or_insert_with(|| Collection::Objects(served.clone()));
        }
        // An Eviction is posted only to its pod.
        let has_collection =
            |(_, body): &&(_, Kind)| body.group() == served.kind.group() || !body.spec().builtin;
        for (subresource, body) in served.serving.requests.iter().filter(has_collection) {
            entry.collections.insert(
                body.plural().to_owned(),
                Collection::Requests(served.clone(), subresource),
            );
        }
    }

    /// The versions that discovery tells of.
    pub(super) fn listed(&self) -> impl Iterator<Item = (&str, &GroupVersion)> {
        self.0
            .iter()
            .filter(|(_, entry)| !entry.flat)
            .map(|(api_version, entry)| (api_version.as_str(), entry))
    }

    /// Each group with its listed `apiVersion`s, the preferred one first.
    pub(super) fn groups(&self) -> BTreeMap<&str, Vec<(&str, &GroupVersion)>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (api_version, entry) in self.listed() {
            groups
                .entry(split(api_version).0)
                .or_default()
                .push((api_version, entry));
        }
        for versions in groups.values_mut() {
            versions.sort_by_key(|(api_version, _)| Reverse(rank_of_version(split(api_version).1)));
        }
        groups
    }
}

impl GroupVersion {
    pub(super) fn objects(&self) -> impl Iterator<Item = &Arc<ApiResource>> {
        self.collections
            .values()
            .filter_map(|collection| match collection {
                Collection::Objects(served) => Some(served),
                Collection::Requests(..) => None,
            })
    }
}

impl ApiResource {
    pub(super) fn is_hub(&self) -> bool {
        self.api_version == self.kind.api_version()
    }

    pub(super) fn list_kind(&self) -> String {
        self.kind.spec().definition.as_ref().map_or_else(
            || format!("{}List", self.name),
            |definition| definition.list_kind.clone(),
        )
    }

    pub(super) fn issues_tokens(&self) -> bool {
        self.kind.id() == "serviceaccounts" && self.kind.spec().builtin
    }

    /// The verbs of the objects themselves.
    pub(super) fn verbs(&self) -> &'static [&'static str] {
        match (self.kind.spec().read_only, self.kind.id()) {
            (true, _) => &["get", "list", "watch"],
            // As in Kubernetes, no single request deletes every namespace.
            (false, "namespaces") => &[
                "create", "delete", "get", "list", "patch", "update", "watch",
            ],
            (false, _) => &[
                "create",
                "delete",
                "deletecollection",
                "get",
                "list",
                "patch",
                "update",
                "watch",
            ],
        }
    }

    /// Each subresource with its verbs.
    pub(super) fn subresources(
        &self,
    ) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
        let spec = self.kind.spec();
        let views = [
            ("scale", spec.scale.is_some() && !self.flat),
            ("status", spec.has_status),
            (
                "approval",
                spec.builtin && self.kind.id() == "certificatesigningrequests.certificates.k8s.io",
            ),
        ];
        let views = views.into_iter().filter(|(_, present)| *present);
        let hooks = spec
            .hooks
            .iter()
            .flat_map(|hooks| hooks.subresources())
            .map(|name| match self.request(name) {
                Some(_) => (*name, &["create"][..]),
                None => (*name, &["create", "update"][..]),
            });
        let streams = self
            .serving
            .streams
            .iter()
            .map(|(name, _)| (*name, &["create", "get"][..]));
        views
            .map(|(name, _)| (name, &["get", "patch", "update"][..]))
            .chain(hooks)
            .chain(streams)
            .chain(self.issues_tokens().then_some(("token", &["create"][..])))
    }

    /// The kind that is posted to a subresource, if it is not this one.
    pub(super) fn request(&self, subresource: &str) -> Option<&Kind> {
        self.serving
            .requests
            .iter()
            .find(|(name, _)| *name == subresource)
            .map(|(_, body)| body)
    }
}

/// Unless Kubernetes has the kind, a version from another group is only for reading old files.
fn versions_of(kind: &Kind) -> impl Iterator<Item = (String, Vec<String>, bool)> {
    let is_served = |api_version: &str| kind.spec().builtin || split(api_version).0 == kind.group();
    let others = kind
        .spec()
        .versions
        .iter()
        .filter(move |version| is_served(&version.api_version));
    let others = others.map(|version| {
        (
            version.api_version.clone(),
            version.kind_names.clone(),
            version.flat,
        )
    });
    let all = [(kind.api_version().to_owned(), Vec::new(), false)]
        .into_iter()
        .chain(others);
    all.filter(|(api_version, ..)| !kind.spec().unserved.contains(api_version))
}

/// The group and the version.
pub(super) fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The start of its paths, without a leading slash.
pub(super) fn path_of(api_version: &str) -> String {
    format!(
        "{}/{api_version}",
        if api_version.contains('/') {
            "apis"
        } else {
            "api"
        }
    )
}
