//! Clients that do what kubelets do to a server: each watches its node's pods, and renews its Lease.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval_at};

use super::placement::ADDED;
use crate::bench::api::{Api, Fallible, ensure};
use crate::bench::stream::{Connection, Lines};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const RENEWAL: Duration = Duration::from_secs(10);

pub(super) struct Kubelets {
    /// One ends only if it fails.
    tasks: JoinSet<Fallible<Infallible>>,
    seen: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl Kubelets {
    pub(super) fn start(api: &Api, nodes: usize) -> Fallible<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (mut tasks, seen) = (JoinSet::new(), Arc::<AtomicUsize>::default());
        let names = Vec::from_iter((0..nodes).map(|number| format!("node-{number}")));
        let lease = |node: &String| {
            json!({
                "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": { "name": node },
                "spec": { "holderIdentity": node, "leaseDurationSeconds": 40 },
            })
        };
        api.create_all(LEASES, &Vec::from_iter(names.iter().map(lease)))?;
        runtime.block_on(async {
            for (number, node) in names.into_iter().enumerate() {
                let mut connection = Connection::open(api).await?;
                let pods = format!("/api/v1/pods?watch=true&fieldSelector=spec.nodeName%3D{node}");
                tasks.spawn(follow(
                    connection.lines(&pods).await?,
                    node.clone(),
                    seen.clone(),
                ));
                tasks.spawn(renew(
                    connection,
                    node,
                    RENEWAL.mul_f64(number as f64 / nodes as f64),
                ));
            }
            Fallible::Ok(())
        })?;
        Ok(Self {
            tasks,
            seen,
            _runtime: runtime,
        })
    }

    pub(super) fn check(mut self, pods: usize) -> Fallible {
        if let Some(ended) = self.tasks.try_join_next() {
            ended??;
        }
        let seen = self.seen.load(Ordering::Relaxed);
        ensure(seen == pods, || {
            format!("the nodes were told of {seen} pods")
        })
    }
}

async fn follow(mut pods: Lines, node: String, seen: Arc<AtomicUsize>) -> Fallible<Infallible> {
    let own = format!(r#""nodeName":"{node}""#);
    loop {
        let event = pods.next().await?;
        ensure(event.contains(&own), || format!("{node} was told {event}"))?;
        seen.fetch_add(usize::from(event.starts_with(ADDED)), Ordering::Relaxed);
    }
}

async fn renew(mut connection: Connection, node: String, first: Duration) -> Fallible<Infallible> {
    let mut timer = interval_at(Instant::now() + first, RENEWAL);
    loop {
        timer.tick().await;
        let patch = json!({ "spec": { "renewTime": format!("{:.6}", jiff::Timestamp::now()) } });
        connection
            .patch(&format!("{LEASES}/{node}"), &patch)
            .await?;
    }
}
