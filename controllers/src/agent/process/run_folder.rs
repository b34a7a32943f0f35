//! The folder of one run, through which the agent and the run's supervisor talk.
//!
//! | File | Written by | Holds |
//! |---|---|---|
//! | `launch.json` | the agent | what to run |
//! | `control` | the agent | a FIFO of grace periods; it has a reader exactly while the supervisor lives |
//! | `start.json` | the supervisor | the process, or why there is none |
//! | `exit.json` | the supervisor | how it ended |
//! | `log.N` | the supervisor | its output |

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use trimtab::Time;

use super::id::ProcessId;
use crate::agent::files;
use crate::agent::runtime::{ContainerConfig, Exit, Termination};
use crate::agent::shortage::retry_forever;

/// How often the supervisor is looked for, in case the system does not tell of its end.
const RECHECK: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(super) struct RunFolder(pub(super) PathBuf);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum StartResult {
    Running { process: ProcessId, at: Time },
    Failed(String),
}

impl RunFolder {
    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the folder, and gives the supervisor's end of `control`.
    pub(super) fn create(&self, config: &ContainerConfig) -> io::Result<File> {
        files::private_folder(&self.0)?;
        files::save(&self.0.join("launch.json"), config)?;
        let control = self.0.join("control");
        nix::unistd::mkfifo(&control, Mode::S_IRUSR | Mode::S_IWUSR)
            .map_err(|errno| files::naming(&control)(errno.into()))?;
        // As it is also a writer, the supervisor never reads an end of file, and opening does not
        // block.
        File::options().read(true).write(true).open(control)
    }

    pub(super) fn config(&self) -> io::Result<Option<ContainerConfig>> {
        files::load(&self.0.join("launch.json"))
    }

    fn start(&self) -> io::Result<Option<StartResult>> {
        files::load(&self.0.join("start.json"))
    }

    pub(super) fn record_start(&self, start: &StartResult) -> io::Result<()> {
        files::save(&self.0.join("start.json"), start)
    }

    fn exit(&self) -> io::Result<Option<Exit>> {
        files::load(&self.0.join("exit.json"))
    }

    pub(super) fn record_exit(&self, exit: Exit) -> io::Result<()> {
        files::save(&self.0.join("exit.json"), &exit)
    }

    pub(super) fn log_segment(&self, number: u32) -> PathBuf {
        self.0.join(format!("log.{number}"))
    }

    pub(super) fn log_segments(&self) -> io::Result<Vec<u32>> {
        files::numbered(&self.0, "log.")
    }

    fn control(&self) -> io::Result<File> {
        File::options()
            .write(true)
            .custom_flags(OFlag::O_NONBLOCK.bits())
            .open(self.0.join("control"))
    }

    pub(super) fn is_supervised(&self) -> bool {
        !self
            .control()
            .is_err_and(|error| shows_no_supervisor(&error))
    }

    /// Returns once the supervisor has the request, or is gone.
    pub(super) async fn stop(&self, grace: Duration) {
        let request = format!("{}\n", u64::try_from(grace.as_millis()).unwrap_or(u64::MAX));
        retry_forever(|| {
            match self
                .control()
                .and_then(|mut control| control.write_all(request.as_bytes()))
            {
                Err(error) if !shows_no_supervisor(&error) => {
                    Err(files::naming(&self.0.join("control"))(error))
                }
                _ => Ok(()),
            }
        })
        .await;
    }

    /// Waits for the supervisor to say how the start went. `None` if it ended before it said so.
    pub(super) async fn started(&self) -> Option<StartResult> {
        loop {
            let is_supervised = self.is_supervised();
            match retry_forever(|| self.start()).await {
                None if is_supervised => tokio::time::sleep(Duration::from_millis(5)).await,
                start => return start,
            }
        }
    }

    pub(super) async fn ended(&self) -> Exit {
        while self.is_supervised() {
            // The writing end of a FIFO reports an error once it has no reader.
            match self.control().and_then(pipe::Sender::from_file) {
                Ok(control) => {
                    drop(tokio::time::timeout(RECHECK, control.ready(Interest::ERROR)).await)
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
        retry_forever(|| self.exit()?.map_or_else(|| self.abandon(), Ok)).await
    }

    /// Ends a run whose supervisor is gone: nobody would keep its log or learn its exit code.
    fn abandon(&self) -> io::Result<Exit> {
        if let Some(StartResult::Running { process, .. }) = self.start()? {
            process.kill_group()?;
        }
        let exit = Exit {
            how: Termination::Unknown,
            at: Time::now(),
        };
        // Without the record, the next agent comes to the same conclusion.
        let _ = self.record_exit(exit);
        Ok(exit)
    }
}

/// Only a sure sign counts: running out of descriptors must not look like the end of a run.
fn shows_no_supervisor(error: &io::Error) -> bool {
    files::is_missing(error)
        || matches!(
            error.raw_os_error(),
            Some(nix::libc::ENXIO | nix::libc::EPIPE)
        )
}
