//! The errors that are about one object of a kind.

use std::fmt;

use super::Kind;
use crate::resource::api_error::{ApiError, ApiReason, Subject};
use crate::resource::violation::{MAX_FIELD_BYTES, clipped};
use crate::resource::{Key, Violation, Violations};

impl ApiError {
    /// An object that breaks the rules of its kind. It lists at most 100 violations.
    pub fn invalid(kind: &Kind, name: &str, violations: Vec<Violation>) -> Self {
        let (name, violations) = (
            clipped(name, MAX_FIELD_BYTES),
            Violations::first_of(violations).into_vec(),
        );
        let mut causes = Vec::new();
        for cause in violations.iter().map(ToString::to_string) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        let list = match causes.as_slice() {
            [only] => only.clone(),
            all => format!("[{}]", all.join(", ")),
        };
        let (called, group) = (kind.name(), kind.group());
        let dot = if group.is_empty() { "" } else { "." };
        let message = format!("{called}{dot}{group} {name:?} is invalid: {list}");
        Self::new(ApiReason::Invalid, message)
            .about(kind, &name)
            .with_violations(violations)
    }

    #[doc(hidden)]
    pub fn not_found(kind: &Kind, key: &Key) -> Self {
        Self::new(
            ApiReason::NotFound,
            format!("{kind} {:?} not found", key.name()),
        )
        .about(kind, key.name())
    }

    #[doc(hidden)]
    pub fn conflict(kind: &Kind, key: &Key, why: impl fmt::Display) -> Self {
        let message = format!(
            "Operation cannot be fulfilled on {kind} {:?}: {why}",
            key.name()
        );
        Self::new(ApiReason::Conflict, message).about(kind, key.name())
    }

    #[doc(hidden)]
    pub fn about(self, kind: &Kind, name: &str) -> Self {
        let [group, kind, plural] = [kind.group(), kind.name(), kind.plural()].map(str::to_owned);
        self.with_subject(Subject {
            group,
            kind,
            plural,
            name: clipped(name, MAX_FIELD_BYTES),
        })
    }
}
