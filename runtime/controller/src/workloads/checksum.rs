//! A checksum of the Secrets and ConfigMaps that a pod template names.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use trimtab_core::resource::sealed::Sealed;
use trimtab_core::resource::{Key, Kind, Resource};
use trimtab_core::{Error, Result};

use crate::{Cache, Owned};

/// The fields of a pod's spec that name an object, and its kind's id.
const REFERENCES: [(&str, &str); 6] = [
    ("configMap", "configmaps"),
    ("configMapKeyRef", "configmaps"),
    ("configMapRef", "configmaps"),
    ("secret", "secrets"),
    ("secretKeyRef", "secrets"),
    ("secretRef", "secrets"),
];

/// A [`Cache`] or [`Owned`] of Secrets or ConfigMaps, for [`checksum`].
pub trait ConfigSource: Sealed + Sync {
    #[doc(hidden)]
    fn source_kind(&self) -> Kind;
    #[doc(hidden)]
    fn read(&self, key: &Key) -> serde_json::Result<Value>;
}

impl<K> Sealed for Cache<K> {}
impl<K> Sealed for Owned<K> {}

impl<K: Resource> ConfigSource for Cache<K> {
    fn source_kind(&self) -> Kind {
        K::kind()
    }

    fn read(&self, key: &Key) -> serde_json::Result<Value> {
        if K::METADATA_ONLY {
            return Err(serde::ser::Error::custom(
                "a checksum needs whole objects, not `Metadata`",
            ));
        }
        serde_json::to_value(self.get(key))
    }
}

impl<K: Resource> ConfigSource for Owned<K> {
    fn source_kind(&self) -> Kind {
        K::kind()
    }

    fn read(&self, key: &Key) -> serde_json::Result<Value> {
        (**self).read(key)
    }
}

/// A checksum of the data of the Secrets and ConfigMaps that a pod template names in its `env`, `envFrom` and
/// `volumes`. As an annotation of that template, it rolls the pods when the data changes.
///
/// It reads them from `sources`, so a change wakes the key. One that is absent counts as empty. It is an error if the
/// template names a kind that no source holds. The result is the same in every build and every release.
pub fn checksum(
    template: &impl Serialize,
    namespace: &str,
    sources: &[&dyn ConfigSource],
) -> Result<String> {
    let (template, mut named) = (serde_json::to_value(template)?, BTreeSet::new());
    find_references(&template, &mut named);
    let mut sum = Sha256::new();
    let mut add = |text: &str| {
        sum.update((text.len() as u64).to_be_bytes());
        sum.update(text);
    };
    for (kind, name) in named {
        let mut of_kind = sources
            .iter()
            .filter(|source| source.source_kind().id() == kind)
            .peekable();
        if of_kind.peek().is_none() {
            return Err(Error::fatal(format!(
                "the template names {kind} {name:?}; give `checksum` a cache of {kind}"
            )));
        }
        let found = of_kind
            .map(|source| source.read(&Key::new(namespace, name)))
            .find(|read| !matches!(read, Ok(Value::Null)));
        let object = found.transpose()?.unwrap_or_default();
        for field in ["data", "binaryData"] {
            let entries = object[field].as_object().into_iter().flatten();
            for (key, value) in BTreeSet::from_iter(
                entries.map(|(key, value)| (key, value.as_str().unwrap_or_default())),
            ) {
                [kind, name, field, key, value]
                    .into_iter()
                    .for_each(&mut add);
            }
        }
    }
    Ok(sum
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

fn find_references<'a>(value: &'a Value, named: &mut BTreeSet<(&'static str, &'a str)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_references(item, named)),
        Value::Object(fields) => {
            for (field, kind) in REFERENCES {
                let name = value[field]["name"]
                    .as_str()
                    .or(value[field]["secretName"].as_str());
                named.extend(name.map(|name| (kind, name)));
            }
            fields
                .values()
                .for_each(|field| find_references(field, named));
        }
        _ => {}
    }
}
