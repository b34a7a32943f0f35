//! A snapshot as a v1 `List`.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::Value;
use trimtab_admission::metadata;
use trimtab_core::backend::{ApiResult, stored};
use trimtab_core::resource::{Kind, json};

use super::{CLAIMS_ANNOTATION, FOLDER_ANNOTATION, kind_of, put_annotation};
use crate::registry::setup::{refusal, unfinished_import};
use crate::registry::{format, layout, namespaces};
use crate::{Entry, Snapshot};

/// Writes every object, one on a line, and gives their number.
///
/// It is one JSON value, so that a file that was cut short cannot pass for a whole one.
pub fn export(snapshot: Snapshot, kinds: &[Kind], out: &mut dyn Write) -> ApiResult<usize> {
    let mut entries = snapshot.entries;
    let find = |path| {
        entries
            .iter()
            .find(|entry| &*entry.path == path)
            .map(|entry| &entry.value)
    };
    if entries.is_empty() {
        return Err(refusal("the store is empty; check the flags that name it"));
    }
    format::check(find(layout::FORMAT), false)?;
    if find(layout::IMPORT).is_some() {
        return Err(unfinished_import());
    }
    // Namespaces lead, so that other tools can create the items in order.
    let is_namespace = |entry: &Entry| entry.path.split('/').next() == Some(namespaces::ID);
    entries.sort_unstable_by(|a, b| {
        is_namespace(b)
            .cmp(&is_namespace(a))
            .then_with(|| a.path.cmp(&b.path))
    });
    let mut claims: BTreeMap<&[u8], Vec<&str>> = BTreeMap::new();
    for entry in &entries {
        if let Some(claim) = entry.path.strip_prefix(layout::CLAIMS) {
            claims.entry(&entry.value).or_default().push(claim);
        }
    }

    let mut write = |bytes: &[u8]| {
        out.write_all(bytes)
            .map_err(|error| refusal(format!("cannot write the export: {error}")))
    };
    write(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
    let mut count = 0;
    for entry in entries
        .iter()
        .filter(|entry| layout::is_object(&entry.path))
    {
        let manifest = manifest(entry, kinds, claims.get(entry.path.as_bytes()))?;
        write(if count == 0 { b"\n" } else { b",\n" })?;
        write(&stored::encode(&manifest))?;
        count += 1;
    }
    write(b"\n]}\n")?;
    Ok(count)
}

fn manifest(entry: &Entry, kinds: &[Kind], claims: Option<&Vec<&str>>) -> ApiResult<Value> {
    let unreadable = || {
        refusal(format!(
            "the entry {:?} is not an object; create it again, which replaces it",
            entry.path
        ))
    };
    let mut object = json::parse(&entry.value).map_err(|_| unreadable())?;
    let folder = entry
        .path
        .strip_suffix(metadata::key(&object).as_str())
        .and_then(|start| start.strip_suffix('/'));
    let folder = folder.ok_or_else(unreadable)?;
    let is_evident = kind_of(kinds, &object).is_some_and(|kind| layout::folder(kind) == folder);
    put_annotation(
        &mut object,
        FOLDER_ANNOTATION,
        (!is_evident).then(|| folder.to_owned()),
    );
    put_annotation(
        &mut object,
        CLAIMS_ANNOTATION,
        claims.map(|claims| Value::from(&claims[..]).to_string()),
    );
    Ok(object)
}
