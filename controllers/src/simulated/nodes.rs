//! The Node objects of simulated nodes.

use futures::future::join_all;
use trimtab::prelude::*;
use trimtab::{ApiError, ApiReason, Bundle};
use trimtab_api::{Node, Quantity};

const NAME_PREFIX: &str = "simulated-";
const LABEL: &str = "trimtab.dev/simulated";
/// The most nodes that are written at once.
const BATCH: usize = 1000;

#[derive(Clone, Copy)]
struct NodeCount(u32);

pub(crate) fn bundle(count: u32) -> Bundle {
    Bundle::new()
        .given(NodeCount(count))
        .controller::<Provider>()
}

/// Creates the simulated nodes when it starts.
#[derive(Controller)]
#[controller(resource = Node, name = "simulated-nodes", only = is_simulated)]
struct Provider {
    #[controller(verbs(list, create, delete))]
    nodes: Client<Node>,
    #[controller(given)]
    count: NodeCount,
}

impl Handle for Provider {
    async fn start(&self) -> Result<()> {
        provide(&self.nodes, self.count.0).await
    }

    /// A simulated node is always well, so it needs no heartbeat.
    async fn handle(&self, _: &Node) -> Result<Outcome> {
        Ok(Outcome::done())
    }
}

/// The number in the name of a simulated node.
pub(super) fn number(name: &str) -> Option<u32> {
    name.strip_prefix(NAME_PREFIX)?.parse().ok()
}

pub(crate) fn is_simulated(node: &Node) -> bool {
    node.label(LABEL) == Some("true") && number(node.name()).is_some()
}

fn node(number: u32) -> Node {
    let name = format!("{NAME_PREFIX}{number}");
    let room = [
        ("cpu", Quantity::from(4)),
        ("memory", Quantity::from_bytes(16 << 30)),
        ("pods", Quantity::from(110)),
    ];
    let mut node = Node::ready(&name, room);
    node.metadata = (node.metadata.with_label(LABEL, "true"))
        .with_label("node-role.kubernetes.io/simulated", "")
        .with_label("kubernetes.io/hostname", name)
        .with_label("kubernetes.io/os", "linux");
    let info = &mut node.status.node_info;
    (info.kubelet_version, info.container_runtime_version) =
        ("simulated".to_owned(), "simulated://0".to_owned());
    node
}

/// Makes the simulated nodes exactly those from 1 to `count`. One that is there keeps its edits, such as a taint.
pub(crate) async fn provide(client: &Client<Node>, count: u32) -> Result<()> {
    let present = client
        .list(Query::all().labels(format!("{LABEL}=true")))
        .await?
        .items;
    let numbers: std::collections::BTreeSet<_> = present
        .iter()
        .filter_map(|node| number(node.name()))
        .collect();
    let surplus: Vec<_> = present
        .iter()
        .filter(|node| number(node.name()).is_some_and(|each| each > count))
        .collect();
    for batch in surplus.chunks(BATCH) {
        join_all(batch.iter().map(|node| client.delete(node)))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
    }
    let missing: Vec<_> = (1..=count)
        .filter(|number| !numbers.contains(number))
        .collect();
    for batch in missing.chunks(BATCH) {
        join_all(batch.iter().map(|number| create(client, *number)))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
    }
    Ok(())
}

async fn create(client: &Client<Node>, number: u32) -> Result<(), ApiError> {
    match client.create(&node(number)).await {
        Err(error) if !error.is(ApiReason::AlreadyExists) => Err(error),
        _ => Ok(()),
    }
}
