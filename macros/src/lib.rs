//! The macros of trimtab. Use them through that crate, whose manual has a reference of all
//! attributes.
//!
//! Each derive has the same stages: `attributes` parses, `model` gathers, `check` finds mistakes,
//! `expand` writes thin calls into the runtime, and `fallback` stands in when the input has no
//! usable shape.

mod controller;
mod convert;
mod data;
mod field_path;
mod field_selector;
mod input;
mod names;
mod resource;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a struct with a `metadata` field a kind of object.
///
/// It implements `Object`, `Resource`, `Serialize`, `Deserialize`, `JsonSchema` and, given a `status` field,
/// `HasStatus`. `#[resource(group = "example.com", version = "v1")]` is the least that it needs.
///
/// ```
/// use trimtab::prelude::*;
///
/// #[derive(Resource, Clone)]
/// #[resource(group = "example.com", version = "v1", column(name = "Text", path = text))]
/// struct Note {
///     metadata: ObjectMeta,
///     text: String,
/// }
///
/// assert_eq!((Note::kind().api_version(), Note::kind().plural()), ("example.com/v1", "notes"));
/// ```
#[proc_macro_derive(Resource, attributes(resource, field, serde, schemars))]
pub fn derive_resource(input: TokenStream) -> TokenStream {
    resource::derive(&parse_macro_input!(input)).into()
}

/// Converts a struct or an enum to and from its counterpart in a kind's hub, named by `#[convert(hub = ..)]`.
///
/// Fields match by name unless `path` says otherwise. One that is neither matched nor named as lacking is a compile
/// error. With `version = ".."`, the type is the root of a version and implements `Version`.
///
/// ```
/// use trimtab::convert::FromHub;
/// use trimtab::prelude::*;
///
/// #[data]
/// struct Scale {
///     min: u32,
///     max: Option<u32>,
/// }
///
/// #[data]
/// #[derive(Convert)]
/// #[convert(hub = Scale, lacks(max))]
/// struct OldScale {
///     #[convert(path = min)]
///     replicas: u32,
/// }
///
/// assert_eq!(OldScale::down(&Scale { min: 2, max: Some(5) })?.replicas, 2);
/// # Ok::<(), Error>(())
/// ```
#[proc_macro_derive(Convert, attributes(convert))]
pub fn derive_convert(input: TokenStream) -> TokenStream {
    convert::derive(&parse_macro_input!(input)).into()
}

/// Makes a struct a controller of the kind named by `#[controller(resource = ..)]`. Implement `Handle` for it too.
///
/// The type of each field says what the controller may read and write, and so gives its watches and RBAC rules.
///
/// ```
/// # use trimtab::{kinds::{Lease, Namespace}, prelude::*};
/// #[derive(Controller)]
/// #[controller(resource = Namespace, retry(limit = 5))]
/// struct Greeter {
///     leases: Cache<Lease>,
///     events: Recorder,
/// }
///
/// impl Handle for Greeter {
///     async fn handle(&self, namespace: &Namespace) -> Result<Outcome> {
///         let count = self.leases.in_namespace(namespace.name()).len();
///         self.events.normal(namespace, "Counted", format!("{count} leases"));
///         Ok(Outcome::done())
///     }
/// }
/// ```
#[proc_macro_derive(Controller, attributes(controller))]
pub fn derive_controller(input: TokenStream) -> TokenStream {
    controller::derive(&parse_macro_input!(input)).into()
}

/// Makes a struct or an enum fit to be part of a resource.
///
/// It derives `Clone`, `Debug`, `PartialEq`, `Default`, `Serialize`, `Deserialize` and `JsonSchema`, and spells
/// fields in camelCase. Options, collections and booleans may be absent. With `#[data(default)]`, any field may.
/// `#[field(..)]` gives a field a default, limits, rules or merge keys.
///
/// ```
/// # use trimtab::prelude::*;
/// #[data]
/// struct Scale {
///     #[field(default = 1, min = 0)]
///     min_replicas: i32,
///     zones: Vec<String>,
/// }
///
/// assert_eq!(json!(Scale::default())["minReplicas"], 1);
/// ```
#[proc_macro_attribute]
pub fn data(arguments: TokenStream, item: TokenStream) -> TokenStream {
    data::rewrite(arguments.into(), parse_macro_input!(item)).into()
}

/// Builds a `FieldSelector` whose fields and values the compiler checks.
///
/// In `field_selector!(Pod, spec.node_name == name, status.phase != Phase::Failed)`, each field is one that the
/// kind names as `selectable`, `metadata.name` or `metadata.namespace`.
///
/// ```
/// # use trimtab::{kinds::Event, prelude::*};
/// assert_eq!(field_selector!(Event, reason != "Scheduled").to_string(), "reason!=Scheduled");
/// ```
#[proc_macro]
pub fn field_selector(input: TokenStream) -> TokenStream {
    field_selector::expand(&parse_macro_input!(input)).into()
}
