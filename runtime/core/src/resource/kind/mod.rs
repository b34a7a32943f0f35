//! All that is known of a kind apart from its Rust type.

pub mod defined;
mod errors;
mod external;
mod hooks;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::hooks::{Hooks, Room, Transaction};
use super::{Key, Violation};

/// A kind of object: its names, scope, versions and rules. It is cheap to clone.
///
/// Two values are equal if they have the same group and plural, whatever their versions.
#[derive(Clone)]
pub struct Kind(Arc<KindSpec>);

/// Gives a structural OpenAPI v3 schema, or says why there is none.
pub type SchemaFn = Arc<dyn Fn() -> Result<Value, String> + Send + Sync>;
/// Converts a whole object, `apiVersion` and `kind` included.
pub type ConvertFn = Arc<dyn Fn(Value) -> Result<Value, Violation> + Send + Sync>;
/// Says whether an object decodes as its Rust type.
pub type CheckFn = fn(&Value) -> Result<(), Violation>;

/// What a derive, a CustomResourceDefinition or discovery says of a kind.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct KindSpec {
    /// Empty for the core group.
    pub group: String,
    /// The hub's version: the one that the Rust type, hooks and documents have.
    pub version: String,
    /// Filled in by `Kind::from_spec`.
    pub api_version: String,
    pub name: String,
    pub plural: String,
    /// Filled in by `Kind::from_spec`.
    pub qualified_plural: String,
    /// If it is not the name in lower case.
    pub singular: Option<String>,
    pub short_names: Vec<String>,
    pub categories: Vec<String>,
    pub description: String,
    pub namespaced: bool,
    /// Whether it has the status subresource.
    pub has_status: bool,
    pub scale: Option<ScaleSpec>,
    /// Whether Kubernetes itself has it, so that it needs no CustomResourceDefinition and the table
    /// of v1 fields describes it.
    pub builtin: bool,
    /// Written only as the companion of another kind's object.
    pub read_only: bool,
    /// The version in which objects are stored, if not the hub's.
    pub storage_version: Option<String>,
    /// Its folder under `/registry/`, if not the qualified plural.
    pub storage_folder: Option<String>,
    /// The hub's schema; `None` keeps every field.
    pub schema: Option<SchemaFn>,
    /// Run on what users write, so that nothing is stored that the type cannot read.
    pub check: Option<CheckFn>,
    pub columns: Vec<Column>,
    /// The dotted JSON paths, besides name and namespace, that field selectors may use.
    pub selectable: Vec<String>,
    /// The versions other than the hub's.
    pub versions: Vec<VersionSpec>,
    /// The `apiVersion`s that are known only so that stored objects can be read.
    pub unserved: Vec<String>,
    /// Defaults, validation and behaviour, run in this order.
    pub hooks: Vec<Arc<dyn Hooks>>,
    /// Present if a stored CustomResourceDefinition describes it.
    pub definition: Option<DefinitionSpec>,
    pub crd: CrdSpec,
}

/// Gives the schema of a type, still with the Rust names of its parts.
pub type AnnotatedFn = fn() -> Result<Value, String>;

/// What a derive says only for the sake of the kind's CustomResourceDefinition.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct CrdSpec {
    /// Another project installs it.
    pub is_external: bool,
    pub like_controller_gen: bool,
    pub is_unserved: bool,
    /// The warning of a deprecated version, or `""` for the usual one.
    pub deprecation: Option<&'static str>,
    /// A JSON merge patch for it.
    pub patch: Option<&'static str>,
    /// The versions that are kinds of their own, and that a conversion only renames.
    pub unconverted: Vec<Kind>,
    /// By `apiVersion`, or by `""` for the hub.
    pub annotated: Vec<(String, AnnotatedFn)>,
}

/// What only a CustomResourceDefinition says of a kind.
#[derive(Clone, Default)]
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct DefinitionSpec {
    pub list_kind: String,
    /// The warning for requests in this version.
    pub deprecation: Option<String>,
    /// `spec.conversion.webhook`. With one, the kind's own conversions only rename the version.
    pub webhook: Option<Arc<Value>>,
    /// If there are several versions, the kind once for each, with that version as its hub. Each has
    /// its own rules, columns and subresources.
    pub variants: Vec<Kind>,
    /// Whether this is one of those.
    pub is_variant: bool,
}

