//! CustomResourceDefinitions on a store: kinds that another program defines while this one runs.

mod follower;
mod hooks;
mod kind;

#[cfg(test)]
mod tests;
mod validation;

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::backend::ApiResult;
use trimtab_core::env::Task;
use trimtab_core::resource::kind::{Column, KindSpec};
use trimtab_core::resource::{Kind, foreign};
use trimtab_store::Store;
use trimtab_store::registry::Registry;

pub use self::follower::follow;

/// Keeps a deleted definition until its objects are gone.
const CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

/// Opens a registry that also serves definitions and, until the task is dropped, the kinds that
/// they define.
pub async fn open(store: Arc<dyn Store>, kinds: Vec<Kind>) -> ApiResult<(Registry, Task)> {
    let registry = Registry::open(store, with_definitions(kinds)).await?;
    Ok((registry.clone(), follow(registry).await))
}

pub fn with_definitions(mut kinds: Vec<Kind>) -> Vec<Kind> {
    kinds.retain(|other| *other != kind());
    kinds.push(kind());
    kinds
}

/// The kind CustomResourceDefinition, as a registry serves it.
fn kind() -> Kind {
    let established = Column {
        name: "Established".to_owned(),
        data_type: "string".to_owned(),
        wide: false,
        json_path: Some(r#".status.conditions[?(@.type=="Established")].status"#.to_owned()),
        compute: None,
        ..Column::default()
    };
    Kind::from_spec(KindSpec {
        short_names: vec!["crd".to_owned(), "crds".to_owned()],
        categories: vec!["api-extensions".to_owned()],
        has_status: true,
        columns: vec![established],
        hooks: vec![Arc::new(hooks::DefinitionHooks)],
        ..foreign::definitions().spec().clone()
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn storage_version(definition: &Value) -> Option<&Value> {
    items(&definition["spec"]["versions"])
        .iter()
        .find(|version| version["storage"] == true)
}
