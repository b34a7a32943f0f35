//! A cache against a backend whose watch can be held back, broken, or made to show the past.

mod dropped;
mod eviction;
mod late_watch;
mod restore;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use trimtab::prelude::*;
use trimtab_core::backend::*;
use trimtab_core::env::Task;
use trimtab_core::kinds::{Event, Lease, Namespace};
use trimtab_core::resource::Kind;
use trimtab_store::registry::Registry;

use super::{Change, Informer, Subscription, Synced};
use crate::client::{Client, Cluster};
use crate::{Givens, Manager, Registration};

const SLOW_WRITE: Duration = Duration::from_secs(4);

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[derive(Resource, Clone, Debug, Default)]
#[resource(group = "example.com", version = "v1")]
struct Note {
    metadata: ObjectMeta,
}

#[derive(Default)]
struct Switches {
    held: AtomicBool,
    /// Ends each held watch with an expiry.
    expire: AtomicBool,
    lose_replies: AtomicBool,
    slow_writes: AtomicBool,
    /// Deletions are answered without the object, as Kubernetes may.
    terse: AtomicBool,
    old_list: Mutex<Option<(Vec<Document>, Revision)>>,
    pages: AtomicUsize,
}

struct Unreliable(Registry, Arc<Switches>);

impl Backend for Unreliable {
    fn get<'a>(&'a self, kind: &'a Kind, key: &'a Key) -> BoxFuture<'a, ApiResult<Document>> {
        self.0.get(kind, key)
    }

    fn list<'a>(&'a self, kind: &'a Kind, options: ListOptions) -> BoxFuture<'a, ApiResult<Page>> {
        self.1.pages.fetch_add(1, SeqCst);
        match self.1.old_list.lock().clone() {
            Some((items, revision)) => Box::pin(async move {
                Ok(Page {
                    items,
                    revision,
                    resume: None,
                })
            }),
            None => self.0.list(kind, options),
        }
    }

    fn watch(
        &self,
        kind: &Kind,
        filter: Filter,
        after: Revision,
    ) -> BoxStream<'static, ApiResult<Batch>> {
        let switches = self.1.clone();
        let gate = move |batch| {
            let switches = switches.clone();
            async move {
                while switches.held.load(SeqCst) {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                if switches.expire.swap(false, SeqCst) {
                    Err(ApiError::new(ApiReason::Expired, "old"))
                } else {
                    batch
                }
            }
        };
        self.0.watch(kind, filter, after).then(gate).boxed()
    }

    fn write(&self, write: Write) -> BoxFuture<'_, ApiResult<Written>> {
        Box::pin(async move {
            if self.1.slow_writes.load(SeqCst) {
                tokio::time::sleep(SLOW_WRITE).await;
            }
            let mut written = self.0.write(write).await?;
            written
                .document
                .take_if(|_| written.effect == Effect::Removed && self.1.terse.load(SeqCst));
            if self.1.lose_replies.load(SeqCst) {
                Err(ApiError::new(ApiReason::OutcomeUnknown, "lost"))
            } else {
                Ok(written)
            }
        })
    }

    fn last_change(&self, kind: &Kind) -> Option<Revision> {
        self.0.last_change(kind)
    }

    fn kinds(&self) -> Option<tokio::sync::watch::Receiver<Vec<Kind>>> {
        None
    }
}

struct Rig {
    registry: Registry,
    switches: Arc<Switches>,
    cluster: Cluster,
    ours: Client<Note>,
    theirs: Client<Note>,
    cache: Arc<Informer<Note>>,
    heard: Arc<Mutex<Vec<String>>>,
    _running: (Task, Subscription),
}

