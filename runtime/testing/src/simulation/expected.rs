//! What a run must end as, and the leeway that it has.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use trimtab_core::Key;
use trimtab_core::backend::Document;

use super::history;
use super::journal::{self, Origin};
use super::pods::items;
use super::run::{Ending, RunResult};
use super::snapshot::{Entry, Normalizer, OUTDATED, Snapshot};
use super::user::User;

const UNLIKE: &str = "it ends unlike the run without faults (if a value may rightly differ, such as a password, \
    name it in Simulation::ignore, or keep it out of the fake)";
const LEAKS: &str = "it leaks: this is left after the script's objects are deleted";
const PAST: &str = "the past matters: it ends unlike a cluster that got only the last spec";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lens {
    Whole,
    /// Without what may rightly depend on earlier specs.
    Timeless,
}

/// What differs between two runs without faults because the operator generates a value.
#[derive(Clone, Default)]
pub(super) struct Generated {
    secrets: BTreeSet<(Key, String)>,
    /// By object and path, with all that follows from the values, such as checksums.
    leaves: BTreeSet<(String, String)>,
}

impl Generated {
    pub(super) fn between(one: &Ending, other: &Ending) -> Self {
        let differs = |(place, value): &(&_, &_)| {
            other
                .secrets
                .get(*place)
                .is_some_and(|other| other != *value)
        };
        let secrets: BTreeSet<_> = one
            .secrets
            .iter()
            .filter(differs)
            .map(|(place, _)| place.clone())
            .collect();
        let leaves = one
            .snapshot
            .unequal_leaves(&other.snapshot)
            .filter(|_| !secrets.is_empty())
            .collect();
        Self { secrets, leaves }
    }

