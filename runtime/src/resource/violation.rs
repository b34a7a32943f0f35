//! What is wrong with an object, field by field.

use std::fmt;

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
    /// It is too long or has too many items.
    TooLong,
    /// It has another JSON type than it should.
    WrongType,
    /// Another field manager owns it.
    ManagerConflict,
    /// The namespace that it names is being deleted.
    NamespaceTerminating,
}

impl ViolationKind {
    /// Each with the reason in a `Status` cause, and the words that lead its message.
    const NAMES: [(Self, &str, &str); 10] = [
        (Self::Invalid, "FieldValueInvalid", "Invalid value"),
        (Self::Required, "FieldValueRequired", "Required value"),
        (Self::Forbidden, "FieldValueForbidden", "Forbidden"),
        (Self::Duplicate, "FieldValueDuplicate", "Duplicate value"),
        (Self::NotSupported, "FieldValueNotSupported", "Unsupported value"),
        (Self::NotFound, "FieldValueNotFound", "Not found"),
        (Self::TooLong, "FieldValueTooLong", "Too long"),
        (Self::WrongType, "FieldValueTypeInvalid", "Invalid type"),
        (Self::ManagerConflict, "FieldManagerConflict", "Conflict"),
        (Self::NamespaceTerminating, "NamespaceTerminating", "Forbidden"),
    ];

    pub(crate) fn reason(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(crate) fn label(self) -> &'static str {
        Self::NAMES[self as usize].2
    }

    pub(crate) fn from_reason(reason: &str) -> Self {
        Self::NAMES.iter().find(|names| names.1 == reason).map_or(Self::Invalid, |names| names.0)
    }
}

/// One wrong field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {}: {message}", kind.label())]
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
    /// A violation of any kind.
    pub fn new(kind: ViolationKind, field: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self { kind, field: field.to_string(), message: message.to_string() }
    }
}

/// Collects every wrong field of an object, so that one answer names them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Violations(Vec<Violation>);

impl Violations {
    /// Adds one.
    pub fn push(&mut self, violation: Violation) {
        self.0.push(violation);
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

    /// All of them, in the order in which they were found.
    pub fn into_vec(self) -> Vec<Violation> {
        self.0
    }
}
