//! Objects in the version that a reader or writer has, where a definition has several.
//!
//! The mirror never waits for a webhook: it renames the version of what it loads, and keeps the
//! stored bytes. They are converted here, for the request that needs them.

use serde_json::Value;
use trimtab_core::backend::{ApiResult, Change, Document, Filter};
use trimtab_core::resource::{FieldSelector, Kind, json};
use trimtab_core::{ApiError, ApiReason};

use super::Registry;

fn is_variant(kind: &Kind) -> bool {
    kind.spec()
        .definition
        .as_ref()
        .is_some_and(|definition| definition.is_variant)
}

fn webhook_of(kind: &Kind) -> Option<&Value> {
    kind.spec().definition.as_ref()?.webhook.as_deref()
}

/// Takes out of a filter the fields that can be told only after a webhook has converted an object.
pub fn take_converted_fields(kind: &Kind, filter: &mut Filter) -> Filter {
    let only_metadata = |fields: FieldSelector| {
        fields
            .try_map(|path, value| {
                path.starts_with("metadata.")
                    .then(|| (path.to_owned(), value.to_owned()))
                    .ok_or(())
            })
            .is_ok()
    };
    match is_variant(kind) && webhook_of(kind).is_some() && !only_metadata(filter.fields.clone()) {
        true => Filter {
            fields: std::mem::take(&mut filter.fields),
            ..Filter::default()
        },
        false => Filter::default(),
    }
}

/// The object in the version that it is stored in, if a webhook must convert it from there.
fn source(document: &Document) -> ApiResult<Value> {
    let stored = document
        .unmigrated()
        .filter(|_| webhook_of(document.kind()).is_some());
    match stored.and_then(|stored| json::parse(stored).ok()) {
        Some(mut object) if object["apiVersion"] != document.kind().api_version() => {
            trimtab_admission::metadata::set(
                &mut object,
                "resourceVersion",
                Some(document.revision().to_string().into()),
            );
            Ok(object)
        }
        _ => document.value(),
    }
}

impl Registry {
    pub(super) async fn one_seen_as(&self, document: Document, kind: &Kind) -> ApiResult<Document> {
        if !is_variant(kind) {
            return document.seen_as(kind);
        }
        let converted = Box::pin(self.seen_as(vec![document], kind)).await?.pop();
        converted.ok_or_else(|| ApiError::new(ApiReason::Internal, "the conversion gave no object"))
    }

    pub(super) async fn seen_as(
        &self,
        documents: Vec<Document>,
        kind: &Kind,
    ) -> ApiResult<Vec<Document>> {
        let is_as_stored = |document: &Document| {
            document.kind().api_version() == kind.api_version() && !document.needs_migration()
        };
        if !is_variant(kind) || documents.iter().all(is_as_stored) {
            return documents
                .into_iter()
                .map(|document| document.seen_as(kind))
                .collect();
        }
        let objects = self
            .convert(
                documents.iter().map(source).collect::<ApiResult<_>>()?,
                kind,
            )
            .await?;
        objects
            .iter()
            .map(|object| Document::from_json(kind, json::to_bytes(object)))
            .collect()
    }

    /// The changes of a watch for a reader of this kind. `converted` is what
    /// [`take_converted_fields`] gave.
    pub async fn changes_seen_as(
        &self,
        changes: Vec<Change>,
        kind: &Kind,
        converted: &Filter,
    ) -> ApiResult<Vec<Change>> {
        if !is_variant(kind) {
            return Ok(changes);
        }
        let documents = changes
            .iter()
            .map(|(Change::Added(it) | Change::Modified(it) | Change::Deleted(it))| it.clone());
        let documents = self.seen_as(documents.collect(), kind).await?;
        let seen = changes
            .iter()
            .zip(documents)
            .filter_map(
                |(change, document)| match (change, converted.matches(&document)) {
                    (Change::Added(_), true) => Some(Change::Added(document)),
                    (Change::Modified(_), true) => Some(Change::Modified(document)),
                    // Whether it matched before is not known, and a reader passes over one that it lacks.
                    (Change::Modified(_), false) | (Change::Deleted(_), true) => {
                        Some(Change::Deleted(document))
                    }
                    (_, false) => None,
                },
            );
        Ok(seen.collect())
    }

    /// Brings objects of any version into that of `kind`, with one call of its webhook at most.
    pub(super) async fn convert(
        &self,
        mut objects: Vec<Value>,
        kind: &Kind,
    ) -> ApiResult<Vec<Value>> {
        let (wanted, served) = (
            kind.api_version(),
            self.shared.mirror.read().table(kind)?.served.clone(),
        );
        let mut others: Vec<_> = objects
            .iter_mut()
            .filter(|object| object["apiVersion"] != wanted)
            .collect();
        if let Some(webhook) = webhook_of(kind).filter(|_| !others.is_empty()) {
            let plugins = self.shared.plugins.get().ok_or_else(|| {
                ApiError::new(
                    ApiReason::Unavailable,
                    format!("the conversion webhook of {kind} cannot be called yet"),
                )
            })?;
            let sent = others.iter_mut().map(|object| object.take()).collect();
            let converted = plugins.convert(self, webhook, sent, wanted).await?;
            others
                .iter_mut()
                .zip(converted)
                .for_each(|(slot, object)| **slot = object);
        }
        for object in others {
            let key = trimtab_admission::metadata::key(object);
            trimtab_admission::metadata::identify(object, kind, &key);
            served.strategy_for(wanted).prune(object)?;
        }
        Ok(objects)
    }
}
