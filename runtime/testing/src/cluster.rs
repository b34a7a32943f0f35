//! A whole control plane inside a test.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use trimtab_controller::{Cluster, Manager};
use trimtab_core::env::Virtual;
use trimtab_core::kinds::Event;
use trimtab_core::resource::{Key, Resource};
use trimtab_core::{Error, Result};
use trimtab_operator::App;
use trimtab_store::registry::Registry;

use super::manifests;
use super::record::{Recording, Written};
use crate::control_plane::{self, Account};

/// How long settling may take on a paused clock, and on a running one.
const PATIENCE: [Duration; 2] = [Duration::from_secs(3600), Duration::from_secs(120)];
/// More writes than this while settling are taken for a loop.
const MOST_WRITES: usize = 50_000;

/// An [`App`]'s controllers on the real registry and the memory store. It is also a [`Cluster`],
/// for clients.
///
/// Under `#[tokio::test(start_paused = true)]` back-offs and timers take no real time.
pub struct TestCluster {
    app: App,
    pub(crate) registry: Registry,
    #[cfg(feature = "kube-5")]
    pub(crate) api: crate::kube::Api,
    user: Cluster,
    manager: Manager,
    writes: Arc<Mutex<Vec<Written>>>,
    clock: Option<Virtual>,
}

impl std::fmt::Debug for TestCluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestCluster")
            .field("app", &self.app)
            .finish_non_exhaustive()
    }
}

impl std::ops::Deref for TestCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.user
    }
}

impl TestCluster {
    /// Starts the controllers on an empty store.
    pub async fn start(app: App) -> Result<Self> {
        let clock = (Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread)
            .then(|| Virtual::install(0));
        let (registry, writes) = (
            Registry::in_memory(control_plane::kinds(&app))?,
            Arc::default(),
        );
        control_plane::start(&app, &registry).await?;
        #[cfg(feature = "kube-5")]
        let api = crate::kube::Api::start(&app, &registry).await?;
        #[cfg(feature = "kube-5")]
        let app = {
            // One that the author gave wins.
            let mut app = app;
            app.bundle = trimtab_operator::Bundle::new()
                .given(api.client(Account::of(&app).identity, "default"))
                .with(app.bundle);
            app
        };
        let manager = start_manager(&app, &registry, &writes)?;
        manager.until_cached().await;
        let user = Cluster::new(Arc::new(registry.clone()), None);
        user.serve(&app.bundle.servings);
        Ok(Self {
            app,
            registry,
            #[cfg(feature = "kube-5")]
            api,
            user,
            manager,
            writes,
            clock,
        })
    }

    /// Ends the controllers in the middle of whatever they do, and starts them again with empty
    /// caches.
    pub fn restart(&mut self) -> Result<()> {
        self.manager.abort();
        self.manager = start_manager(&self.app, &self.registry, &self.writes)?;
        Ok(())
    }

    /// Serves one more kind from now on, as if its CustomResourceDefinition were installed. That is how a field
    /// that is marked `optional` gets its kind in a test.
    pub async fn install<K: Resource>(&self) -> Result<()> {
        Ok(self.registry.add_kind(K::kind()).await?)
    }

    /// Applies manifests, given as YAML or JSON in any served version.
    pub async fn apply(&self, manifests: impl ToString) -> Result<()> {
        for request in manifests::parse(&self.registry.served(), &manifests.to_string())? {
            manifests::send(&self.registry, request).await?;
        }
        Ok(())
    }

    /// An object that must be there.
    pub async fn get<K: Resource>(&self, key: impl Into<Key>) -> Result<Arc<K>> {
        let key = key.into();
        self.client()
            .get(&key)
            .await?
            .ok_or_else(|| Error::new(format!("there is no {} {key}", K::kind().name())))
    }

    /// Waits until the controllers have nothing left to do. It is an error, which names each key
    /// and its reason, unless all is as desired then.
    pub async fn settle(&self) -> Result<()> {
        let unfinished = self.until_quiet().await?;
        if unfinished.is_empty() {
            Ok(())
        } else {
            Err(Error::new(unfinished.join("\n")))
        }
    }

    /// Like [`TestCluster::settle`], but gives a line for each key that waits or was given up.
    pub async fn until_quiet(&self) -> Result<Vec<String>> {
        let (patience, written) = (PATIENCE[usize::from(!is_paused())], self.count_writes());
        let hot = async {
            while self.count_writes().saturating_sub(written) < MOST_WRITES {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let problem = tokio::select! {
            biased;
            pending = self.quiet() => return Ok(pending),
            () = tokio::time::sleep(patience) => format!("did not settle within {patience:?}"),
            () = hot => format!("did not settle within {MOST_WRITES} writes"),
        };
        let pending = self
            .manager
            .pending()
            .into_iter()
            .map(|pending| pending.to_string());
        Err(Error::new(
            [problem]
                .into_iter()
                .chain(pending)
                .chain(self.manager.troubles())
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }

    #[cfg(not(feature = "kube-5"))]
    async fn quiet(&self) -> Vec<String> {
        self.manager
            .settle()
            .await
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[cfg(feature = "kube-5")]
    async fn quiet(&self) -> Vec<String> {
        self.api.traffic.forget_failures();
        loop {
            let pending = self.manager.settle().await;
            if let Some(refusals) = self.api.traffic.after_quiet(is_paused()).await {
                return pending
                    .iter()
                    .map(ToString::to_string)
                    .chain(refusals)
                    .collect();
            }
        }
    }

    fn count_writes(&self) -> usize {
        let writes = self.writes.lock().len();
        #[cfg(feature = "kube-5")]
        let writes = writes + self.api.traffic.writes();
        writes
    }

    /// Lets time pass, running all that comes due, without waiting for real. It needs a runtime on
    /// one thread, which is the default of `#[tokio::test]`; on others it really waits.
    pub async fn advance(&self, time: Duration) {
        let pauses = self.clock.is_some() && !is_paused();
        if pauses {
            tokio::time::pause();
        }
        tokio::time::sleep(time).await;
        if pauses {
            tokio::time::resume();
        }
    }

    /// The writes that the controllers have sent since the last call, events left out.
    pub fn take_writes(&self) -> Vec<Written> {
        let mut writes = std::mem::take(&mut *self.writes.lock());
        writes.retain(|write| write.kind != Event::kind());
        writes
    }

    /// The app's metrics, as `/metrics` serves them.
    pub fn metrics(&self) -> String {
        self.app.bundle.probes.metrics() + &self.manager.metrics()
    }

    /// The app's own readiness checks, as `/readyz` runs them.
    pub fn readiness(&self) -> Result<()> {
        self.app
            .bundle
            .probes
            .unready()
            .map_or(Ok(()), |why| Err(Error::new(why)))
    }
}

fn start_manager(
    app: &App,
    registry: &Registry,
    writes: &Arc<Mutex<Vec<Written>>>,
) -> Result<Manager> {
    let backend = Recording {
        inner: registry.clone(),
        account: Account::of(app),
        writes: writes.clone(),
    };
    let manager = app.bundle.manager(Cluster::new(Arc::new(backend), None))?;
    manager.start()?;
    Ok(manager)
}

/// Tokio does not say, but a paused clock is one that stays behind the real one.
fn is_paused() -> bool {
    let (before, real) = (tokio::time::Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {
        std::hint::spin_loop();
    }
    before.elapsed().is_zero()
}
