//! The container runtime that runs containers as plain processes, each under a supervisor.
//!
//! A pod's folder holds its `address`, its working directory `work`, and `runs/CONTAINER/ATTEMPT`.

mod attach;
mod id;
mod log;
mod run_folder;
mod supervisor;
mod support;

use std::collections::BTreeMap;
use std::io::{self, PipeReader};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures::future::BoxFuture;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use trimtab::resource::ByteStream;
use trimtab_api::{Container, Pod};

use self::run_folder::{RunFolder, StartResult};
pub(super) use self::supervisor::Supervise;
pub(super) use self::support::Images;
use super::files;
use super::runtime::{
    Attached, ContainerConfig, ContainerRuntime, Exit, LogOptions, ProbeError, Run, RunId,
    StartError,
};
use super::shortage::{self, is_shortage, retry_forever};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// How much of a probe's output is kept for its message.
const EXEC_OUTPUT_BYTES: u64 = 1024;

pub(super) struct ProcessRuntime {
    root: PathBuf,
    /// The program that has the `supervise` command.
    supervisor: PathBuf,
    images: Images,
    addresses: Mutex<BTreeMap<String, Ipv4Addr>>,
}

impl ProcessRuntime {
    pub(super) fn open(root: PathBuf, supervisor: PathBuf, images: Images) -> io::Result<Self> {
        let mut addresses = BTreeMap::new();
        for pod in files::names(&root)? {
            addresses.extend(
                files::load::<Ipv4Addr>(&root.join(&pod).join("address"))?
                    .map(|address| (pod, address)),
            );
        }
        Ok(Self {
            root,
            supervisor,
            images,
            addresses: Mutex::new(addresses),
        })
    }

    fn runs_folder(&self, pod: &str) -> PathBuf {
        self.root.join(pod).join("runs")
    }

    fn folder(&self, id: &RunId) -> RunFolder {
        RunFolder(
            self.runs_folder(&id.pod)
                .join(&id.container)
                .join(id.attempt.to_string()),
        )
    }

    async fn folders(&self, pod: &str, container: &str) -> Vec<(u32, RunFolder)> {
        let parent = self.runs_folder(pod).join(container);
        let attempts = retry_forever(|| files::numbered(&parent, ""))
            .await
            .into_iter();
        attempts
            .map(|attempt| (attempt, RunFolder(parent.join(attempt.to_string()))))
            .collect()
    }

    /// Fills in what an image would: the entry point, the directory and the basic variables.
    fn complete(
        &self,
        pod: &str,
        mut config: ContainerConfig,
    ) -> Result<ContainerConfig, StartError> {
        if config.command.is_empty() {
            config.command = self.images.entry_point(&config.image)?.to_vec();
        }
        config.command.append(&mut config.args);
        let work = self.root.join(pod).join("work");
        config
            .env
            .entry("PATH".to_owned())
            .or_insert_with(|| DEFAULT_PATH.to_owned());
        config
            .env
            .entry("HOME".to_owned())
            .or_insert_with(|| work.to_string_lossy().into_owned());
        let directory = if config.working_dir.is_empty() {
            work
        } else {
            work.join(&config.working_dir)
        };
        if !directory.is_dir() {
            return Err(StartError::cannot_run(format!(
                "its workingDir {directory:?} is no directory on this node"
            )));
        }
        config.working_dir = directory.to_string_lossy().into_owned();
        Ok(config)
    }

    async fn supervise(&self, folder: &RunFolder, config: &ContainerConfig) -> io::Result<()> {
        let control = folder.create(config)?;
        let mut supervisor = Command::new(&self.supervisor)
            .arg(Supervise::COMMAND)
            .arg(folder.path())
            .env_clear()
            .env("TOKIO_WORKER_THREADS", "1")
            .current_dir("/")
            .stdin(control)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(files::naming(&self.supervisor))?;
        tokio::spawn(async move { supervisor.wait().await });
        match folder.started().await {
            Some(StartResult::Running { .. }) => Ok(()),
            Some(StartResult::Failed(cause)) => Err(io::Error::other(cause)),
            None => Err(io::Error::other(
                "its supervisor ended before it could start it",
            )),
        }
    }
}

impl ContainerRuntime for ProcessRuntime {
    fn sandboxes(&self) -> io::Result<Vec<String>> {
        files::names(&self.root)
    }

    fn sandbox(&self, pod: &str) -> io::Result<Ipv4Addr> {
        files::private_folder(&self.root.join(pod).join("work"))?;
        let mut addresses = self.addresses.lock();
        if let Some(address) = addresses.get(pod) {
            return Ok(*address);
        }
        let mut address = random_loopback();
        while addresses.values().any(|taken| *taken == address) {
            address = random_loopback();
        }
        files::save(&self.root.join(pod).join("address"), &address)?;
        addresses.insert(pod.to_owned(), address);
        Ok(address)
    }

