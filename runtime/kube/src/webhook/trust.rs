//! Makes the cluster trust the webhook: one authority for all replicas, and its certificate in
//! every `caBundle`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Value, json};
use tokio::sync::watch;
use trimtab_core::backend::{Action, ApiError, ApiReason, ApiResult, Backend, Patch, Write};
use trimtab_core::env::Task;
use trimtab_core::resource::{Key, Kind, foreign};
use trimtab_core::{Error, Result, env};
use trimtab_http::{Authority, read_pem};

/// Installing the manifests anew drops `caBundle`, so it is checked again and again.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);
const MANAGER: &str = "trimtab-ca-bundle";

/// The authority in the operator's Secret, which the first replica to ask makes.
pub(super) async fn shared_authority(
    backend: &dyn Backend,
    namespace: &str,
    operator: &str,
) -> Result<Authority> {
    let (kind, key) = (
        foreign::secrets(),
        Key::new(namespace, &format!("{operator}-webhook")),
    );
    let advice = "create that namespace and allow access to the Secret, or give --webhook-cert and --webhook-key";
    let failed = |error| {
        Error::new(format!(
            "cannot keep the webhook's authority in the Secret {key}: {error}; {advice}"
        ))
    };
    if backend
        .get(&kind, &key)
        .await
        .is_err_and(|error| error.is(ApiReason::NotFound))
    {
        let fresh = Authority::generate()?;
        let data = json!({ "ca.crt": BASE64.encode(fresh.certificate), "ca.key": BASE64.encode(fresh.key) });
        let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": key.name() }, "data": data });
        match backend
            .write(Write::new(&kind, key.clone(), Action::Create(secret)))
            .await
        {
            Err(error) if !error.is(ApiReason::AlreadyExists) => return Err(failed(error)),
            _ => {}
        }
    }
    let secret = backend.get(&kind, &key).await.map_err(failed)?.value()?;
    let text =
        |field: &str| String::from_utf8(BASE64.decode(secret["data"][field].as_str()?).ok()?).ok();
    let authority = text("ca.crt")
        .zip(text("ca.key"))
        .map(|(certificate, key)| Authority { certificate, key });
    authority.ok_or_else(|| {
        Error::new(format!(
            "the Secret {key} lacks ca.crt or ca.key; delete it and start again"
        ))
    })
}

/// The PEM that the cluster should trust.
pub(super) enum CaBundle {
    Own(String),
    File(PathBuf),
}

pub(super) struct CaInjector {
    backend: Arc<dyn Backend>,
    operator: String,
    namespace: String,
    /// The definitions that may say how to call the webhook.
    definitions: Vec<(Kind, Key)>,
    /// Whether webhook configurations may do so too.
    is_configured: bool,
    bundle: CaBundle,
    /// The hosts that they call, for the certificate.
    names: watch::Sender<BTreeSet<String>>,
}

impl CaInjector {
    pub(super) fn new(
        backend: Arc<dyn Backend>,
        operator: &str,
        namespace: &str,
        kinds: &[Kind],
        has_admissions: bool,
        bundle: CaBundle,
        names: watch::Sender<BTreeSet<String>>,
    ) -> Self {
        let converted = kinds.iter().filter(|kind| kind.converts());
        Self {
            backend,
            operator: operator.to_owned(),
            namespace: namespace.to_owned(),
            definitions: converted
                .map(|kind| (foreign::definitions(), Key::cluster(kind.id())))
                .collect(),
            is_configured: has_admissions
                || kinds
                    .iter()
                    .any(|kind| !kind.spec().hooks.is_empty() || kind.converts()),
            bundle,
            names,
        }
    }

    /// Tells the cluster now, and gives the task that keeps it told.
    pub(super) async fn establish(self) -> Result<Task> {
        if self.check().await? == 0 && self.is_configured {
            tracing::warn!(
                "nothing in the cluster calls the webhook yet; apply what `manifests` prints"
            );
        }
        Ok(env::spawn(async move {
            loop {
                tokio::time::sleep(CHECK_INTERVAL).await;
                if let Err(error) = self.check().await {
                    tracing::warn!("{error}");
                }
            }
        }))
    }

