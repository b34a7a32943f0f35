//! The Kubernetes API over a store.

use std::path::PathBuf;

use trimtab_api::{Binding, Eviction, Pod};
use trimtab_core::Resource;
use trimtab_core::resource::Serving;
use trimtab_http::{Listener, Probes};
pub(super) use trimtab_server::Server;
use trimtab_server::{Advertised, ServerOptions};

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
        let (bundle, pods) = (
            &process.app.bundle,
            Serving::of(Pod::kind()).returns_deleted(),
        );
        let pods = pods
            .request("binding", Binding::kind())
            .request("eviction", Eviction::kind());
        let servings = bundle
            .servings
            .iter()
            .map(|serving| (**serving).clone())
            .chain([pods])
            .collect();
        let server =
            Server::start(listener, options, store.registry.clone(), servings, probes).await?;
        if let Some((root, pem)) = bundle.givens.get::<RootCa>().zip(server.authority()) {
            root.0.get_or_init(|| pem);
        }
        Ok(Some(server))
    }
}
