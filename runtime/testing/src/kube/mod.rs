//! A test cluster for kube-rs: the API server's handler behind a `kube::Client`, with no socket.

mod traffic;

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{Either, Full};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use trimtab_admission::UserInfo;
use trimtab_controlplane::rbac::Identity;
use trimtab_core::backend::Backend;
use trimtab_core::env::Task;
use trimtab_core::{Error, Result};
use trimtab_http::{Request, Response};
use trimtab_operator::App;
use trimtab_server::{Handler, HandlerOptions, definitions};
use trimtab_store::registry::Registry;

pub(crate) use self::traffic::Traffic;
use crate::{TestCluster, manifests};

/// The API of one registry. Dropping it ends the watches, and the serving of new definitions.
pub(crate) struct Api {
    pub(crate) handler: Handler,
    pub(crate) traffic: Arc<Traffic>,
    _definitions: Task,
    _running: watch::Sender<bool>,
}

impl Api {
    pub(crate) async fn start(app: &App, registry: &Registry) -> Result<Self> {
        let (running, stopping) = watch::channel(false);
        let options = HandlerOptions {
            servings: app.bundle.api_servings(),
            ..HandlerOptions::default()
        };
        Ok(Self {
            _definitions: definitions::follow(registry.clone()).await,
            handler: Handler::new(registry.clone(), options, stopping)?,
            traffic: Arc::new(Traffic::new(registry.clone())),
            _running: running,
        })
    }

    pub(crate) fn client(&self, identity: Identity, namespace: &str) -> kube::Client {
        let (handler, traffic) = (self.handler.clone(), self.traffic.clone());
        client(identity, namespace, move |request| {
            let (handler, traffic) = (handler.clone(), traffic.clone());
            async move {
                traffic
                    .carry(request, |request| handler.respond(request))
                    .await
            }
        })
    }
}

/// A client whose requests go to `respond`.
pub(crate) fn client<F>(
    identity: Identity,
    namespace: &str,
    respond: impl Fn(Request) -> F + Clone + Send + 'static,
) -> kube::Client
where
    F: Future<Output = Response> + Send + 'static,
{
    let send = move |request: http::Request<kube::client::Body>| {
        let (identity, respond) = (identity.clone(), respond.clone());
        async move {
            let (mut head, body) = request.into_parts();
            head.extensions.insert(identity);
            let body = Either::Right(Full::new(body.collect_bytes().await?));
            Ok::<_, kube::Error>(respond(Request::from_parts(head, body)).await)
        }
    };
    kube::Client::new(tower::service_fn(send), namespace)
}

pub(crate) fn admin() -> Identity {
    UserInfo::new("admin", &[UserInfo::MASTERS]).into()
}

/// A string is the text of manifests, and anything else is one object.
pub(crate) async fn install(registry: &Registry, definitions: Value) -> Result<()> {
    let text = match definitions {
        Value::String(text) => text,
        object => object.to_string(),
    };
    let requests = manifests::parse(&registry.served(), &text)?;
    if requests.is_empty() {
        return Err(Error::new(
            "there is no CustomResourceDefinition in the text",
        ));
    }
    for request in requests {
        let (kind, key) = (request.write.kind.clone(), request.write.key.clone());
        if kind != trimtab_core::resource::foreign::definitions() {
            return Err(Error::new(format!(
                "{} {key} is no CustomResourceDefinition; use `apply` for it",
                kind.name()
            )));
        }
        manifests::send(registry, request).await?;
        let conditions = loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
            let mut definition = registry.get(&kind, &key).await?.value()?;
            if let Some(Value::Array(all)) = definition
                .pointer_mut("/status/conditions")
                .map(Value::take)
            {
                break all;
            }
        };
        if let Some(refusal) = conditions
            .iter()
            .find(|it| it["type"] == "NamesAccepted" && it["status"] != "True")
        {
            return Err(Error::new(format!(
                "the names of {key} are refused: {}",
                refusal["message"]
            )));
        }
    }
    Ok(())
}

impl TestCluster {
    /// A kube-rs client with the admin's rights, in the namespace `default`.
    ///
    /// [`TestCluster::settle`] waits for the controllers that use it.
    pub fn kube_client(&self) -> kube::Client {
        self.api.traffic.expect();
        self.api.client(admin(), "default")
    }

    /// A kube-rs client of a service account, with only the rights that are bound to that.
    pub fn kube_client_as(&self, namespace: &str, service_account: &str) -> kube::Client {
        let user = UserInfo::service_account(namespace, service_account);
        self.api.traffic.expect();
        self.api.client(user.into(), namespace)
    }

    /// Applies a CustomResourceDefinition, and waits until its kind is served.
    ///
    /// Give an object, such as that of `CustomResourceExt::crd()`, or a string with one or more in YAML.
    pub async fn install_crd(&self, definition: impl Serialize) -> Result<()> {
        install(&self.registry, serde_json::to_value(definition)?).await
    }
}
