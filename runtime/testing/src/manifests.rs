//! A test's manifests, as applies.

use trimtab_admission::WriteOptions;
use trimtab_core::backend::{Action, ApiResult, Patch, Write, Written, versions};
use trimtab_core::resource::{Key, Kind};
use trimtab_core::{Error, Result};
use trimtab_fields::Validation;
use trimtab_store::registry::Registry;

#[derive(Clone)]
pub(super) struct Request {
    pub(super) write: Write,
    api_version: String,
}

impl From<Write> for Request {
    fn from(write: Write) -> Self {
        Self {
            api_version: write.kind.api_version().to_owned(),
            write,
        }
    }
}

pub(super) fn parse(kinds: &[Kind], manifests: &str) -> Result<Vec<Request>> {
    let manifests = trimtab_manifest::parse("the manifest", manifests.as_bytes())?;
    manifests
        .into_iter()
        .map(|manifest| request(kinds, manifest.into_value()))
        .collect()
}

fn request(kinds: &[Kind], object: serde_json::Value) -> Result<Request> {
    let [api_version, name] =
        ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default().to_owned());
    let kind = kinds.iter().find(|kind| {
        let mut versions = kind.spec().versions.iter();
        (kind.api_version() == api_version && kind.name() == name)
            || versions.any(|version| {
                version.api_version == api_version && version.kind_names.contains(&name)
            })
    });
    let kind =
        kind.ok_or_else(|| Error::new(format!("the App has no kind {name:?} in {api_version:?}")))?;
    let hub = if object["metadata"].is_object() {
        object.clone()
    } else {
        versions::to_hub(kind, &api_version, object.clone())?
    };
    let named = |field: &str| hub["metadata"][field].as_str().unwrap_or_default();
    let key = kind.scoped(&Key::new(named("namespace"), named("name")));
    let mut write = Write::new(
        kind,
        key,
        Action::Patch(Patch::Apply {
            desired: object,
            force: true,
        }),
    );
    write.manager = Some("test".to_owned());
    Ok(Request { write, api_version })
}

pub(super) async fn send(
    registry: &Registry,
    Request { write, api_version }: Request,
) -> ApiResult<Written> {
    registry
        .write_external(
            write,
            &WriteOptions {
                version: Some(api_version),
                validation: Validation::Strict,
                ..Default::default()
            },
        )
        .await
}
