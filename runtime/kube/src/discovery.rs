//! Which kinds a cluster serves, and in which version to talk of ours.

use serde::Deserialize;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, versions};
use trimtab_core::resource::Kind;
use trimtab_core::resource::kind::KindSpec;

use super::Kubernetes;
use super::endpoint::{Endpoint, Target};
use super::session::Call;

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    /// The plural, then for a subresource a slash and its name.
    name: String,
    kind: String,
    namespaced: bool,
}

impl Kubernetes {
    /// The hub's version if the cluster serves it. Without a conversion webhook it serves only the
    /// storage version.
    pub(super) async fn endpoint(&self, kind: &Kind) -> ApiResult<Endpoint> {
        let known = match versions::storage(kind) == kind.api_version() {
            true => Some(false),
            false => self.converted.lock().get(kind.id()).copied(),
        };
        let converts = match known {
            Some(converts) => converts,
            None => Box::pin(self.choose_version(kind)).await?,
        };
        Ok(Endpoint {
            kind: kind.clone(),
            converts,
        })
    }

    async fn choose_version(&self, kind: &Kind) -> ApiResult<bool> {
        let converts = !self
            .resources(kind.api_version())
            .await?
            .iter()
            .any(|resource| resource.name == kind.plural());
        self.converted.lock().insert(kind.id().to_owned(), converts);
        Ok(converts)
    }

    /// A definition that is installed or changed later may serve other versions.
    pub(super) fn forget_if_missing(&self, kind: &Kind, error: ApiError) -> ApiError {
        if error.is(ApiReason::NotFound) {
            self.converted.lock().remove(kind.id());
        }
        error
    }

    pub(super) async fn find_kind(&self, api_version: &str, name: &str) -> ApiResult<Option<Kind>> {
        let resources = self.resources(api_version).await?;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let found = resources
            .iter()
            .find(|resource| resource.kind == name && !resource.name.contains('/'));
        Ok(found.map(|found| {
            Kind::from_spec(KindSpec {
                group: group.to_owned(),
                version: version.to_owned(),
                name: name.to_owned(),
                plural: found.name.clone(),
                namespaced: found.namespaced,
                has_status: resources
                    .iter()
                    .any(|resource| resource.name.strip_suffix("/status") == Some(&found.name)),
                builtin: trimtab_fields::is_builtin(api_version, name),
                ..KindSpec::default()
            })
        }))
    }

    async fn resources(&self, api_version: &str) -> ApiResult<Vec<Resource>> {
        let malformed = |error| {
            ApiError::new(
                ApiReason::Internal,
                format!("the discovery of {api_version} is malformed: {error}"),
            )
        };
        match self
            .session
            .call(&Call::get(Target::of(api_version)?.finish()))
            .await
        {
            Ok((_, body)) => Ok(serde_json::from_slice::<ResourceList>(&body)
                .map_err(malformed)?
                .resources),
            Err(error) if error.is(ApiReason::NotFound) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}
