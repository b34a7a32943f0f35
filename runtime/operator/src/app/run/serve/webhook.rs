//! `--webhook`: conversion, defaults and validation for Kubernetes.

use std::path::PathBuf;
use std::sync::Arc;

use trimtab_controller::admission::Hook;
use trimtab_core::Kind;
pub(super) use trimtab_kube::webhook::Webhook;
use trimtab_kube::webhook::{Respond, WebhookOptions};

use super::{Process, bind, certificate};
use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
pub(super) struct WebhookFlags {
    /// Where to serve conversion, defaults and validation to Kubernetes
    #[arg(long, env = "TRIMTAB_WEBHOOK", value_name = "ADDR")]
    webhook: Option<String>,
    /// Serves the webhook with this PEM certificate chain instead of a generated one
    #[arg(long, env = "TRIMTAB_WEBHOOK_CERT", value_name = "FILE", requires_all = ["webhook", "webhook_key"])]
    webhook_cert: Option<PathBuf>,
    /// The key of --webhook-cert
    #[arg(
        long,
        env = "TRIMTAB_WEBHOOK_KEY",
        value_name = "FILE",
        requires = "webhook_cert"
    )]
    webhook_key: Option<PathBuf>,
    /// What signed --webhook-cert, to write into each caBundle [default: they are left alone]
    #[arg(
        long,
        env = "TRIMTAB_WEBHOOK_CA",
        value_name = "FILE",
        requires = "webhook_cert"
    )]
    webhook_ca: Option<PathBuf>,
}

impl WebhookFlags {
    pub(super) async fn start(&self, process: &Process<'_>) -> CommandResult<Option<Webhook>> {
        let hooks = &process.app.bundle.admissions;
        let Some(address) = &self.webhook else {
            if !hooks.is_empty() && process.opened.store.is_none() {
                tracing::warn!(
                    "without --webhook, Kubernetes cannot call this operator's admission functions"
                );
            }
            return Ok(None);
        };
        if process.opened.store.is_some() {
            return Err(Failure::usage(
                "--webhook is for --kubeconfig or --in-cluster; a store converts and validates itself",
            ));
        }
        let respond = |hook: &Hook| {
            let (hook, cluster) = (hook.clone(), process.cluster.clone());
            (
                hook.name,
                Arc::new(move |request| hook.respond(request, cluster.clone())) as Respond,
            )
        };
        let options = WebhookOptions {
            admissions: hooks.iter().map(respond).collect(),
            name: process.app.name.clone(),
            namespace: process.flags.home_namespace(),
            kinds: process
                .app
                .bundle
                .all_kinds()
                .into_iter()
                .filter(Kind::needs_definition)
                .collect(),
            certificate: certificate(&self.webhook_cert, &self.webhook_key)?,
            certificate_authority: self.webhook_ca.clone(),
        };
        Ok(Some(
            Webhook::start(
                bind(address).await?,
                options,
                process.opened.backend.clone(),
            )
            .await?,
        ))
    }
}
