//! The types that a controller's fields may have. Each gives an ability and asks for its RBAC rules.

mod owned;
mod recorder;
mod status;
mod trigger;

pub use owned::Owned;
pub use recorder::Recorder;
pub use status::StatusWriter;
pub use trigger::{Polled, Trigger};

use super::{Access, Role, Wiring};
use crate::Result;
use crate::cache::Cache;
use crate::client::Client;
use crate::resource::Resource;

/// The attributes of one field. Empty means that it was not given.
#[derive(Clone, Copy, Debug, Default)]
pub struct FieldOptions {
    /// A label selector, for `Cache` and `Owned`.
    pub labels: &'static str,
    /// A field selector, for `Cache` and `Owned`.
    pub fields: &'static str,
    /// For `Client` and `Owned`: of get, list, watch, create, update, apply and delete.
    pub verbs: &'static [&'static str],
    /// For `Client`: those that it may write, such as `status` or `binding`.
    pub subresources: &'static [&'static str],
    /// For `Recorder`: the source of its events, if not the controller's name.
    pub component: &'static str,
}

/// The type of a field of a controller that handles `R`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type that a controller of `{R}` can be given by the runtime",
    note = "use Cache<K>, Owned<K>, Client<K>, StatusWriter<K>, Recorder or Trigger<{R}>",
    note = "or mark the field #[controller(given)] to pass it to App::given, or #[controller(default)]"
)]
pub trait Capability<R: Resource>: Sized {
    /// What it may do.
    fn access(options: &FieldOptions) -> Vec<Access>;

    /// Builds it.
    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self>;
}

const READS: [&str; 3] = ["get", "list", "watch"];

/// Each method of a client, with the RBAC verbs that it needs.
const METHODS: [(&str, &[&str]); 7] = [
    ("get", &["get"]),
    ("list", &["list"]),
    ("watch", &["watch"]),
    ("create", &["create"]),
    ("update", &["get", "patch"]),
    ("apply", &["create", "patch"]),
    ("delete", &["get", "delete"]),
];

impl FieldOptions {
    fn methods(&self) -> Vec<&'static str> {
        let all = self.verbs.is_empty() && self.subresources.is_empty();
        METHODS.iter().map(|(method, _)| *method).filter(|method| all || self.verbs.contains(method)).collect()
    }

    fn rbac_verbs(&self, besides: &[&'static str]) -> Vec<&'static str> {
        let methods = self.methods();
        let needed = METHODS.iter().filter(|(method, _)| methods.contains(method)).flat_map(|(_, verbs)| *verbs);
        needed.chain(besides).copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

impl<R: Resource, K: Resource> Capability<R> for Cache<K> {
    fn access(_: &FieldOptions) -> Vec<Access> {
        vec![Access::new(Role::Cache, K::kind(), None, &READS)]
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        wiring.cache(options)
    }
}

impl<R: Resource, K: Resource> Capability<R> for Client<K> {
    fn access(options: &FieldOptions) -> Vec<Access> {
        let rereads: &[&str] = if options.subresources.contains(&"status") { &["get"] } else { &[] };
        let main = Access::new(Role::Client, K::kind(), None, &options.rbac_verbs(rereads));
        let parts = options.subresources.iter().map(|subresource| {
            let verbs: &[&str] = if *subresource == "status" { &["patch", "update"] } else { &["create", "update"] };
            Access::new(Role::Client, K::kind(), Some(subresource), verbs)
        });
        [main].into_iter().filter(|main| !main.verbs.is_empty()).chain(parts).collect()
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        Ok(wiring.client([options.methods().as_slice(), options.subresources].concat()))
    }
}
