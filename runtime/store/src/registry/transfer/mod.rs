//! Moving all of a store through ordinary manifests.
//!
//! What an object's place and claims cannot be told from rides in two annotations, which the import
//! takes off again.

mod export;
mod import;

pub use export::export;
pub use import::Import;
use trimtab_core::resource::Kind;

/// The folder of an object that is a companion, or whose kind is defined at run time.
const FOLDER_ANNOTATION: &str = "trimtab.dev/export-folder";
/// The claims that an object holds, as a JSON list.
const CLAIMS_ANNOTATION: &str = "trimtab.dev/export-claims";

/// The kind that an object says it is of.
fn kind_of<'a>(kinds: &'a [Kind], object: &serde_json::Value) -> Option<&'a Kind> {
    let version = object["apiVersion"].as_str()?;
    kinds.iter().find(|kind| {
        object["kind"] == kind.name()
            && trimtab_core::backend::versions::find(kind, version).is_ok()
    })
}

/// What an object's own annotation of one of those names is exported as. No valid name has this
/// ending.
fn aside(name: &str) -> String {
    format!("{name} (own)")
}

fn put_annotation(object: &mut serde_json::Value, name: &str, value: Option<String>) {
    let own = swap_annotation(object, name, value);
    swap_annotation(object, &aside(name), own);
}

/// Undoes [`put_annotation`], and gives the value that it put.
fn take_annotation(object: &mut serde_json::Value, name: &str) -> Option<String> {
    let own = swap_annotation(object, &aside(name), None);
    swap_annotation(object, name, own)
}

/// Sets an annotation, or with `None` takes it off. It gives the one that was there.
fn swap_annotation(
    object: &mut serde_json::Value,
    name: &str,
    value: Option<String>,
) -> Option<String> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    if value.is_none() && metadata.get("annotations")?.get(name).is_none() {
        return None;
    }
    let annotations = metadata
        .entry("annotations")
        .or_insert_with(|| serde_json::Map::new().into())
        .as_object_mut()?;
    let old = annotations.remove(name);
    annotations.extend(value.map(|value| (name.to_owned(), value.into())));
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    old?.as_str().map(str::to_owned)
}
