//! The shapes in which objects are sent: whole, as metadata, or as rows of a table.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::ACCEPT;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Document, Revision};
use trimtab_core::resource::kind::Column;
use trimtab_core::resource::{json, table};

use super::bad_request;
use super::catalog::ApiResource;
use super::query::Query;
use super::target::Target;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum View {
    Whole,
    Metadata,
    Table(RowObject),
}

/// What a row carries besides its cells.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RowObject {
    None,
    Metadata,
    Whole,
}

impl View {
    /// The first of the accepted media types that is served.
    pub(super) fn negotiate(
        headers: &HeaderMap,
        query: &Query,
        target: &Target,
    ) -> ApiResult<Self> {
        let accept = headers
            .get(ACCEPT)
            .and_then(|value| value.to_str().ok())
            .filter(|text| !text.is_empty());
        let Some(accept) = accept else {
            return Ok(Self::Whole);
        };
        let whole_only = target.served.flat || target.subresource == Some("scale");
        for offer in accept.split(',') {
            let mut parts = offer.split(';').map(str::trim);
            if !matches!(
                parts.next(),
                Some("application/json" | "application/*" | "*/*")
            ) {
                continue;
            }
            let parameter = |name| parts.clone().find_map(|part: &str| part.strip_prefix(name));
            match (parameter("as="), parameter("v=")) {
                (None, _) => return Ok(Self::Whole),
                _ if whole_only => {}
                (Some("Table"), Some("v1")) => return row_object(query).map(Self::Table),
                (Some("PartialObjectMetadata" | "PartialObjectMetadataList"), Some("v1")) => {
                    return Ok(Self::Metadata);
                }
                _ => {}
            }
        }
        Err(ApiError::new(
            ApiReason::NotAcceptable,
            format!("cannot answer in {accept:?}: accept application/json"),
        ))
    }

    /// One object on its own.
    pub(super) fn object(self, served: &ApiResource, document: &Document) -> ApiResult<Bytes> {
        let item = self.item(served, document)?;
        Ok(match self {
            Self::Table(_) => [
                self.list_head(served, document.revision(), None).as_bytes(),
                &item,
                b"]}",
            ]
            .concat()
            .into(),
            Self::Whole | Self::Metadata => item,
        })
    }

    /// One object as a part of a list. Whole objects are the stored bytes.
    pub(super) fn item(self, served: &ApiResource, document: &Document) -> ApiResult<Bytes> {
        let object = match self {
            Self::Whole => return document.json_in(&served.api_version),
            Self::Metadata => return metadata(&document.json_in(&served.api_version)?),
            Self::Table(RowObject::None) => Bytes::from_static(b"null"),
            Self::Table(RowObject::Metadata) => Self::Metadata.item(served, document)?,
            Self::Table(RowObject::Whole) => Self::Whole.item(served, document)?,
        };
        let hub = document.value()?;
        let cells = served
            .columns
            .iter()
            .map(|column| table::cell(column, &hub))
            .collect::<Value>()
            .to_string();
        Ok([
            br#"{"cells":"#,
            cells.as_bytes(),
            br#","object":"#,
            &object,
            b"}",
        ]
        .concat()
        .into())
    }

