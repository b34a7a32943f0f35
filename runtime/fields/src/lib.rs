//! What the fields of a kind are, and all that follows from it: pruning, validation, patches, apply
//! and OpenAPI.
//!
//! Everything here is synchronous and works on JSON values.

#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only the other parts of trimtab use these items"
)]

mod budget;
mod cel;
mod contains;
mod definition;
mod field_path;
mod formats;
mod managed;
mod merge;
mod node;
mod normalize;
mod nulls;
pub mod openapi;
mod path;
mod pattern;
pub mod protobuf;
mod ratchet;
mod rules;
mod schema;
mod strategic;
#[cfg(test)]
mod tests;
mod validate;
mod wording;

use std::fmt::Display;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Patch, versions};
use trimtab_core::resource::api_error::bad_request;
use trimtab_core::resource::{Kind, Violation};

pub use self::cel::{Activation, Cost, Expression, check_admission_expression};
pub use self::definition::{check_definition, default_definition, rank_of_version};
pub use self::managed::{Writer, keep_times_if_unchanged};
pub use self::merge::{json_patch, merge_diff, merge_patch};
use self::node::{Form, Node, table};
pub use self::normalize::nests_beyond;
use self::normalize::{FieldErrors, Mode};
use self::rules::Rules;

/// What becomes of a field that the kind does not have. It is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Validation {
    Ignore,
    #[default]
    Warn,
    Strict,
}

impl FromStr for Validation {
    type Err = ApiError;

    fn from_str(text: &str) -> ApiResult<Self> {
        match text {
            "Ignore" => Ok(Self::Ignore),
            "Warn" | "" => Ok(Self::Warn),
            "Strict" => Ok(Self::Strict),
            _ => Err(bad_request(format!(
                "fieldValidation must be Ignore, Warn or Strict, not {text:?}"
            ))),
        }
    }
}

/// The fields of one version of a kind. It is cheap to clone, but not to build.
#[derive(Clone)]
pub struct Shape(Arc<Inner>);

struct Inner {
    kind: Kind,
    api_version: String,
    flat: bool,
    /// A null is an absent field.
    lenient: bool,
    root: Node,
    rules: Option<Rules>,
    cel: Option<cel::Cel>,
    /// The shapes of the kind's versions, the hub first, for the managers that wrote in another
    /// one.
    siblings: Box<[OnceLock<Option<Shape>>]>,
}

/// Where the fields of a version are described.
enum Source {
    Table(&'static table::V1Type),
    Schema(Value),
}

impl Source {
    fn of(kind: &Kind, api_version: &str) -> ApiResult<Self> {
        if let Some(v1) = kind
            .spec()
            .builtin
            .then(|| table::kind(api_version, kind.name()))
            .flatten()
        {
            return Ok(Self::Table(v1));
        }
        match versions::find(kind, api_version)?
            .map(|version| &version.schema)
            .or(kind.spec().schema.as_ref())
        {
            Some(schema) => schema()
                .map(Self::Schema)
                .map_err(|why| bad_schema(kind, &why)),
            None => Ok(Self::Schema(
                serde_json::json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
            )),
        }
    }
}

impl Shape {
    pub fn of(kind: &Kind) -> ApiResult<Self> {
        Self::of_version(kind, kind.api_version())
    }

    pub fn of_version(kind: &Kind, api_version: &str) -> ApiResult<Self> {
        let (flat, lenient) =
            versions::find(kind, api_version)?.map_or((false, false), |it| (it.flat, it.lenient));
        let refused = |why: String| bad_schema(kind, &why);
        let (root, schema) = match Source::of(kind, api_version)? {
            Source::Table(v1) => (Form::V1(v1).into(), None),
            Source::Schema(schema) => (schema::root(&schema, flat).map_err(refused)?, Some(schema)),
        };
        Ok(Self(Arc::new(Inner {
            kind: kind.clone(),
            api_version: api_version.to_owned(),
            flat,
            lenient,
            root,
            rules: schema
                .as_ref()
                .map(Rules::new)
                .transpose()
                .map_err(refused)?,
            cel: schema
                .as_ref()
                .map(cel::Cel::new)
                .transpose()
                .map_err(refused)?
                .flatten(),
            siblings: (0..=kind.spec().versions.len())
                .map(|_| OnceLock::new())
                .collect(),
        })))
    }

    /// Checks types, removes unknown fields and nulls, fills in the schema's defaults and makes
    /// values canonical.
    pub fn normalize(&self, object: &mut Value) -> FieldErrors {
        normalize::normalize(&self.0.root, object, Mode::Whole)
    }

    /// Removes unknown fields, and fills in nothing.
    pub fn prune(&self, object: &mut Value) {
        normalize::normalize(&self.0.root, object, Mode::Sparse);
    }

