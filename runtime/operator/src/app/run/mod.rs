//! `run`: checks the input, opens the backend, writes the input and runs the controllers.

mod apply;
mod lead;
mod report;
#[cfg_attr(not(feature = "http"), path = "no_serve.rs")]
pub(super) mod serve;
mod settle;

use std::path::PathBuf;
use std::sync::Arc;

use clap::ArgMatches;
use tokio::sync::oneshot;
use trimtab_controller::{Cluster, Manager};

use self::apply::Plan;
use self::lead::{Election, Leader};
use self::settle::SettleFlags;
use super::backend::{BackendFlags, Opened};
use super::bundle::Launch;
use super::failure::{CommandResult, Failure};
use super::flag_values::namespace_name;
use super::running::Ready;
use super::signals::Stop;
use super::{App, Bundle, input, terminal};
use crate::RootCa;

#[derive(clap::Args)]
pub(crate) struct Run {
    /// Applies a YAML or JSON file, a directory of them, or `-` for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Runs only these controllers, or `none`
    #[arg(
        long,
        env = "TRIMTAB_CONTROLLERS",
        value_name = "NAME[,NAME]",
        value_delimiter = ','
    )]
    controllers: Vec<String>,
    /// Watches only these namespaces, and puts the objects of -f in the first unless they name one
    #[arg(short, long = "namespace", id = "namespace", env = "TRIMTAB_NAMESPACE", value_name = "NAME[,NAME]", value_delimiter = ',', value_parser = namespace_name)]
    namespaces: Vec<String>,
    #[command(flatten)]
    settle: SettleFlags,
    #[command(flatten)]
    serve: serve::ServeFlags,
    #[command(flatten)]
    backend: BackendFlags,
    #[command(flatten)]
    lead: lead::LeadFlags,
}

/// What the caller of [`App::start`] brings. Without it, signals stop the run.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub(crate) stop: Option<Stop>,
    pub(crate) ready: Option<oneshot::Sender<Ready>>,
}

/// The parts of a running app.
struct Process<'a> {
    /// With the controllers that were chosen.
    app: &'a App,
    flags: &'a Run,
    opened: &'a Opened,
    cluster: Cluster,
    manager: Arc<Manager>,
}

impl Run {
    pub(crate) fn is_one_off(&self) -> bool {
        self.settle.until_settled
    }

    /// Where the operator keeps its own objects on Kubernetes.
    fn home_namespace(&self) -> String {
        let named = std::env::var("POD_NAMESPACE")
            .ok()
            .or(self.namespaces.first().cloned());
        named
            .or_else(|| self.backend.kubernetes.context_namespace())
            .unwrap_or_else(|| "default".to_owned())
    }

    pub(crate) async fn run(
        mut self,
        app: App,
        matches: &ArgMatches,
        surroundings: Surroundings,
    ) -> CommandResult {
        let (mut bundle, mut launch) = self.launch(&app.bundle, matches)?;
        let kinds = self.backend.kinds_of(&bundle);
        crate::generate::check_schemas(&kinds)?;
        let plan = Plan::new(input::read(&self.files)?, &kinds, self.namespaces.clone())?;

        // Only now, so that bad input leaves no directory behind.
        let locked = self.backend.claim_data_dir()?;
        if let Some((path, _)) = locked
            .as_ref()
            .filter(|(path, _)| *path != self.backend.data_dir)
        {
            self.backend.data_dir.clone_from(path);
            (bundle, launch) = self.launch(&app.bundle, matches)?;
        }
        #[cfg(feature = "kube-5")]
        if let Some(client) = self.backend.kube_client(self.home_namespace()) {
            // One that the author gave wins.
            bundle = Bundle::new().given(client).with(bundle);
        }
        let app = App {
            bundle: bundle.given(RootCa::default()),
            ..app
        };

        let stop = surroundings.stop.map_or_else(Stop::on_signals, Ok)?;
        let Some(opened) = stop
            .or(self.backend.open(&app.name, kinds))
            .await
            .transpose()?
        else {
            return Ok(());
        };
        let result = self
            .operate(&app, &opened, plan, launch, &stop, surroundings.ready)
            .await;
        opened.close().await;
        result
    }

