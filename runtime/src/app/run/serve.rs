//! What a running app listens on.

#[cfg(feature = "http")]
use std::path::PathBuf;

use super::Process;
use crate::app::failure::Done;
#[cfg(feature = "http")]
use crate::app::failure::Failure;
#[cfg(feature = "http")]
use crate::http::{CertificateFiles, Listener, Probes};
#[cfg(feature = "server")]
use crate::server::{Server, ServerOptions};
#[cfg(feature = "kubernetes")]
use crate::webhook::{Webhook, WebhookOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Serving")]
pub(super) struct ServeFlags {
    /// Where to serve the API, health and metrics; on Kubernetes only the last two. Port 0 takes a free one
    #[cfg(feature = "http")]
    #[arg(long, env = "TRIMTAB_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    #[cfg(feature = "server")]
    #[command(flatten)]
    api: ApiFlags,
    #[cfg(feature = "kubernetes")]
    #[command(flatten)]
    webhook: WebhookFlags,
}

#[cfg(feature = "server")]
#[derive(clap::Args)]
#[group(conflicts_with_all = ["kubeconfig", "in_cluster"])]
struct ApiFlags {
    /// The name by which clients reach the API, for kubeconfig files and the certificate
    #[arg(long, env = "TRIMTAB_ADVERTISE", value_name = "HOST[:PORT]")]
    advertise: Option<crate::server::Advertised>,
    /// Serves the API with this PEM certificate chain instead of a generated one
    #[arg(long, env = "TRIMTAB_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "TRIMTAB_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// What signed --tls-cert, for kubeconfig files [default: the client's own roots]
    #[arg(long, env = "TRIMTAB_TLS_CA", value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
}

#[cfg(feature = "kubernetes")]
#[derive(clap::Args)]
struct WebhookFlags {
    /// Where to serve conversion, defaults and validation to Kubernetes
    #[arg(long, env = "TRIMTAB_WEBHOOK", value_name = "ADDR")]
    webhook: Option<String>,
    /// Serves the webhook with this PEM certificate chain instead of a generated one
    #[arg(long, env = "TRIMTAB_WEBHOOK_CERT", value_name = "FILE", requires_all = ["webhook", "webhook_key"])]
    webhook_cert: Option<PathBuf>,
    /// The key of --webhook-cert
    #[arg(long, env = "TRIMTAB_WEBHOOK_KEY", value_name = "FILE", requires = "webhook_cert")]
    webhook_key: Option<PathBuf>,
    /// What signed --webhook-cert, to write into each caBundle [default: they are left alone]
    #[arg(long, env = "TRIMTAB_WEBHOOK_CA", value_name = "FILE", requires = "webhook_cert")]
    webhook_ca: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Servers {
    #[cfg(feature = "server")]
    api: Option<Server>,
    #[cfg(feature = "kubernetes")]
    probes: Option<crate::http::Listening>,
    #[cfg(feature = "kubernetes")]
    webhook: Option<Webhook>,
}

#[cfg(not(feature = "http"))]
pub(super) async fn start(_: &Process<'_>) -> Done<Servers> {
    Ok(Servers::default())
}

#[cfg(feature = "http")]
pub(super) async fn start(process: &Process<'_>) -> Done<Servers> {
    let listener = bind(&process.flags.serve.listen).await?;
    let mut servers = Servers::default();
    #[cfg(feature = "kubernetes")]
    {
        servers.webhook = start_webhook(process).await?;
    }
    match &process.opened.registry {
        #[cfg(feature = "server")]
        Some(registry) => servers.api = Some(start_api(process, listener, registry).await?),
        #[cfg(feature = "kubernetes")]
        None => {
            tracing::info!("serving health and metrics at http://{}", listener.address());
            servers.probes = Some(probes(process).serve(listener)?);
        }
        #[cfg(not(all(feature = "server", feature = "kubernetes")))]
        _ => {}
    }
    Ok(servers)
}

#[cfg(feature = "http")]
async fn bind(address: &str) -> Done<Listener> {
    Listener::bind(address).await.map_err(Failure::usage)
}

#[cfg(feature = "http")]
fn certificate(chain: &Option<PathBuf>, key: &Option<PathBuf>) -> Done<Option<CertificateFiles>> {
    let files = chain.clone().zip(key.clone()).map(|(chain, key)| CertificateFiles { chain, key });
    files.as_ref().map(CertificateFiles::load).transpose().map_err(Failure::usage)?;
    Ok(files)
}

#[cfg(feature = "server")]
async fn start_api(process: &Process<'_>, listener: Listener, registry: &crate::registry::Registry) -> Done<Server> {
    let flags = &process.flags.serve.api;
    let options = ServerOptions {
        data_dir: process.flags.backend.data_dir.clone(),
        advertise: flags.advertise.clone(),
        certificate: certificate(&flags.tls_cert, &flags.tls_key)?,
        certificate_authority: flags.tls_ca.clone(),
    };
    let servings = process.app.bundle.servings.iter().map(|serving| (**serving).clone()).collect();
    Ok(Server::start(listener, options, registry.clone(), servings, probes(process)).await?)
}

#[cfg(feature = "kubernetes")]
async fn start_webhook(process: &Process<'_>) -> Done<Option<Webhook>> {
    let (flags, app) = (&process.flags.serve.webhook, process.app);
    let Some(address) = &flags.webhook else { return Ok(None) };
    if process.opened.registry.is_some() {
        return Err(Failure::usage(
            "--webhook is for --kubeconfig or --in-cluster; a store converts and validates itself",
        ));
    }
    let options = WebhookOptions {
        name: app.name.clone(),
        namespace: process.flags.home_namespace(),
        kinds: app.bundle.all_kinds().into_iter().filter(crate::Kind::needs_definition).collect(),
        certificate: certificate(&flags.webhook_cert, &flags.webhook_key)?,
        certificate_authority: flags.webhook_ca.clone(),
    };
    Ok(Some(Webhook::start(bind(address).await?, options, process.opened.backend.clone()).await?))
}

#[cfg(feature = "http")]
fn probes(process: &Process<'_>) -> Probes {
    super::probes::of(process.manager.clone(), process.opened.registry.clone())
}

impl Servers {
    /// Tells those who wait for the kubeconfig that all is ready.
    pub(super) fn announce(&self) -> Done {
        #[cfg(feature = "server")]
        self.api.iter().try_for_each(Server::announce)?;
        Ok(())
    }

    pub(super) async fn stop(self) {
        #[cfg(feature = "server")]
        if let Some(api) = self.api {
            api.stop().await;
        }
        #[cfg(feature = "kubernetes")]
        if let Some(probes) = self.probes {
            probes.stop().await;
        }
        #[cfg(feature = "kubernetes")]
        if let Some(webhook) = self.webhook {
            webhook.stop().await;
        }
    }
}
