//! What every stage knows about a write.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, DeleteOptions, Patch, Write};
use trimtab_core::resource::Key;
use trimtab_fields::{Validation, Writer};

use crate::UserInfo;
use crate::strategy::Strategy;

/// What a write from outside the process brings besides its [`Write`].
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The `apiVersion` of the body or patch, if not that of the write's kind.
    pub version: Option<String>,
    /// What an unknown field leads to.
    pub validation: Validation,
    pub authorizer: Authorizer,
    /// Who asks. Without one it is this process itself.
    pub user: Option<Arc<UserInfo>>,
    /// Whether it is a step of a request that plug-ins and webhooks have admitted already.
    pub is_admitted: bool,
}

type Authorize = dyn Fn(&Value, Option<&Value>) -> ApiResult<()> + Send + Sync;

/// Decides on rights that depend on what a write changes. The default allows everything.
///
/// It sees the hub object that would be stored, and the one that this would replace. It runs after
/// patches and conversion, so no way of writing gets round it.
#[derive(Clone, Default)]
pub struct Authorizer(Option<Arc<Authorize>>);

impl Authorizer {
    pub fn new(
        authorize: impl Fn(&Value, Option<&Value>) -> ApiResult<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(authorize)))
    }

    pub fn authorize(&self, object: &Value, old: Option<&Value>) -> ApiResult<()> {
        self.0
            .as_ref()
            .map_or(Ok(()), |authorize| authorize(object, old))
    }
}

impl fmt::Debug for Authorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authorizer").finish_non_exhaustive()
    }
}

/// What a write does to its object.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// A POST, or an apply to an object that does not exist.
    Create,
    /// A PUT or a patch of the object, its status or its scale.
    Update,
    /// A request to a subresource that the kind's hooks handle, such as `pods/binding`.
    Subresource {
        name: &'a str,
        body: &'a Value,
    },
    Delete(&'a DeleteOptions),
}

/// One attempt at a write.
pub struct Request<'a> {
    pub strategy: &'a Strategy,
    pub write: &'a Write,
    pub options: &'a WriteOptions,
    /// Whether it comes from a person or another program, and not from a typed client in this
    /// process.
    pub is_external: bool,
    pub warnings: Vec<String>,
}

impl<'a> Request<'a> {
    pub fn subresource(&self) -> Option<&'a str> {
        self.write.subresource.as_deref()
    }

    /// Whether it is a create, whatever is stored.
    pub fn is_post(&self) -> bool {
        matches!(self.write.action, Action::Create(_)) && self.subresource().is_none()
    }

    /// The key that it names, without a namespace if the kind has none.
    pub fn key(&self) -> Key {
        if self.strategy.kind.is_namespaced() {
            self.write.key.clone()
        } else {
            Key::cluster(self.write.key.name())
        }
    }

    /// What it does, given whether its object exists. It fails if the kind lacks the verb, or the
    /// object is needed.
    pub fn operation(&self, exists: bool) -> ApiResult<Operation<'a>> {
        self.check_verb()?;
        Ok(match (&self.write.action, self.subresource(), exists) {
            (Action::Create(_), None, _) | (Action::Patch(Patch::Apply { .. }), None, false) => {
                Operation::Create
            }
            (_, _, false) => return Err(ApiError::not_found(&self.strategy.kind, &self.key())),
            (Action::Delete(options), ..) => Operation::Delete(options),
            (Action::Create(body) | Action::Replace(body), Some(name), _)
                if !matches!(name, "status" | "scale") =>
            {
                Operation::Subresource { name, body }
            }
            _ => Operation::Update,
        })
    }

    fn check_verb(&self) -> ApiResult<()> {
        let (kind, action) = (&self.strategy.kind, &self.write.action);
        let is_edit = matches!(action, Action::Replace(_) | Action::Patch(_));
        let allowed = match self.subresource() {
            None => !kind.spec().read_only,
            Some("status") if kind.spec().has_status => is_edit && !kind.spec().read_only,
            Some("scale") if kind.spec().scale.is_some() => is_edit,
            Some(name)
                if self
                    .strategy
                    .hooks()
                    .any(|hooks| hooks.subresources().contains(&name)) =>
            {
                matches!(action, Action::Create(_) | Action::Replace(_))
            }
            Some(name) => {
                return Err(ApiError::new(
                    ApiReason::NotFound,
                    format!("{kind} have no subresource {name:?}"),
                ));
            }
        };
        let target = || {
            self.subresource()
                .map_or(kind.to_string(), |name| format!("{kind}/{name}"))
        };
        let refusal = || {
            ApiError::new(
                ApiReason::MethodNotAllowed,
                format!("{} cannot be written this way", target()),
            )
        };
        if allowed { Ok(()) } else { Err(refusal()) }
    }

    /// The `apiVersion` of its body or patch.
    pub fn version(&self) -> &'a str {
        self.options
            .version
            .as_deref()
            .unwrap_or(self.write.kind.api_version())
    }

    pub(crate) fn is_apply(&self) -> bool {
        matches!(self.write.action, Action::Patch(Patch::Apply { .. }))
    }

    /// The field manager that is recorded as setting the fields, which are named as in
    /// `api_version`.
    pub(crate) fn writer(&self, api_version: &'a str) -> Option<Writer<'a>> {
        self.write.manager.as_deref().map(|name| Writer {
            name,
            api_version,
            subresource: self.subresource(),
        })
    }
}
