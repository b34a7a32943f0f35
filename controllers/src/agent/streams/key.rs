//! How an agent knows its server from somebody who can only read its Node.
//!
//! The server leaves the digest of a key on the Node, where only the admin can add one, and shows the key
//! itself to the agent.

use serde_json::Value;
use trimtab::resource::Serving;
use trimtab::{ApiError, Cluster, Key, Object, Resource};
use trimtab_api::Node;

use super::Endpoint;
use crate::agent::context::{Context, with_api_timeout};
use crate::agent::tls::digest;

const ANNOTATION: &str = "trimtab.dev/exec-keys";
/// One for each replica of the server, and a few of those that have been replaced.
const MOST_DIGESTS: usize = 8;

pub(super) fn serving() -> Serving {
    Serving::of(Node::kind()).admin_only(|node: &Value| {
        let digests = node["metadata"]["annotations"][ANNOTATION]
            .as_str()
            .unwrap_or_default();
        digests
            .split_whitespace()
            .map(|digest| format!("run commands on this node with the key {digest}"))
            .collect()
    })
}

fn is_listed(node: &Node, key: &str) -> bool {
    node.annotation(ANNOTATION)
        .unwrap_or_default()
        .split_whitespace()
        .any(|listed| listed == digest(key.as_bytes()))
}

/// The key for this agent. It follows from the agent's certificate, so one agent learns nothing of another's.
pub(super) async fn introduce(
    cluster: &Cluster,
    secret: &str,
    node: &Node,
    endpoint: &Endpoint,
) -> Result<String, ApiError> {
    let key = digest(format!("{secret}/{}", endpoint.certificate).as_bytes());
    let add = |node: &mut Node| {
        if !is_listed(node, &key) {
            let own = digest(key.as_bytes());
            let digests = node
                .metadata
                .annotations
                .entry(ANNOTATION.to_owned())
                .or_default();
            *digests = Vec::from_iter(
                [&*own]
                    .into_iter()
                    .chain(digests.split_whitespace())
                    .take(MOST_DIGESTS),
            )
            .join(" ");
        }
    };
    cluster.client().update(node, add).await?;
    Ok(key)
}

pub(super) async fn check(context: &Context, key: &str) -> Result<(), String> {
    match with_api_timeout(
        context
            .cluster
            .client::<Node>()
            .get(Key::cluster(&context.node)),
    )
    .await
    {
        Ok(Some(node)) if is_listed(&node, key) => Ok(()),
        Ok(_) => Err("the agent does not know this server's key".to_owned()),
        Err(error) => Err(format!("the agent cannot read its Node: {error}")),
    }
}
