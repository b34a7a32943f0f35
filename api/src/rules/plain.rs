//! The hooks of a kind that needs only defaults and checks.

use serde_json::Value;
use trimtab::resource::{Hooks, Violations};

use super::field::Field;
use super::ratchet::judge;

/// Each function gets the whole object. What is desired is all but its metadata and status.
pub(crate) struct Rules {
    pub(super) name: &'static str,
    pub(super) counts_generations: bool,
    /// Runs when what is desired is new or changes, so that no other write raises the generation of
    /// an object that was stored without defaults.
    pub(super) defaults: fn(&mut Value),
    /// Runs after that, on every write.
    pub(super) prepare: fn(&mut Value, Option<&Value>),
    /// Runs when what is desired is new or changes.
    pub(super) check: fn(Field),
    pub(super) check_create: fn(Field),
    /// Runs on every update.
    pub(super) check_update: fn(Field, &Value),
    /// Runs on an update that keeps what is desired, as a write of the status does.
    pub(super) check_status: fn(Field, &Value),
}

impl Rules {
    pub(super) const fn with_generations(name: &'static str) -> Self {
        Self {
            name,
            counts_generations: true,
            defaults: |_| {},
            prepare: |_, _| {},
            check: |_| {},
            check_create: |_| {},
            check_update: |_, _| {},
            check_status: |_, _| {},
        }
    }

    pub(super) const fn without_generations(name: &'static str) -> Self {
        Self {
            counts_generations: false,
            ..Self::with_generations(name)
        }
    }
}

fn keeps_desired(object: &Value, old: Option<&Value>) -> bool {
    fn desired(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
        let fields = object.as_object().into_iter().flatten();
        fields.filter(|(name, _)| *name != "metadata" && *name != "status")
    }
    old.is_some_and(|old| desired(object).eq(desired(old)))
}

impl Hooks for Rules {
    fn name(&self) -> &str {
        self.name
    }

    fn counts_generations(&self) -> bool {
        self.counts_generations
    }

    fn prepare(&self, object: &mut Value, old: Option<&Value>) {
        if !keeps_desired(object, old) {
            (self.defaults)(object);
        }
        (self.prepare)(object, old);
    }

    fn validate(&self, object: &Value, old: Option<&Value>, violations: &mut Violations) {
        judge(object, old, violations, self.defaults, |object, old| {
            match old {
                Some(old) if keeps_desired(object.value, Some(old)) => {
                    (self.check_status)(object, old)
                }
                _ => (self.check)(object),
            }
            match old {
                Some(old) => (self.check_update)(object, old),
                None => (self.check_create)(object),
            }
        });
    }
}
