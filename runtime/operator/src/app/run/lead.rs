//! Runs the controllers while this process is the one that may.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use trimtab_controller::Manager;
use trimtab_controller::leadership::{Elector, Term, Timing};
use trimtab_core::backend::Backend;
use trimtab_core::kinds::Lease;
use trimtab_core::resource::{Key, Resource, names};

use super::{Process, Run};
use crate::app::App;
use crate::app::backend::{Fence, Opened};
use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
#[command(next_help_heading = "Leadership (on etcd and Kubernetes)")]
pub(super) struct LeadFlags {
    /// The Lease that elects the replica that runs the controllers; by default it has the program's
    /// name
    #[arg(long, env = "TRIMTAB_LEASE", value_name = "[NAMESPACE/]NAME")]
    lease: Option<String>,
    /// How long a leader may be silent before it is replaced; by default 8s on etcd and 15s on
    /// Kubernetes
    #[arg(long, env = "TRIMTAB_LEASE_DURATION", value_name = "TIME", value_parser = lease_duration)]
    lease_duration: Option<Duration>,
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let is_fit =
        |time: &Duration| (2..=86_400).contains(&time.as_secs()) && time.subsec_nanos() == 0;
    crate::app::flag_values::duration(text)
        .ok()
        .filter(is_fit)
        .ok_or_else(|| "write whole seconds from 2s to 24h".into())
}

/// This process's part in the leader election.
pub(super) struct Election {
    elector: Elector,
    /// On a store, the only way by which the controllers write.
    fenced: Option<Fence>,
}

impl Election {
    /// `None` where no other process can be running the controllers.
    pub(super) fn new(flags: &Run, app: &App, opened: &Opened) -> CommandResult<Option<Self>> {
        let (timing, fenced) = match opened.store.as_ref().map(|store| store.fence()) {
            Some(Some(fence)) => (Timing::FENCED, Some(fence)),
            None if !app.bundle.controllers.is_empty() => (Timing::UNFENCED, None),
            _ => return Ok(None),
        };
        let host = std::env::var("POD_NAME").or_else(|_| std::fs::read_to_string("/etc/hostname"));
        let host = host.as_deref().map_or("replica", str::trim);
        let elector = Elector {
            backend: opened.backend.clone(),
            kind: Lease::kind(),
            key: lease_key(flags, app)?,
            identity: format!(
                "{host}_{}_{}",
                std::process::id(),
                trimtab_core::env::new_uid()
            ),
            timing: flags
                .lead
                .lease_duration
                .map_or(timing, |lease| timing.with_lease(lease)),
        };
        Ok(Some(Self { elector, fenced }))
    }

    pub(super) fn fenced(&self) -> Option<Arc<dyn Backend>> {
        self.fenced.as_ref().map(Fence::backend)
    }

    async fn win(&self) -> Term {
        loop {
            let term = self.elector.acquire().await;
            let Some(fenced) = &self.fenced else {
                return term;
            };
            match fenced.begin_term(term.lease()).await {
                Ok(()) => return term,
                Err(error) => tracing::warn!("won the Lease, but cannot lead: {error}"),
            }
        }
    }

    /// Holds the lead for as long as it can, and says why it ended.
    async fn keep(&self, term: &mut Term) -> String {
        let Some(fenced) = &self.fenced else {
            return term.keep().await;
        };
        tokio::select! {
            biased;
            () = fenced.until_term_is_void() => "the store was restored or compacted, and has been read again".to_owned(),
            why = term.keep() => why,
        }
    }
}

fn lease_key(flags: &Run, app: &App) -> CommandResult<Key> {
    let (namespace, name) = if flags.backend.is_kubernetes() {
        (flags.home_namespace(), app.name.clone())
    } else {
        // A replica that would run less than the others must not keep them from leading.
        let part = if app.bundle.controllers.is_empty() {
            "housekeeping".to_owned()
        } else {
            Vec::from_iter(BTreeSet::from_iter(flags.namespaces.clone())).join(".")
        };
        (
            "kube-system".to_owned(),
            if part.is_empty() {
                app.name.clone()
            } else {
                format!("{}.{part}", app.name)
            },
        )
    };
    let wanted = flags.lead.lease.as_deref().unwrap_or(&name);
    let (namespace, name) = wanted.split_once('/').unwrap_or((&namespace, wanted));
    match names::check_dns_label(namespace).and(names::check_dns_subdomain(name)) {
        Ok(()) => Ok(Key::new(namespace, name)),
        Err(rule) => Err(Failure::usage(format!(
            "the Lease {namespace}/{name} {rule}; name another with --lease"
        ))),
    }
}

pub(super) struct Leader {
    manager: Arc<Manager>,
    is_leading: watch::Sender<bool>,
    election: Option<Election>,
    term: Option<Term>,
}

impl Leader {
    pub(super) fn new(process: &Process<'_>, election: Option<Election>) -> Self {
        Self {
            manager: process.manager.clone(),
            is_leading: watch::Sender::new(false),
            election,
            term: None,
        }
    }

    /// Whether the controllers run. Nothing can be called settled while they do not.
    pub(super) fn is_leading(&self) -> watch::Receiver<bool> {
        self.is_leading.subscribe()
    }

    /// Ends only if it cannot go on. When it is dropped, the controllers run on until
    /// [`Leader::resign`].
    pub(super) async fn lead(&mut self) -> Failure {
        loop {
            if let Some(election) = &self.election {
                self.term = Some(election.win().await);
            }
            let started = if self.term.is_some() {
                self.manager.take_over()
            } else {
                self.manager.start()
            };
            if let Err(error) = started {
                return error.into();
            }
            self.is_leading.send_replace(true);
            tracing::info!("started the controllers");
            let Some((term, election)) = self.term.as_mut().zip(self.election.as_ref()) else {
                return std::future::pending().await;
            };
            let why = election.keep(term).await;
            self.is_leading.send_replace(false);
            self.manager.abort();
            self.term = None;
            tracing::warn!("stopped the controllers: {why}");
        }
    }

    /// Lets the running passes end, for as long as the Lease can be kept, and then frees it.
    pub(super) async fn resign(self) {
        let Some(mut term) = self.term else {
            return self.manager.stop().await;
        };
        tokio::select! {
            biased;
            why = term.keep() => return tracing::warn!("dropped the passes that were still running: {why}"),
            () = self.manager.stop() => {}
        }
        term.resign().await;
    }
}
