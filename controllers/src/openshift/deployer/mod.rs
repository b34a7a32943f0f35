//! The deployer: the program of a deployer pod, which runs one deployment's strategy.
//!
//! It may be started again from the top at any point, so each step first looks at what is already
//! done.

mod steps;
mod strategy;
mod wait;

use std::io::Write;
use std::path::PathBuf;

use futures::FutureExt;
use trimtab::cli::Shell;
use trimtab::prelude::*;
use trimtab::{Bundle, Cluster};

use self::steps::Deployer;
use super::deploy::pods::{COMMAND, IMAGE, KUBECONFIG_VARIABLE, NAME_VARIABLE, NAMESPACE_VARIABLE};
use super::deploy::record;
use super::is_mirror;
use crate::simulated::{PodTasks, TaskContext};

pub(super) fn bundle() -> Bundle {
    Bundle::new()
        .given(tasks(IMAGE))
        .command(COMMAND, Command::run)
}

/// Lets simulated nodes run the deployer for pods of this image.
pub(super) fn tasks(image: &str) -> PodTasks {
    let mut tasks = PodTasks::default();
    tasks
        .0
        .insert(image.to_owned(), |context| in_process(context).boxed());
    tasks
}

async fn in_process(
    TaskContext {
        pod,
        pods,
        replication_controllers,
    }: TaskContext,
) -> Result<()> {
    let name = pod
        .annotation(record::DEPLOYMENT_NAME)
        .filter(|_| !is_mirror(&pod));
    let name = name.ok_or_else(|| Error::new("the pod names no deployment"))?;
    strategy::run(&Deployer::open(replication_controllers, pods, pod.key().sibling(name)).await?)
        .await
}

/// Rolls out one deployment of a DeploymentConfig; this is what a deployer pod runs
#[derive(clap::Args)]
struct Command {
    /// The deployment: a ReplicationController, such as web-2
    #[arg(long, env = NAME_VARIABLE, value_name = "NAME")]
    deployment: String,
    /// Its namespace
    #[arg(long, env = NAMESPACE_VARIABLE, value_name = "NAME")]
    namespace: String,
    /// The credential [default: the text in $TRIMTAB_DEPLOYER_KUBECONFIG, else the pod's service
    /// account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Command {
    async fn run(self, shell: Shell) -> Result<()> {
        let cluster = self.connect(&shell).await?;
        let key = Key::new(&self.namespace, &self.deployment);
        strategy::run(&Deployer::open(cluster.client(), cluster.client(), key).await?).await
    }

    async fn connect(&self, shell: &Shell) -> Result<Cluster> {
        let given = std::env::var(KUBECONFIG_VARIABLE)
            .ok()
            .filter(|_| self.kubeconfig.is_none());
        let Some(text) = given else {
            return shell.connect(self.kubeconfig.as_deref()).await;
        };
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(text.as_bytes())?;
        shell.connect(Some(file.path())).await
    }
}
