//! The check that the past does not matter: the script's last spec, given to an empty cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use trimtab_core::backend::{Action, ApiResult, Document, Effect, Patch, Write, Written};
use trimtab_core::{Key, Kind};
use trimtab_store::registry::Registry;

use super::journal::Origin;
use super::pods::items;
use super::processes::Wait;
use super::run::{Halt, RunResult};
use super::user::User;
use super::{Simulation, Step};
use crate::manifests::{self, Request};

/// The paths at which Kubernetes' own kinds keep their past.
pub(super) fn known_paths(kind: &Kind) -> &'static [&'static str] {
    match kind.id() {
        "deployments.apps" | "statefulsets.apps" | "daemonsets.apps" => &["status.collisionCount"],
        "replicasets.apps" => &["metadata.annotations", "spec.minReadySeconds"],
        _ => &[],
    }
}

/// A condition's reason may tell how it came about, and one that does not hold may never have been
/// set. A pull policy keeps the default that the first image gave it.
pub(super) fn tells_of_the_past(path: &str, value: &str) -> bool {
    let holds = path.ends_with("].status") && value == "\"True\"";
    (path.contains("conditions[") && !holds) || path.ends_with("].imagePullPolicy")
}

/// Whether Kubernetes leaves a workload's pods as they are when its template changes.
pub(super) fn keeps_old_pods(workload: &Document) -> bool {
    match workload.kind().id() {
        "replicationcontrollers" | "replicasets.apps" | "jobs.batch" => true,
        "statefulsets.apps" | "daemonsets.apps" => {
            let strategy = &workload.shared_value()["spec"]["updateStrategy"];
            strategy["type"] == "OnDelete"
                || strategy["rollingUpdate"]["partition"].as_i64() > Some(0)
        }
        _ => false,
    }
}

/// Whether it stays although no spec asks for it any more: a Job or a pod that has run to its end, or
/// the endpoints of a Service that has lost its selector.
pub(super) fn may_stay(object: &Document, creator: Origin) -> bool {
    match object.kind().id() {
        "endpoints" | "endpointslices.discovery.k8s.io" => creator == Origin::Kubernetes,
        "pods" => matches!(object.field("status.phase"), "Succeeded" | "Failed"),
        "jobs.batch" => ["Complete", "Failed"]
            .iter()
            .any(|name| condition(&object.shared_value(), name) == Some("True")),
        _ => false,
    }
}

pub(super) fn is_unwell(pod: &Document) -> bool {
    pod.field("status.phase") != "Succeeded"
        && condition(&pod.shared_value(), "Ready") != Some("True")
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == name)?["status"]
        .as_str()
}

/// The signs that a spec does not work.
#[derive(Clone, Default)]
pub(super) struct Troubles {
    signs: BTreeSet<String>,
    /// Whether a write is refused or the spec says to stand still.
    is_blocked: bool,
    /// Whether the cluster gives a reason for a key not to settle.
    pub(super) has_cause: bool,
}

impl Troubles {
    pub(super) fn go_beyond(&self, usual: &Self) -> bool {
        self.is_blocked || !self.signs.is_subset(&usual.signs)
    }
}

/// A store with the user's writes alone, and no controller.
pub(super) struct Specs {
    pub(super) registry: Registry,
    /// In the order of their creation.
    created: Vec<(Kind, Key)>,
    /// The writes to what only a controller makes.
    others: Vec<Request>,
}

impl Specs {
    pub(super) fn after(simulation: &Simulation, writes: &[Request]) -> Option<Self> {
        let registry = simulation.pattern.as_ref().ok()?.afresh().ok()?;
        let mut specs = Self {
            registry,
            created: Vec::new(),
            others: Vec::new(),
        };
        for mut request in writes.iter().cloned() {
            match &mut request.write.action {
                Action::Replace(body) | Action::Patch(Patch::Merge(body)) => forget_life(body),
                Action::Delete(options) => (options.uid, options.resource_version) = (None, None),
                _ => {}
            }
            match specs.write(request.clone()) {
                Some(Ok(Written {
                    document: Some(made),
                    effect: Effect::Created,
                    ..
                })) => {
                    specs
                        .created
                        .retain(|(kind, key)| (kind, key) != (made.kind(), made.key()));
                    specs
                        .created
                        .push((made.kind().clone(), made.key().clone()));
                }
                Some(Ok(_))
                    if request.write.subresource.is_none()
                        && specs
                            .created
                            .contains(&(request.write.kind.clone(), request.write.key.clone())) => {
                }
                _ => specs.others.push(request),
            }
        }
        Some(specs)
    }

