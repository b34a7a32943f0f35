//! What the agent needs of a container runtime, as the kubelet's CRI. A run is one attempt of a
//! container.

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use trimtab::Time;
use trimtab::resource::ByteStream;
use trimtab_api::{Container, Pod};

use super::shortage::is_shortage;

/// Runs containers. What it starts outlives the agent, and is found again by the next one.
pub(super) trait ContainerRuntime: Send + Sync {
    /// The names of the sandboxes. Each holds one pod, and is what `pod` names below.
    fn sandboxes(&self) -> io::Result<Vec<String>>;

    /// Makes the place in which a pod's containers run, unless it is there, and gives the pod's
    /// address.
    fn sandbox(&self, pod: &str) -> io::Result<Ipv4Addr>;

    /// Kills whatever is left of a pod and removes its files.
    fn remove<'a>(&'a self, pod: &'a str) -> BoxFuture<'a, io::Result<()>>;

    /// Whether it can do all that a container asks for.
    fn check(&self, pod: &Pod, container: &Container) -> Result<(), StartError>;

    /// Starts a run, and forgets all but the one before it.
    fn start<'a>(
        &'a self,
        id: &'a RunId,
        launch: ContainerConfig,
    ) -> BoxFuture<'a, Result<Run, StartError>>;

    /// The runs of a container that it remembers, oldest first.
    fn runs<'a>(&'a self, pod: &'a str, container: &'a str) -> BoxFuture<'a, Vec<Run>>;

    /// Waits until nothing is left of a run.
    fn ended<'a>(&'a self, id: &'a RunId) -> BoxFuture<'a, Exit>;

    /// Asks a run to end, and has it killed after `grace`. A later call can only bring that
    /// forward. It returns once the request is delivered, or the run is over.
    fn stop<'a>(&'a self, id: &'a RunId, grace: Duration) -> BoxFuture<'a, ()>;

    /// Runs a program beside a run, and fails with its output unless it exits with 0. Dropping this
    /// kills it.
    fn exec<'a>(
        &'a self,
        id: &'a RunId,
        command: &'a [String],
    ) -> BoxFuture<'a, Result<(), ProbeError>>;

    /// Starts a program beside a run, for somebody who talks to it.
    fn attach(&self, id: &RunId, command: &[String], tty: bool) -> io::Result<Attached>;

    /// What a run has printed.
    fn log(&self, id: &RunId, options: LogOptions) -> io::Result<ByteStream>;
}

/// A program that `exec` has started.
pub(super) struct Attached {
    pub(super) stdin: std::pin::Pin<Box<dyn tokio::io::AsyncWrite + Send>>,
    pub(super) stdout: ByteStream,
    pub(super) stderr: ByteStream,
    /// Its exit code. Once this ends or is dropped, all that the program started is killed.
    pub(super) exit: BoxFuture<'static, io::Result<i32>>,
}

/// Names one run of a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RunId {
    /// The pod's sandbox.
    pub(super) pod: String,
    pub(super) container: String,
    /// How many runs came before.
    pub(super) attempt: u32,
}

/// A container with every reference resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ContainerConfig {
    pub(super) image: String,
    pub(super) command: Vec<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) working_dir: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) attempt: u32,
    /// The `containerID`.
    pub(super) id: String,
    pub(super) image: String,
    pub(super) started: Time,
    pub(super) exit: Option<Exit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Exit {
    pub(super) how: Termination,
    pub(super) at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Termination {
    Code(i32),
    Signal(i32),
    /// Nobody saw it end, as when the machine went down.
    Unknown,
}

impl Termination {
    /// As a shell reports it.
    pub(super) fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::Unknown => 137,
        }
    }
}

/// Why a container cannot start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StartError {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl StartError {
    pub(super) const CONFIG: &str = "CreateContainerConfigError";

    pub(super) fn unsupported(message: impl Into<String>) -> Self {
        Self {
            reason: "Unsupported",
            message: message.into(),
        }
    }

    pub(super) fn config(message: impl Into<String>) -> Self {
        Self {
            reason: Self::CONFIG,
            message: message.into(),
        }
    }

    pub(super) fn cannot_run(message: impl Into<String>) -> Self {
        Self {
            reason: "RunContainerError",
            message: message.into(),
        }
    }
}

/// Why a probe or a hook did not pass.
#[derive(Debug)]
pub(super) enum ProbeError {
    Container(String),
    /// The node lacked the means to try.
    Shortage(String),
}

impl From<String> for ProbeError {
    fn from(cause: String) -> Self {
        Self::Container(cause)
    }
}

impl From<io::Error> for ProbeError {
    fn from(error: io::Error) -> Self {
        if is_shortage(&error) {
            Self::Shortage(error.to_string())
        } else {
            Self::Container(error.to_string())
        }
    }
}

/// Which part of a log is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LogOptions {
    pub(super) follow: bool,
    pub(super) timestamps: bool,
    pub(super) tail_lines: Option<usize>,
    pub(super) since: Option<Time>,
}
