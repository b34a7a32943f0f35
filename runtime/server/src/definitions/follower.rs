//! Keeps a registry's kinds in step with the stored definitions.
//!
//! Every process on a store runs this, leader or not. Its writes depend only on what is stored, so
//! they agree.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::sleep;
use trimtab_core::backend::{
    Action, ApiReason, ApiResult, Backend, DeleteOptions, Document, Filter, ListOptions, Patch,
    Revision, Write,
};
use trimtab_core::env;
use trimtab_core::env::Task;
use trimtab_core::resource::{Kind, Time};
use trimtab_fields::merge_diff;
use trimtab_store::registry::Registry;

use super::{CLEANUP, items, kind, text};

/// How soon it looks again after a failure, or while a deleted definition still has objects.
const PAUSE: Duration = Duration::from_millis(250);
const DELETES_IN_FLIGHT: usize = 256;

/// Serves the kinds that are defined now, and until the task is dropped those that are defined
/// later.
pub async fn follow(registry: Registry) -> Task {
    let compiled = registry.served();
    let mut follower = Follower {
        registry,
        definitions: super::kind(),
        compiled,
        known: BTreeMap::new(),
    };
    let mut next = follower.catch_up().await;
    env::spawn(async move {
        loop {
            match next {
                Some(revision) => follower.until_changed(revision).await,
                None => sleep(PAUSE).await,
            }
            next = follower.catch_up().await;
        }
    })
}

struct Follower {
    registry: Registry,
    definitions: Kind,
    /// This program's own kinds, which no definition replaces.
    compiled: Vec<Kind>,
    known: BTreeMap<String, Known>,
}

#[derive(Default)]
struct Known {
    /// The kind that is served for the definition, and the uid and generation that it was made
    /// from.
    served: Option<(Kind, (String, Value))>,
    /// The revision of the definition at which nothing was left to do.
    settled: Revision,
    /// Whether all objects of the kind, as it is served now, have been deleted.
    is_swept: bool,
}

impl Follower {
    async fn until_changed(&self, revision: Revision) {
        let mut batches = self
            .registry
            .watch(&self.definitions, Filter::default(), revision);
        while let Some(Ok(batch)) = batches.next().await {
            if !batch.changes.is_empty() {
                return;
            }
        }
        sleep(PAUSE).await;
    }

    /// The revision up to which all is done, if it is.
    async fn catch_up(&mut self) -> Option<Revision> {
        let page = self
            .registry
            .list(&self.definitions, ListOptions::default())
            .await
            .ok()?;
        let mut is_done = true;
        let mut before = std::mem::take(&mut self.known);
        let is_listed = |name: &String| {
            page.items
                .binary_search_by(|item| item.key().name().cmp(name))
                .is_ok()
        };
        for (_, gone) in before
            .extract_if(.., |name, _| !is_listed(name))
            .collect::<Vec<_>>()
        {
            if let Some((kind, _)) = gone.served
                && let Err(error) = self.registry.remove_kind(&kind).await
            {
                tracing::debug!("the store keeps its record of {kind}: {error}");
            }
        }
        // Those that hold their names come first, so that every process gives a contested name to
        // the same one.
        let mut definitions: Vec<_> = page.items.iter().collect();
        definitions.sort_by_cached_key(|item| {
            !before.contains_key(item.key().name())
                && !item.value().is_ok_and(|value| is_established(&value))
        });
        self.known = before;
        for definition in definitions {
            let name = definition.key().name();
            let mut known = self.known.remove(name).unwrap_or_default();
            if known.settled != definition.revision() {
                let tended = self.tend(definition, &mut known).await;
                is_done &= tended
                    .inspect_err(|error| {
                        tracing::debug!("will look at the definition {name} again: {error}")
                    })
                    .unwrap_or(false);
            }
            self.known.insert(name.to_owned(), known);
        }
        is_done.then_some(page.revision)
    }

    /// Whether nothing is left to do until a definition changes.
    async fn tend(&self, document: &Document, known: &mut Known) -> ApiResult<bool> {
        let definition = document.value()?;
        let Some(kind) = kind::defined_by(&definition) else {
            return Ok(true);
        };
        let conflict = self.conflict(&kind);
        let source = (
            document.uid().to_owned(),
            definition["metadata"]["generation"].clone(),
        );
        let is_current = known
            .served
            .as_ref()
            .is_some_and(|(_, made_from)| *made_from == source);
        if conflict.is_none() && !is_current && !self.compiled.contains(&kind) {
            self.registry.add_kind(kind.clone()).await?;
            (known.served, known.is_swept) = (Some((kind, source)), false);
        }
        let status = status(&definition, conflict.as_deref(), known.served.is_some());
        if status != definition["status"] {
            let patch = json!({ "status": merge_diff(&definition["status"], &status) });
            return self
                .patch(document, Some("status"), patch)
                .await
                .map(|()| true);
        }
        if document.is_deleting() && document.has_finalizer(CLEANUP) {
            return self.clean_up(document, &definition, known).await;
        }
        // A name that is refused now may be free after any other change.
        known.settled = if conflict.is_none() {
            document.revision()
        } else {
            0
        };
        Ok(true)
    }

