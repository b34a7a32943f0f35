//! What a failed call to etcd means.

use std::error::Error as _;
use std::fmt;

use etcd_client::Error;

/// gRPC's codes for a request that is wrong in itself: INVALID_ARGUMENT and PERMISSION_DENIED.
const REFUSALS: [i32; 2] = [3, 7];

#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// No usable answer came. A write may have happened, or may still happen.
    Lost(String),
    /// It was not carried out, and trying again will not help.
    Refused(String),
    /// The quota is used up. A write may have happened, but will not happen later.
    NoSpace,
    /// The revision is compacted.
    Compacted,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match &error {
            Error::GRpcStatus(status) => match status.message() {
                message if message.contains("database space exceeded") => Self::NoSpace,
                message if message.contains("has been compacted") => Self::Compacted,
                // gRPC turns it away before etcd sees it.
                message if message.contains("received message larger than max") => {
                    Self::Refused(format!("the request is too large: {message}"))
                }
                // A new session logs in again.
                message if message.contains("revision of auth store is old") => {
                    Self::Lost(message.to_owned())
                }
                message if REFUSALS.contains(&status.code().into()) => {
                    Self::Refused(message.to_owned())
                }
                message => match with_root_cause(message, status.source()) {
                    cause if cause.contains("invalid peer certificate") => {
                        Self::Refused(format!("{cause}; check --etcd-ca and the host in the URL"))
                    }
                    cause => Self::Lost(cause),
                },
            },
            Error::TransportError(cause) => Self::Refused(with_root_cause(
                "the TLS settings are unusable",
                cause.source(),
            )),
            Error::InvalidArgs(_) | Error::InvalidUri(_) => Self::Refused(error.to_string()),
            _ => Self::Lost(error.to_string()),
        }
    }
}

fn with_root_cause(message: &str, source: Option<&(dyn std::error::Error + 'static)>) -> String {
    match std::iter::successors(source, |&cause| cause.source())
        .last()
        .map(ToString::to_string)
    {
        Some(root) if !message.contains(&root) => format!("{message}: {root}"),
        _ => message.to_owned(),
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost(cause) | Self::Refused(cause) => cause,
            Self::NoSpace => {
                "its quota is used up; run `etcdctl defrag` or raise --quota-backend-bytes, then `etcdctl alarm disarm`"
            }
            Self::Compacted => "the revision has been compacted",
        })
    }
}
