//! Starting and stopping an agent.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use trimtab::{Cluster, Error, Recorder, Result};

use super::context::Context;
use super::flags::NodeFlags;
use super::pod_workers::PodWorkers;
use super::process::ProcessRuntime;
use super::registration::{self, Registration};
use super::sources::{self, ApiCache, Origin};
use super::{claims, files, mirror, streams};

/// How long a stopping agent waits for the API to note it.
const MARK_NOT_READY_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it is like a crash: the pods go on.
pub(super) struct Agent {
    context: Arc<Context>,
    keeps_pods: bool,
    stop: oneshot::Sender<bool>,
    pod_workers: JoinSet<()>,
    heartbeat: JoinSet<()>,
    registered: watch::Receiver<bool>,
    _others: JoinSet<()>,
    _lock: File,
}

impl Agent {
    /// It needs no answer from the API. `caught_up` turns true once the API shows the first pods of
    /// each source.
    pub(super) async fn start(
        cluster: Cluster,
        node: &str,
        data_dir: &Path,
        flags: &NodeFlags,
        caught_up: watch::Sender<bool>,
    ) -> Result<Self> {
        let folder = std::path::absolute(data_dir)?.join("nodes").join(node);
        let (lock, context) = (
            lock(&folder)?,
            Arc::new(context(cluster, node, &folder, flags)?),
        );
        let unusable = |error| {
            Error::from(error).context(format!(
                "cannot listen on --node-address {}",
                context.address
            ))
        };
        let listener = streams::Listener::bind(context.address)
            .await
            .map_err(unusable)?;
        let (origins, endpoint) = (flags.origins()?, listener.annotation()?);

        tracing::info!(
            node,
            "this node runs its pods as processes of this user, with no isolation"
        );
        let (api_cache, listed) = watch::channel(ApiCache::default());
        let pods = PodWorkers::adopt(
            context.clone(),
            origins.iter().map(Origin::source).collect(),
            listed.clone(),
        )
        .await?;
        let (mut pod_workers, mut heartbeat, mut others) =
            (JoinSet::new(), JoinSet::new(), JoinSet::new());
        let ((report, results), (stop, stopped), (tried, registered)) =
            (mpsc::channel(1), oneshot::channel(), watch::channel(false));
        for origin in origins {
            others.spawn(sources::poll(
                context.clone(),
                origin,
                flags.source_period,
                report.clone(),
            ));
        }
        others.spawn(claims::reclaim(context.clone(), flags.heartbeat));
        others.spawn(sources::follow(context.clone(), api_cache));
        others.spawn(listener.serve(context.clone(), pods.sandboxes.subscribe()));
        let mirrors = mirror::keep(
            context.clone(),
            pods.static_pods.subscribe(),
            listed,
            caught_up,
        );
        others.spawn(until_true(registered.clone()).then(|()| mirrors));
        heartbeat.spawn(
            Registration {
                context: context.clone(),
                heartbeat: flags.heartbeat,
                endpoint,
            }
            .keep(tried),
        );
        pod_workers.spawn(pods.run(results, flags.source_grace, stopped));
        let keeps_pods = flags.keep_pods;
        Ok(Self {
            context,
            keeps_pods,
            stop,
            pod_workers,
            heartbeat,
            registered,
            _others: others,
            _lock: lock,
        })
    }

    /// Ends once the first try to register the node is over.
    pub(super) fn registered(&self) -> impl Future<Output = ()> + use<> {
        until_true(self.registered.clone())
    }

    pub(super) async fn stop(mut self) {
        self.heartbeat.shutdown().await;
        // If the workers are gone, there are no pods to stop.
        let _ = self.stop.send(!self.keeps_pods);
        if !self.keeps_pods {
            // Failing that, the missing heartbeat says the same.
            let _ = tokio::time::timeout(
                MARK_NOT_READY_TIMEOUT,
                registration::mark_not_ready(&self.context),
            )
            .await;
        }
        self.pod_workers.join_next().await;
    }
}

/// Also ends if the agent is gone.
pub(super) async fn until_true(mut flag: watch::Receiver<bool>) {
    let _ = flag.wait_for(|flag| *flag).await;
}

fn context(cluster: Cluster, node: &str, folder: &Path, flags: &NodeFlags) -> Result<Context> {
    let (program, checkpoints) = (std::env::current_exe()?, folder.join("checkpoints"));
    files::private_folder(&checkpoints)?;
    let images = flags.images(&program)?;
    Ok(Context {
        node: node.to_owned(),
        address: flags.node_address,
        capacity: registration::capacity(),
        events: Recorder::standalone(&cluster, "node-agent"),
        runtime: Arc::new(ProcessRuntime::open(folder.join("pods"), program, images)?),
        cluster,
        checkpoints,
        claims: folder.join("claims"),
    })
}

fn lock(folder: &Path) -> Result<File> {
    files::private_folder(folder)?;
    let path = folder.join("lock");
    let file = File::create(&path).map_err(files::naming(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(files::naming(&path)(error).into()),
        Err(TryLockError::WouldBlock) => Err(Error::new(format!(
            "another agent is using {}: stop it, or choose another --node",
            folder.display()
        ))),
    }
}
