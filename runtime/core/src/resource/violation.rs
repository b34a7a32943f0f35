//! What is wrong with an object, field by field.

use std::fmt::{self, Write};

/// The most causes that a refusal lists.
pub const MAX_VIOLATIONS: usize = 100;
pub const MAX_FIELD_BYTES: usize = 512;
const MAX_MESSAGE_BYTES: usize = 1024;

/// The text, or its first `limit` bytes and `...`. The rest is never formatted, so it costs
/// nothing.
pub fn clipped(text: impl fmt::Display, limit: usize) -> String {
    struct Limited(String, usize);

    impl Write for Limited {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            let kept = part.floor_char_boundary(self.1.saturating_sub(self.0.len()));
            self.0.push_str(&part[..kept]);
            if kept == part.len() {
                Ok(())
            } else {
                Err(fmt::Error)
            }
        }
    }

    let mut written = Limited(String::new(), limit);
    if write!(written, "{text}").is_err() {
        written.0.push_str("...");
    }
    written.0
}

/// How a field is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ViolationKind {
    /// Its value is malformed or out of range.
    Invalid,
    /// It is missing.
    Required,
    /// It may not be set or changed.
    Forbidden,
    /// Its value stands elsewhere too.
    Duplicate,
    /// Its value is none of the allowed ones.
    NotSupported,
    /// It names something that is not there.
    NotFound,
    /// It is too long.
    TooLong,
    /// It has another JSON type than it should.
    WrongType,
    /// Another field manager owns it.
    ManagerConflict,
    /// The namespace that it names is being deleted.
    NamespaceTerminating,
    /// It has too many items.
    TooMany,
    /// It could not be checked.
    Internal,
}

impl ViolationKind {
    /// Each with the reason in a `Status` cause, and the words that lead its message.
    const NAMES: [(Self, &str, &str); 12] = [
        (Self::Invalid, "FieldValueInvalid", "Invalid value"),
        (Self::Required, "FieldValueRequired", "Required value"),
        (Self::Forbidden, "FieldValueForbidden", "Forbidden"),
        (Self::Duplicate, "FieldValueDuplicate", "Duplicate value"),
        (
            Self::NotSupported,
            "FieldValueNotSupported",
            "Unsupported value",
        ),
        (Self::NotFound, "FieldValueNotFound", "Not found"),
        (Self::TooLong, "FieldValueTooLong", "Too long"),
        (Self::WrongType, "FieldValueTypeInvalid", "Invalid value"),
        (Self::ManagerConflict, "FieldManagerConflict", "Conflict"),
        (
            Self::NamespaceTerminating,
            "NamespaceTerminating",
            "Forbidden",
        ),
        (Self::TooMany, "FieldValueTooMany", "Too many"),
        (Self::Internal, "InternalError", "Internal error"),
    ];

    #[doc(hidden)]
    pub fn reason(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    #[doc(hidden)]
    pub fn label(self) -> &'static str {
        Self::NAMES[self as usize].2
    }

    #[doc(hidden)]
    pub fn from_reason(reason: &str) -> Self {
        Self::NAMES
            .iter()
            .find(|names| names.1 == reason)
            .map_or(Self::Invalid, |names| names.0)
    }
}

/// One wrong field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {}", self.cause())]
#[non_exhaustive]
pub struct Violation {
    /// How it is wrong.
    pub kind: ViolationKind,
    /// Its path in the JSON, such as `spec.containers[0].name`.
    pub field: String,
    /// The cause, and what to do.
    pub message: String,
}

impl Violation {
    /// A violation of any kind. The field is cut off after 512 bytes, and the message after 1,024.
    pub fn new(kind: ViolationKind, field: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self {
            kind,
            field: clipped(field, MAX_FIELD_BYTES),
            message: clipped(message, MAX_MESSAGE_BYTES),
        }
    }

    /// What follows the field in a refusal.
    #[doc(hidden)]
    pub fn cause(&self) -> String {
        match self.message.as_str() {
            "" => self.kind.label().to_owned(),
            message => format!("{}: {message}", self.kind.label()),
        }
    }
}

/// Collects the wrong fields of an object, so that one answer names them all.
///
/// It holds at most 100. If there are more, the last one says so.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Violations(Vec<Violation>);

impl Violations {
    /// As many of these as it holds.
    pub(crate) fn first_of(all: Vec<Violation>) -> Self {
        let mut violations = Self::default();
        all.into_iter()
            .take(MAX_VIOLATIONS + 1)
            .for_each(|violation| violations.push(violation));
        violations
    }

    /// Adds one.
    pub fn push(&mut self, violation: Violation) {
        if self.0.len() < MAX_VIOLATIONS {
            self.0.push(violation);
        } else if let Some(last) = self.0.last_mut() {
            *last = Violation::new(
                last.kind,
                &last.field,
                "this and further faults are not listed; mend the others first",
            );
        }
    }

    /// The field's value is malformed or out of range.
    pub fn invalid(&mut self, field: impl fmt::Display, message: impl fmt::Display) {
        self.push(Violation::new(ViolationKind::Invalid, field, message));
    }

    /// The field is missing.
    pub fn required(&mut self, field: impl fmt::Display, message: impl fmt::Display) {
        self.push(Violation::new(ViolationKind::Required, field, message));
    }

    /// The field may not be set or changed.
    pub fn forbidden(&mut self, field: impl fmt::Display, message: impl fmt::Display) {
        self.push(Violation::new(ViolationKind::Forbidden, field, message));
    }

    /// Whether nothing is wrong.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that it holds so far.
    pub fn iter(&self) -> impl Iterator<Item = &Violation> {
        self.0.iter()
    }

    /// All of them, in the order in which they were found.
    pub fn into_vec(self) -> Vec<Violation> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn what_is_cut_off_is_not_formatted() {
        let written = Cell::new(0);
        let endless = fmt::from_fn(|f| {
            (0..1_000_000).try_for_each(|_| {
                written.set(written.get() + 1);
                f.write_str("é")
            })
        });
        assert_eq!((&*clipped(endless, 5), written.get()), ("éé...", 3));
        assert_eq!(clipped("whole", 5), "whole");
    }
}