    /// A list up to its first item; `]}` ends it.
    pub(super) fn list_head(
        self,
        served: &ApiResource,
        revision: Revision,
        resume: Option<&str>,
    ) -> String {
        let (api_version, kind) = match self {
            Self::Whole => (served.api_version.as_str(), served.list_kind()),
            Self::Metadata => (META, "PartialObjectMetadataList".to_owned()),
            Self::Table(_) => (META, "Table".to_owned()),
        };
        let resume = resume
            .map(|token| format!(r#","continue":{}"#, json!(token)))
            .unwrap_or_default();
        let metadata = match served.flat {
            true => {
                let link = format!("/api/{api_version}/{}", lower_camel_plural(&served.name));
                format!(r#""resourceVersion":{revision},"selfLink":{}"#, json!(link))
            }
            false => format!(r#""metadata":{{"resourceVersion":"{revision}"{resume}}}"#),
        };
        let items = match self {
            Self::Table(_) => {
                format!(
                    r#""columnDefinitions":{},"rows""#,
                    served.columns.iter().map(definition).collect::<Value>()
                )
            }
            Self::Whole | Self::Metadata => r#""items""#.to_owned(),
        };
        format!(
            r#"{{"kind":{},"apiVersion":{},{metadata},{items}:["#,
            json!(kind),
            json!(api_version)
        )
    }

    /// The object of a bookmark, which says only how far a watch has come.
    pub(super) fn bookmark(
        self,
        served: &ApiResource,
        revision: Revision,
        ends_initial_events: bool,
    ) -> String {
        let mut metadata = json!({ "resourceVersion": revision.to_string() });
        if ends_initial_events {
            metadata["annotations"] = json!({ "k8s.io/initial-events-end": "true" });
        }
        match self {
            Self::Whole if served.flat => {
                json!({ "kind": served.name, "apiVersion": served.api_version, "resourceVersion": revision })
            }
            Self::Whole => json!({ "kind": served.name, "apiVersion": served.api_version, "metadata": metadata }),
            Self::Metadata => json!({ "kind": "PartialObjectMetadata", "apiVersion": META, "metadata": metadata }),
            Self::Table(_) => json!({ "kind": "Table", "apiVersion": META, "metadata": metadata, "rows": [] }),
        }
        .to_string()
    }
}

const META: &str = "meta.k8s.io/v1";

fn definition(column: &Column) -> Value {
    let format = if column.name == "Name" { "name" } else { "" };
    let priority = u8::from(column.wide);
    json!({ "name": column.name, "type": column.data_type, "format": format, "description": "", "priority": priority })
}

fn lower_camel_plural(name: &str) -> String {
    let mut letters = name.chars();
    letters
        .next()
        .map(|first| first.to_ascii_lowercase())
        .into_iter()
        .chain(letters)
        .chain(['s'])
        .collect()
}

fn row_object(query: &Query) -> ApiResult<RowObject> {
    match query.text("includeObject") {
        None | Some("Metadata") => Ok(RowObject::Metadata),
        Some("None") => Ok(RowObject::None),
        Some("Object") => Ok(RowObject::Whole),
        Some(other) => Err(bad_request(format!(
            "includeObject is {other:?}: use None, Metadata or Object"
        ))),
    }
}

fn metadata(object: &[u8]) -> ApiResult<Bytes> {
    let lacking = || ApiError::new(ApiReason::Internal, "the object has no metadata");
    let metadata = json::raw_field(object, "metadata").ok_or_else(lacking)?;
    let start = br#"{"kind":"PartialObjectMetadata","apiVersion":""#;
    Ok(
        [start, META.as_bytes(), br#"","metadata":"#, metadata, b"}"]
            .concat()
            .into(),
    )
}

/// The rows and metadata that watches sent a moment ago, so that each is made once for all of them.
#[derive(Default)]
pub(super) struct EncodingCache(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    made: HashMap<(usize, View), Encoding>,
    since: Option<Instant>,
}

struct Encoding {
    /// It is held so that no other document can get its address, by which this is found.
    _source: Document,
    api_version: String,
    json: Bytes,
}

impl EncodingCache {
    /// Rows show ages, in seconds.
    const FRESH_FOR: Duration = Duration::from_secs(1);
    const CAPACITY: usize = 1024;

    pub(super) fn object(
        &self,
        view: View,
        served: &ApiResource,
        document: &Document,
    ) -> ApiResult<Bytes> {
        if document.is_expanded() {
            return view.object(served, document);
        }
        if view == View::Whole && !document.is_compressed() {
            return document.json_in(&served.api_version);
        }
        let (key, mut recent) = ((document.address(), view), self.0.lock());
        if recent.made.len() >= Self::CAPACITY
            || recent
                .since
                .is_none_or(|since| since.elapsed() > Self::FRESH_FOR)
        {
            *recent = Recent {
                made: HashMap::new(),
                since: Some(Instant::now()),
            };
        }
        if let Some(made) =
            (recent.made.get(&key)).filter(|it| it.api_version == served.api_version)
        {
            return Ok(made.json.clone());
        }
        drop(recent);
        let json = view.object(served, document)?;
        let made = Encoding {
            _source: document.clone(),
            api_version: served.api_version.clone(),
            json: json.clone(),
        };
        self.0.lock().made.insert(key, made);
        Ok(json)
    }
}
