//! Why a request failed.

use std::fmt;

use super::violation::clipped;
use super::{SelectorError, Violation, Violations};

/// A message may quote a request, which can be megabytes long.
const MAX_MESSAGE_BYTES: usize = 32 << 10;

/// Why a request failed, in the terms of a Kubernetes `Status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApiReason {
    /// The request is malformed.
    BadRequest,
    /// The credential is missing or wrong.
    Unauthorized,
    /// The request is not allowed.
    Forbidden,
    /// There is no such object or kind.
    NotFound,
    /// The kind does not have this verb.
    MethodNotAllowed,
    /// None of the media types that the client accepts is served.
    NotAcceptable,
    /// The name is taken.
    AlreadyExists,
    /// The object changed since it was read, or a precondition failed.
    Conflict,
    /// The revision is too old: list again.
    Expired,
    /// The request or the object is too large.
    TooLarge,
    /// The body's media type is not served.
    UnsupportedMediaType,
    /// The object breaks a rule of its kind.
    Invalid,
    /// The server asks for a slower pace.
    TooManyRequests,
    /// Something went wrong that the request did not cause.
    Internal,
    /// The request was not carried out, but may be later.
    Unavailable,
    /// No answer came: a write may or may not have happened.
    OutcomeUnknown,
}

impl ApiReason {
    /// Each with its HTTP status and its name in a `Status`.
    const NAMES: [(Self, u16, &str); 16] = [
        (Self::BadRequest, 400, "BadRequest"),
        (Self::Unauthorized, 401, "Unauthorized"),
        (Self::Forbidden, 403, "Forbidden"),
        (Self::NotFound, 404, "NotFound"),
        (Self::MethodNotAllowed, 405, "MethodNotAllowed"),
        (Self::NotAcceptable, 406, "NotAcceptable"),
        (Self::AlreadyExists, 409, "AlreadyExists"),
        (Self::Conflict, 409, "Conflict"),
        (Self::Expired, 410, "Expired"),
        (Self::TooLarge, 413, "RequestEntityTooLarge"),
        (Self::UnsupportedMediaType, 415, "UnsupportedMediaType"),
        (Self::Invalid, 422, "Invalid"),
        (Self::TooManyRequests, 429, "TooManyRequests"),
        (Self::Internal, 500, "InternalError"),
        (Self::Unavailable, 503, "ServiceUnavailable"),
        (Self::OutcomeUnknown, 504, "Timeout"),
    ];

    /// The HTTP status.
    pub fn code(self) -> u16 {
        Self::NAMES[self as usize].1
    }

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].2
    }

    #[doc(hidden)]
    pub fn from_status(code: u16, name: &str) -> Self {
        let by_name = Self::NAMES.iter().find(|names| names.2 == name);
        by_name
            .or(Self::NAMES.iter().rfind(|names| names.1 == code))
            .map_or(Self::Internal, |names| names.0)
    }
}

/// A failed request.
#[derive(Clone, Debug)]
pub struct ApiError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    reason: ApiReason,
    message: String,
    subject: Option<Subject>,
    violations: Vec<Violation>,
    status_patch: Option<serde_json::Value>,
}

/// The object that an error is about.
#[derive(Clone, Debug)]
pub struct Subject {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub name: String,
}

impl ApiError {
    /// An error whose message says all. That is cut off after 32 KiB.
    pub fn new(reason: ApiReason, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            reason,
            message: clipped(message, MAX_MESSAGE_BYTES),
            subject: None,
            violations: Vec::new(),
            status_patch: None,
        }))
    }

    #[doc(hidden)]
    pub fn with_violations(mut self, violations: Vec<Violation>) -> Self {
        self.0.violations = Violations::first_of(violations).into_vec();
        self
    }

    /// A merge patch of its `Status`, for what a reason cannot say, such as a webhook's own code.
    #[doc(hidden)]
    pub fn with_status_patch(mut self, patch: serde_json::Value) -> Self {
        self.0.status_patch = Some(patch);
        self
    }

    #[doc(hidden)]
    pub fn status_patch(&self) -> Option<&serde_json::Value> {
        self.0.status_patch.as_ref()
    }

    pub(crate) fn with_subject(mut self, subject: Subject) -> Self {
        self.0.subject = Some(subject);
        self
    }

    /// Why it failed.
    pub fn reason(&self) -> ApiReason {
        self.0.reason
    }

    /// Whether it failed for this reason.
    pub fn is(&self, reason: ApiReason) -> bool {
        self.0.reason == reason
    }

    /// The fields at fault.
    pub fn violations(&self) -> &[Violation] {
        &self.0.violations
    }

    #[doc(hidden)]
    pub fn subject(&self) -> Option<&Subject> {
        self.0.subject.as_ref()
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for ApiError {}

impl From<SelectorError> for ApiError {
    fn from(error: SelectorError) -> Self {
        Self::new(ApiReason::BadRequest, error)
    }
}

pub fn bad_request(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(ApiReason::BadRequest, message)
}
