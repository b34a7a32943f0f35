//! List and watch, and finding out that the backend has gone back to an earlier state.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::{Instant, sleep};
use trimtab_core::backend::{ApiError, ApiReason, ApiResult, Cacheable, ListOptions, Revision};

use super::{Informer, Synced};

const PAUSE: Duration = Duration::from_secs(1);

/// How often Kubernetes is asked for an optional kind that it lacks.
const KIND_POLL: Duration = Duration::from_secs(5);

enum Step {
    List,
    Watch,
    /// Waits for an optional kind to be served.
    AwaitKind,
    /// Asks for the server's revision. Kubernetes takes a watch from one that it has not reached,
    /// and stays silent.
    CheckRevision,
}

/// What comes next, after a pause if it is an error.
type Next = Result<Step, (ApiError, Step)>;

struct Reflector<T> {
    informer: Arc<Informer<T>>,
    /// The backend's count, as of the cache's content.
    resets: u64,
    /// Whether the server was behind the cache. If it was restored, it has since given out the same
    /// revisions again.
    was_behind: bool,
}

pub(super) async fn run<T: Cacheable>(informer: Arc<Informer<T>>) {
    let mut reflector = Reflector {
        informer: informer.clone(),
        resets: 0,
        was_behind: false,
    };
    let mut step = Step::List;
    loop {
        if reflector.backend_was_reset() {
            reflector.resets = informer.cluster.backend().resets();
            step = reflector.start_over(0);
        }
        let next = match step {
            Step::List => reflector.list().await,
            Step::Watch => reflector.watch().await,
            Step::AwaitKind => Ok(reflector.await_kind().await),
            Step::CheckRevision => reflector.check_revision().await,
        };
        step = match next {
            Ok(next) => next,
            Err(_) if reflector.backend_was_reset() => Step::List,
            Err((error, next)) => {
                let trouble = format!("cannot read {}: {error}", informer.kind);
                if error.is(ApiReason::Expired) || informer.trouble().as_ref() == Some(&trouble) {
                    tracing::debug!("{trouble}");
                } else {
                    tracing::warn!("{trouble}; trying again each second");
                }
                informer.set_trouble(Some(trouble));
                sleep(PAUSE).await;
                next
            }
        };
    }
}

impl<T: Cacheable> Reflector<T> {
    fn backend_was_reset(&self) -> bool {
        self.informer.cluster.backend().resets() != self.resets
    }

    /// `revision` is one that the server has reached.
    fn start_over(&mut self, revision: Revision) -> Step {
        self.was_behind = false;
        self.informer.rewind(revision);
        Step::List
    }

    /// A server that lags cannot be told from one that was restored, so the cache is not used until
    /// it has caught up.
    fn refuse_if_behind(
        &mut self,
        revision: Revision,
        seen: Revision,
    ) -> Result<(), (ApiError, Step)> {
        if !(1..seen).contains(&revision) {
            return Ok(());
        }
        self.was_behind = true;
        self.informer.request_relist();
        let message = format!(
            "the server is behind version {seen}, which was seen already; \
             if it was restored from a backup, restart this program"
        );
        Err((
            ApiError::new(ApiReason::Unavailable, message),
            Step::CheckRevision,
        ))
    }

