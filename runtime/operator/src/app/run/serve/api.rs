//! The Kubernetes API over a store.

use std::path::PathBuf;

use trimtab_http::{Listener, Probes};
pub(super) use trimtab_server::Server;
use trimtab_server::{Advertised, Faults, HandlerOptions, ServerOptions};

use super::{Process, certificate};
use crate::RootCa;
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
    /// Gives the API's clients conflicts, 429s, lost replies, bad watches and stale reads, as this
    /// seed chooses; needs --in-memory
    #[arg(
        long,
        value_name = "SEED",
        requires = "in_memory",
        conflicts_with = "etcd"
    )]
    faults: Option<u64>,
    /// Gives the admin's own credential no faults
    #[arg(long, requires = "faults")]
    faults_spare_admin: bool,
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
        let bundle = &process.app.bundle;
        let handling = HandlerOptions {
            servings: bundle.api_servings(),
            probes,
            faults: self
                .faults
                .map(|seed| Faults::new(seed, self.faults_spare_admin)),
            ..HandlerOptions::default()
        };
        let server = Server::start(listener, options, store.registry.clone(), handling).await?;
        if let Some((root, pem)) = bundle.givens.get::<RootCa>().zip(server.authority()) {
            root.0.get_or_init(|| pem);
        }
        Ok(Some(server))
    }
}