    /// The memory store answers without waiting.
    pub(super) fn write(&self, request: Request) -> Option<ApiResult<Written>> {
        manifests::send(&self.registry, request).now_or_never()
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = Document> {
        let is_going = |object: &Document| {
            let namespace = self
                .registry
                .peek_at("namespaces", &Key::cluster(object.key().namespace()));
            object.is_deleting() || namespace.is_some_and(|namespace| namespace.is_deleting())
        };
        self.created
            .iter()
            .filter_map(|(kind, key)| self.registry.peek(kind, key))
            .filter(move |object| !is_going(object))
    }

    pub(super) fn last(self, steps: &[&Step]) -> LastSpec {
        let waits = steps.iter().map(|step| match step {
            Step::Advance(time) => *time,
            _ => Duration::ZERO,
        });
        LastSpec {
            objects: self.objects().collect(),
            others: self.others,
            wait: waits.sum(),
        }
    }
}

fn forget_life(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, _| {
            !["uid", "resourceVersion", "creationTimestamp", "generation"].contains(&name.as_str())
        });
    }
}

pub(super) struct LastSpec {
    objects: Vec<Document>,
    /// They stand for other actors, such as a kubelet, and so are made again.
    others: Vec<Request>,
    wait: Duration,
}

impl User<'_> {
    pub(super) async fn begin_with(&mut self, last: &LastSpec) -> RunResult {
        self.has_edited = true;
        for document in &last.objects {
            let (kind, key, mut object) = (
                document.kind(),
                document.key(),
                (*document.shared_value()).clone(),
            );
            forget_life(&mut object);
            for owner in object
                .pointer_mut("/metadata/ownerReferences")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                let is_it = |other: &Document| {
                    owner["kind"] == other.kind().name() && owner["name"] == other.key().name()
                };
                if let Some(found) = self.objects().into_iter().find(is_it) {
                    owner["uid"] = found.uid().into();
                }
            }
            let create = Write::new(kind, key.clone(), Action::Create(object));
            // Some specs can only be reached by way of others.
            self.write(&create.into(), "create")
                .await
                .map_err(|_| Halt::Abandoned)?;
            self.settle(Wait::UntilStalled).await?;
        }
        for request in &last.others {
            if self.write(request, "write").await.is_ok() {
                self.settle(Wait::UntilStalled).await?;
            }
        }
        tokio::time::sleep(last.wait).await;
        Ok(())
    }

    pub(super) fn troubles(&self) -> Troubles {
        const GOOD: [&str; 6] = [
            "Ready",
            "Available",
            "Valid",
            "Accepted",
            "Reconciled",
            "Synced",
        ];
        const BAD: [&str; 6] = [
            "Degraded",
            "Failed",
            "Error",
            "Invalid",
            "Stalled",
            "ReplicaFailure",
        ];
        let pending = self.processes.pending().into_iter();
        let without_counts =
            |text: String| text.replace(|letter: char| letter.is_ascii_digit(), "");
        let mut signs: BTreeSet<_> = pending
            .map(|pending| without_counts(pending.to_string()))
            .collect();
        let journal = &self.world.log.lock().journal;
        let (mut is_blocked, mut has_unwell_pods) = (!journal.refused.is_empty(), false);
        for object in self.objects() {
            let is_pod = object.kind().id() == "pods";
            has_unwell_pods |= is_pod && is_unwell(&object);
            if is_pod || journal.creator(&object) != Origin::User {
                continue;
            }
            let value = object.shared_value();
            is_blocked |= ["paused", "pause", "suspend", "suspended"]
                .iter()
                .any(|field| value["spec"][field] == true);
            let bad = GOOD
                .iter()
                .filter(|name| condition(&value, name) == Some("False"));
            let bad = bad.chain(BAD.iter().filter(|name| {
                condition(&value, name) == Some("True") || value["status"]["phase"] == **name
            }));
            signs.extend(bad.map(|name| format!("{} {name}", object.key())));
        }
        signs.extend(has_unwell_pods.then(|| "pods".to_owned()));
        Troubles {
            signs,
            is_blocked,
            has_cause: is_blocked || has_unwell_pods,
        }
    }
}
