//! Records the images of a repository's tags in its stream.

mod registry;
mod repository;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use trimtab::Bundle;
use trimtab::prelude::*;
use trimtab_api::openshift::{ImageStream, ImageStreamStatus, TagEvent, TagHistory};

pub(super) use self::registry::ImportError;
use self::registry::Registry;
use super::unless_gone;

/// The time of the last import, or why it cannot be done. A stream without it is imported.
pub(super) const CHECKED: &str = "openshift.io/image.dockerRepositoryCheck";
pub(super) const INSECURE: &str = "openshift.io/image.insecureRepository";
/// Tells requests apart, so that an import that began before one does not pass for it.
const REQUEST: &str = "trimtab.dev/import-request";
const AT_ONCE: usize = 8;
/// How many images of a tag are remembered.
const HISTORY: usize = 10;

/// Digests, by tag.
type Digests = Result<BTreeMap<String, String>, ImportError>;

type LookupFn = dyn Fn(&ImageStream) -> BoxFuture<'_, Digests> + Send + Sync;

/// Asks the registry of a stream.
#[derive(Clone)]
pub(super) struct Lookup(pub(super) Arc<LookupFn>);

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .given(Lookup(Arc::new(|stream| digests(stream).boxed())))
        .controller::<Import>()
}

/// Asks for another import.
pub(super) fn request(stream: &mut ImageStream, id: &str) {
    stream.metadata.annotations.remove(CHECKED);
    stream
        .metadata
        .annotations
        .insert(REQUEST.to_owned(), id.to_owned());
}

/// Records the images of a repository's tags in its stream.
#[derive(Controller)]
#[controller(resource = ImageStream, name = "image-import", resync = "2m", timeout = "10m", workers = 8)]
#[controller(
    retry(limit = 5),
    backoff(min = "1s"),
    rate(per_second = 1, burst = 10)
)]
struct Import {
    #[controller(verbs(get, update))]
    streams: Client<ImageStream>,
    status: StatusWriter<ImageStream>,
    events: Recorder,
    #[controller(given)]
    lookup: Lookup,
}

impl Handle for Import {
    async fn handle(&self, stream: &ImageStream) -> Result<Outcome> {
        if !is_due(stream) {
            return Ok(Outcome::done());
        }
        // The cache may show a request that was served, and the images of an old spec would stay in the history.
        let Some(stream) = &self
            .streams
            .get(stream.key())
            .await?
            .filter(|live| is_due(live))
        else {
            return Ok(Outcome::done());
        };
        let (stream, repository) = (&**stream, &stream.spec.docker_image_repository);
        let note = match (self.lookup.0)(stream).await {
            Ok(digests) => {
                self.status
                    .update(stream, |status| record(status, stream, &digests))
                    .await?;
                Time::now().to_string()
            }
            Err(ImportError::Permanent(why)) => {
                self.events.warning(stream, "ImportFailed", &why);
                why
            }
            Err(ImportError::Transient(error)) => {
                return Err(error.context(format!("importing {repository}")));
            }
        };
        let mark = |current: &mut ImageStream| {
            if current.spec == stream.spec
                && current.annotation(REQUEST) == stream.annotation(REQUEST)
            {
                current
                    .metadata
                    .annotations
                    .insert(CHECKED.to_owned(), note.clone());
            }
        };
        unless_gone(self.streams.update(stream, mark).await)?;
        Ok(Outcome::done())
    }
}

fn is_due(stream: &ImageStream) -> bool {
    !stream.spec.docker_image_repository.is_empty()
        && stream.annotation(CHECKED).is_none_or(str::is_empty)
}

/// The digest of each tag that is to be imported.
async fn digests(stream: &ImageStream) -> Digests {
    let repository = stream
        .spec
        .docker_image_repository
        .parse()
        .map_err(ImportError::Permanent)?;
    let registry =
        &Registry::connect(repository, stream.annotation(INSECURE) == Some("true")).await?;
    let mut tags = registry.tags().await?;
    let sourced: BTreeSet<_> = stream
        .spec
        .tags
        .iter()
        .filter(|own| own.from.is_some())
        .map(|own| &own.name)
        .collect();
    tags.retain(|tag| !sourced.contains(tag));
    let lookups = tags.into_iter().map(|tag| async move {
        registry
            .digest(&tag)
            .await
            .map(|digest| Some((tag, digest?)))
    });
    let found: Vec<_> = futures::stream::iter(lookups)
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    Ok(found.into_iter().flatten().collect())
}

fn record(
    status: &mut ImageStreamStatus,
    stream: &ImageStream,
    digests: &BTreeMap<String, String>,
) {
    let repository = &stream.spec.docker_image_repository;
    let mut histories: BTreeMap<_, _> = status
        .tags
        .drain(..)
        .map(|history| (history.tag.clone(), history))
        .collect();
    for (tag, digest) in digests {
        let history = histories.entry(tag.clone()).or_insert_with(|| TagHistory {
            tag: tag.clone(),
            ..Default::default()
        });
        let docker_image_reference = format!("{repository}@{digest}");
        if history
            .items
            .first()
            .is_none_or(|newest| newest.docker_image_reference != docker_image_reference)
        {
            let (created, generation) = (
                Some(Time::now().whole_seconds()),
                stream.metadata.generation,
            );
            history.items.insert(
                0,
                TagEvent {
                    created,
                    docker_image_reference,
                    image: digest.clone(),
                    generation,
                },
            );
            history.items.truncate(HISTORY);
        }
    }
    status.tags = histories.into_values().collect();
    status.docker_image_repository.clone_from(repository);
}
