//! The types that a controller's fields may have. Each gives an ability and asks for its RBAC
//! rules.

mod owned;
mod status;
mod trigger;

pub use owned::Owned;
pub use status::StatusWriter;
pub use trigger::{Polled, Trigger};
use trimtab_core::Result;
use trimtab_core::resource::Resource;

use super::{Access, Capability, FieldOptions, Recorder, Role, Wiring};
use crate::cache::Cache;
use crate::client::Client;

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
        // The runtime deletes remote children.
        let is_named =
            |method: &&str| self.verbs.contains(method) || (self.remote && *method == "delete");
        METHODS
            .iter()
            .map(|(method, _)| *method)
            .filter(|method| all || is_named(method))
            .collect()
    }

    fn rbac_verbs(&self, besides: &[&'static str]) -> Vec<&'static str> {
        let methods = self.methods();
        let needed = METHODS
            .iter()
            .filter(|(method, _)| methods.contains(method))
            .flat_map(|(_, verbs)| *verbs);
        needed
            .chain(besides)
            .copied()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

impl<R: Resource, K: Resource> Capability<R> for Cache<K> {
    fn access(options: &FieldOptions) -> Vec<Access> {
        vec![Access {
            is_optional: options.optional,
            ..Access::new(Role::Cache, K::kind(), None, &READS)
        }]
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        wiring.cache(options)
    }
}

impl<R: Resource, K: Resource> Capability<R> for Client<K> {
    fn access(options: &FieldOptions) -> Vec<Access> {
        let rereads: &[&str] = if options.subresources.contains(&"status") {
            &["get"]
        } else {
            &[]
        };
        let main = Access::new(Role::Client, K::kind(), None, &options.rbac_verbs(rereads));
        let parts = options.subresources.iter().map(|subresource| {
            let verbs: &[&str] = match (K::kind().id(), *subresource) {
                (_, "status") => &["patch", "update"],
                (_, "scale") => &["create", "patch", "update"],
                ("pods", "log") => &["get"],
                // A WebSocket opens with a GET.
                ("pods", "exec" | "portforward") => &["create", "get"],
                _ => &["create", "update"],
            };
            Access::new(Role::Client, K::kind(), Some(subresource), verbs)
        });
        [main]
            .into_iter()
            .filter(|main| !main.verbs.is_empty())
            .chain(parts)
            .map(|access| Access {
                is_optional: options.optional,
                ..access
            })
            .collect()
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        Ok(wiring.client([options.methods().as_slice(), options.subresources].concat()))
    }
}

impl<R: Resource> Capability<R> for Recorder {
    /// Every controller has the rule for events.
    fn access(_: &FieldOptions) -> Vec<Access> {
        Vec::new()
    }

    fn wire(wiring: &mut Wiring<'_, R>, options: &FieldOptions) -> Result<Self> {
        let own = wiring.parts.recorder.clone();
        Ok(if options.component.is_empty() {
            own
        } else {
            own.for_component(options.component)
        })
    }
}
