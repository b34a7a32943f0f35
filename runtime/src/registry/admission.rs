//! What a create or an update makes of the object that it was sent. Nothing here reads the store.

use serde_json::Value;

use super::body::Request;
use super::metadata::{self, SYSTEM_FIELDS};
use crate::backend::{Action, ApiError, ApiResult, Patch, versions};
use crate::env;
use crate::fields::nests_beyond;
use crate::resource::meta::MAX_DEPTH;
use crate::resource::{Kind, Time, Violations, names};

impl Request<'_> {
    /// Makes a new object of what was sent. `is_taken` says whether a generated name is in use.
    pub(super) fn admit_create(&self, mut object: Value, is_taken: impl Fn(&str) -> bool) -> ApiResult<Value> {
        let prefix = metadata::text(&object, "generateName");
        if metadata::text(&object, "name").is_empty() && !prefix.is_empty() {
            let name = std::iter::repeat_with(|| names::generate(prefix)).take(16).find(|name| !is_taken(name));
            let name = name.unwrap_or_else(|| names::generate(prefix));
            metadata::set(&mut object, "name", Some(name.into()));
        }
        SYSTEM_FIELDS.into_iter().for_each(|field| metadata::set(&mut object, field, None));
        metadata::set(&mut object, "uid", Some(env::new_uid().into()));
        metadata::set(&mut object, "creationTimestamp", Some(Time::now().whole_seconds().to_string().into()));
        if self.served.hooks().all(|hooks| hooks.counts_generations()) {
            metadata::set(&mut object, "generation", Some(1.into()));
        }
        if self.served.kind.spec().has_status && !self.served.hooks().any(|hooks| hooks.keeps_status_on_create()) {
            self.clear_status(&mut object)?;
        }
        self.complete(&mut object, None)?;
        Ok(object)
    }

    /// A built-in kind's empty status is not absent: it has the fields that Kubernetes always writes.
    fn clear_status(&self, object: &mut Value) -> ApiResult<()> {
        let empty = self.served.empty_status()?;
        if object.get("status") != empty {
            metadata::set_field(object, "status", empty.cloned());
        }
        Ok(())
    }

    /// Makes the next state of an object from what was sent to it, or to its status.
    pub(super) fn admit_update(&self, mut sent: Value, old: &Value) -> ApiResult<Value> {
        let kind = &self.served.kind;
        check_preconditions(kind, old, metadata::text(&sent, "uid"), metadata::text(&sent, "resourceVersion"))?;
        if self.subresource() == Some("status") {
            keep_all_but_status(&mut sent, old);
        } else {
            for field in SYSTEM_FIELDS {
                if sent["metadata"].get(field) != old["metadata"].get(field) {
                    metadata::set(&mut sent, field, old["metadata"].get(field).cloned());
                }
            }
            if kind.spec().has_status && sent.get("status") != old.get("status") {
                metadata::set_field(&mut sent, "status", old.get("status").cloned());
            }
        }
        self.complete(&mut sent, Some(old))?;
        Ok(sent)
    }

    /// Defaults, field ownership, generation and validation.
    fn complete(&self, object: &mut Value, old: Option<&Value>) -> ApiResult<()> {
        let (kind, shape) = (&self.served.kind, self.served.hub_shape()?);
        self.served.hooks().for_each(|hooks| hooks.prepare(object, old));
        let is_apply = matches!(self.write.action, Action::Patch(Patch::Apply { .. }));
        if !is_apply || self.subresource() == Some("scale") {
            shape.track(object, old, self.writer(kind.api_version()).as_ref());
        }
        if let Some(old) = old.filter(|old| !desired(kind, object).eq(desired(kind, old))) {
            metadata::raise_generation(object, old);
        }

        let mut violations = Violations::default();
        metadata::validate(kind, object, old, &mut violations);
        if nests_beyond(object, MAX_DEPTH) {
            violations.invalid("", format!("the object is nested more than {MAX_DEPTH} levels deep"));
        }
        match self.own_version_violations(object, old) {
            Some(found) if !found.is_empty() => found.into_vec().into_iter().for_each(|each| violations.push(each)),
            _ => shape.validate(object, old, &mut violations),
        }
        self.served.hooks().for_each(|hooks| hooks.validate(object, old, &mut violations));
        // For a built-in kind the shape has checked every type, so a controller's write is spared the decoding.
        let check = kind.spec().check.filter(|_| self.is_external || is_apply || !kind.spec().builtin);
        if let Some(Err(violation)) = check.filter(|_| violations.is_empty()).map(|check| check(object)) {
            violations.push(violation);
        }
        match violations.is_empty() {
            true => Ok(()),
            false => Err(ApiError::invalid(kind, metadata::text(object, "name"), violations.into_vec())),
        }
    }

    /// What a write in another version of a derived kind breaks in that version's schema, which Kubernetes checks first.
    fn own_version_violations(&self, object: &Value, old: Option<&Value>) -> Option<Violations> {
        let (kind, version) = (&self.served.kind, self.version());
        let is_derived = kind.spec().check.is_some() && !kind.spec().builtin;
        versions::find(kind, version).ok()?.filter(|other| is_derived && !other.lenient)?;
        let written = |object: &Value| versions::from_hub(kind, version, object.clone()).ok();
        let mut violations = Violations::default();
        self.served.shape(version).ok()?.validate(&written(object)?, old.and_then(written).as_ref(), &mut violations);
        Some(violations)
    }
}

/// An empty `uid` or `version` asks for nothing.
pub(super) fn check_preconditions(kind: &Kind, old: &Value, uid: &str, version: &str) -> ApiResult<()> {
    let stored_uid = metadata::text(old, "uid");
    let why = if !uid.is_empty() && uid != stored_uid {
        format!("Precondition failed: UID in precondition: {uid}, UID in object meta: {stored_uid}")
    } else if !matches!(version, "" | "0") && version != metadata::text(old, "resourceVersion") {
        "the object has been modified; please apply your changes to the latest version and try again".to_owned()
    } else {
        return Ok(());
    };
    Err(ApiError::conflict(kind, &metadata::key(old), why))
}

/// Undoes what a status write did outside the status. An apply has already recorded its ownership, which stays.
fn keep_all_but_status(sent: &mut Value, old: &Value) {
    let managed = sent.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()?.remove("managedFields"));
    if let (Value::Object(sent), Value::Object(old)) = (&mut *sent, old) {
        sent.retain(|field, _| field == "status" || old.contains_key(field));
        for (field, value) in old.iter().filter(|(field, _)| *field != "status") {
            if sent.get(field) != Some(value) {
                sent.insert(field.clone(), value.clone());
            }
        }
    }
    if managed.is_some() {
        metadata::set(sent, "managedFields", managed);
    }
}

/// The fields whose changes `generation` counts.
fn desired<'a>(kind: &Kind, object: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    let has_status = kind.spec().has_status;
    let fields = object.as_object().into_iter().flatten();
    fields.filter(move |(name, _)| *name != "metadata" && !(has_status && *name == "status"))
}
