//! The store of a test, and the rights with which an app's controllers write to it.

use std::io::Write as _;
use std::sync::Arc;

use parking_lot::Mutex;

use trimtab_admission::{Authorizer, UserInfo, WriteOptions};

use trimtab_controlplane::rbac::{Access, Identity, Rbac};
use trimtab_core::Kind;
use trimtab_core::backend::{Action, ApiResult, Backend, Write, Written};
use trimtab_operator::App;
use trimtab_store::registry::Registry;

/// The app's kinds, and all of Kubernetes' own with their rules.
pub(super) fn kinds(app: &App) -> Vec<Kind> {
    let kinds = app.bundle.stored_kinds();
    warn_of_definitions(&kinds);
    #[cfg(feature = "kube-5")]
    let kinds = trimtab_server::definitions::with_definitions(
        kinds
            .into_iter()
            .map(trimtab_server::with_newer_events)
            .collect(),
    );
    kinds
}

/// It is no error, since an operator may run on a store only.
fn warn_of_definitions(kinds: &[Kind]) {
    static CHECKED: Mutex<Vec<Kind>> = Mutex::new(Vec::new());
    let mut checked = CHECKED.lock();
    for kind in kinds.iter().filter(|kind| kind.needs_definition()) {
        if checked
            .iter()
            .any(|other| std::ptr::eq(other.spec(), kind.spec()))
        {
            continue;
        }
        checked.push(kind.clone());
        if let Err(error) = App::check_definition(kind) {
            for line in error.to_string().lines() {
                // Unlike `eprintln!`, this shows for a test that passes.
                let _ = writeln!(
                    std::io::stderr(),
                    "warning: {}",
                    trimtab_manifest::printable(line)
                );
            }
        }
    }
}

/// Turns admission on. A test has no network, so no stored webhook is called.
pub(super) async fn start(app: &App, registry: &Registry) -> trimtab_core::Result<()> {
    trimtab_controlplane::start(registry, app.bundle.control_plane(&[])?).await;
    Ok(())
}

/// The service account that `manifests` prints for an app, with its roles.
#[derive(Clone)]
pub(super) struct Account {
    controllers: Arc<[&'static str]>,
    pub(super) identity: Identity,
}

impl Account {
    pub(super) fn of(app: &App) -> Self {
        let (controllers, objects) = app.rbac();
        let account = objects
            .iter()
            .find(|object| object["kind"] == "ServiceAccount")
            .cloned()
            .unwrap_or_default();
        let key = trimtab_admission::metadata::key(&account);
        let roles = objects
            .into_iter()
            .filter(|object| object["rules"].is_array())
            .collect();
        Self {
            controllers: controllers.into(),
            identity: Identity {
                roles,
                ..UserInfo::service_account(key.namespace(), key.name()).into()
            },
        }
    }

    pub(super) fn covers(&self, write: &Write) -> bool {
        write
            .controller
            .is_some_and(|name| self.controllers.contains(&name))
    }

    /// Housekeeping and what stands in for Kubernetes keep the cluster's rights. A field's reads
    /// need no check: the rules are made from what it may read.
    pub(super) async fn write(&self, registry: &Registry, write: Write) -> ApiResult<Written> {
        if !self.covers(&write) {
            return registry.write(write).await;
        }
        let (rbac, identity, kind) = (Rbac::default(), self.identity.clone(), write.kind.clone());
        let (verb, subresource) = (
            verb(&write.action),
            write.subresource.as_deref().unwrap_or_default(),
        );
        let (group, resource, namespace, name) = (
            kind.group(),
            kind.plural(),
            write.key.namespace(),
            write.key.name(),
        );
        rbac.authorize(
            registry,
            &identity,
            &Access {
                verb,
                group,
                resource,
                subresource,
                namespace,
                name,
                path: "",
            },
        )?;
        let (user, store) = (Some(identity.user.clone()), registry.clone());
        let authorizer = Authorizer::new(move |object, old| {
            rbac.check_escalation(&store, &identity, &kind, object, old)
        });
        registry
            .write_as(
                write,
                &WriteOptions {
                    authorizer,
                    user,
                    ..WriteOptions::default()
                },
            )
            .await
    }
}

fn verb(action: &Action) -> &'static str {
    match action {
        Action::Create(_) => "create",
        Action::Replace(_) => "update",
        Action::Patch(_) => "patch",
        Action::Delete(_) => "delete",
    }
}
