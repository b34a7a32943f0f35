//! Server-side apply.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult};
use trimtab_core::resource::violation::{MAX_FIELD_BYTES, MAX_VIOLATIONS, clipped};
use trimtab_core::resource::{Violation, ViolationKind};

use super::compare::{self, Changes};
use super::entries::{self, Entry, Operation};
use super::set::FieldSet;
use super::{Writer, merge};
use crate::normalize::{Mode, normalize};
use crate::path::Path;
use crate::{Shape, Validation, bad_request};

/// Where `kubectl apply` keeps what it last applied without the server's help.
const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
const KUBECTL: &str = "kubectl";

impl Shape {
    /// The object after an apply, with its `managedFields`. It has yet to be normalized and
    /// defaulted.
    ///
    /// As in Kubernetes, an unknown field fails an apply, unless validation is off.
    pub fn apply(
        &self,
        live: Option<&Value>,
        mut desired: Value,
        writer: &Writer<'_>,
        force: bool,
        validation: Validation,
    ) -> ApiResult<Value> {
        self.check_applied(&mut desired, validation)?;
        let sets_null = !self.is_builtin() && !self.0.lenient && has_null(&desired);
        let mut entries = live
            .map(|live| self.entries_before_apply(live))
            .unwrap_or_default();
        let live = live.map_or_else(|| Cow::Owned(self.empty()), Cow::Borrowed);
        let mut own = Entry {
            fields: compare::applied(&self.0.root, &desired),
            ..Entry::new(writer, Operation::Apply)
        };
        self.keep_ownable(&mut own.fields, writer.subresource);
        let last = entries
            .iter()
            .position(|entry| entry.is_same_manager(&own))
            .map(|index| entries.remove(index));

        let mut merged = Value::clone(&live);
        entries::take(&mut merged);
        let record = (writer.name == KUBECTL && desired.pointer(LAST_APPLIED).is_none())
            .then(|| format!("{desired}\n"));
        if let Some(last) = last
            .as_ref()
            .filter(|last| (&last.fields, &last.api_version) != (&own.fields, &own.api_version))
        {
            // Merged before, so that the object is whole enough to convert, and after, so that an
            // applied `{}` stays.
            merge::merge(&self.0.root, &mut merged, desired.clone());
            self.release(&mut merged, last, entries.iter().chain([&own]));
            merge::drop_emptied_lists(&self.0.root, &merged, &mut desired);
        }
        merge::merge(&self.0.root, &mut merged, desired);

        let changes = self.changes(&live, &merged, writer.subresource);
        let mut conflicts = self.hand_over(&mut entries, &changes, &live, &merged);
        if writer.name == KUBECTL && !conflicts.is_empty() {
            self.excuse_client_side_apply(&mut conflicts, &live);
        }
        if !force && !conflicts.is_empty() {
            return Err(conflict(&conflicts).about(
                &self.0.kind,
                live["metadata"]["name"].as_str().unwrap_or_default(),
            ));
        }
        if sets_null
            && let found @ [_, ..] = &*self.null_violations(&merged, &live, writer.subresource)
        {
            let name = merged["metadata"]["name"].as_str().unwrap_or_default();
            return Err(ApiError::invalid(&self.0.kind, name, found.to_vec()));
        }
        own.time = last.and_then(|last| last.time);
        if !changes.is_empty() {
            own.touch();
        }
        // So that a return to client-side apply starts from the right state.
        if let Some((text, record)) = merged.pointer_mut(LAST_APPLIED).zip(record) {
            *text = record.into();
        }
        entries.push(own);
        entries::store(&mut merged, entries);
        Ok(merged)
    }

    fn check_applied(&self, desired: &mut Value, validation: Validation) -> ApiResult<()> {
        if self.0.flat {
            let message = format!(
                "{} has no field managers: apply in {}",
                self.0.api_version,
                self.0.kind.api_version()
            );
            return Err(ApiError::new(ApiReason::UnsupportedMediaType, message));
        }
        if !entries::take(desired).is_empty() {
            return Err(bad_request(
                "metadata.managedFields must be nil: remove it from what is applied",
            ));
        }
        let mut errors = normalize(&self.0.root, desired, Mode::Sparse);
        self.reword(desired, &mut errors.wrong);
        errors
            .wrong
            .extend(merge::check_items(&self.0.root, desired, &Path::Root).err());
        errors.unknown.retain(|_| validation != Validation::Ignore);
        let undeclared = |it: &Violation| {
            let hint = it
                .message
                .rfind("; did you mean")
                .map_or("", |at| &it.message[at..]);
            format!(".{}: field not declared in schema{hint}", it.field)
        };
        let undeclared = errors
            .unknown
            .iter()
            .map(undeclared)
            .reduce(|all, next| format!("{all}; {next}"));
        let metadata = |field| {
            clipped(
                desired["metadata"][field].as_str().unwrap_or_default(),
                MAX_FIELD_BYTES,
            )
        };
        let lead = fmt::from_fn(|f| {
            let (namespace, name, kind) =
                (metadata("namespace"), metadata("name"), self.0.kind.name());
            let version = &self.0.api_version;
            write!(
                f,
                "failed to create typed patch object ({namespace}/{name}; {version}, Kind={kind})"
            )
        });
        self.judge(desired, errors, lead, undeclared)
    }

