//! A backend that goes back to an earlier state.

use futures::future::ready;
use futures::{FutureExt, stream};
use tokio::time::sleep;

use super::*;

fn client(registry: &Registry) -> Client<Note> {
    Cluster::new(Arc::new(registry.clone()), None).client()
}

/// Each note's name, with a star if it is marked.
fn shown(cache: &Informer<Note>) -> Vec<String> {
    let show = |note: &Arc<Note>| {
        format!(
            "{}{}",
            note.name(),
            note.label("marked").map_or("", |_| "*")
        )
    };
    cache.list(None).iter().map(show).collect()
}

async fn before_the_snapshot(notes: &Client<Note>) -> Result<[Arc<Note>; 2]> {
    Ok([
        notes.create(&note("changed")).await?,
        notes.create(&note("deleted")).await?,
    ])
}

async fn after_the_snapshot(
    notes: &Client<Note>,
    [changed, deleted]: &[Arc<Note>; 2],
) -> Result<()> {
    notes.create(&note("created")).await?;
    notes.update(changed, mark).await?;
    notes.delete(deleted).await?;
    Ok(())
}

/// Advances the revision, and leaves no note behind.
async fn churn(registry: &Registry, rounds: usize) -> Result<()> {
    for _ in 0..rounds {
        client(registry)
            .delete(&*client(registry).create(&note("churn")).await?)
            .await?;
    }
    Ok(())
}

/// Like Kubernetes, it does not say that it was restored, and is silent on a watch from a revision
/// to come.
struct Replaceable {
    registry: Mutex<Registry>,
    compacted: Mutex<Revision>,
    restarted: Arc<tokio::sync::Notify>,
}

impl Backend for Replaceable {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        let registry = self.registry.lock().clone();
        async move { registry.get(kind, key).await }.boxed()
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        let registry = self.registry.lock().clone();
        async move { registry.list(kind, options).await }.boxed()
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let (registry, failure) = (self.registry.lock(), |reason| {
            stream::once(ready(Err(ApiError::new(reason, ""))))
        });
        let batches = match after {
            _ if after < *self.compacted.lock() => failure(ApiReason::Expired).boxed(),
            _ if after > registry.revision() => stream::pending().boxed(),
            _ => registry.watch(kind, filter, after),
        };
        batches
            .take_until(self.restarted.clone().notified_owned())
            .chain(failure(ApiReason::Unavailable))
            .boxed()
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        let registry = self.registry.lock().clone();
        async move { registry.write(write).await }.boxed()
    }

    fn last_change(&self, _: &Kind) -> Option<Revision> {
        None
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        None
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_went_back_is_followed_once_its_revision_has_passed_the_old_one() -> Result<()>
{
    for is_bumped in [true, false] {
        // One seed, so that both give the same uids.
        let snapshot = async || {
            let (_seed, registry) = (
                trimtab_core::env::Virtual::install(1),
                Registry::in_memory(kinds())?,
            );
            before_the_snapshot(&client(&registry))
                .await
                .map(|notes| (registry, notes))
        };
        let ((original, notes), (restored, _)) = (snapshot().await?, snapshot().await?);
        let server = Replaceable {
            registry: original.into(),
            compacted: 0.into(),
            restarted: Arc::default(),
        };
        let server = Arc::new(server);
        let cluster = Cluster::new(server.clone(), None);
        let (cache, _task) = Informer::<Note>::start(&cluster, Note::kind(), Filter::default());
        cache.until_listed().await;
        after_the_snapshot(&cluster.client(), &notes).await?;
        sleep(Duration::from_secs(1)).await;
        assert_eq!(shown(&cache), ["changed*", "created"]);

        *server.registry.lock() = restored.clone();
        server.restarted.notify_waiters();
        if !is_bumped {
            sleep(Duration::from_secs(10)).await;
            assert!(
                !cache.is_listed()
                    && cache
                        .trouble()
                        .is_some_and(|why| why.contains("restored from a backup"))
            );
        }
        churn(&restored, 10).await?;
        *server.compacted.lock() = if is_bumped { restored.revision() } else { 0 };
        sleep(Duration::from_secs(10)).await;
        assert!(cache.is_listed() && cache.trouble().is_none());
        assert_eq!(shown(&cache), ["changed", "deleted"]);
    }
    Ok(())
}

#[cfg(feature = "etcd")]
#[tokio::test]
async fn after_a_restore_of_etcd_the_mirror_watches_caches_and_fence_all_follow_it() -> Result<()> {
    use trimtab_store::{EtcdOptions, EtcdStore};
    use trimtab_test_support::{Etcd, Proxy};

    let open = async |url| {
        let options = EtcdOptions {
            patience: Duration::from_secs(120),
            ..EtcdOptions::new(vec![url])
        };
        Registry::open(Arc::new(EtcdStore::new(options)?), kinds()).await
    };
    // Behind the old revision, past it, and past it with the history compacted.
    for (rounds, compacts) in [(0, false), (10, false), (10, true)] {
        let flags = ["--heartbeat-interval=50", "--election-timeout=500"];
        let Some(mut etcd) = Etcd::cluster(1, &flags) else {
            return Ok(());
        };
        let proxy = Proxy::to(etcd.ports[0]);
        let survivor = open(proxy.url()).await?;
        let notes = before_the_snapshot(&client(&survivor)).await?;
        let (fenced, lease) = (
            survivor.fenced(),
            survivor.get(&Note::kind(), &notes[0].key()).await?,
        );
        fenced.begin_term(&lease).await?;
        let cluster = Cluster::new(Arc::new(fenced.clone()), None);
        let (cache, _task) = Informer::<Note>::start(&cluster, Note::kind(), Filter::default());
        etcd.save();
        after_the_snapshot(&cluster.client(), &notes).await?;
        cache.until_listed().await;
        assert_eq!(shown(&cache), ["changed*", "created"]);
        let lost = survivor.revision();
        let mut watch = survivor.watch(&Note::kind(), Filter::default(), lost);
        assert!(watch.next().now_or_never().is_none());

        proxy.hold(true, true);
        proxy.cut();
        etcd.restore();
        churn(&open(etcd.url()).await?, rounds).await?;
        if compacts {
            // As with a bumped revision, the last write is none of the store's.
            etcd.write_and_compact();
        }
        proxy.hold(false, false);

        let followed = async {
            fenced.until_term_is_void().await;
            assert!(
                watch
                    .next()
                    .await
                    .unwrap()
                    .unwrap_err()
                    .is(ApiReason::Expired)
            );
            while !cache.is_listed() || shown(&cache) != ["changed", "deleted"] {
                sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), followed).await?;
        assert!(survivor.trouble().is_none());
        assert!(
            survivor
                .get(&Note::kind(), &Key::new("default", "created"))
                .await
                .is_err()
        );
        assert!(
            cluster
                .client::<Note>()
                .create(&note("late"))
                .await
                .is_err()
        );
        fenced.begin_term(&lease).await?;
        cluster.client::<Note>().update(&notes[1], mark).await?;
        assert_eq!(shown(&cache), ["changed", "deleted*"]);
    }
    Ok(())
}
