//! Events under `events.k8s.io`, which is where kube-rs records them and k9s looks for them.

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::resource::kind::{ConvertFn, VersionSpec};
use trimtab_core::resource::{FieldSelector, Kind};

const API_VERSION: &str = "events.k8s.io/v1";

/// The fields that the core group and the newer one name differently.
const NAMES: [[&str; 2]; 7] = [
    ["involvedObject", "regarding"],
    ["message", "note"],
    ["reportingComponent", "reportingController"],
    ["source", "deprecatedSource"],
    ["count", "deprecatedCount"],
    ["firstTimestamp", "deprecatedFirstTimestamp"],
    ["lastTimestamp", "deprecatedLastTimestamp"],
];

/// Gives Event its version in the newer group. Other kinds stay as they are.
pub fn with_newer_events(kind: Kind) -> Kind {
    if kind.id() != "events" {
        return kind;
    }
    let mut spec = kind.spec().clone();
    spec.versions.push(VersionSpec {
        api_version: API_VERSION.to_owned(),
        kind_names: vec![spec.name.clone()],
        flat: false,
        lenient: false,
        schema: Arc::new(|| Err("the table of v1 fields describes it".to_owned())),
        to_hub: renaming("v1", NAMES.map(|[core, newer]| [newer, core])),
        from_hub: renaming(API_VERSION, NAMES),
    });
    Kind::from_spec(spec)
}

/// Renames the newer group's fields in a selector. The core group's names work there too.
pub(super) fn to_core_fields(
    api_version: &str,
    selector: FieldSelector,
) -> ApiResult<FieldSelector> {
    if api_version != API_VERSION {
        return Ok(selector);
    }
    selector.try_map(|path, value| {
        let renamed = NAMES
            .iter()
            .find_map(|[core, newer]| Some(format!("{core}{}", path.strip_prefix(newer)?)));
        Ok((renamed.unwrap_or_else(|| path.to_owned()), value.to_owned()))
    })
}

fn renaming(api_version: &'static str, names: [[&'static str; 2]; NAMES.len()]) -> ConvertFn {
    Arc::new(move |mut event: Value| {
        if let Value::Object(fields) = &mut event {
            fields.insert("apiVersion".to_owned(), api_version.into());
            for [from, to] in names {
                if let Some(value) = fields.remove(from) {
                    fields.insert(to.to_owned(), value);
                }
            }
        }
        Ok(event)
    })
}
