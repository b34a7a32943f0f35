//! The Kubernetes API over a store.

use std::path::PathBuf;

use trimtab_http::{Listener, Probes};
pub(super) use trimtab_server::Server;
use trimtab_server::{Advertised, ServerOptions};

use super::{Process, certificate};
use crate::app::backend::OpenStore;
use crate::app::failure::CommandResult;

#[derive(clap::Args)]
#[group(conflicts_with_all = ["kubeconfig", "in_cluster"])]
pub(super) struct ApiFlags {
    /// The name by which clients reach the API, for kubeconfig files and the certificate
    #[arg(long, env = "TRIMTAB_ADVERTISE", value_name = "HOST[:PORT]")]
    advertise: Option<Advertised>,
    /// Serves the API with this PEM certificate chain instead of a generated one
    #[arg(
        long,
        env = "TRIMTAB_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(
        long,
        env = "TRIMTAB_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// What signed --tls-cert, for kubeconfig files [default: the client's own roots]
    #[arg(
        long,
        env = "TRIMTAB_TLS_CA",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_ca: Option<PathBuf>,
}

impl ApiFlags {
    pub(super) async fn start(
        &self,
        process: &Process<'_>,
        store: &OpenStore,
        listener: Listener,
        probes: Probes,
    ) -> CommandResult<Option<Server>> {
        let options = ServerOptions {
            data_dir: process.flags.backend.data_dir.clone(),
            advertise: self.advertise.clone(),
            certificate: certificate(&self.tls_cert, &self.tls_key)?,
            certificate_authority: self.tls_ca.clone(),
        };
        let servings = process
            .app
            .bundle
            .servings
            .iter()
            .map(|serving| (**serving).clone())
            .collect();
        Ok(Some(
            Server::start(listener, options, store.registry.clone(), servings, probes).await?,
        ))
    }
}
