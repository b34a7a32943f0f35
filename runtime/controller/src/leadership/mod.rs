//! Electing one replica through a Lease, on any backend.
//!
//! No clock of another machine is trusted: a candidate times how long the Lease has stayed the
//! same.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trimtab_core::backend::{
    Action, ApiError, ApiReason, ApiResult, Backend, Document, Revision, Write,
};
use trimtab_core::resource::{Key, Kind, Time};

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How long the Lease must stay the same before another takes it. Whole seconds.
    pub lease: Duration,
    renew: Duration,
    poll: Duration,
}

impl Timing {
    /// Quick to take over, since the store refuses a leader that is wrong about leading.
    pub const FENCED: Self = Self {
        lease: Duration::from_secs(8),
        renew: Duration::from_secs(1),
        poll: Duration::from_millis(200),
    };

    /// For Kubernetes, where only time keeps two leaders apart.
    pub const UNFENCED: Self = Self {
        lease: Duration::from_secs(15),
        renew: Duration::from_secs(2),
        poll: Duration::from_secs(1),
    };

    pub fn with_lease(self, lease: Duration) -> Self {
        Self {
            lease,
            renew: self.renew.min(lease / 4),
            ..self
        }
    }

    /// How long a renewal lets the leader act, from when it was sent.
    fn tenure(self) -> Duration {
        self.lease * 3 / 4
    }
}

#[derive(Clone)]
pub struct Elector {
    pub backend: Arc<dyn Backend>,
    /// The Lease kind.
    pub kind: Kind,
    pub key: Key,
    /// Differs from that of every other process, earlier ones too.
    pub identity: String,
    pub timing: Timing,
}

/// The time for which this process leads.
pub struct Term {
    elector: Elector,
    lease: Document,
    deadline: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LeaderElectionRecord {
    holder_identity: String,
    lease_duration_seconds: u32,
    lease_transitions: i32,
}

impl LeaderElectionRecord {
    fn of(lease: &Document) -> Self {
        lease
            .value()
            .ok()
            .and_then(|lease| Self::deserialize(&lease["spec"]).ok())
            .unwrap_or_default()
    }
}

impl Elector {
    /// Waits until this process leads.
    pub async fn acquire(&self) -> Term {
        let (mut seen, mut reported) = (None, Ok(String::new()));
        loop {
            let state = match timeout(self.timing.tenure(), self.try_acquire(&mut seen)).await {
                Ok(Ok(Ok(term))) => return term,
                Ok(Ok(Err(holder))) => Ok(holder),
                Ok(Err(error))
                    if matches!(
                        error.reason(),
                        ApiReason::Conflict | ApiReason::AlreadyExists
                    ) =>
                {
                    reported.clone()
                }
                Ok(Err(error)) => Err(error.to_string()),
                Err(_) => Err("no answer came".to_owned()),
            };
            if state != reported {
                match &state {
                    Ok(holder) => {
                        tracing::info!(lease = %self.key, "standing by while {holder} leads")
                    }
                    Err(cause) => {
                        tracing::warn!(lease = %self.key, "cannot take the Lease: {cause}")
                    }
                }
                reported = state;
            }
            sleep(self.timing.poll).await;
        }
    }

