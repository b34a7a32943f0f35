//! Runs the controllers while this process is the one that may.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::{Process, Run};
use crate::app::App;
use crate::app::backend::Opened;
use crate::app::failure::{Done, Failure};
use crate::backend::Backend;
use crate::controller::Manager;
use crate::kinds::Lease;
use crate::leadership::{Elector, Term, Timing};
use crate::registry::Registry;
use crate::resource::{Key, Resource, names};

#[derive(clap::Args)]
#[command(next_help_heading = "Leadership (on etcd and Kubernetes)")]
pub(super) struct LeadFlags {
    /// The Lease that elects the replica that runs the controllers; by default it has the program's name
    #[arg(long, env = "TRIMTAB_LEASE", value_name = "[NAMESPACE/]NAME")]
    lease: Option<String>,
    /// How long a leader may be silent before it is replaced; by default 8s on etcd and 15s on Kubernetes
    #[arg(long, env = "TRIMTAB_LEASE_DURATION", value_name = "TIME", value_parser = lease_duration)]
    lease_duration: Option<Duration>,
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let is_fit = |time: &Duration| (2..=86_400).contains(&time.as_secs()) && time.subsec_nanos() == 0;
    crate::app::commands::duration(text).ok().filter(is_fit).ok_or_else(|| "write whole seconds from 2s to 24h".into())
}

/// How this process stands for the lead.
pub(super) struct Candidacy {
    elector: Elector,
    /// On a store, the only way by which the controllers write.
    fenced: Option<Registry>,
}

impl Candidacy {
    /// `None` where no other process can be running the controllers.
    pub(super) fn new(flags: &Run, app: &App, opened: &Opened) -> Done<Option<Self>> {
        let (timing, fenced) = match &opened.registry {
            Some(registry) if registry.is_shared() => (Timing::FENCED, Some(registry.fenced())),
            None if !app.bundle.controllers.is_empty() => (Timing::UNFENCED, None),
            _ => return Ok(None),
        };
        let host = std::env::var("POD_NAME").or_else(|_| std::fs::read_to_string("/etc/hostname"));
        let host = host.as_deref().map_or("replica", str::trim);
        let elector = Elector {
            backend: opened.backend.clone(),
            kind: Lease::kind(),
            key: lease_key(flags, app)?,
            identity: format!("{host}_{}_{}", std::process::id(), crate::env::new_uid()),
            timing: flags.lead.lease_duration.map_or(timing, |lease| timing.with_lease(lease)),
        };
        Ok(Some(Self { elector, fenced }))
    }

    pub(super) fn fenced(&self) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(self.fenced.clone()?))
    }

    async fn win(&self) -> Term {
        loop {
            let term = self.elector.acquire().await;
            let Some(fenced) = &self.fenced else { return term };
            match fenced.begin_term(term.lease()).await {
                Ok(()) => return term,
                Err(error) => tracing::warn!("won the Lease, but cannot lead: {error}"),
            }
        }
    }

    /// Holds the lead for as long as it can, and says why it ended.
    async fn keep(&self, term: &mut Term) -> String {
        let Some(fenced) = &self.fenced else { return term.keep().await };
        tokio::select! {
            biased;
            () = fenced.until_term_is_void() => "the store was restored or compacted, and has been read again".to_owned(),
            why = term.keep() => why,
        }
    }
}

fn lease_key(flags: &Run, app: &App) -> Done<Key> {
    let (namespace, name) = if flags.backend.is_kubernetes() {
        (flags.home_namespace(), app.name.clone())
    } else {
        // A replica that would run less than the others must not keep them from leading.
        let part = if app.bundle.controllers.is_empty() { Some("housekeeping") } else { flags.namespace.as_deref() };
        ("kube-system".to_owned(), part.map_or(app.name.clone(), |part| format!("{}.{part}", app.name)))
    };
    let wanted = flags.lead.lease.as_deref().unwrap_or(&name);
    let (namespace, name) = wanted.split_once('/').unwrap_or((&namespace, wanted));
    match names::check_dns_label(namespace).and(names::check_dns_subdomain(name)) {
        Ok(()) => Ok(Key::new(namespace, name)),
        Err(rule) => Err(Failure::usage(format!("the Lease {namespace}/{name} {rule}; name another with --lease"))),
    }
}

pub(super) struct Leader {
    manager: Arc<Manager>,
    is_leading: watch::Sender<bool>,
    candidacy: Option<Candidacy>,
    term: Option<Term>,
}

impl Leader {
    pub(super) fn new(process: &Process<'_>, candidacy: Option<Candidacy>) -> Self {
        Self { manager: process.manager.clone(), is_leading: watch::Sender::new(false), candidacy, term: None }
    }

    /// Whether the controllers run. Nothing can be called settled while they do not.
    pub(super) fn is_leading(&self) -> watch::Receiver<bool> {
        self.is_leading.subscribe()
    }

    /// Ends only if it cannot go on. When it is dropped, the controllers run on until [`Leader::resign`].
    pub(super) async fn lead(&mut self) -> Failure {
        loop {
            if let Some(candidacy) = &self.candidacy {
                self.term = Some(candidacy.win().await);
            }
            let started = if self.term.is_some() { self.manager.take_over() } else { self.manager.start() };
            if let Err(error) = started {
                return error.into();
            }
            self.is_leading.send_replace(true);
            tracing::info!("started the controllers");
            let Some((term, candidacy)) = self.term.as_mut().zip(self.candidacy.as_ref()) else {
                return std::future::pending().await;
            };
            let why = candidacy.keep(term).await;
            self.is_leading.send_replace(false);
            self.manager.abort();
            self.term = None;
            tracing::warn!("stopped the controllers: {why}");
        }
    }

    /// Lets the running passes end, for as long as the Lease can be kept, and then frees it.
    pub(super) async fn resign(self) {
        let Some(mut term) = self.term else { return self.manager.stop().await };
        tokio::select! {
            biased;
            why = term.keep() => return tracing::warn!("dropped the passes that were still running: {why}"),
            () = self.manager.stop() => {}
        }
        term.resign().await;
    }
}
