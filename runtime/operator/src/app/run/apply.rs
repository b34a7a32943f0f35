//! `run -f`: checks every object, first alone and then against the backend, and only then writes
//! any.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use serde_json::Value;
use trimtab_admission::{Checker, WriteOptions};
use trimtab_controller::Cluster;
use trimtab_core::ApiReason;
use trimtab_core::backend::{Action, Patch, Write};
use trimtab_core::resource::{Key, Kind};
use trimtab_manifest::Manifest;

use crate::app::failure::{CommandResult, Failure};
use crate::app::input::{Diagnostics, Item, Reader, Subject, may_be_defined_elsewhere};

const FIELD_MANAGER: &str = "trimtab-run";
/// Enough for a store to sync many writes at once.
const IN_FLIGHT: usize = 256;
/// What a server sets, and `kubectl get -o yaml` therefore shows.
const SERVER_FIELDS: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The writes that the input asks for.
pub(super) struct Plan {
    namespaces: Vec<String>,
    steps: Vec<Step>,
    /// The step of each named object, by kind and key.
    named: BTreeMap<(String, Key), usize>,
    /// Objects of kinds that only the backend can know.
    deferred: Vec<Manifest>,
    checkers: BTreeMap<String, Checker>,
}

struct Step {
    kind: Kind,
    key: Key,
    /// As text, which takes a tenth of the room.
    json: String,
    subject: Subject,
}

impl Plan {
    /// Makes the checks that need no backend.
    pub(super) fn new(
        manifests: Vec<Manifest>,
        kinds: &[Kind],
        namespaces: Vec<String>,
    ) -> CommandResult<Self> {
        let (deferred, known) = manifests
            .into_iter()
            .partition(|one| may_be_defined_elsewhere(one.value(), kinds));
        let mut plan = Self {
            namespaces,
            steps: Vec::new(),
            named: BTreeMap::new(),
            deferred,
            checkers: BTreeMap::new(),
        };
        plan.add(known, kinds)?;
        Ok(plan)
    }

    fn add(&mut self, manifests: Vec<Manifest>, kinds: &[Kind]) -> CommandResult {
        let (mut reader, mut diagnostics) = (Reader::new(kinds.to_vec()), Diagnostics::default());
        for manifest in manifests {
            if let Some(step) = reader
                .item(manifest, &mut diagnostics)
                .and_then(|item| self.step(item, &mut diagnostics))
            {
                self.push(step, &mut diagnostics);
            }
        }
        diagnostics.finish(Failure::bad_input)
    }

    fn step(
        &mut self,
        Item {
            kind,
            mut object,
            subject,
        }: Item,
        diagnostics: &mut Diagnostics,
    ) -> Option<Step> {
        let key = self
            .place(&kind, &mut object)
            .map_err(|(field, why)| diagnostics.error(&subject, field, why))
            .ok()?;
        let json = object.to_string();
        let checker = self
            .checkers
            .entry(format!("{kind} {}", kind.version()))
            .or_insert_with(|| Checker::new(&kind));
        let admitted = checker.admit(object, &WriteOptions::default());
        admitted
            .map_err(|error| diagnostics.refusal(&subject, &error))
            .ok()?;
        Some(Step {
            kind,
            key,
            json,
            subject,
        })
    }

    /// Gives an object its namespace, and takes away what belongs to the server that it was copied
    /// from.
    fn place(&self, kind: &Kind, object: &mut Value) -> Result<Key, (&'static str, String)> {
        let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
        let metadata = metadata.ok_or(("metadata", "metadata.name is missing".to_owned()))?;
        metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
        let own = metadata.remove("namespace");
        let namespace = match (
            own.as_ref()
                .and_then(Value::as_str)
                .filter(|own| !own.is_empty()),
            self.namespaces.first(),
        ) {
            _ if !kind.is_namespaced() => "",
            (Some(own), Some(_)) if !self.namespaces.iter().any(|watched| watched == own) => {
                let only = self.namespaces.join(",");
                return Err((
                    "metadata.namespace",
                    format!("its namespace is {own:?}, but --namespace is {only:?}"),
                ));
            }
            (own, only) => own.or(only.map(String::as_str)).unwrap_or("default"),
        };
        if !namespace.is_empty() {
            metadata.insert("namespace".into(), namespace.into());
        }
        Ok(Key::new(
            namespace,
            metadata
                .get("name")
                .and_then(Value::as_str)
                .unwrap_or_default(),
        ))
    }