impl Rig {
    async fn new(labels: &str) -> Self {
        let registry = Registry::in_memory(kinds()).unwrap();
        let switches = Arc::<Switches>::default();
        let cluster = Cluster::new(
            Arc::new(Unreliable(registry.clone(), switches.clone())),
            None,
        );
        let filter = Filter {
            labels: labels.parse().unwrap(),
            ..Filter::default()
        };
        let (cache, task) = Informer::<Note>::start(&cluster, Note::kind(), filter);
        let heard = Arc::<Mutex<Vec<String>>>::default();
        let log = heard.clone();
        let subscription = cache.subscribe(move |notification| {
            let sign = match notification.change.unwrap() {
                Change::Added(_) => "+",
                Change::Updated { .. } => "~",
                Change::Deleted {
                    final_state_unknown: false,
                    ..
                } => "-",
                Change::Deleted {
                    final_state_unknown: true,
                    ..
                } => "?",
            };
            log.lock()
                .push(format!("{sign}{}", notification.key.name()));
        });
        cache.until_listed().await;
        let (ours, theirs) = (
            cluster.client(),
            Cluster::new(Arc::new(registry.clone()), None).client(),
        );
        Self {
            registry,
            switches,
            cluster,
            ours,
            theirs,
            cache,
            heard,
            _running: (task, subscription),
        }
    }

    fn names(&self) -> Vec<String> {
        self.cache
            .list(None)
            .iter()
            .map(|note| note.name().to_owned())
            .collect()
    }

    fn hold(&self) {
        self.switches.held.store(true, SeqCst);
    }

