//! Rewrites stored objects in their kind's storage version.
//!
//! It keeps no state of its own. An object that is done is not stored again, so a run that was cut
//! short is resumed by running it once more.

#[cfg(test)]
pub(crate) mod fixtures;
mod kubernetes;
#[cfg(test)]
mod tests;
#[cfg(all(test, feature = "kubernetes"))]
mod webhook_tests;

use std::fmt;

use futures::StreamExt;
use serde_json::{Value, json};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Document, Filter, ListOptions, Patch, Write,
    versions,
};
use trimtab_core::resource::{Key, Kind};

pub(crate) use self::kubernetes::on_kubernetes;

const PAGE: usize = 500;
const WRITES_IN_FLIGHT: usize = 32;

/// What became of one kind's objects.
pub(crate) struct Report {
    kind: Kind,
    seen: usize,
    rewritten: usize,
    pub(crate) failures: Vec<(Key, ApiError)>,
}

impl Report {
    pub(crate) fn is_of_note(&self) -> bool {
        self.rewritten + self.failures.len() > 0 || self.kind.needs_definition()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            seen,
            rewritten,
            failures,
        } = self;
        let (done, version) = (seen - failures.len(), versions::storage(kind));
        write!(
            f,
            "{kind}: {done} of {seen} are stored as {version}; {rewritten} were rewritten"
        )
    }
}

pub(crate) async fn on_store(backend: &dyn Backend, kind: &Kind) -> ApiResult<Report> {
    let is_old = |document: &Document| document.needs_migration() && !kind.spec().read_only;
    rewrite_all(backend, kind, &|document| {
        Ok(is_old(document).then(|| json!({})))
    })
    .await
}

/// Gives the merge patch for an object that needs a write. An empty one only stores it anew.
type Rewrite<'a> = &'a (dyn Fn(&Document) -> ApiResult<Option<Value>> + Sync);

async fn rewrite_all(
    backend: &dyn Backend,
    kind: &Kind,
    rewrite: Rewrite<'_>,
) -> ApiResult<Report> {
    let mut report = Report {
        kind: kind.clone(),
        seen: 0,
        rewritten: 0,
        failures: Vec::new(),
    };
    // All pages come first, since a list's revision may expire while its objects are written.
    let outcomes = futures::stream::iter(list_all(backend, kind).await?).map(|listed| async move {
        (
            listed.key().clone(),
            rewrite_one(backend, kind, listed, rewrite).await,
        )
    });
    let mut outcomes = outcomes.buffered(WRITES_IN_FLIGHT);
    while let Some((key, outcome)) = outcomes.next().await {
        report.seen += 1;
        match outcome {
            Ok(rewritten) => report.rewritten += usize::from(rewritten),
            Err(error) if error.is(ApiReason::NotFound) => report.seen -= 1,
            Err(error) if error.is(ApiReason::Unavailable) => return Err(error),
            Err(error) => report.failures.push((key, error)),
        }
    }
    Ok(report)
}

async fn list_all(backend: &dyn Backend, kind: &Kind) -> ApiResult<Vec<Document>> {
    let (mut all, mut resume) = (Vec::new(), None);
    loop {
        let filter = Filter {
            metadata_only: true,
            ..Filter::default()
        };
        let page = backend
            .list(
                kind,
                ListOptions {
                    filter,
                    limit: Some(PAGE),
                    resume,
                },
            )
            .await?;
        all.extend(page.items);
        resume = page.resume;
        if resume.is_none() {
            return Ok(all);
        }
    }
}

/// Whether the object was stored anew.
async fn rewrite_one(
    backend: &dyn Backend,
    kind: &Kind,
    mut document: Document,
    rewrite: Rewrite<'_>,
) -> ApiResult<bool> {
    loop {
        let Some(patch) = rewrite(&document)? else {
            return Ok(false);
        };
        match backend
            .write(Write::new(
                kind,
                document.key().clone(),
                Action::Patch(Patch::Merge(patch)),
            ))
            .await
        {
            Err(error) if error.is(ApiReason::Conflict) => {
                document = backend.get(kind, document.key()).await?
            }
            written => {
                return Ok(written?
                    .document
                    .is_some_and(|after| after.revision() != document.revision()));
            }
        }
    }
}