    /// Normalizes a body, and refuses it as Kubernetes would.
    pub fn admit(
        &self,
        object: &mut Value,
        validation: Validation,
        warnings: &mut Vec<String>,
    ) -> ApiResult<()> {
        let mut errors = self.normalize(object);
        // Kubernetes finds these when it validates: with the other faults, and only if they are new.
        if self.reword(object, &mut errors.wrong) && self.is_defined() {
            errors.wrong.clear();
        }
        let FieldErrors { unknown, wrong } = errors;
        let unknown = match validation {
            Validation::Strict => unknown,
            Validation::Ignore => Vec::new(),
            Validation::Warn => {
                warnings.extend(unknown.into_iter().map(|violation| violation.message));
                Vec::new()
            }
        };
        let messages: Vec<_> = unknown.iter().map(|it| it.message.as_str()).collect();
        let strict = (!unknown.is_empty())
            .then(|| format!("strict decoding error: {}", messages.join(", ")));
        let (kind, version) = (
            self.0.kind.name(),
            self.0.api_version.rsplit('/').next().unwrap_or_default(),
        );
        let lead = format_args!("{kind} in version {version:?} cannot be handled as a {kind}");
        self.judge(object, FieldErrors { unknown, wrong }, lead, strict)
    }

    /// Refuses a body with these errors. `of_unknown` is what the message says of the unknown fields.
    fn judge(
        &self,
        object: &Value,
        errors: FieldErrors,
        lead: impl Display,
        of_unknown: Option<String>,
    ) -> ApiResult<()> {
        let FieldErrors { unknown, wrong } = errors;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        // Kubernetes decodes built-in kinds and all metadata into Go types, but validates the rest.
        let is_undecodable =
            |violation: &Violation| self.is_builtin() || violation.field.starts_with("metadata");
        if unknown.is_empty() && !wrong.iter().any(is_undecodable) {
            return if wrong.is_empty() {
                Ok(())
            } else {
                Err(ApiError::invalid(&self.0.kind, name, wrong))
            };
        }
        let faults = wrong
            .iter()
            .map(|violation| format!("{} {}", violation.field, violation.message));
        let faults: Vec<_> = faults.chain(of_unknown).collect();
        Err(bad_request(format!("{lead}: {}", faults.join("; ")))
            .about(&self.0.kind, name)
            .with_violations([wrong, unknown].concat()))
    }

    /// Carries out any patch but an apply.
    pub fn patch(&self, live: Value, patch: &Patch) -> ApiResult<Value> {
        match (patch, live) {
            (Patch::Json(operations), live) => merge::json_patch(live, operations),
            (Patch::Merge(patch @ Value::Object(_)), mut live) => {
                merge_patch(&mut live, &merge::without_nulls_in_lists(patch, false));
                Ok(live)
            }
            (Patch::Strategic(_), _) if !self.is_builtin() => Err(ApiError::new(
                ApiReason::UnsupportedMediaType,
                format!(
                    "{} takes no strategic merge patch: send a merge, JSON or apply patch",
                    self.0.kind
                ),
            )),
            (Patch::Strategic(Value::Object(patch)), Value::Object(live)) => {
                strategic::merge_object(&self.0.root, live, patch)
                    .map(Value::Object)
                    .map_err(|why| {
                        bad_request(format!("the strategic merge patch is malformed: {why}"))
                    })
            }
            (Patch::Apply { .. }, _) => Err(ApiError::new(
                ApiReason::UnsupportedMediaType,
                "an apply is not served here",
            )),
            _ => Err(bad_request("a merge patch must be a JSON object")),
        }
    }

    fn is_builtin(&self) -> bool {
        matches!(self.0.root.form, Form::V1(_))
    }

    /// Whether a definition gave the kind, so that no Rust type has to read its objects.
    fn is_defined(&self) -> bool {
        !self.is_builtin() && self.0.kind.spec().check.is_none()
    }

    /// The shape of another version, if it is served and can have managers.
    fn sibling(&self, api_version: &str) -> Option<&Self> {
        if api_version == self.0.api_version {
            return Some(self);
        }
        let kind = &self.0.kind;
        let others = kind
            .spec()
            .versions
            .iter()
            .map(|version| version.api_version.as_str());
        let index = std::iter::once(kind.api_version())
            .chain(others)
            .position(|name| name == api_version)?;
        let shape = self
            .0
            .siblings
            .get(index)?
            .get_or_init(|| Self::of_version(kind, api_version).ok());
        shape.as_ref().filter(|shape| !shape.0.flat)
    }

    /// An object of this version as another version shows it.
    fn convert(&self, object: &Value, to: &Self) -> Option<Value> {
        let mut object = object.clone();
        self.normalize(&mut object);
        let hub = versions::to_hub(&self.0.kind, &self.0.api_version, object).ok()?;
        versions::from_hub(&self.0.kind, &to.0.api_version, hub).ok()
    }
}

/// Whether Kubernetes itself has a kind.
pub fn is_builtin(api_version: &str, name: &str) -> bool {
    table::kind(api_version, name).is_some()
}

fn bad_schema(kind: &Kind, why: &str) -> ApiError {
    ApiError::new(
        ApiReason::Internal,
        format!("the schema of {kind} cannot be used: {why}"),
    )
}
