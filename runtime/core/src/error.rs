//! The error of a pass.

use std::fmt;

/// The result of a pass, and of most that it calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Any error, and whether trying again can help.
///
/// `?` turns every standard error into an ordinary one, which is retried as the controller's policy
/// allows.
///
/// ```
/// use trimtab::{Error, Result};
///
/// fn port(text: &str) -> Result<u16> {
///     text.parse().map_err(|error| Error::fatal(error).context("reading spec.port"))
/// }
///
/// let error = port("http").unwrap_err();
/// assert!(error.to_string().starts_with("reading spec.port: "));
/// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
/// ```
pub struct Error {
    source: Source,
    context: Vec<String>,
    severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Ordinary,
    Transient,
    Fatal,
}

impl Error {
    /// An error that is retried within the controller's policy. It takes an error or a text.
    pub fn new(cause: impl Into<Source>) -> Self {
        Self {
            source: cause.into(),
            context: Vec::new(),
            severity: Severity::Ordinary,
        }
    }

    /// An error that is never retried: the key rests until its next change or resync.
    pub fn fatal(cause: impl Into<Source>) -> Self {
        Self {
            severity: Severity::Fatal,
            ..Self::new(cause)
        }
    }

    /// An error that is always retried, whatever the policy.
    pub fn transient(cause: impl Into<Source>) -> Self {
        Self {
            severity: Severity::Transient,
            ..Self::new(cause)
        }
    }

    /// Says what was being done.
    #[must_use]
    pub fn context(mut self, doing: impl Into<String>) -> Self {
        self.context.push(doing.into());
        self
    }

    /// The cause, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.source.downcast_ref()
    }

    #[doc(hidden)]
    pub fn severity(&self) -> Severity {
        self.severity
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(cause)
    }
}

impl From<Error> for Source {
    fn from(error: Error) -> Self {
        if error.context.is_empty() {
            error.source
        } else {
            error.to_string().into()
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for doing in self.context.iter().rev() {
            write!(f, "{doing}: ")?;
        }
        let mut text = self.source.to_string();
        for cause in std::iter::successors(self.source.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        f.write_str(&text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What a caught panic said.
pub fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("no message")
}
