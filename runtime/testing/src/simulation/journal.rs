//! What has happened to the objects of a run, as far as its end state does not show that.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trimtab_core::backend::{ApiResult, Document, Effect, Revision, Written};
use trimtab_core::{ApiReason, Key};

use super::pods::Starts;
use crate::manifests::Request;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    User,
    Operator,
    /// Housekeeping, and the controllers that stand in for Kubernetes.
    Kubernetes,
}

struct Life {
    latest: Document,
    creator: Origin,
    born: Revision,
    /// Whether the user deleted it.
    is_unwanted: bool,
    /// Whether an outdated write may have brought it back, so that it has to go again.
    is_revived: bool,
}

/// The live objects that a run has written, by kind and key.
#[derive(Default)]
pub(super) struct Objects(BTreeMap<(String, Key), Life>);

impl Objects {
    pub(super) fn get(&self, id: &str, key: &Key) -> Option<&Document> {
        Some(&self.0.get(&(id.to_owned(), key.clone()))?.latest)
    }
}

fn place(object: &Document) -> (String, Key) {
    (object.kind().id().to_owned(), object.key().clone())
}

pub(super) fn name(object: &Document) -> String {
    format!("{} {}", object.kind().name(), object.key())
}

#[derive(Default)]
pub(super) struct Journal {
    pub(super) objects: Objects,
    pub(super) starts: Starts,
    pub(super) user_writes: Vec<Request>,
    /// The revisions of the user's changes.
    pub(super) user_revisions: Vec<Revision>,
    /// A view from before this would show an object as wanted that has been cleaned up after. No
    /// operator could undo what it then does.
    pub(super) oldest_view: Revision,
    /// When the last object went that the user had deleted.
    last_wanted_removal: Revision,
    /// How often each object was removed although the user had not asked for that, by name.
    pub(super) destroyed: BTreeMap<String, usize>,
    /// The keys of Secrets that a controller has given another value.
    pub(super) rewritten: BTreeSet<(Key, String)>,
    /// The controllers' writes that stand refused since the user's last.
    pub(super) refused: BTreeSet<String>,
    /// The names of all that controllers have created.
    pub(super) created: BTreeSet<String>,
}

impl Journal {
    pub(super) fn count(&self) -> usize {
        self.objects.0.len()
    }

    pub(super) fn creator(&self, object: &Document) -> Origin {
        let life = self.objects.0.get(&place(object));
        life.map_or(Origin::Kubernetes, |life| life.creator)
    }

    pub(super) fn note_verdict(
        &mut self,
        origin: Origin,
        write: &str,
        result: &ApiResult<Written>,
    ) {
        use ApiReason::{BadRequest, Forbidden, Invalid, TooLarge};
        match result {
            _ if origin == Origin::User => self.refused.clear(),
            Err(error) if matches!(error.reason(), Invalid | Forbidden | BadRequest | TooLarge) => {
                self.refused.insert(write.to_owned());
            }
            _ => drop(self.refused.remove(write)),
        }
    }

    /// Gives the object before and after.
    pub(super) fn note_change(
        &mut self,
        origin: Origin,
        object: &Document,
        effect: Effect,
        is_outdated: bool,
    ) -> [Option<Document>; 2] {
        let (revision, is_removed) = (object.revision(), effect == Effect::Removed);
        let known = self.objects.0.remove(&place(object));
        let before = known.as_ref().map(|life| life.latest.clone());
        let mut life = known.unwrap_or_else(|| Life {
            latest: object.clone(),
            creator: if effect == Effect::Created {
                origin
            } else {
                Origin::Kubernetes
            },
            born: revision,
            is_unwanted: false,
            is_revived: is_outdated,
        });
        life.latest = object.clone();
        if origin == Origin::User {
            self.user_revisions.push(revision);
            life.is_unwanted |= is_removed || object.is_deleting();
        } else if effect == Effect::Created {
            self.created.insert(name(object));
        } else if let Some(before) = before.as_ref().filter(|it| it.kind().id() == "secrets") {
            self.note_rewrites(before, object);
        }
        let begins_to_go = (is_removed || object.is_deleting())
            && before.as_ref().is_some_and(|it| !it.is_deleting());
        if begins_to_go && life.creator == Origin::User {
            self.oldest_view = revision;
        }
        if is_removed {
            self.note_removal(&life);
        } else {
            self.objects.0.insert(place(object), life);
        }
        self.starts.note(object, is_removed, &self.objects);
        [before, (!is_removed).then(|| object.clone())]
    }

    fn note_rewrites(&mut self, before: &Document, after: &Document) {
        let (old, new) = (before.shared_value(), after.shared_value());
        let keys = old["data"].as_object().into_iter().flatten();
        let changed = keys.filter(|(key, value)| {
            new["data"]
                .get(key)
                .is_some_and(|new: &Value| new != *value)
        });
        self.rewritten
            .extend(changed.map(|(key, _)| (after.key().clone(), key.clone())));
    }

    fn note_removal(&mut self, life: &Life) {
        if life.is_unwanted {
            self.last_wanted_removal = life.latest.revision();
            return;
        }
        let mut lives = self.objects.0.values();
        let is_wanted = |uid: &str| {
            lives
                .clone()
                .any(|owner| owner.latest.uid() == uid && !owner.latest.is_deleting())
        };
        // It may be a part of what the user deleted, or follow its owner, which is counted itself.
        let follows = life.born < self.last_wanted_removal
            || life
                .latest
                .owners()
                .iter()
                .any(|owner| !is_wanted(&owner.uid))
            || lives.any(|other| other.is_unwanted);
        // What Kubernetes makes, it can make again, except for what a claim held.
        let id = life.latest.kind().id();
        let is_lost =
            id == "persistentvolumeclaims" || (life.creator != Origin::Kubernetes && id != "pods");
        if is_lost && !follows && !life.is_revived {
            *self.destroyed.entry(name(&life.latest)).or_default() += 1;
        }
    }
}
