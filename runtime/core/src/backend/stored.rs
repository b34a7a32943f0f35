//! The form in which a store holds an object: JSON that leads with `apiVersion`, `kind` and
//! `metadata`.
//!
//! It has no `resourceVersion`, which is known only after the commit. The fixed start lets a reader
//! splice that in and read the metadata without parsing the rest.

use std::io::Write;

use bytes::Bytes;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use super::Revision;
use crate::resource::{Kind, json};

const REVISION_FIELD: &[u8] = br#""resourceVersion":""#;

pub fn encode(object: &Value) -> Bytes {
    json::to_bytes(&Ordered(object))
}

struct Ordered<'a>(&'a Value);
struct Unversioned<'a>(&'a Value);

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apiVersion", &self.0["apiVersion"])?;
        map.serialize_entry("kind", &self.0["kind"])?;
        map.serialize_entry("metadata", &Unversioned(&self.0["metadata"]))?;
        let mut rest = fields(self.0)
            .filter(|(name, _)| !matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
        rest.try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

impl Serialize for Unversioned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(fields(self.0).filter(|(name, _)| *name != "resourceVersion"))
    }
}

/// Whether stored JSON is in this version.
pub(super) fn is_in(json: &[u8], api_version: &str) -> bool {
    after(json, [r#"{"apiVersion":""#, api_version, "\""]).is_some()
}

/// The offset of the metadata's opening brace, if the JSON has the fixed start in the kind's hub
/// version.
pub(super) fn metadata_offset(kind: &Kind, json: &[u8]) -> Option<usize> {
    let rest = after(
        json,
        [
            r#"{"apiVersion":""#,
            kind.api_version(),
            r#"","kind":""#,
            kind.name(),
            r#"","metadata":"#,
        ],
    )?;
    rest.starts_with(b"{\"").then(|| json.len() - rest.len())
}

fn after<'a, const N: usize>(json: &'a [u8], start: [&str; N]) -> Option<&'a [u8]> {
    start
        .into_iter()
        .try_fold(json, |rest, part| rest.strip_prefix(part.as_bytes()))
}

/// Makes `resourceVersion` the first field of the metadata at `offset`, in place of one that was
/// put there before.
pub(super) fn with_revision(json: &[u8], offset: usize, revision: Revision) -> Bytes {
    let (start, mut rest) = json.split_at(offset + 1);
    if rest.starts_with(REVISION_FIELD) {
        rest = rest.splitn(2, |byte| *byte == b',').last().unwrap_or(rest);
    }
    let digits = revision.checked_ilog10().unwrap_or(0) as usize + 1;
    let mut spliced =
        Vec::with_capacity(start.len() + REVISION_FIELD.len() + digits + 2 + rest.len());
    spliced.extend_from_slice(start);
    spliced.extend_from_slice(REVISION_FIELD);
    let _ = write!(spliced, "{revision}\",");
    spliced.extend_from_slice(rest);
    spliced.into()
}
