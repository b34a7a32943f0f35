//! How a command ends when it does not succeed.

use std::fmt::Display;
use std::process::ExitCode;

use trimtab_core::ApiError;
use trimtab_manifest::ManifestError;

use super::terminal;

/// What a command gives. `?` on an error of a backend or of the system leads to exit code 1.
pub(crate) type CommandResult<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) struct Failure {
    code: u8,
    messages: Vec<String>,
}

impl Failure {
    /// Exit code 1: the work was tried, and something is not as desired.
    pub(crate) fn failed(message: impl Display) -> Self {
        Self::all_failed(vec![message.to_string()])
    }

    /// The same, for an error that has a problem on each line.
    pub(crate) fn by_line(error: trimtab_core::Error) -> Self {
        Self::all_failed(error.to_string().lines().map(str::to_owned).collect())
    }

    pub(crate) fn all_failed(messages: Vec<String>) -> Self {
        Self { code: 1, messages }
    }

    /// Exit code 2: bad usage or input, and nothing was written.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::bad_input(vec![message.to_string()])
    }

    pub(crate) fn bad_input(messages: Vec<String>) -> Self {
        Self { code: 2, messages }
    }

    pub(super) fn into_error(self) -> trimtab_core::Error {
        trimtab_core::Error::new(self.messages.join("\n"))
    }

    pub(super) fn report(self) -> ExitCode {
        self.messages
            .iter()
            .for_each(|message| terminal::error(message));
        self.code.into()
    }
}

impl From<ManifestError> for Failure {
    fn from(error: ManifestError) -> Self {
        Self::usage(error)
    }
}

impl From<trimtab_core::Error> for Failure {
    fn from(error: trimtab_core::Error) -> Self {
        Self::failed(error)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::failed(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error)
    }
}
