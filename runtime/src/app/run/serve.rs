//! What a running app listens on.

use super::Process;
use crate::app::failure::Done;
#[cfg(feature = "server")]
use crate::server::{Server, ServerOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Serving")]
pub(super) struct ServeFlags {
    /// Where to serve the API, health and metrics; on Kubernetes only the last two. Port 0 takes a free one
    #[cfg(feature = "http")]
    #[arg(long, env = "TRIMTAB_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
}

#[derive(Default)]
pub(super) struct Servers {
    #[cfg(feature = "server")]
    api: Option<Server>,
    #[cfg(feature = "kubernetes")]
    probes: Option<crate::http::Listening>,
}

#[cfg(not(feature = "http"))]
pub(super) async fn start(_: &Process<'_>) -> Done<Servers> {
    Ok(Servers::default())
}

#[cfg(feature = "http")]
pub(super) async fn start(process: &Process<'_>) -> Done<Servers> {
    let listener = crate::http::Listener::bind(&process.flags.serve.listen).await?;
    let mut servers = Servers::default();
    match &process.opened.registry {
        #[cfg(feature = "server")]
        Some(registry) => {
            let options = ServerOptions { data_dir: process.flags.backend.data_dir.clone(), ..Default::default() };
            let servings = process.app.bundle.servings.iter().map(|serving| (**serving).clone()).collect();
            servers.api = Some(Server::start(listener, options, registry.clone(), servings, probes(process)).await?);
        }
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
fn probes(process: &Process<'_>) -> crate::http::Probes {
    let (manager, measured, registry) =
        (process.manager.clone(), process.manager.clone(), process.opened.registry.clone());
    let unready = move || {
        let store = registry.as_ref().and_then(|registry| registry.trouble()).map(|trouble| trouble.to_string());
        store.or_else(|| (!manager.is_cached()).then(|| "the caches are not filled yet".to_owned()))
    };
    crate::http::Probes {
        unready: std::sync::Arc::new(unready),
        metrics: std::sync::Arc::new(move || measured.metrics()),
    }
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
    }
}