    /// Takes the Lease or names its holder. `seen` is its last known revision, and when that was
    /// first read.
    async fn try_acquire(
        &self,
        seen: &mut Option<(Revision, Instant)>,
    ) -> ApiResult<Result<Term, String>> {
        let current = match self.backend.get(&self.kind, &self.key).await {
            Err(error) if error.is(ApiReason::NotFound) => None,
            found => Some(found?),
        };
        let holding = current
            .as_ref()
            .map(LeaderElectionRecord::of)
            .unwrap_or_default();
        let is_ours = holding.holder_identity == self.identity;
        if let Some(current) = current
            .as_ref()
            .filter(|_| !holding.holder_identity.is_empty() && !is_ours)
        {
            seen.take_if(|(revision, _)| *revision != current.revision());
            let (_, since) = seen.get_or_insert((current.revision(), Instant::now()));
            if since.elapsed() < Duration::from_secs(holding.lease_duration_seconds.into()) {
                return Ok(Err(holding.holder_identity));
            }
        }
        let (sent, now) = (Instant::now(), Time::now().to_micro_string());
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.timing.lease.as_secs(),
            "acquireTime": now,
            "renewTime": now,
            "leaseTransitions": holding.lease_transitions.saturating_add((current.is_some() && !is_ours).into()),
        });
        let lease = self.write(current.as_ref(), spec).await?;
        Ok(Ok(Term {
            elector: self.clone(),
            lease,
            deadline: sent + self.timing.tenure(),
        }))
    }

    /// Creates the Lease, or changes its spec if it is still `current`.
    async fn write(&self, current: Option<&Document>, spec: Value) -> ApiResult<Document> {
        let mut lease = current.map(Document::value).transpose()?.unwrap_or_else(|| {
            let metadata = json!({"name": self.key.name(), "namespace": self.key.namespace()});
            json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name(), "metadata": metadata})
        });
        json_patch::merge(&mut lease, &json!({"spec": spec}));
        let action = if current.is_some() {
            Action::Replace(lease)
        } else {
            Action::Create(lease)
        };
        let written = self
            .backend
            .write(Write::new(&self.kind, self.key.clone(), action))
            .await?;
        written
            .document
            .ok_or_else(|| ApiError::new(ApiReason::Internal, "the Lease was not sent back"))
    }
}

impl Term {
    /// The Lease as this process last wrote it.
    pub fn lease(&self) -> &Document {
        &self.lease
    }

    /// Renews the Lease until the term is over, and says why it is. It waits for no reply past its
    /// deadline.
    pub async fn keep(&mut self) -> String {
        let (timing, mut last_failure) = (self.elector.timing, "no answer came".to_owned());
        let mut pause = timing.renew;
        loop {
            let deadline = self.deadline;
            let renew = async {
                sleep(pause).await;
                let sent = Instant::now();
                self.amend(json!({"renewTime": Time::now().to_micro_string()}))
                    .await
                    .map(|held| (held, sent))
            };
            match timeout_at(deadline, renew).await {
                Ok(Ok((true, sent))) if sent < deadline => {
                    (self.deadline, pause) = (sent + timing.tenure(), timing.renew)
                }
                Ok(Ok((false, _))) => return "the Lease is no longer this process's".to_owned(),
                Ok(Err(error)) => (last_failure, pause) = (error.to_string(), timing.poll),
                _ => return format!("the Lease was not renewed in time: {last_failure}"),
            }
        }
    }

    /// Frees the Lease, so that another need not wait for it to run out. The controllers must have
    /// stopped.
    pub async fn resign(mut self) {
        let freed = timeout(
            self.elector.timing.lease / 4,
            self.amend(json!({"holderIdentity": null})),
        )
        .await;
        if !matches!(freed, Ok(Ok(_))) {
            tracing::warn!(lease = %self.elector.key, "cannot free the Lease; the next leader waits until it runs out");
        }
    }

    /// Changes the Lease's spec, unless this process no longer holds it.
    async fn amend(&mut self, spec: Value) -> ApiResult<bool> {
        let Elector {
            backend,
            kind,
            key,
            identity,
            ..
        } = &self.elector;
        loop {
            match self.elector.write(Some(&self.lease), spec.clone()).await {
                Ok(lease) => break self.lease = lease,
                // Also after a renewal that was stored although its answer was lost.
                Err(error) if error.is(ApiReason::Conflict) => {
                    self.lease = backend.get(kind, key).await?
                }
                Err(error) if error.is(ApiReason::NotFound) => return Ok(false),
                Err(error) => return Err(error),
            }
            if LeaderElectionRecord::of(&self.lease).holder_identity != *identity {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
