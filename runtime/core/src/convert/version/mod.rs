//! A version other than the hub's, and how it joins its kind.

pub(super) mod object;

use std::marker::PhantomData;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::object::{from_hub, metadata, to_hub, to_json};
use super::Convert;
use crate::resource::kind::{KindSpec, VersionSpec};
use crate::resource::meta::ANNOTATIONS_LIMIT;
use crate::resource::typed::decode;
use crate::resource::{Hooks, Kind, Resource, Violation, ViolationKind, Violations, schema};

/// The root of a version other than the hub's. `derive(Convert)` implements it, given `#[convert(version = "..")]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the root of a version",
    note = "derive `Convert` for it, with `#[convert(hub = .., version = \"..\")]`"
)]
pub trait Version:
    Convert<Self::Hub> + Serialize + DeserializeOwned + JsonSchema + 'static
{
    /// The type that controllers see.
    type Hub: Resource;

    #[doc(hidden)]
    const FACTS: VersionFacts;

    /// The JSON that a client of this version reads, with the annotation for what it cannot hold.
    fn encode(hub: &Self::Hub) -> Result<Value, Violation> {
        from_hub::<Self>(to_json(hub)?)
    }

    /// The object that a client of this version wrote, with what its annotation kept.
    fn decode(json: Value) -> Result<Self::Hub, Violation> {
        decode(&to_hub::<Self>(json)?)
    }
}

#[derive(Debug)]
pub struct VersionFacts {
    pub group: Option<&'static str>,
    pub version: &'static str,
    pub kinds: &'static [&'static str],
    pub flat: bool,
    pub lenient: bool,
}

impl VersionFacts {
    pub(super) fn api_version(&self, hub: &KindSpec) -> String {
        match self.group.unwrap_or(&hub.group) {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }
}

impl Kind {
    /// This kind with one more version, for a hub of another crate. Register it in place of the kind itself.
    ///
    /// # Panics
    /// If `V` is a version of another kind.
    #[must_use]
    pub fn with_version<V: Version>(&self) -> Self {
        assert_eq!(
            *self,
            V::Hub::kind(),
            "a version can be added only to the kind of its hub"
        );
        let mut spec = self.spec().clone();
        add_version::<V>(&mut spec);
        Self::from_spec(spec)
    }
}

pub(crate) fn add_version<V: Version>(kind: &mut KindSpec) {
    let VersionFacts {
        kinds,
        flat,
        lenient,
        ..
    } = V::FACTS;
    let api_version = V::FACTS.api_version(kind);
    let name = format!("{} {api_version}", kind.name);
    if !lenient {
        kind.hooks
            .push(Arc::new(Readable::<V>(api_version.clone(), PhantomData)));
    }
    kind.crd
        .annotated
        .push((api_version.clone(), schema::annotated::<V>));
    kind.versions.push(VersionSpec {
        api_version,
        kind_names: if kinds.is_empty() {
            vec![kind.name.clone()]
        } else {
            kinds.iter().map(|&name| name.into()).collect()
        },
        flat,
        lenient,
        schema: Arc::new(move || {
            schema::of_object::<V>().map_err(|problem| format!("{name}: {problem}"))
        }),
        to_hub: Arc::new(to_hub::<V>),
        from_hub: Arc::new(from_hub::<V>),
    });
}

/// Refuses a write that a client of this version could not read afterwards.
struct Readable<V>(String, PhantomData<fn() -> V>);

impl<V: Version> Hooks for Readable<V> {
    fn name(&self) -> &str {
        &self.0
    }

    fn validate(&self, object: &Value, _: Option<&Value>, violations: &mut Violations) {
        let version = &self.0;
        match from_hub::<V>(object.clone()) {
            Ok(mut old) => {
                let annotations = metadata(&mut old, V::FACTS.flat)
                    .and_then(|all| all.get("annotations")?.as_object());
                let sizes = annotations
                    .into_iter()
                    .flatten()
                    .map(|(key, text)| key.len() + text.as_str().map_or(0, str::len));
                let size: usize = sizes.sum();
                if size > ANNOTATIONS_LIMIT {
                    let message = format!(
                        "with what {version} cannot hold, they take {size} of at most {ANNOTATIONS_LIMIT} bytes: \
                         shorten them, or the fields that {version} lacks"
                    );
                    violations.push(Violation::new(
                        ViolationKind::TooLong,
                        "metadata.annotations",
                        message,
                    ));
                }
            }
            // The kind's own check reports an object that does not decode.
            Err(_) if decode::<V::Hub>(object).is_err() => {}
            Err(mut violation) => {
                violation.message = format!("cannot be read as {version}: {}", violation.message);
                violations.push(violation);
            }
        }
    }
}