    /// What was set while nobody kept track gets a manager, so that an apply does not overwrite it
    /// unawares.
    fn entries_before_apply(&self, live: &Value) -> Vec<Entry> {
        let mut entries = entries::parse(entries::json(live)).unwrap_or_default();
        if entries.is_empty() {
            let writer = Writer {
                name: "before-first-apply",
                api_version: &self.0.api_version,
                subresource: None,
            };
            let mut entry = Entry {
                fields: self.changes(&self.empty(), live, None).set,
                ..Entry::new(&writer, Operation::Update)
            };
            entry.touch();
            entries.push(entry);
        }
        entries
    }

    /// Removes what the last apply set and nobody owns now.
    fn release<'a>(
        &self,
        merged: &mut Value,
        last: &Entry,
        owners: impl Iterator<Item = &'a Entry> + Clone,
    ) {
        let Some(shape) = self.sibling(&last.api_version) else {
            return;
        };
        let owned_in = |api_version: &str| {
            let mut owned = FieldSet::default();
            owners
                .clone()
                .filter(|entry| entry.api_version == api_version)
                .for_each(|entry| owned.add(&entry.fields));
            // The name is there whoever owns the rest of the metadata.
            owned.children.entry("f:metadata".to_owned()).or_default();
            owned
        };
        let mut versions: Vec<_> = owners
            .clone()
            .filter_map(|entry| self.sibling(&entry.api_version))
            .collect();
        if versions
            .iter()
            .chain([&shape])
            .all(|other| other.0.api_version == self.0.api_version)
        {
            return merge::prune(
                &self.0.root,
                merged,
                &last.fields,
                Some(&owned_in(&self.0.api_version)),
            );
        }
        // A field has other names in other versions, so each version in turn keeps what its
        // managers own.
        let mut seen = BTreeSet::from([last.api_version.clone()]);
        versions.retain(|other| seen.insert(other.0.api_version.clone()));
        let prune_in = |shape: &Self, released: &FieldSet| {
            let mut object = self.convert(merged, shape)?;
            merge::prune(
                &shape.0.root,
                &mut object,
                released,
                Some(&owned_in(&shape.0.api_version)),
            );
            Some(object)
        };
        let mut pruned = prune_in(shape, &last.fields).map(|object| (shape, object));
        for next in versions {
            pruned = pruned.and_then(|(shape, object)| {
                let (all, rest) = (self.convert(merged, next)?, shape.convert(&object, next)?);
                Some((
                    next,
                    prune_in(
                        next,
                        &Changes::between(&next.0.root, Some(&all), Some(&rest)).removed,
                    )?,
                ))
            });
        }
        if let Some(object) = pruned.and_then(|(shape, object)| shape.convert(&object, self)) {
            *merged = object;
        }
    }

    /// What kubectl applied client-side, and nobody changed since, it may take over server-side.
    fn excuse_client_side_apply(&self, conflicts: &mut Vec<Entry>, live: &Value) {
        let last = live
            .pointer(LAST_APPLIED)
            .and_then(|text| trimtab_core::resource::json::parse(text.as_str()?.as_bytes()).ok());
        let Some(mut last) = last.filter(|last| last["apiVersion"] == self.0.api_version) else {
            return;
        };
        normalize(&self.0.root, &mut last, Mode::Sparse);
        let changes = Changes::between(&self.0.root, Some(&last), Some(live));
        let mut untouched = compare::applied(&self.0.root, &last);
        untouched.remove(&changes.set);
        untouched.remove(&changes.removed);
        conflicts
            .iter_mut()
            .for_each(|entry| entry.fields.remove(&untouched));
        conflicts.retain(|entry| !entry.fields.is_empty());
    }
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        other => other.is_null(),
    }
}

fn conflict(conflicts: &[Entry]) -> ApiError {
    let mut causes = Vec::new();
    let mut parts = Vec::new();
    for entry in conflicts {
        let paths = entry.fields.paths(MAX_VIOLATIONS - causes.len());
        if paths.is_empty() {
            break;
        }
        let manager = clipped(entry.describe(), MAX_FIELD_BYTES);
        parts.push(format!(
            "conflicts with {manager}:\n- {}",
            paths.join("\n- ")
        ));
        let cause = |path| {
            Violation::new(
                ViolationKind::ManagerConflict,
                path,
                format!("conflict with {manager}"),
            )
        };
        causes.extend(paths.into_iter().map(cause));
    }
    let count: usize = conflicts.iter().map(|entry| entry.fields.count()).sum();
    parts.extend((count > causes.len()).then(|| format!("and {} more", count - causes.len())));
    let message = match causes.as_slice() {
        [only] => format!(
            "Apply failed with 1 conflict: {}: {}",
            only.message, only.field
        ),
        _ => format!("Apply failed with {count} conflicts: {}", parts.join("\n")),
    };
    ApiError::new(ApiReason::Conflict, message).with_violations(causes)
}