    /// Lets the bundle's own flags have their say, and chooses the controllers.
    fn launch(&self, bundle: &Bundle, matches: &ArgMatches) -> CommandResult<(Bundle, Launch)> {
        let (on_kubernetes, data_dir) =
            (self.backend.is_kubernetes(), self.backend.data_dir.clone());
        let mut launch = Launch::new(on_kubernetes, data_dir, self.controllers.clone());
        for flags in &bundle.extensions.flags {
            (flags.apply)(matches, &mut launch).map_err(Failure::usage)?;
        }
        if on_kubernetes
            && bundle.only_stands_in()
            && self.controllers.is_empty()
            && launch.enabled.is_empty()
        {
            let known = bundle.controller_names().join(", ");
            return Err(Failure::usage(format!(
                "a cluster has these controllers itself; name those to run with --controllers: {known}"
            )));
        }
        let bundle = if on_kubernetes {
            &bundle.for_kubernetes(&self.controllers)
        } else {
            bundle
        };
        let selected = bundle.select(&self.controllers, &launch.enabled)?;
        Ok((selected.with(std::mem::take(&mut launch.added)), launch))
    }

    async fn operate(
        &self,
        app: &App,
        opened: &Opened,
        plan: Plan,
        mut launch: Launch,
        stop: &Stop,
        ready: Option<oneshot::Sender<Ready>>,
    ) -> CommandResult {
        if let Some(store) = &opened.store {
            stop.or(store.start_control_plane(&app.bundle, &self.namespaces))
                .await
                .transpose()?;
        }
        let cluster = Cluster::new(opened.backend.clone(), self.namespaces.clone());
        cluster.serve(&app.bundle.servings);
        let election = Election::new(self, app, opened)?;
        let fenced = election
            .as_ref()
            .and_then(Election::fenced)
            .map(|it| Cluster::new(it, self.namespaces.clone()));
        let manager = Arc::new(
            app.bundle
                .manager(fenced.unwrap_or_else(|| cluster.clone()))?,
        );
        let process = Process {
            app,
            flags: self,
            opened,
            cluster,
            manager,
        };
        let Some(servers) = stop.or(serve::start(&process)).await.transpose()? else {
            return Ok(());
        };
        let mut leader = Leader::new(&process, election);

        let ended = stop
            .or(process.work(plan, &mut launch, &servers, &mut leader, ready))
            .await;
        if ended.is_none() && self.is_one_off() {
            terminal::warning("stopped by a signal before everything had settled");
        }
        leader.resign().await;
        for task in launch.on_stop {
            task().await;
        }
        servers.stop().await;
        ended.unwrap_or(Ok(()))
    }
}

impl Process<'_> {
    /// Ends only with `--until-settled`, or if something fails.
    async fn work(
        &self,
        mut plan: Plan,
        launch: &mut Launch,
        servers: &serve::Servers,
        leader: &mut Leader,
        ready: Option<oneshot::Sender<Ready>>,
    ) -> CommandResult {
        plan.rehearse(&self.cluster, &self.app.bundle.all_kinds())
            .await?;
        for task in std::mem::take(&mut launch.on_start) {
            task(self.cluster.clone()).await?;
        }
        plan.write(&self.cluster).await?;
        if self.opened.store.is_some() {
            self.manager.until_cached().await;
        }
        servers.announce()?;
        if let Some(tell) = ready {
            let _ = tell.send(Ready {
                cluster: self.cluster.clone(),
                #[cfg(feature = "kube-5")]
                kube: self.app.bundle.givens.get().cloned(),
            });
        }
        if !self.flags.is_one_off() {
            return Err(leader.lead().await);
        }
        let is_leading = leader.is_leading();
        tokio::select! {
            biased;
            failure = leader.lead() => Err(failure),
            settled = settle::wait_and_report(self, is_leading) => settled,
        }
    }
}
