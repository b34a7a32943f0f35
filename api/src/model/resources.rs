//! Amounts of CPU, memory and other resources.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trimtab::resource::Quantity;

use super::declare::parts;

parts! {
    /// What a container or a pod needs and may use.
    pub struct ResourceRequirements as "core.ResourceRequirements" {
        /// The most that it may use.
        limits: ResourceList,
        /// What a node must have free. In a stored pod, a limit without a request is also the request.
        requests: ResourceList,
    }
}

/// Amounts by resource name, in name order. It is a tenth of the size of a map.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ResourceList(Vec<(Cow<'static, str>, Quantity)>);

impl ResourceList {
    /// The amount of a resource, if it is listed.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        self.iter()
            .find(|entry| entry.0 == name)
            .map(|entry| entry.1)
    }

    /// Sets the amount of a resource.
    pub fn insert(&mut self, name: &str, amount: Quantity) {
        match self.0.binary_search_by(|entry| (*entry.0).cmp(name)) {
            Ok(index) => self.0[index].1 = amount,
            Err(index) => {
                let common = ["cpu", "memory"].into_iter().find(|common| *common == name);
                self.0.insert(
                    index,
                    (
                        common.map_or_else(|| name.to_owned().into(), Cow::Borrowed),
                        amount,
                    ),
                );
            }
        }
    }

    /// Takes a resource off the list.
    pub fn remove(&mut self, name: &str) -> Option<Quantity> {
        let index = self.0.iter().position(|entry| entry.0 == name)?;
        Some(self.0.remove(index).1)
    }

    /// Each name and amount.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (&**name, *amount))
    }

    /// Whether nothing is listed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<(S, Quantity)> for ResourceList {
    fn from_iter<I: IntoIterator<Item = (S, Quantity)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut list = Self(Vec::with_capacity(entries.size_hint().0));
        entries.for_each(|(name, amount)| list.insert(name.as_ref(), amount));
        list
    }
}

impl<const N: usize> From<[(&str, Quantity); N]> for ResourceList {
    fn from(entries: [(&str, Quantity); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl fmt::Debug for ResourceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for ResourceList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(BTreeMap::<String, Quantity>::deserialize(deserializer)?
            .into_iter()
            .collect())
    }
}

impl JsonSchema for ResourceList {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "ResourceList".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, Quantity>::json_schema(generator)
    }
}
