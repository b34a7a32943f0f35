//! The parent of one run. It outlives the agent, so that the log stays bounded and the exit code is
//! not lost.
//!
//! It alone signals the run: as its parent, it knows for how long the pid is the run's.

use std::io::{self, BufRead, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use trimtab::Time;

use super::id::{ProcessId, signal_group};
use super::log::LogWriter;
use super::run_folder::{RunFolder, StartResult};
use crate::agent::runtime::{Exit, Termination};
use crate::agent::shortage::retry_on_shortage;

/// How often it looks whether its folder is still there.
const FOLDER_CHECK: Duration = Duration::from_secs(5);
/// How long the output is read after the end: a process that left the group may hold the pipe open.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// The grace of a run whose supervisor is itself told to stop.
const OWN_GRACE: Duration = Duration::from_secs(10);
const LONGEST_GRACE: Duration = Duration::from_secs(365 * 24 * 3600);

/// Supervises one container for the node agent, which starts this command itself
#[derive(clap::Args)]
#[command(hide = true)]
pub(in crate::agent) struct Supervise {
    /// The folder of the run
    folder: PathBuf,
}

impl Supervise {
    pub(in crate::agent) const COMMAND: &str = "supervise";

    pub(in crate::agent) async fn run(self) -> io::Result<()> {
        let folder = RunFolder(self.folder);
        // In a session of its own, the run is out of reach of the terminal's signals.
        let _ = nix::unistd::setsid();
        let stop_requests = stop_requests()?;
        let (child, output) = match spawn(&folder) {
            Ok(started) => started,
            Err(error) => return folder.record_start(&StartResult::Failed(error.to_string())),
        };
        let pid = child.id().unwrap_or_default();
        let outcome = supervise(&folder, child, output, stop_requests).await;
        if outcome.is_err() {
            signal_group(pid, Signal::SIGKILL);
        }
        outcome
    }
}

fn spawn(folder: &RunFolder) -> io::Result<(Child, PipeReader)> {
    let config = folder
        .config()?
        .ok_or_else(|| io::Error::other("its launch.json is missing or damaged"))?;
    super::spawn(&config, &config.command)
}

async fn supervise(
    folder: &RunFolder,
    mut child: Child,
    output: PipeReader,
    stop_requests: mpsc::UnboundedReceiver<Duration>,
) -> io::Result<()> {
    let pid = child.id().unwrap_or_default();
    let logged = copy_to_log(output, LogWriter::new(folder.clone()))?;
    let at = Time::now();
    retry_on_shortage(|| {
        folder.record_start(&StartResult::Running {
            process: ProcessId::of(pid)?,
            at,
        })
    })
    .await?;
    let status = tokio::select! {
        biased;
        status = child.wait() => status?,
        () = stop_on_request(folder, pid, stop_requests) => child.wait().await?,
    };
    let exit = Exit {
        how: termination(status),
        at: Time::now(),
    };
    // As in a container, the first process takes the others with it. A group's id is not reused
    // while it has members.
    signal_group(pid, Signal::SIGKILL);
    let _ = tokio::time::timeout(LAST_OUTPUT, logged).await;
    // The run is over either way, and without the record it counts as lost.
    let _ = retry_on_shortage(|| folder.record_exit(exit)).await;
    Ok(())
}

/// Returns once it has killed the group.
async fn stop_on_request(
    folder: &RunFolder,
    pid: u32,
    mut stop_requests: mpsc::UnboundedReceiver<Duration>,
) {
    let mut deadline: Option<Instant> = None;
    loop {
        tokio::select! {
            biased;
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => break,
            Some(grace) = stop_requests.recv() => {
                if deadline.is_none() {
                    signal_group(pid, Signal::SIGTERM);
                }
                let asked = Instant::now() + grace.min(LONGEST_GRACE);
                deadline = Some(deadline.map_or(asked, |earlier| earlier.min(asked)));
            }
            // With the data directory deleted, no agent could ever find the run again.
            () = tokio::time::sleep(FOLDER_CHECK) => if folder.path().try_exists().is_ok_and(|exists| !exists) {
                break;
            },
        }
    }
    signal_group(pid, Signal::SIGKILL);
}

/// The grace periods that the agent sends, and one for a SIGTERM.
fn stop_requests() -> io::Result<mpsc::UnboundedReceiver<Duration>> {
    let (sender, stop_requests) = mpsc::unbounded_channel();
    let (mut terminated, on_signal) = (signal(SignalKind::terminate())?, sender.clone());
    tokio::spawn(async move {
        terminated.recv().await;
        on_signal.send(OWN_GRACE)
    });
    std::thread::Builder::new().spawn(move || {
        let mut millis = io::stdin()
            .lock()
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| line.parse().ok());
        millis.try_for_each(|millis| sender.send(Duration::from_millis(millis)))
    })?;
    Ok(stop_requests)
}

fn copy_to_log(mut output: PipeReader, mut log: LogWriter) -> io::Result<oneshot::Receiver<()>> {
    let (done, logged) = oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 16 * 1024];
        loop {
            match output.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return done.send(()),
                // A full disk costs output, and must not block the run.
                Ok(length) => drop(log.append(&buffer[..length], Time::now())),
            }
        }
    })?;
    Ok(logged)
}

pub(super) fn termination(status: ExitStatus) -> Termination {
    status
        .code()
        .map(Termination::Code)
        .or(status.signal().map(Termination::Signal))
        .unwrap_or(Termination::Unknown)
}
