//! What a running app listens on.

#[cfg_attr(not(feature = "server"), path = "no_api.rs")]
mod api;
mod probes;
pub(in crate::app) mod status;
#[cfg_attr(not(feature = "kubernetes"), path = "no_webhook.rs")]
mod webhook;

#[cfg(any(feature = "server", feature = "kubernetes"))]
use std::path::PathBuf;

use trimtab_http::{Listener, Listening};

use super::Process;
use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
#[command(next_help_heading = "Serving")]
pub(super) struct ServeFlags {
    /// Where to serve the API, health and metrics; on Kubernetes only the last two. Port 0 takes a
    /// free one
    #[arg(
        long,
        env = "TRIMTAB_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    listen: String,
    /// Where to serve the status page, which needs the token in DIR/NAME.status-url
    #[arg(
        long,
        env = "TRIMTAB_STATUS_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:0"
    )]
    status_listen: String,
    #[command(flatten)]
    api: api::ApiFlags,
    #[command(flatten)]
    webhook: webhook::WebhookFlags,
}

pub(super) struct Servers {
    /// On a store. It answers the probes too.
    api: Option<api::Server>,
    /// On Kubernetes.
    probes: Option<Listening>,
    webhook: Option<webhook::Webhook>,
    status: Option<status::StatusServer>,
}

pub(super) async fn start(process: &Process<'_>) -> CommandResult<Servers> {
    let (flags, store) = (&process.flags.serve, &process.opened.store);
    let (listener, probes) = (
        bind(&flags.listen).await?,
        probes::of(process.manager.clone(), store.clone(), &process.app.bundle),
    );
    let webhook = flags.webhook.start(process).await?;
    let status = match process.flags.is_one_off() {
        true => None,
        false => Some(status::StatusServer::start(
            bind(&flags.status_listen).await?,
            process,
        )?),
    };
    let Some(store) = store else {
        tracing::info!(
            "serving health and metrics at http://{}",
            listener.address()
        );
        return Ok(Servers {
            api: None,
            probes: Some(probes.serve(listener)?),
            webhook,
            status,
        });
    };
    Ok(Servers {
        api: flags.api.start(process, store, listener, probes).await?,
        probes: None,
        webhook,
        status,
    })
}

async fn bind(address: &str) -> CommandResult<Listener> {
    Listener::bind(address).await.map_err(Failure::usage)
}

#[cfg(any(feature = "server", feature = "kubernetes"))]
fn certificate(
    chain: &Option<PathBuf>,
    key: &Option<PathBuf>,
) -> CommandResult<Option<trimtab_http::CertificateFiles>> {
    let files = chain
        .clone()
        .zip(key.clone())
        .map(|(chain, key)| trimtab_http::CertificateFiles { chain, key });
    files
        .as_ref()
        .map(|files| files.load())
        .transpose()
        .map_err(Failure::usage)?;
    Ok(files)
}

impl Servers {
    /// Tells those who wait for the kubeconfig that all is ready.
    pub(super) fn announce(&self) -> CommandResult {
        Ok(self.api.iter().try_for_each(api::Server::announce)?)
    }

    pub(super) async fn stop(self) {
        drop(self.status);
        if let Some(api) = self.api {
            api.stop().await;
        }
        if let Some(probes) = self.probes {
            probes.stop().await;
        }
        if let Some(webhook) = self.webhook {
            webhook.stop().await;
        }
    }
}