    async fn list(&mut self) -> Next {
        let informer = self.informer.clone();
        let (ticket, known) = (informer.begin_list(), informer.indexer.read().known());
        let mut pages = informer
            .cluster
            .backend()
            .list_pages(&informer.kind, informer.filter.clone());
        let (mut revision, mut is_contradicted) = (0, false);
        while let Some(page) = pages.next().await {
            let page = match page {
                Err(error) if informer.is_optional && error.is(ApiReason::NotFound) => {
                    informer.set_served(false);
                    informer.end_list(ticket, known.revision);
                    informer.set_trouble(None);
                    return Ok(Step::AwaitKind);
                }
                page => page.map_err(|error| (error, Step::List))?,
            };
            // A process that wins its Lease at once asks for a relist during its first list, and
            // must not pay for two.
            if informer.is_relist_requested_since(ticket) || self.backend_was_reset() {
                return Ok(Step::List);
            }
            revision = page.revision;
            self.refuse_if_behind(revision, known.revision)?;
            is_contradicted |= page
                .items
                .iter()
                .any(|item| informer.indexer.read().is_contradicted_by(item, known));
            informer.take_page(ticket, &page.items);
            if page.resume.is_some() {
                tokio::task::yield_now().await;
            }
        }
        if is_contradicted {
            tracing::warn!(
                "{} have gone back to earlier states, as after a restore; reading them again",
                informer.kind
            );
            return Ok(self.start_over(revision));
        }
        informer.set_served(true);
        informer.end_list(ticket, revision);
        informer.set_trouble(None);
        Ok(Step::Watch)
    }

    async fn await_kind(&self) -> Step {
        let informer = &*self.informer;
        let appeared = async {
            match informer.cluster.backend().kinds() {
                Some(mut kinds) => {
                    if kinds
                        .wait_for(|kinds| kinds.contains(&informer.kind))
                        .await
                        .is_err()
                    {
                        sleep(KIND_POLL).await;
                    }
                }
                None => loop {
                    sleep(KIND_POLL).await;
                    if newest_revision(informer).await.is_ok() {
                        break;
                    }
                },
            }
        };
        let asked = async {
            while informer.is_listed() {
                informer.relist_requested.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = asked => {}
            () = appeared => {}
        }
        Step::List
    }

    async fn check_revision(&mut self) -> Next {
        let seen = self.informer.indexer.read().known().revision;
        let revision = match newest_revision(&self.informer).await {
            Ok(revision) => revision,
            Err(error) if self.was_behind || is_unreachable(&error) => {
                return Err((error, Step::CheckRevision));
            }
            Err(error) => return Err((error, Step::List)),
        };
        self.refuse_if_behind(revision, seen)?;
        Ok(if self.was_behind {
            self.start_over(revision)
        } else {
            Step::Watch
        })
    }

    /// Follows one connection.
    async fn watch(&self) -> Next {
        let informer = &*self.informer;
        let mut batches = informer.cluster.backend().watch(
            &informer.kind,
            informer.filter.clone(),
            informer.revision(),
        );
        let (opened, mut heard) = (Instant::now(), false);
        while informer.is_listed() && !self.backend_was_reset() {
            let batch = tokio::select! {
                biased;
                () = informer.relist_requested.notified() => continue,
                batch = batches.next() => batch,
            };
            match batch {
                Some(Ok(batch)) => {
                    if !std::mem::replace(&mut heard, true) {
                        informer.set_trouble(None);
                    }
                    informer.take_batch(&batch);
                    tokio::task::consume_budget().await;
                }
                // The position still holds, unless the server was away for a restore.
                Some(Err(error)) if is_unreachable(&error) => {
                    return Err((error, Step::CheckRevision));
                }
                Some(Err(error)) => return Err((error, Step::List)),
                None if heard || opened.elapsed() >= PAUSE => return Ok(Step::Watch),
                None => {
                    return Err((
                        ApiError::new(ApiReason::Expired, "the watch closed at once"),
                        Step::List,
                    ));
                }
            }
        }
        Ok(Step::List)
    }
}

async fn newest_revision<T: Cacheable>(informer: &Informer<T>) -> ApiResult<Revision> {
    // With the cache's filter, since its credential may allow no other.
    let options = ListOptions {
        filter: informer.filter.clone(),
        limit: Some(1),
        resume: None,
    };
    Ok(informer
        .cluster
        .backend()
        .list(&informer.kind, options)
        .await?
        .revision)
}

fn is_unreachable(error: &ApiError) -> bool {
    matches!(
        error.reason(),
        ApiReason::Unavailable | ApiReason::TooManyRequests | ApiReason::OutcomeUnknown
    )
}