    pub(super) fn check_none_changed(&self, ending: &Ending) -> RunResult {
        let text = |place| {
            let bytes = BASE64_STANDARD
                .decode(ending.secrets.get(place)?.as_str()?)
                .ok()?;
            String::from_utf8(bytes).ok()
        };
        let kept: Vec<_> = self
            .secrets
            .difference(&ending.rewritten)
            .filter_map(text)
            .collect();
        // Such as a URL, which holds the password and follows the spec.
        let is_derived =
            |place| text(place).is_some_and(|text| kept.iter().any(|part| text.contains(part)));
        match self.secrets.intersection(&ending.rewritten).find(|place| !is_derived(place)) {
            None => Ok(()),
            Some((secret, key)) => Err(format!(
                "a generated value changes: {key:?} of Secret {secret}\n  If it is meant to, name it with `ignore_history`."
            )
            .into()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Expected {
    snapshot: Snapshot,
    pub(super) lens: Lens,
    problem: &'static str,
    generated: Generated,
    /// Whether objects may be there that the snapshot lacks: retained ones, and any.
    allows_retained: bool,
    allows_extra: bool,
    /// Whether statuses, and what Kubernetes makes, are left out.
    only_specs: bool,
    /// Of the run without faults.
    clean: Option<Box<Ending>>,
}

impl Expected {
    fn new(snapshot: Snapshot, problem: &'static str) -> Self {
        Self {
            snapshot,
            lens: Lens::Whole,
            problem,
            generated: Generated::default(),
            allows_retained: false,
            allows_extra: false,
            only_specs: false,
            clean: None,
        }
    }

    pub(super) fn like(clean: &Ending, generated: &Generated) -> Self {
        Self {
            generated: generated.clone(),
            clean: Some(Box::new(clean.clone())),
            ..Self::new(clean.snapshot.clone(), UNLIKE)
        }
    }

    /// At a spec that does not work, an operator rightly keeps what an earlier one gave it.
    pub(super) fn timeless(fresh: &Ending, clean: &Ending, generated: &Generated) -> Self {
        Self {
            lens: Lens::Timeless,
            generated: generated.clone(),
            allows_retained: true,
            allows_extra: fresh.troubles.go_beyond(&clean.usual_troubles),
            only_specs: fresh.troubles.go_beyond(&history::Troubles::default()),
            ..Self::new(fresh.timeless.clone(), PAST)
        }
    }

    /// The run without faults decides which claims may be retained.
    pub(super) fn emptied(empty: Snapshot, before: Option<&Self>) -> Self {
        match before.and_then(|before| before.clean.as_ref()) {
            Some(clean) => Self::new(empty.with_retained_of(&clean.retained), LEAKS),
            None => Self {
                allows_retained: true,
                ..Self::new(empty, LEAKS)
            },
        }
    }

    pub(super) fn check(&self, found: &Snapshot) -> RunResult {
        let is_compared = |name: &str, path: &str| {
            let is_left_out =
                self.only_specs && (path.starts_with("status") || path.starts_with(OUTDATED));
            !is_left_out && !self.is_generated(name, path)
        };
        let may_differ = |found: &[Entry], wanted: &[Entry]| {
            let mut all = found.iter().chain(wanted);
            // Fewer pods leave fewer claims, and a hurried user's edits make fewer pods.
            ((self.allows_retained || found.len() <= wanted.len())
                && all.clone().all(|entry| entry.is_retained))
                || (self.allows_extra && wanted.is_empty())
                || (self.only_specs && all.any(|entry| entry.creator == Origin::Kubernetes))
        };
        let differences = found.differences(&self.snapshot, is_compared, may_differ);
        if differences.is_empty() {
            return Ok(());
        }
        let advice = match self.problem {
            _ if differences.iter().any(|line| line.contains(OUTDATED)) => {
                "\n  Replace the pod when that changes, as `checksum` does. If it reads changes itself, say so with `reloads`."
            }
            LEAKS => "\n  If an object is meant to stay, name it with `ignore_objects`.",
            PAST => {
                "\n  If that is meant, name it with `ignore_history` or `ignore_history_objects`."
            }
            _ => "",
        };
        Err(format!("{}\n  {}{advice}", self.problem, differences.join("\n  ")).into())
    }

    pub(super) fn is_generated(&self, name: &str, path: &str) -> bool {
        self.generated
            .leaves
            .contains(&(name.to_owned(), path.to_owned()))
    }

    /// What an equal end does not excuse.
    pub(super) fn check_the_way(&self, ending: &Ending) -> RunResult {
        let Some(clean) = &self.clean else {
            return Ok(());
        };
        self.generated.check_none_changed(ending)?;
        let is_extra = |(name, count): &(&String, &usize)| {
            clean.destroyed.get(*name) < Some(count) && clean.snapshot.has(name)
        };
        match ending.destroyed.iter().find(is_extra) {
            None => Ok(()),
            Some((name, _)) => Err(format!(
                "it destroys {name} on the way, which the run without faults keeps"
            )
            .into()),
        }
    }
}

impl User<'_> {
    pub(super) fn snapshot(&self, lens: Lens, counts: impl Fn(&Document) -> bool) -> Snapshot {
        let (simulation, log, mut objects) =
            (self.simulation, self.world.log.lock(), self.objects());
        let (journal, is_timeless) = (&log.journal, lens == Lens::Timeless);
        let retained = retained(&objects, |claim| {
            journal.creator(claim) == Origin::Kubernetes
        });
        let hashes = if self.world.is_thorough {
            hashes(&objects)
        } else {
            Vec::new()
        };
        // Where an operator made the workload, replacing its pods is that operator's job.
        let is_left_to_the_user = |object: &&Document| {
            self.world.is_thorough
                && journal.creator(object) == Origin::User
                && history::keeps_old_pods(object)
        };
        let unrolled: Vec<_> = objects
            .iter()
            .filter(is_left_to_the_user)
            .cloned()
            .collect();
        objects
            .retain(|object| counts(object) && !(is_timeless && simulation.history.hides(object)));
        let (mut snapshot, mut normalizer) = (
            Snapshot::default(),
            Normalizer {
                generated: &log.generated,
                hashes: &hashes,
                ignored: Vec::new(),
            },
        );
        for object in &objects {
            normalizer.ignored = simulation.app.bundle.varying.paths(object.kind());
            if is_timeless {
                normalizer
                    .ignored
                    .extend(simulation.history.paths(object.kind()));
                normalizer
                    .ignored
                    .extend(history::known_paths(object.kind()));
            }
            let mut leaves = normalizer.leaves(&object.shared_value());
            if is_timeless {
                leaves.retain(|path, value| !history::tells_of_the_past(path, value));
            }
            for source in journal
                .starts
                .outdated(object, &journal.objects, !log.struck.is_empty())
            {
                if self.world.is_thorough && !simulation.reloaded.hides(&source) {
                    leaves.insert(
                        format!("{OUTDATED}{}", journal::name(&source)),
                        "outdated".to_owned(),
                    );
                }
            }
            if unrolled
                .iter()
                .any(|workload| workload.uid() == object.uid())
            {
                leaves.retain(|path, _| {
                    !path.starts_with("status")
                        || (!is_timeless && object.kind().id() == "jobs.batch")
                });
            } else if let Some(workload) = unrolled.iter().find(|workload| {
                object
                    .owners()
                    .iter()
                    .any(|owner| owner.uid == workload.uid())
            }) {
                if is_timeless && workload.kind().id() == "jobs.batch" {
                    continue;
                }
                leaves.clear();
            }
            let is_retained = retained.contains(object.uid())
                || (is_timeless && history::may_stay(object, journal.creator(object)));
            snapshot.add(
                normalizer.name(object),
                Entry {
                    leaves,
                    creator: journal.creator(object),
                    is_retained,
                },
            );
        }
        normalizer.ignored.clear();
        for (fake, state) in simulation
            .fakes
            .iter()
            .zip(self.world.state.fakes.lock().iter())
        {
            let entry = Entry {
                leaves: normalizer.leaves(&(fake.json)(state)),
                creator: Origin::Operator,
                is_retained: false,
            };
            snapshot.add(format!("the fake {}", fake.name), entry);
        }
        snapshot
    }
}

/// The uids of the claims that a StatefulSet made and no pod uses, and of their volumes.
fn retained(objects: &[Document], is_of_a_set: impl Fn(&Document) -> bool) -> BTreeSet<String> {
    let of = |id: &'static str| {
        objects
            .iter()
            .filter(move |object| object.kind().id() == id)
    };
    let mut used = BTreeSet::new();
    for (pod, value) in of("pods").map(|pod| (pod, pod.shared_value())) {
        let names = items(&value["spec"]["volumes"])
            .iter()
            .filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
        used.extend(names.map(|name| pod.key().sibling(name)));
    }
    let claims = of("persistentvolumeclaims")
        .filter(|claim| is_of_a_set(claim) && !used.contains(claim.key()));
    let mut uids: BTreeSet<_> = claims.map(|claim| claim.uid().to_owned()).collect();
    let by_claim: BTreeMap<_, _> = of("persistentvolumes")
        .filter_map(|volume| {
            Some((
                volume.shared_value()["spec"]["claimRef"]["uid"]
                    .as_str()?
                    .to_owned(),
                volume.uid(),
            ))
        })
        .filter(|(claim, _)| uids.contains(claim))
        .collect();
    uids.extend(by_claim.into_values().map(str::to_owned));
    uids
}

/// Those of pod templates, which follow from any generated value in them.
fn hashes(objects: &[Document]) -> Vec<String> {
    let mut hashes = BTreeSet::new();
    for object in objects {
        let value = match object.kind().id() {
            "statefulsets.apps" => object.shared_value(),
            _ => Default::default(),
        };
        let labels =
            ["pod-template-hash", "controller-revision-hash"].map(|label| object.label(label));
        let revisions =
            ["currentRevision", "updateRevision"].map(|field| value["status"][field].as_str());
        let all = labels
            .into_iter()
            .chain(revisions)
            .flatten()
            .filter_map(|text| text.rsplit('-').next());
        hashes.extend(all.filter(|hash| hash.len() > 4).map(str::to_owned));
    }
    hashes.into_iter().collect()
}