    /// Gives the number of places that call the webhook.
    async fn check(&self) -> Result<usize> {
        let bundle = BASE64.encode(match &self.bundle {
            CaBundle::Own(pem) => pem.clone().into_bytes(),
            CaBundle::File(path) => read_pem(path)?,
        });
        let converting = self.mend_all(&self.definitions, &bundle).await?;
        if !self.is_configured {
            return Ok(converting);
        }
        // One of several installs has its namespace in the name. Its rights are for one name or both.
        let named =
            |name: &str| foreign::webhook_configurations().map(|kind| (kind, Key::cluster(name)));
        let own = self
            .mend_all(
                &named(&format!("{}.{}", self.operator, self.namespace)),
                &bundle,
            )
            .await;
        let is_forbidden = |found: &ApiResult<usize>| {
            found
                .as_ref()
                .is_err_and(|error| error.is(ApiReason::Forbidden))
        };
        if !matches!(own, Ok(0)) && !is_forbidden(&own) {
            return Ok(converting + own?);
        }
        let usual = self.mend_all(&named(&self.operator), &bundle).await;
        Ok(converting
            + if is_forbidden(&usual) && own.is_ok() {
                0
            } else {
                usual?
            })
    }

    async fn mend_all(&self, callers: &[(Kind, Key)], bundle: &str) -> ApiResult<usize> {
        let mut places = 0;
        for (kind, key) in callers {
            places += loop {
                match self.mend(kind, key, bundle).await {
                    Err(error) if error.is(ApiReason::Conflict) => {}
                    Err(error) if error.is(ApiReason::NotFound) => break 0,
                    Err(error) => {
                        return Err(ApiError::new(
                            error.reason(),
                            format!("setting caBundle in {kind} {key}: {error}"),
                        ));
                    }
                    Ok(places) => break places,
                }
            };
        }
        Ok(places)
    }

    /// Whether it calls the same operator in another namespace, which has an authority of its own.
    fn is_of_another_install(&self, client: &Value) -> bool {
        let service = &client["service"];
        service["name"] == format!("{}-webhook", self.operator)
            && service["namespace"] != self.namespace
    }

    async fn mend(&self, kind: &Kind, key: &Key, bundle: &str) -> ApiResult<usize> {
        let object = self.backend.get(kind, key).await?.value()?;
        let mut clients = clients(&object);
        clients.retain(|(_, client)| !self.is_of_another_install(client));
        for host in clients.iter().filter_map(|(_, client)| host(client)) {
            self.names.send_if_modified(|names| names.insert(host));
        }
        let stale = clients
            .iter()
            .filter(|(_, client)| client["caBundle"] != bundle);
        let set = stale.map(
            |(path, _)| json!({ "op": "add", "path": format!("{path}/caBundle"), "value": bundle }),
        );
        let mended = self.patch(kind, key, &object, set.collect()).await?;
        let mended = mended.as_ref().unwrap_or(&object);
        self.patch(kind, key, mended, disown(mended)).await?;
        Ok(clients.len())
    }

    /// Patches the object if it is still as it was read. With no operations, nothing is sent.
    async fn patch(
        &self,
        kind: &Kind,
        key: &Key,
        read: &Value,
        mut operations: Vec<Value>,
    ) -> ApiResult<Option<Value>> {
        if operations.is_empty() {
            return Ok(None);
        }
        let version = &read["metadata"]["resourceVersion"];
        operations.push(
            json!({ "op": "replace", "path": "/metadata/resourceVersion", "value": version }),
        );
        let write = Write::new(
            kind,
            key.clone(),
            Action::Patch(Patch::Json(operations.into())),
        );
        let written = self
            .backend
            .write(Write {
                manager: Some(MANAGER.to_owned()),
                ..write
            })
            .await?;
        written
            .document
            .map(|document| document.value())
            .transpose()
    }
}

/// Gives up the ownership of `caBundle`. Otherwise a server-side apply that drops a webhook would
/// leave that field behind, and be refused for it.
fn disown(object: &Value) -> Vec<Value> {
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let ours = entries
        .iter()
        .position(|entry| entry["manager"] == MANAGER)
        .filter(|_| entries.len() > 1);
    ours.map(|index| json!({ "op": "remove", "path": format!("/metadata/managedFields/{index}") }))
        .into_iter()
        .collect()
}

/// Each `clientConfig` of a definition or a configuration, with its JSON pointer.
fn clients(object: &Value) -> Vec<(String, &Value)> {
    let webhooks = (0..object["webhooks"].as_array().map_or(0, Vec::len))
        .map(|index| format!("/webhooks/{index}"));
    let paths = webhooks
        .chain(["/spec/conversion/webhook".to_owned()])
        .map(|path| path + "/clientConfig");
    paths
        .filter_map(|path| object.pointer(&path).map(|client| (path, client)))
        .collect()
}

/// The name that Kubernetes looks for in the certificate.
fn host(client: &Value) -> Option<String> {
    match client["url"].as_str() {
        Some(url) => Some(
            url.parse::<http::Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .to_owned(),
        ),
        None => Some(format!(
            "{}.{}.svc",
            client["service"]["name"].as_str()?,
            client["service"]["namespace"].as_str()?
        )),
    }
}
