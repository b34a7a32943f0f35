//! What is wrong with the input, by file, line, object and field.

use std::fmt::Display;

use serde_json::Value;
use trimtab_core::ApiError;
use trimtab_core::resource::{Violation, ViolationKind};
use trimtab_manifest::Origin;

use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;

/// Each message reads its document again, and nobody reads more than a screen of them.
const MAX_SHOWN: usize = 25;
const MAX_MESSAGE_CHARS: usize = 600;

/// An object of the input, as messages name it.
pub(crate) struct Subject {
    title: String,
    origin: Origin,
}

impl Subject {
    pub(super) fn new(object: &Value, origin: Origin) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let (kind, name) = (
            text("/kind").unwrap_or("object"),
            text("/metadata/name").or(text("/id")),
        );
        let title = name.map_or_else(|| kind.to_owned(), |name| format!("{kind} {name:?}"));
        Self {
            title: shortened(title, 120),
            origin,
        }
    }

    /// `file:line`.
    pub(crate) fn place(&self, field: &str) -> String {
        format!("{}:{}", self.origin.file(), self.origin.locate(field).line)
    }

    pub(crate) fn says(&self, field: &str, message: impl Display) -> String {
        format!(
            "{}: {}: {}",
            self.place(field),
            self.title,
            shortened(message.to_string(), MAX_MESSAGE_CHARS)
        )
    }

    /// Advice for a value that YAML made a boolean or a number where text is wanted.
    fn quoting_advice(&self, violation: &Violation) -> Option<String> {
        let wants_text =
            violation.kind == ViolationKind::WrongType && violation.message.contains("string");
        let typed = self
            .origin
            .locate(&violation.field)
            .unquoted
            .filter(|_| wants_text)?;
        let read = trimtab_manifest::parse_body(typed.as_bytes()).ok()?;
        (read.is_boolean() || read.is_number())
            .then(|| format!("; YAML reads {typed} as {read}, so write \"{typed}\""))
    }
}

/// Keeps both ends, since a long value is followed by its cause.
fn shortened(text: String, limit: usize) -> String {
    match text.chars().count().checked_sub(limit) {
        None | Some(0) => text,
        Some(cut) => {
            let (head, tail) = (
                text.chars().take(limit / 2),
                text.chars().skip(limit / 2 + cut),
            );
            head.chain("...".chars()).chain(tail).collect()
        }
    }
}

/// Gathers the errors of all objects, so that one run names them all. Warnings are printed at once.
#[derive(Default)]
pub(crate) struct Diagnostics {
    shown: Vec<String>,
    errors: usize,
    warnings: usize,
}

impl Diagnostics {
    pub(crate) fn error(&mut self, subject: &Subject, field: &str, message: impl Display) {
        self.add(|| subject.says(field, message));
    }

    pub(crate) fn violation(&mut self, subject: &Subject, violation: &Violation) {
        self.add(|| {
            let advice = subject.quoting_advice(violation).unwrap_or_default();
            subject.says(&violation.field, format_args!("{violation}{advice}"))
        });
    }

    pub(crate) fn refusal(&mut self, subject: &Subject, error: &ApiError) {
        match error.violations() {
            [] => self.error(subject, "", error),
            violations => violations
                .iter()
                .for_each(|violation| self.violation(subject, violation)),
        }
    }

    fn add(&mut self, message: impl FnOnce() -> String) {
        self.errors += 1;
        if self.errors <= MAX_SHOWN {
            self.shown.push(message());
        }
    }

    pub(crate) fn warning(&mut self, subject: &Subject, field: &str, message: impl Display) {
        self.warnings += 1;
        if self.warnings <= MAX_SHOWN {
            terminal::warning(&subject.says(field, message));
        } else if self.warnings == MAX_SHOWN + 1 {
            terminal::warning("further warnings are not shown");
        }
    }

    /// Fails, as `failure` makes it, if there was an error.
    pub(crate) fn finish(mut self, failure: fn(Vec<String>) -> Failure) -> CommandResult {
        if self.errors > MAX_SHOWN {
            self.shown
                .push(format!("and {} more", self.errors - MAX_SHOWN));
        }
        if self.errors == 0 {
            Ok(())
        } else {
            Err(failure(self.shown))
        }
    }
}