    async fn release(&self) {
        self.switches.held.store(false, SeqCst);
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}

fn note(name: &str) -> Note {
    Note {
        metadata: ObjectMeta::named(name),
    }
}

fn mark(note: &mut Note) {
    note.metadata.labels.insert("marked".into(), String::new());
}

#[tokio::test(start_paused = true)]
async fn own_writes_show_at_once_and_the_late_watch_takes_nothing_back() -> Result<()> {
    for terse in [false, true] {
        let rig = Rig::new("").await;
        rig.switches.terse.store(terse, SeqCst);
        rig.hold();
        let (a, b) = (
            rig.ours.create(&note("a")).await?,
            rig.ours.create(&note("b")).await?,
        );
        rig.ours.update(&a, mark).await?;
        rig.ours.delete(&b).await?;
        assert_eq!(rig.names(), ["a"]);
        assert!(rig.cache.list(None)[0].label("marked").is_some());
        rig.release().await;
        assert_eq!(*rig.heard.lock(), ["+a", "+b", "~a", "-b"]);
        rig.theirs.create(&note("b")).await?;
        rig.release().await;
        assert_eq!(rig.names(), ["a", "b"]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_own_write_that_leaves_the_filter_shows_at_once() -> Result<()> {
    let rig = Rig::new("!marked").await;
    rig.hold();
    rig.ours
        .update(&*rig.ours.create(&note("a")).await?, mark)
        .await?;
    assert!(rig.names().is_empty());
    rig.release().await;
    assert_eq!(*rig.heard.lock(), ["+a", "-a"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn after_a_write_of_unknown_outcome_it_is_not_synced_until_it_has_listed() {
    let rig = Rig::new("").await;
    rig.hold();
    rig.switches.lose_replies.store(true, SeqCst);
    rig.ours.create(&note("a")).await.unwrap_err();
    assert!(!rig.cache.is_listed());
    rig.cache.until_listed().await;
    assert_eq!(rig.names(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_missed_deletion_or_replacement_is_heard_once_with_its_final_state_unknown() -> Result<()>
{
    let rig = Rig::new("").await;
    let (a, b) = (
        rig.theirs.create(&note("a")).await?,
        rig.theirs.create(&note("b")).await?,
    );
    rig.theirs.create(&note("c")).await?;
    rig.release().await;
    rig.hold();
    rig.theirs.delete(&a).await?;
    rig.theirs.delete(&b).await?;
    rig.theirs.create(&note("b")).await?;
    rig.switches.expire.store(true, SeqCst);
    rig.release().await;
    assert_eq!(*rig.heard.lock(), ["+a", "+b", "+c", "?b", "+b", "?a"]);
    assert_eq!(rig.names(), ["b", "c"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_list_from_a_lagging_server_does_not_bring_a_deleted_object_back() -> Result<()> {
    let rig = Rig::new("").await;
    let a = rig.theirs.create(&note("a")).await?;
    let old = rig
        .registry
        .list(&Note::kind(), ListOptions::default())
        .await?;
    rig.theirs.delete(&a).await?;
    rig.release().await;
    *rig.switches.old_list.lock() = Some((old.items, old.revision));
    rig.cache.request_relist();
    rig.release().await;
    assert!(
        !rig.cache.is_listed()
            && rig
                .cache
                .trouble()
                .is_some_and(|why| why.contains("was seen already"))
    );
    *rig.switches.old_list.lock() = None;
    rig.cache.until_listed().await;
    assert_eq!(*rig.heard.lock(), ["+a", "-a"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_outdated_half_way_is_not_read_to_its_end() -> Result<()> {
    let rig = Rig::new("").await;
    for number in 0..1600 {
        rig.theirs.create(&note(&format!("n{number}"))).await?;
    }
    rig.switches.pages.store(0, SeqCst);
    rig.cache.request_relist();
    while rig.switches.pages.load(SeqCst) == 0 {
        tokio::task::yield_now().await;
    }
    rig.cache.request_relist();
    rig.cache.until_listed().await;
    assert_eq!(rig.names().len(), 1600);
    assert!(rig.switches.pages.load(SeqCst) < 2 * 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_selection_of_a_cluster_scoped_kind_ignores_the_namespace() -> Result<()> {
    use trimtab_core::kinds::Namespace;

    let (rig, mut labelled) = (Rig::new("").await, Namespace::default());
    labelled.metadata.name = "shop".into();
    labelled.metadata.labels.insert("team".into(), "a".into());
    rig.cluster.client().create(&labelled).await?;
    let (informer, _task) =
        Informer::<Namespace>::start(&rig.cluster, Namespace::kind(), Filter::default());
    informer.until_listed().await;
    let cache = super::Cache::new(
        super::Informers::new(Namespace::kind(), vec![informer]),
        None,
        Arc::default(),
    );
    for selector in ["team=a", "team", "team in (a,b)"] {
        assert_eq!(
            ["", "default"]
                .map(|namespace| cache.select(namespace, &selector.parse().unwrap()).len()),
            [1, 1]
        );
    }
    Ok(())
}

/// Counts how many of it exist.
struct Counted(String);

impl trimtab_core::backend::Cacheable for Counted {
    fn from_document(document: &Document) -> ApiResult<Self> {
        PEAK.fetch_max(LIVE.fetch_add(1, SeqCst) + 1, SeqCst);
        Ok(Self(document.uid().to_owned()))
    }

    fn identity(&self) -> &str {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, SeqCst);
    }
}

#[tokio::test(start_paused = true)]
async fn a_relist_of_changed_objects_never_holds_them_twice_nor_shows_a_gap() -> Result<()> {
    const COUNT: usize = 1100;
    let rig = Rig::new("").await;
    for number in 0..COUNT {
        rig.theirs.create(&note(&format!("n{number}"))).await?;
    }
    let (cache, _task) = Informer::<Counted>::start(&rig.cluster, Note::kind(), Filter::default());
    cache.until_listed().await;
    rig.hold();
    for note in rig.theirs.list(crate::Query::all()).await? {
        rig.theirs.update(&note, mark).await?;
    }
    cache.request_relist();
    while !cache.is_listed() {
        assert_eq!(cache.list(None).len(), COUNT);
        tokio::task::yield_now().await;
    }
    assert_eq!(PEAK.load(SeqCst), COUNT + 1);
    Ok(())
}

fn kinds() -> Vec<Kind> {
    vec![
        Note::kind(),
        Event::kind(),
        Lease::kind(),
        Namespace::kind(),
    ]
}

fn manager<C: Handle>(cluster: &Cluster, given: impl Send + Sync + 'static) -> Result<Manager> {
    let mut givens = Givens::default();
    givens.insert(given);
    Manager::new(cluster.clone(), vec![Registration::of::<C>()], givens)
}
