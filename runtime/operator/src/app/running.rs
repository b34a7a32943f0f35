//! An app within somebody else's `main`.

use std::ffi::OsString;

use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use trimtab_controller::Cluster;
use trimtab_core::{Error, Result};

use super::App;
use super::failure::{CommandResult, Failure};
use super::run::{Run, Surroundings};
use super::signals::Stop;

/// What [`App::start`] gives. Dropping it stops the app, without waiting for that.
#[derive(Debug)]
#[must_use = "dropping it stops the app"]
pub struct Running {
    ready: Ready,
    stop: watch::Sender<bool>,
    task: JoinHandle<CommandResult>,
}

/// What a run hands out once it serves.
pub(crate) struct Ready {
    pub(crate) cluster: Cluster,
    #[cfg(feature = "kube-5")]
    pub(crate) kube: Option<trimtab_kube::client::Client>,
}

impl std::fmt::Debug for Ready {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.cluster.fmt(f)
    }
}

impl App {
    /// Does what the command `run` does with these flags, as a task of the caller's tokio runtime. It returns once
    /// the backend is open and served.
    ///
    /// Unlike [`App::main`] it handles no signal, installs no logger and never ends the process.
    ///
    /// ```no_run
    /// #[tokio::main]
    /// async fn main() -> trimtab::Result<()> {
    ///     let running = trimtab::App::new("shop").start(["--in-cluster"]).await?;
    ///     running.run_until(tokio::signal::ctrl_c()).await
    /// }
    /// ```
    pub async fn start(
        self,
        flags: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Running> {
        let words = [self.name.as_str(), "run"].map(OsString::from).into_iter();
        let matches = self
            .command_line()
            .try_get_matches_from(words.chain(flags.into_iter().map(Into::into)))?;
        let matches = matches
            .subcommand_matches("run")
            .cloned()
            .unwrap_or_default();
        let run = <Run as clap::FromArgMatches>::from_arg_matches(&matches)?;
        let ((stop, stopped), (tell, told)) = (Stop::on_request(), oneshot::channel());
        let surroundings = Surroundings {
            stop: Some(stopped),
            ready: Some(tell),
        };
        let task = tokio::spawn(async move { run.run(self, &matches, surroundings).await });
        match told.await {
            Ok(ready) => Ok(Running { ready, stop, task }),
            Err(_) => Err(ended(task.await)
                .err()
                .unwrap_or_else(|| Error::new("the app ended before it was ready"))),
        }
    }
}

impl Running {
    /// The cluster or store, for clients.
    pub fn cluster(&self) -> &Cluster {
        &self.ready.cluster
    }

    /// A client for the same cluster, with the same credential. On a store it is the admin's, and needs the feature
    /// `server`. A controller gets it in a `#[controller(given)]` field.
    #[cfg(feature = "kube-5")]
    pub fn kube_client(&self) -> Result<trimtab_kube::client::Client> {
        self.ready.kube.clone().ok_or_else(|| {
            Error::new("this store serves no API; turn on trimtab's feature `server`")
        })
    }

    /// Waits for `shutdown`, and then stops the app. It returns sooner if the app fails or, with `--until-settled`,
    /// has settled.
    pub async fn run_until(mut self, shutdown: impl Future) -> Result<()> {
        tokio::select! {
            biased;
            result = &mut self.task => return ended(result),
            _ = shutdown => {}
        }
        self.stop().await
    }

    /// Lets the running passes end, frees the Lease and closes the backend.
    pub async fn stop(self) -> Result<()> {
        self.stop.send_replace(true);
        ended(self.task.await)
    }
}

fn ended(result: Result<CommandResult, tokio::task::JoinError>) -> Result<()> {
    result?.map_err(Failure::into_error)
}