    fn remove<'a>(&'a self, pod: &'a str) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            for container in retry_forever(|| files::names(&self.runs_folder(pod))).await {
                for (_, folder) in self.folders(pod, &container).await {
                    folder.stop(Duration::ZERO).await;
                    folder.ended().await;
                }
            }
            self.addresses.lock().remove(pod);
            remove_folder(&self.root.join(pod)).await
        })
    }

    fn check(&self, pod: &Pod, container: &Container) -> Result<(), StartError> {
        support::check(&self.images, pod, container)
    }

    fn start<'a>(
        &'a self,
        id: &'a RunId,
        config: ContainerConfig,
    ) -> BoxFuture<'a, Result<Run, StartError>> {
        Box::pin(async move {
            let (folder, config) = (self.folder(id), self.complete(&id.pod, config)?);
            let cannot_run = |error: io::Error| StartError::cannot_run(error.to_string());
            remove_folder(folder.path()).await.map_err(cannot_run)?;
            self.supervise(&folder, &config).await.map_err(cannot_run)?;
            for (attempt, stale) in self.folders(&id.pod, &id.container).await {
                if attempt.saturating_add(1) < id.attempt {
                    let _ = remove_folder(stale.path()).await;
                }
            }
            read_run(id.attempt, &folder)
                .await
                .ok_or_else(|| StartError::cannot_run("its record was removed"))
        })
    }

    fn runs<'a>(&'a self, pod: &'a str, container: &'a str) -> BoxFuture<'a, Vec<Run>> {
        Box::pin(async move {
            let mut runs = Vec::new();
            for (attempt, folder) in self.folders(pod, container).await {
                runs.extend(read_run(attempt, &folder).await);
            }
            runs
        })
    }

    fn ended<'a>(&'a self, id: &'a RunId) -> BoxFuture<'a, Exit> {
        Box::pin(async move { self.folder(id).ended().await })
    }

    fn stop<'a>(&'a self, id: &'a RunId, grace: Duration) -> BoxFuture<'a, ()> {
        Box::pin(async move { self.folder(id).stop(grace).await })
    }

    fn exec<'a>(
        &'a self,
        id: &'a RunId,
        command: &'a [String],
    ) -> BoxFuture<'a, Result<(), ProbeError>> {
        Box::pin(async move {
            let config = self
                .folder(id)
                .config()?
                .ok_or_else(|| "the container's record is gone".to_owned())?;
            Ok(exec(&config, command).await?)
        })
    }

    fn attach(&self, id: &RunId, command: &[String], tty: bool) -> io::Result<Attached> {
        let config = self
            .folder(id)
            .config()?
            .ok_or_else(|| io::Error::other("the container's record is gone"))?;
        attach::start(&config, command, tty)
    }

    fn log(&self, id: &RunId, options: LogOptions) -> io::Result<ByteStream> {
        let folder = self.folder(id);
        folder.path().metadata().map(|_| log::open(folder, options))
    }
}

async fn read_run(attempt: u32, folder: &RunFolder) -> Option<Run> {
    let StartResult::Running { process, at } = folder.started().await? else {
        return None;
    };
    let exit = if folder.is_supervised() {
        None
    } else {
        Some(folder.ended().await)
    };
    let image = retry_forever(|| folder.config())
        .await
        .unwrap_or_default()
        .image;
    Some(Run {
        attempt,
        id: format!("process://{}", process.pid),
        image,
        started: at,
        exit,
    })
}

async fn remove_folder(path: &Path) -> io::Result<()> {
    loop {
        match tokio::fs::remove_dir_all(path).await {
            Err(error) if is_shortage(&error) => tokio::time::sleep(shortage::PAUSE).await,
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(files::naming(path)(error));
            }
            _ => return Ok(()),
        }
    }
}

/// One of sixteen million, so that agents on one machine need not agree on ranges. 127.0.0.0/16 is
/// left to others.
fn random_loopback() -> Ipv4Addr {
    let [second, third, fourth, ..] = trimtab::random().to_le_bytes();
    Ipv4Addr::new(127, second % 254 + 1, third, fourth % 254 + 1)
}

/// Starts a program in a group of its own, with only the config's variables.
fn spawn_with(
    config: &ContainerConfig,
    command: &[String],
    [stdin, stdout, stderr]: [Stdio; 3],
) -> io::Result<Child> {
    let (program, arguments) = command
        .split_first()
        .ok_or_else(|| io::Error::other("the command is empty"))?;
    Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(&config.env)
        .current_dir(&config.working_dir)
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .map_err(|error| {
            shortage::describe(format!("cannot start {program:?} on this node"), error)
        })
}

/// The same, without input, and with all that it prints in one pipe.
fn spawn(config: &ContainerConfig, command: &[String]) -> io::Result<(Child, PipeReader)> {
    let (output, writer) = io::pipe()?;
    Ok((
        spawn_with(
            config,
            command,
            [Stdio::null(), writer.try_clone()?.into(), writer.into()],
        )?,
        output,
    ))
}

struct KillGroupOnDrop(u32);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        id::signal_group(self.0, Signal::SIGKILL);
    }
}

async fn exec(config: &ContainerConfig, command: &[String]) -> io::Result<()> {
    let (mut child, output) = spawn(config, command)?;
    let group = KillGroupOnDrop(child.id().unwrap_or_default());
    let (mut output, mut text) = (pipe::Receiver::from_owned_fd(output.into())?, Vec::new());
    let read = async {
        (&mut output)
            .take(EXEC_OUTPUT_BYTES)
            .read_to_end(&mut text)
            .await?;
        tokio::io::copy(&mut output, &mut tokio::io::sink()).await
    };
    let wait = async {
        let status = child.wait().await;
        drop(group);
        status
    };
    match supervisor::termination(tokio::join!(wait, read).0?).code() {
        0 => Ok(()),
        code => Err(io::Error::other(format!(
            "exit code {code}: {}",
            String::from_utf8_lossy(&text).trim()
        ))),
    }
}
