//! What selectors and the collector read of every object without decoding it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Result;
use serde_json::value::RawValue;

use crate::resource::OwnerReference;

type Label = (Box<str>, Box<str>);

pub(super) struct Head {
    pub(super) uid: Box<str>,
    pub(super) labels: Arc<[Label]>,
    pub(super) owners: Arc<[OwnerReference]>,
    pub(super) finalizers: Box<[Box<str>]>,
    pub(super) is_deleting: bool,
}

/// An object's metadata, as it stands in the JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawMetadata<'a> {
    #[serde(borrow)]
    pub(super) name: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) resource_version: Cow<'a, str>,
    uid: Box<str>,
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
    #[serde(borrow)]
    owner_references: Option<&'a RawValue>,
    finalizers: Box<[Box<str>]>,
    deletion_timestamp: Option<IgnoredAny>,
}

impl RawMetadata<'_> {
    pub(super) fn head(self) -> Result<Head> {
        thread_local! {
            static LABELS: RefCell<Recent<Label>> = RefCell::new(Recent(HashMap::new()));
            static OWNERS: RefCell<Recent<OwnerReference>> = RefCell::new(Recent(HashMap::new()));
        }
        let labels = |json: &str| {
            Ok(serde_json::from_str::<BTreeMap<_, _>>(json)?
                .into_iter()
                .collect())
        };
        let owners = |json: &str| serde_json::from_str(json);
        Ok(Head {
            uid: self.uid,
            labels: LABELS.with_borrow_mut(|recent| recent.read(self.labels, labels))?,
            owners: OWNERS.with_borrow_mut(|recent| recent.read(self.owner_references, owners))?,
            finalizers: self.finalizers,
            is_deleting: self.deletion_timestamp.is_some(),
        })
    }
}

/// Lists by their JSON. Siblings, and the states of one object, mostly have the same labels and
/// owners, and share them.
struct Recent<T>(HashMap<Box<str>, Arc<[T]>>);

impl<T> Recent<T> {
    const CAPACITY: usize = 256;
    const LONGEST: usize = 2048;

    fn read(
        &mut self,
        json: Option<&RawValue>,
        parse: fn(&str) -> Result<Arc<[T]>>,
    ) -> Result<Arc<[T]>> {
        let Some(json) = json.map(RawValue::get) else {
            return Ok(Arc::default());
        };
        if let Some(known) = self.0.get(json) {
            return Ok(known.clone());
        }
        let list = parse(json)?;
        if self.0.len() == Self::CAPACITY {
            self.0.clear();
        }
        if json.len() <= Self::LONGEST {
            self.0.insert(json.into(), list.clone());
        }
        Ok(list)
    }
}
