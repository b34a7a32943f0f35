//! Converts whole objects, and carries what the other side cannot hold.

use serde::Serialize;
use serde_json::{Map, Value};

use super::Version;
use crate::convert::expansion::violation;
use crate::convert::kept::Loss;
use crate::resource::typed::{decode, drop_nulls};
use crate::resource::{Resource, Violation, ViolationKind};

/// Holds, by API version, what an object lost on its way from that version.
pub(crate) const KEPT: &str = "trimtab.dev/kept";

pub(crate) fn to_json(value: &impl Serialize) -> Result<Value, Violation> {
    serde_json::to_value(value).map_err(|error| Violation::new(ViolationKind::Invalid, "", error))
}

fn down<V: Version>(hub: &V::Hub) -> Result<V, Violation> {
    V::down(hub).map_err(|error| violation(&error))
}

fn up<V: Version>(old: V, previous: Option<&V::Hub>) -> Result<V::Hub, Violation> {
    old.up(previous).map_err(|error| violation(&error))
}

pub(crate) fn from_hub<V: Version>(mut source: Value) -> Result<Value, Violation> {
    let kind = V::Hub::kind();
    let (flat, api_version) = (V::FACTS.flat, V::FACTS.api_version(kind.spec()));
    let mut kept = Kept::take(&mut source, false);
    let hub = decode::<V::Hub>(&source)?;
    let mut old = to_json(&down::<V>(&hub)?)?;
    if let Some(own) = kept.remove(&api_version) {
        let mut restored = old.clone();
        own.restore_untouched(&mut restored, &old);
        old = decode::<V>(&restored)
            .and_then(|typed| to_json(&typed))
            .unwrap_or(old);
    }
    let (mut original, mut rebuilt) = (to_json(&hub)?, to_json(&up::<V>(decode(&old)?, None)?)?);
    drop_generation(&mut original);
    drop_generation(&mut rebuilt);
    kept.set(
        kind.api_version(),
        Loss::between(Some(&original), Some(&rebuilt)),
    );
    if !flat {
        carry_envelope(source, &mut old);
    }
    kept.put(&mut old, flat);
    if let Value::Object(root) = &mut old {
        root.insert("apiVersion".into(), api_version.into());
        root.insert(
            "kind".into(),
            V::FACTS
                .kinds
                .first()
                .copied()
                .unwrap_or(kind.name())
                .into(),
        );
    }
    Ok(old)
}

pub(crate) fn to_hub<V: Version>(mut source: Value) -> Result<Value, Violation> {
    let kind = V::Hub::kind();
    let mut kept = Kept::take(&mut source, V::FACTS.flat);
    source
        .as_object_mut()
        .into_iter()
        .for_each(|root| root.retain(|name, _| name != "apiVersion" && name != "kind"));
    if V::FACTS.lenient {
        drop_nulls(&mut source);
    }
    let mut typed = up::<V>(decode(&source)?, None)?;
    if let Some(loss) = kept.remove(kind.api_version()) {
        // Kept data that no longer fits, as after a change of an enum's variant, is left behind.
        typed = restored::<V>(&source, &to_json(&typed)?, &loss).unwrap_or(typed);
    }
    if !V::FACTS.lenient {
        let (written, rebuilt) = (
            to_json(&decode::<V>(&source)?)?,
            to_json(&down::<V>(&typed)?)?,
        );
        kept.set(
            &V::FACTS.api_version(kind.spec()),
            Loss::between(Some(&written), Some(&rebuilt)),
        );
    }
    let mut hub = to_json(&typed)?;
    if !V::FACTS.flat {
        carry_envelope(source, &mut hub);
    }
    kept.put(&mut hub, false);
    Ok(hub)
}

/// The fields that the client left alone get their kept values, and `up` decides the others.
fn restored<V: Version>(old: &Value, plain: &Value, loss: &Loss) -> Result<V::Hub, Violation> {
    let previous = decode::<V::Hub>(&loss.restore_all(plain)).ok();
    let mut hub = to_json(&up::<V>(decode(old)?, previous.as_ref())?)?;
    loss.restore_untouched(&mut hub, plain);
    decode(&hub)
}

/// A conversion may change labels and annotations but no other metadata, and it invents no status.
fn carry_envelope(mut source: Value, target: &mut Value) {
    let Value::Object(root) = target else { return };
    if source.get("status").is_none() && root.get("status").is_some_and(is_blank) {
        root.remove("status");
    }
    let (Some(source), Some(target)) = (metadata(&mut source, false), metadata(target, false))
    else {
        return;
    };
    for name in ["labels", "annotations"] {
        source.remove(name);
        source.extend(target.remove_entry(name));
    }
    *target = std::mem::take(source);
}

/// The server sets it, so keeping it for a version without one would only put the annotation on
/// every object.
pub(crate) fn drop_generation(hub: &mut Value) {
    if let Some(metadata) = metadata(hub, false) {
        metadata.remove("generation");
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || *other == 0 || *other == false || *other == "",
    }
}

pub(crate) fn metadata(object: &mut Value, flat: bool) -> Option<&mut Map<String, Value>> {
    if flat {
        object.as_object_mut()
    } else {
        object.get_mut("metadata")?.as_object_mut()
    }
}

/// The annotation's content. What is malformed counts as absent, so that it can never block a read.
struct Kept(Map<String, Value>);

impl Kept {
    fn take(object: &mut Value, flat: bool) -> Self {
        let annotations = metadata(object, flat)
            .and_then(|metadata| metadata.get_mut("annotations")?.as_object_mut());
        let text = annotations.and_then(|annotations| annotations.remove(KEPT));
        Self(
            text.and_then(|text| crate::resource::json::parse_map(text.as_str()?.as_bytes()).ok())
                .unwrap_or_default(),
        )
    }

    fn remove(&mut self, api_version: &str) -> Option<Loss> {
        serde_json::from_value(self.0.remove(api_version)?).ok()
    }

    fn set(&mut self, api_version: &str, loss: Option<Loss>) {
        self.0.remove(api_version);
        self.0
            .extend(loss.and_then(|loss| Some((api_version.to_owned(), to_json(&loss).ok()?))));
    }

    fn put(self, object: &mut Value, flat: bool) {
        let Some(metadata) = metadata(object, flat).filter(|_| !self.0.is_empty()) else {
            return;
        };
        if let Value::Object(annotations) = metadata
            .entry("annotations")
            .or_insert_with(|| Map::new().into())
        {
            annotations.insert(KEPT.into(), Value::Object(self.0).to_string().into());
        }
    }
}
