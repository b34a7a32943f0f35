//! From the body of a request, in any served version, to the hub object that it asks for.

use serde_json::Value;

use super::served::Served;
use super::{WriteOptions, metadata};
use crate::backend::{Action, ApiError, ApiReason, ApiResult, Patch, Write, versions};
use crate::fields::{Validation, Writer};
use crate::resource::Key;
pub(super) use crate::resource::api_error::bad_request;

/// The object of a create. The first attempt uses up its tree, and a later one reads its text: thousands of creates
/// may wait for the disk at once, and a tree takes ten times the memory.
#[derive(Default)]
pub(super) struct NewObject {
    tree: Option<Value>,
    text: Vec<u8>,
}

impl NewObject {
    pub(super) fn out_of(write: &mut Write) -> Self {
        let (Action::Create(body), None) = (&mut write.action, &write.subresource) else { return Self::default() };
        let mut text = Vec::with_capacity(1024);
        // Writing a `Value` to memory cannot fail.
        let _ = serde_json::to_writer(&mut text, body);
        Self { tree: Some(body.take()), text }
    }

    pub(super) fn take(&mut self) -> ApiResult<Value> {
        self.tree.take().map_or_else(|| crate::resource::json::parse(&self.text).map_err(bad_request), Ok)
    }
}

/// One attempt at a write.
pub(super) struct Request<'a> {
    pub(super) served: &'a Served,
    pub(super) write: &'a Write,
    pub(super) options: &'a WriteOptions,
    /// Whether it comes from a person or another program, and not from a typed client in this process.
    pub(super) is_external: bool,
    /// Whether the last snapshot will do if a hook asks for one, since it was taken during this write.
    pub(super) has_snapshot: bool,
    pub(super) warnings: Vec<String>,
}

impl<'a> Request<'a> {
    pub(super) fn version(&self) -> &'a str {
        self.options.version.as_deref().unwrap_or(self.write.kind.api_version())
    }

    pub(super) fn subresource(&self) -> Option<&'a str> {
        self.write.subresource.as_deref()
    }

    /// Who is recorded as setting the fields, which are named as in `api_version`.
    pub(super) fn writer(&self, api_version: &'a str) -> Option<Writer<'a>> {
        self.write.manager.as_deref().map(|name| Writer { name, api_version, subresource: self.subresource() })
    }

    /// Checks and prunes a whole object, and converts it to the hub.
    pub(super) fn read(&mut self, mut object: Value) -> ApiResult<Value> {
        let (kind, version) = (&self.served.kind, self.version());
        let other = versions::find(kind, version)?;
        self.settle_type(&mut object)?;
        let validation = match self.options.validation {
            Validation::Strict if other.is_some_and(|version| version.lenient) => Validation::Warn,
            asked => asked,
        };
        self.served.shape(version)?.admit(&mut object, validation, &mut self.warnings)?;
        if other.is_some() {
            object = versions::to_hub(kind, version, object)?;
            self.served.hub_shape()?.admit(&mut object, Validation::Ignore, &mut self.warnings)?;
        }
        let key = self.key_of(&object)?;
        metadata::identify(&mut object, kind, &key);
        Ok(object)
    }

    /// The object that a patch makes of the live one. Only an apply can do without that.
    pub(super) fn patch(&mut self, live: Option<&Value>, patch: &Patch) -> ApiResult<Value> {
        let (kind, version) = (&self.served.kind, self.version());
        let shape = self.served.shape(version)?;
        let live = live.map(|live| versions::from_hub(kind, version, live.clone())).transpose()?;
        let patched = match (patch, live) {
            (Patch::Apply { desired, force }, live) => {
                let writer = self.writer(version).ok_or_else(|| bad_request("an apply needs a fieldManager"))?;
                let mut desired = desired.clone();
                self.settle_type(&mut desired)?;
                shape.apply(live.as_ref(), desired, &writer, *force, self.options.validation)?
            }
            (_, Some(live)) => shape.patch(live, patch)?,
            (_, None) => return Err(ApiError::not_found(kind, &self.write.key)),
        };
        self.read(patched).map_err(|error| match error.violations() {
            // As in Kubernetes, a patch that is well formed but whose result cannot be read is invalid.
            faults @ [_, ..] if error.is(ApiReason::BadRequest) => ApiError::new(ApiReason::Invalid, &error)
                .about(kind, self.write.key.name())
                .with_violations(faults.to_vec()),
            _ => error,
        })
    }

    /// Refuses a body of another type than the request's, and fills in a type that is left out.
    fn settle_type(&self, object: &mut Value) -> ApiResult<()> {
        let (kind, version) = (&self.served.kind, self.version());
        if !object.is_object() {
            return Err(bad_request(format!("a {} must be a JSON object", kind.name())));
        }
        let names = versions::find(kind, version)?.map_or(&[][..], |version| &version.kind_names);
        let name = names.iter().find(|name| object["kind"] == **name).or(names.first());
        for (field, wanted) in [("apiVersion", version), ("kind", name.map_or(kind.name(), String::as_str))] {
            match &object[field] {
                found if found == wanted => {}
                found if found.is_null() || found == "" => metadata::set_field(object, field, Some(wanted.into())),
                found => return Err(bad_request(format!("the body has the {field} {found}, and needs {wanted:?}"))),
            }
        }
        Ok(())
    }

    /// The key that the request and the body name. Either may leave a part out.
    fn key_of(&self, object: &Value) -> ApiResult<Key> {
        let agree = |field, requested: &'a str| match metadata::text(object, field) {
            "" => Ok(requested),
            found if requested.is_empty() || found == requested => Ok(found),
            found => Err(bad_request(format!(
                "the {field} of the object ({found:?}) does not match the {field} of the request ({requested:?})"
            ))),
        };
        let key = &self.write.key;
        let namespace = if self.served.kind.is_namespaced() { agree("namespace", key.namespace())? } else { "" };
        Ok(Key::new(namespace, agree("name", key.name())?))
    }
}
