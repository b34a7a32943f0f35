//! A kind as one cluster serves it: its URLs, and its objects as documents.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document, Filter, versions};
use trimtab_core::resource::{Key, Kind};

use super::session::{Call, JSON};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) kind: Kind,
    /// The cluster does not serve the hub, so objects travel in the storage version and are
    /// converted here.
    pub(super) converts: bool,
}

/// A path and a query, each part escaped.
pub(super) struct Target {
    text: String,
    has_query: bool,
}

impl Target {
    /// Where a group version lists its kinds.
    pub(super) fn of(api_version: &str) -> ApiResult<Self> {
        let mut text = String::with_capacity(160);
        text += if api_version.contains('/') {
            "/apis"
        } else {
            "/api"
        };
        api_version.splitn(2, '/').try_fold(
            Self {
                text,
                has_query: false,
            },
            Self::segment,
        )
    }

    pub(super) fn segment(mut self, name: &str) -> ApiResult<Self> {
        // The server would read these as steps of the path, escaped or not.
        if matches!(name, "" | "." | "..") || name.contains('/') {
            return Err(ApiError::new(
                ApiReason::BadRequest,
                format!("{name:?} is not a name"),
            ));
        }
        self.text.push('/');
        self.text.extend(utf8_percent_encode(name, RESERVED));
        Ok(self)
    }

    /// Adds a parameter, unless its value is empty.
    pub(super) fn with(self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            self
        } else {
            self.with_any(name, value)
        }
    }

    pub(super) fn with_any(mut self, name: &str, value: &str) -> Self {
        let separator = if std::mem::replace(&mut self.has_query, true) {
            "&"
        } else {
            "?"
        };
        self.text.extend(
            [separator, name, "="]
                .into_iter()
                .chain(utf8_percent_encode(value, RESERVED)),
        );
        self
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

impl Endpoint {
    pub(super) fn api_version(&self) -> &str {
        if self.converts {
            versions::storage(&self.kind)
        } else {
            self.kind.api_version()
        }
    }

    pub(super) fn collection(&self, namespace: Option<&str>) -> ApiResult<Target> {
        let mut target = Target::of(self.api_version())?;
        match namespace.filter(|_| self.kind.is_namespaced()) {
            Some("") => {
                return Err(ApiError::new(
                    ApiReason::BadRequest,
                    format!("a {} needs a namespace", self.kind.name()),
                ));
            }
            Some(namespace) => target = target.segment("namespaces")?.segment(namespace)?,
            None => {}
        }
        target.segment(self.kind.plural())
    }

    pub(super) fn object(&self, key: &Key) -> ApiResult<Target> {
        self.collection(Some(key.namespace()))?.segment(key.name())
    }

    /// A list, or with the parameter `watch` a watch.
    pub(super) fn query(&self, filter: &Filter, parameters: &[(&str, &str)]) -> ApiResult<Call> {
        let target = self.collection(filter.namespace.as_deref())?;
        let target = target
            .with("labelSelector", &filter.labels.to_string())
            .with("fieldSelector", &filter.fields.to_string());
        let target = parameters
            .iter()
            .fold(target, |target, (name, value)| target.with(name, value));
        let accept = match (
            filter.metadata_only,
            parameters.iter().any(|(name, _)| *name == "watch"),
        ) {
            (false, _) => JSON,
            (true, true) => METADATA,
            (true, false) => METADATA_LIST,
        };
        Ok(Call {
            accept,
            ..Call::get(target.finish())
        })
    }

    /// An object that cannot be converted is still a document, which fails only when it is decoded.
    pub(super) fn document(&self, json: Bytes, metadata_only: bool) -> ApiResult<Document> {
        let document = Document::from_json(&self.kind, json)?;
        if !self.converts || metadata_only {
            return Ok(document);
        }
        match document.value().and_then(|object| self.to_hub(object)) {
            Ok(hub) => Document::from_json(&self.kind, hub.to_string().into()),
            Err(error) => Ok(document.unreadable(error)),
        }
    }

    pub(super) fn to_hub(&self, object: Value) -> ApiResult<Value> {
        versions::to_hub(&self.kind, self.api_version(), object)
    }

    pub(super) fn to_served(&self, object: Value) -> ApiResult<Value> {
        versions::from_hub(&self.kind, self.api_version(), object)
    }

    /// Says which kind is missing, where the server says only that it could not find something.
    pub(super) fn explain(&self, error: ApiError) -> ApiError {
        if !error.is(ApiReason::NotFound) {
            return error;
        }
        let advice = if self.kind.spec().builtin {
            ""
        } else {
            "; install its CustomResourceDefinition"
        };
        ApiError::new(
            ApiReason::NotFound,
            format!(
                "the cluster does not serve {} in {}{advice}",
                self.kind,
                self.api_version()
            ),
        )
    }
}
