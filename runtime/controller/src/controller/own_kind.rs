//! How the objects that a controller handles wake their keys.

use trimtab_core::resource::{Key, Meta, Resource};

use super::queue::{Cause, Source};
use super::retry_controller::holds;
use super::wiring::Parts;
use crate::cache::{Change, Notification};

impl<R: Resource> Parts<R> {
    pub(super) fn follow_own_kind(&self) {
        let (queue, only, priority, history) = (
            self.queue.clone(),
            self.only,
            self.priority,
            self.history.clone(),
        );
        let (dependents, finalizer, kind) = (
            self.dependents.clone(),
            self.spec.finalizer,
            self.spec.kind.clone(),
        );
        let may_stray = self.strays.is_some();
        let own = self.primary.subscribe_later(
            move |&Notification {
                      key,
                      revision,
                      change,
                  }| {
                let cause = |priority| Cause {
                    source: Source::Change(kind.clone(), key.clone()),
                    revision,
                    priority,
                };
                let wanted = change
                    .and_then(Change::after)
                    .filter(|new| only(new) || holds(finalizer, &***new));
                if wanted.is_some() || change.is_none() {
                    return queue.wake(key, cause(wanted.map(|new| priority(new))));
                }
                // Most changes of an object that is not handled follow another such.
                if change
                    .and_then(Change::before)
                    .is_some_and(|old| only(old) || holds(finalizer, &**old))
                {
                    history.forget(key);
                }
                queue.forget(key);
                dependents
                    .iter()
                    .for_each(|dependents| dependents.forget(key));
                // It may have only left the selector, after the other cache told of its deletion.
                if may_stray
                    && change
                        .and_then(Change::before)
                        .is_some_and(|old| old.meta().is_deleting() || holds(finalizer, &**old))
                {
                    queue.wake(
                        key,
                        Cause {
                            revision: 0,
                            ..cause(None)
                        },
                    );
                }
            },
        );
        self.subscriptions.lock().extend(own);

        if let Some(strays) = self.strays.clone() {
            let (queue, primary) = (self.queue.clone(), self.primary.clone());
            let of_strays = strays.all.clone().subscribe_later(
                move |&Notification {
                          key,
                          revision,
                          change,
                      }| {
                    if change
                        .into_iter()
                        .flat_map(Change::states)
                        .any(|it| strays.is_held_up(it))
                        && primary.get(key).is_none()
                    {
                        let source = Source::Change(primary.kind.clone(), key.clone());
                        queue.wake(
                            key,
                            Cause {
                                source,
                                revision,
                                priority: None,
                            },
                        );
                    }
                },
            );
            self.subscriptions.lock().extend(of_strays);
        }
    }

    pub(super) fn has_stray(&self, key: &Key) -> bool {
        self.strays.as_ref().is_some_and(|strays| strays.has(key))
    }
}