/// A version other than the hub's.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "only expansions name it")]
pub struct VersionSpec {
    /// Group and version. The group may differ from the hub's.
    pub api_version: String,
    /// Its `kind`; the first is written and all are read.
    pub kind_names: Vec<String>,
    /// The fields of `metadata` sit at the top level. Such a version is not in discovery and cannot
    /// be stored.
    pub flat: bool,
    /// An unknown field is a warning and not an error.
    pub lenient: bool,
    pub schema: SchemaFn,
    pub to_hub: ConvertFn,
    pub from_hub: ConvertFn,
}

/// Where the scale subresource finds its values, as dotted JSON paths.
#[derive(Clone, Debug)]
pub struct ScaleSpec {
    pub spec_replicas: String,
    pub status_replicas: String,
    /// Leads to a string, a map of labels or a label selector.
    pub selector: Option<String>,
}

/// A column of a table, besides Name and Age.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// `string`, `integer`, `number`, `boolean` or `date`.
    pub data_type: String,
    /// Shown only in wide output.
    pub wide: bool,
    /// A JSONPath such as `.status.ready`; `None` for a computed column, which a
    /// CustomResourceDefinition cannot have.
    pub json_path: Option<String>,
    /// Computes the cell from the hub's JSON; `None` follows `json_path`.
    pub compute: Option<fn(&Value) -> Value>,
    /// These two are only for a CustomResourceDefinition, and may be empty.
    pub description: &'static str,
    pub format: &'static str,
}

impl Kind {
    #[doc(hidden)]
    pub fn from_spec(mut spec: KindSpec) -> Self {
        (spec.api_version, spec.qualified_plural) = match spec.group.as_str() {
            "" => (spec.version.clone(), spec.plural.clone()),
            group => (
                format!("{group}/{}", spec.version),
                format!("{}.{group}", spec.plural),
            ),
        };
        Self(Arc::new(spec))
    }

    #[doc(hidden)]
    pub fn spec(&self) -> &KindSpec {
        &self.0
    }

    /// The API group, or `""` for the core group.
    pub fn group(&self) -> &str {
        &self.0.group
    }

    /// The version of the Rust type, such as `v1`.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// Group and version, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// The name, such as `Deployment`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The plural in URLs, such as `deployments`.
    pub fn plural(&self) -> &str {
        &self.0.plural
    }

    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.0.namespaced
    }

    /// Whether Kubernetes has it only through a CustomResourceDefinition.
    #[doc(hidden)]
    pub fn needs_definition(&self) -> bool {
        !self.0.builtin && !self.0.read_only && !self.0.crd.is_external && !self.0.group.is_empty()
    }

    #[doc(hidden)]
    pub fn singular(&self) -> String {
        self.0
            .singular
            .clone()
            .unwrap_or_else(|| self.0.name.to_lowercase())
    }

    /// A key as a client means it: in `default` if it lacks a namespace, and without one if the
    /// kind has none.
    #[doc(hidden)]
    pub fn scoped(&self, key: &Key) -> Key {
        match (self.is_namespaced(), key.namespace()) {
            (true, "") => Key::new("default", key.name()),
            (true, _) | (false, "") => key.clone(),
            (false, _) => Key::cluster(key.name()),
        }
    }

    /// Whether one of its versions takes Rust code to convert.
    #[doc(hidden)]
    pub fn converts(&self) -> bool {
        self.0.versions.len() > self.0.crd.unconverted.len()
    }

    /// The kind with this version as its hub, if its definition gives each version its own rules.
    #[doc(hidden)]
    pub fn variant(&self, api_version: &str) -> Option<&Self> {
        self.0
            .definition
            .as_ref()?
            .variants
            .iter()
            .find(|variant| variant.api_version() == api_version)
    }

    /// Gives the rule that the name of one of its objects breaks.
    #[doc(hidden)]
    pub fn check_name(&self, name: &str) -> Result<(), &'static str> {
        let is_any_segment = self.0.builtin
            && matches!(
                (self.group(), self.name()),
                (
                    "rbac.authorization.k8s.io" | "apiregistration.k8s.io" | "certificates.k8s.io",
                    _
                ) | ("networking.k8s.io", "IPAddress")
                    | ("policy", "PodDisruptionBudget")
            );
        match name {
            _ if !is_any_segment => super::names::check_dns_subdomain(name),
            "." | ".." => Err("may not be '.' or '..'"),
            _ if name.contains(['/', '%']) => Err("may not contain '/' or '%'"),
            // The name is a part of a key in the store.
            _ if name.len() > 512 => Err("may not be more than 512 bytes"),
            _ => Ok(()),
        }
    }

    /// What identifies it, such as `deployments.apps`.
    #[doc(hidden)]
    pub fn id(&self) -> &str {
        &self.0.qualified_plural
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Kind {}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
