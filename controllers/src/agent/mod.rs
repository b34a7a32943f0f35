//! The node agent, which runs a node's pods.
//!
//! It is not a controller: it must go on while the control plane is down, and on a replica that
//! does not lead. As in the kubelet, [`sources`] say what is wanted, [`pod_workers`] gives each pod
//! a worker, the worker carries out the plans of [`pod`], and a container [`runtime`] runs the
//! containers.

mod claims;
mod context;
mod environment;
mod files;
mod flags;

mod mirror;
mod names;
mod pod;
mod pod_workers;
mod process;
mod registration;
mod running;
mod runtime;
mod settling;
mod shortage;
mod sources;
mod streams;
mod update;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use trimtab::cli::{Launch, Shell};
use trimtab::{Bundle, Error, Result};

use self::flags::NodeFlags;
use self::process::Supervise;
use self::running::Agent;
use self::settling::{OwnNode, Settling};
use crate::web::{http, tls};

pub(crate) fn bundle() -> Bundle {
    let opened = Arc::new(OnceLock::new());
    Bundle::new()
        .with(streams::bundle(&opened))
        .flags(move |flags: NodeFlags, launch: &mut Launch| {
            let opened = opened.clone();
            launch.on_start(|cluster| async move {
                opened.get_or_init(|| cluster);
                Ok(())
            });
            flags
                .node
                .clone()
                .map_or(Ok(()), |node| within_run(node, flags, launch))
        })
        .command("agent", AgentCommand::run)
        .command(Supervise::COMMAND, |supervise: Supervise, _| async {
            Ok(supervise.run().await?)
        })
}

fn within_run(node: String, flags: NodeFlags, launch: &mut Launch) -> Result<()> {
    if launch.on_kubernetes() {
        return Err(Error::new(
            "--node needs a store: to join a trimtab server, use the `agent` command",
        ));
    }
    let (caught_up, watched) = watch::channel(false);
    launch.with(
        Bundle::new()
            .given(OwnNode {
                name: node.clone(),
                caught_up: watched,
            })
            .controller::<Settling>(),
    );
    let (slot, data_dir) = (Arc::new(Mutex::new(None)), launch.data_dir().to_owned());
    let started = slot.clone();
    launch.on_start(|cluster| async move {
        let agent = Agent::start(cluster, &node, &data_dir, &flags, caught_up).await?;
        let registered = agent.registered();
        *started.lock() = Some(agent);
        // So that the scheduler finds the node at its first look.
        registered.await;
        Ok(())
    });
    launch.on_stop(|| async move {
        let agent = slot.lock().take();
        if let Some(agent) = agent {
            agent.stop().await;
        }
    });
    Ok(())
}

const EXAMPLE: &str = "Examples:
  # Join the server that runs in this directory
  trimtab kubeconfig --node b > b.kubeconfig
  trimtab agent --kubeconfig b.kubeconfig --node b";

/// Runs one node's pods as local processes, with no isolation, for a server elsewhere
#[derive(clap::Args)]
#[command(mut_arg("node", |node| node.required(true)), after_help = EXAMPLE)]
struct AgentCommand {
    /// The node's credential, from `kubeconfig --node NAME`
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// Holds the pods' directories and logs
    #[arg(
        long,
        env = "TRIMTAB_DATA_DIR",
        value_name = "DIR",
        default_value = ".trimtab"
    )]
    data_dir: PathBuf,
    #[command(flatten)]
    flags: NodeFlags,
}

impl AgentCommand {
    async fn run(self, shell: Shell) -> Result<()> {
        let cluster = shell.connect(Some(&self.kubeconfig)).await?;
        // From here on, a signal must not end the process before the pods.
        shell.stopped().now_or_never();
        let node = self.flags.node.as_deref().unwrap_or_default();
        let agent = Agent::start(
            cluster,
            node,
            &self.data_dir,
            &self.flags,
            watch::Sender::default(),
        )
        .await?;
        shell.stopped().await;
        agent.stop().await;
        Ok(())
    }
}
