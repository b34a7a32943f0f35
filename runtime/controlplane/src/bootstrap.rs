//! The objects that kube-apiserver creates for itself when it starts.

use std::net::Ipv4Addr;

use futures::future::join_all;
use serde_json::{Value, json};
use trimtab_admission::metadata;
use trimtab_core::ApiReason;
use trimtab_core::backend::{Action, ApiResult, Backend, Write};
use trimtab_store::registry::Registry;

use crate::Upstream;
use crate::admission::{PRIORITY_CLASSES, SYSTEM_PRIORITIES};
use crate::rbac::policy;

/// What is stored under one of their names stays as it is.
pub(crate) async fn create_defaults(registry: &Registry, upstream: Option<Upstream>) {
    let classes = SYSTEM_PRIORITIES.map(|(name, value)| {
        (
            PRIORITY_CLASSES,
            json!({ "metadata": { "name": name }, "value": value }),
        )
    });
    let objects = policy::objects()
        .chain(classes)
        .map(|(id, object)| create(registry, id, object));
    let (mut results, service) =
        futures::future::join(join_all(objects), create_service(registry, upstream)).await;
    results.push(service);
    for error in results.into_iter().filter_map(Result::err) {
        tracing::warn!("a default object could not be created: {error}");
    }
}

async fn create_service(registry: &Registry, upstream: Option<Upstream>) -> ApiResult<()> {
    let (mut first, mut port) = (FIRST_ADDRESS.to_owned(), 6443);
    if let Some(Upstream {
        service_range: (network, length),
        port: own,
        ..
    }) = upstream
    {
        let range = json!({ "metadata": { "name": "kubernetes" }, "spec": { "cidrs": [format!("{network}/{length}")] } });
        create(registry, "servicecidrs.networking.k8s.io", range).await?;
        (first, port) = (Ipv4Addr::from_bits(network.to_bits() | 1).to_string(), own);
    }
    let service = |address: &str| {
        json!({
            "metadata": { "name": "kubernetes", "namespace": "default", "labels": { "component": "apiserver", "provider": "kubernetes" } },
            "spec": { "clusterIP": address, "ports": [{ "name": "https", "port": 443, "targetPort": port }] },
        })
    };
    // A Service that has the first address keeps it, also one from before addresses were claimed.
    let is_taken = || {
        registry
            .peek_all("services", None)
            .iter()
            .any(|other| other.field("spec.clusterIP") == first)
    };
    if registry
        .peek_at("services", &"default/kubernetes".into())
        .is_some()
    {
        return Ok(());
    }
    create(
        registry,
        "services",
        service(if is_taken() { "" } else { &first }),
    )
    .await
}

const FIRST_ADDRESS: &str = "10.96.0.1";

async fn create(registry: &Registry, id: &str, object: Value) -> ApiResult<()> {
    let key = metadata::key(&object);
    let Some(kind) = registry
        .kind(id)
        .filter(|kind| registry.peek(kind, &key).is_none())
    else {
        return Ok(());
    };
    match registry
        .write(Write::new(&kind, key, Action::Create(object)))
        .await
    {
        Err(error) if !error.is(ApiReason::AlreadyExists) => Err(error),
        _ => Ok(()),
    }
}