    fn push(&mut self, step: Step, diagnostics: &mut Diagnostics) {
        let identity = (step.kind.id().to_owned(), step.key.clone());
        match self
            .named
            .get(&identity)
            .and_then(|index| self.steps.get(*index))
        {
            Some(first) if first.json == step.json => {}
            Some(first) => {
                let message = format!(
                    "it also stands, differently, at {}; keep one",
                    first.subject.place("")
                );
                diagnostics.error(&step.subject, "", message);
            }
            None => {
                self.named
                    .extend((!step.key.name().is_empty()).then_some((identity, self.steps.len())));
                self.steps.push(step);
            }
        }
    }

    /// Tries every write without storing it, which finds a missing namespace or a change to a fixed
    /// field.
    pub(super) async fn rehearse(&mut self, cluster: &Cluster, kinds: &[Kind]) -> CommandResult {
        let deferred = std::mem::take(&mut self.deferred);
        let served = cluster
            .backend()
            .kinds()
            .map(|kinds| kinds.borrow().clone());
        self.add(deferred, served.as_deref().unwrap_or(kinds))?;

        let namespaces = self.steps.iter().filter(|step| step.is_namespace());
        let coming: BTreeSet<&str> = namespaces.map(|step| step.key.name()).collect();
        let mut diagnostics = Diagnostics::default();
        for (step, error) in send(cluster, self.steps.iter().collect(), true).await {
            match error.reason() {
                ApiReason::NotFound if coming.contains(step.key.namespace()) => {}
                _ if error.reason().code() >= 500 => return Err(error.into()),
                _ => diagnostics.refusal(&step.subject, &error),
            }
        }
        diagnostics.finish(Failure::bad_input)
    }

    /// Writes namespaces first, and then one kind after another, so that a pod finds the services
    /// beside it.
    pub(super) async fn write(self, cluster: &Cluster) -> CommandResult {
        let mut kinds: Vec<&Kind> = Vec::new();
        for step in self
            .steps
            .iter()
            .filter(|step| step.is_namespace())
            .chain(&self.steps)
        {
            kinds.extend((!kinds.contains(&&step.kind)).then_some(&step.kind));
        }
        let mut diagnostics = Diagnostics::default();
        for kind in kinds {
            for (step, error) in send(
                cluster,
                self.steps
                    .iter()
                    .filter(|step| step.kind == *kind)
                    .collect(),
                false,
            )
            .await
            {
                diagnostics.refusal(&step.subject, &error);
            }
        }
        diagnostics.finish(Failure::all_failed)
    }
}

impl Step {
    fn is_namespace(&self) -> bool {
        self.kind.id() == "namespaces"
    }

    fn write(&self, dry_run: bool) -> Write {
        let desired = trimtab_core::resource::json::parse(self.json.as_bytes()).unwrap_or_default();
        let action = match self.key.name() {
            "" => Action::Create(desired),
            _ => Action::Patch(Patch::Apply {
                desired,
                force: true,
            }),
        };
        Write {
            manager: Some(FIELD_MANAGER.into()),
            dry_run,
            ..Write::new(&self.kind, self.key.clone(), action)
        }
    }
}

/// The steps that failed, in their order.
async fn send<'a>(
    cluster: &Cluster,
    steps: Vec<&'a Step>,
    dry_run: bool,
) -> Vec<(&'a Step, trimtab_core::ApiError)> {
    // By index, since a future that holds a closure over references is not known to be `Send`.
    let write = |index: usize| {
        let step = steps[index];
        async move {
            cluster
                .write(step.write(dry_run))
                .await
                .err()
                .map(|error| (step, error))
        }
    };
    stream::iter(0..steps.len())
        .map(write)
        .buffered(IN_FLIGHT)
        .filter_map(std::future::ready)
        .collect()
        .await
}