    /// Why the kind's names cannot be had. A definition of one of this program's own kinds merely
    /// describes it.
    fn conflict(&self, kind: &Kind) -> Option<String> {
        let names = |kind: &Kind| {
            let spec = kind.spec();
            [
                vec![spec.name.clone(), spec.plural.clone(), kind.singular()],
                spec.short_names.clone(),
            ]
            .concat()
        };
        let defined = self
            .known
            .values()
            .filter_map(|known| known.served.as_ref())
            .map(|(kind, _)| kind);
        let rivals = self
            .compiled
            .iter()
            .chain(defined)
            .filter(|other| other.group() == kind.group());
        let taken: Vec<_> = rivals
            .filter(|other| *other != kind || other.spec().builtin)
            .flat_map(names)
            .collect();
        names(kind)
            .into_iter()
            .find(|name| taken.contains(name))
            .map(|name| format!("{name:?} is already in use"))
    }

    async fn clean_up(
        &self,
        document: &Document,
        definition: &Value,
        known: &mut Known,
    ) -> ApiResult<bool> {
        if let Some((kind, _)) = &known.served
            && let Some(first) = self.objects(kind, Some(1)).await?.pop()
        {
            // One sweep is enough, unless a replica that had not yet heard of the deletion let
            // another object in.
            if !known.is_swept || !first.is_deleting() {
                let left = self
                    .objects(kind, None)
                    .await?
                    .into_iter()
                    .filter(|object| !object.is_deleting());
                let deletions = stream::iter(left).map(|object| self.delete(object));
                deletions
                    .buffer_unordered(DELETES_IN_FLIGHT)
                    .try_collect::<()>()
                    .await?;
                known.is_swept = true;
            }
            return Ok(false);
        }
        let others: Vec<_> = items(&definition["metadata"]["finalizers"])
            .iter()
            .filter(|name| *name != CLEANUP)
            .collect();
        self.patch(
            document,
            None,
            json!({ "metadata": { "finalizers": others } }),
        )
        .await
        .map(|()| true)
    }

    async fn objects(&self, kind: &Kind, limit: Option<usize>) -> ApiResult<Vec<Document>> {
        let page = self
            .registry
            .list(
                kind,
                ListOptions {
                    limit,
                    ..ListOptions::default()
                },
            )
            .await?;
        #[cfg(test)]
        super::tests::LISTED.with(|listed| listed.set(listed.get() + page.items.len()));
        Ok(page.items)
    }

    async fn delete(&self, object: Document) -> ApiResult<()> {
        let write = Write::new(
            object.kind(),
            object.key().clone(),
            Action::Delete(DeleteOptions::default()),
        );
        match self.registry.write(write).await {
            Err(error) if !error.is(ApiReason::NotFound) => Err(error),
            _ => Ok(()),
        }
    }

    async fn patch(
        &self,
        definition: &Document,
        subresource: Option<&str>,
        mut patch: Value,
    ) -> ApiResult<()> {
        patch["metadata"]["resourceVersion"] = definition.revision().to_string().into();
        let write = Write::new(
            &self.definitions,
            definition.key().clone(),
            Action::Patch(Patch::Merge(patch)),
        );
        self.registry
            .write(Write {
                subresource: subresource.map(str::to_owned),
                ..write
            })
            .await
            .map(drop)
    }
}

fn is_established(definition: &Value) -> bool {
    items(&definition["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

fn status(definition: &Value, conflict: Option<&str>, is_served: bool) -> Value {
    let mut status = definition["status"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    let mut conditions = items(&definition["status"]["conditions"]).to_vec();
    let mut set =
        |name, holds, reason, message| set_condition(&mut conditions, name, holds, reason, message);
    match conflict {
        Some(conflict) => set("NamesAccepted", false, "NameConflict", conflict),
        None => {
            status.insert(
                "acceptedNames".to_owned(),
                definition["spec"]["names"].clone(),
            );
            set(
                "NamesAccepted",
                true,
                "NoConflicts",
                "no other kind has these names",
            );
        }
    }
    match conflict.is_none() || is_served {
        true => set(
            "Established",
            true,
            "InitialNamesAccepted",
            "the kind is served",
        ),
        false => set(
            "Established",
            false,
            "NotAccepted",
            "the kind is not served until its names are free",
        ),
    }
    if !definition["metadata"]["deletionTimestamp"].is_null() {
        set(
            "Terminating",
            true,
            "InstanceDeletionInProgress",
            "the kind's objects are being deleted",
        );
    }
    status.insert("conditions".to_owned(), conditions.into());
    Value::Object(status)
}

/// A condition that stays as true as it was stays as it is, so that processes cannot take turns at
/// rewording it.
fn set_condition(
    conditions: &mut Vec<Value>,
    name: &str,
    holds: bool,
    reason: &str,
    message: &str,
) {
    let (status, now) = (
        if holds { "True" } else { "False" },
        Time::now().whole_seconds(),
    );
    let wanted = json!({ "type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": now });
    match conditions
        .iter_mut()
        .find(|condition| text(&condition["type"]) == name)
    {
        Some(condition) if condition["status"] == status => {}
        Some(condition) => *condition = wanted,
        None => conditions.push(wanted),
    }
}
