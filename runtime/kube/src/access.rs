//! Where a cluster is and who we are to it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use trimtab_core::{Error, Result};

#[derive(Clone)]
pub(super) enum Access {
    Kubeconfig(PathBuf),
    InCluster,
}

impl Access {
    /// It is read anew whenever the server refuses the credential, since that may have been
    /// replaced.
    pub(super) async fn load(&self) -> Result<Config> {
        match self {
            Self::Kubeconfig(path) => load_file(path).await.map_err(|error| error.context(self.to_string())),
            Self::InCluster => Config::incluster().map_err(|error| {
                Error::new(error)
                    .context("--in-cluster works only in a pod with a service account; elsewhere give --kubeconfig")
            }),
        }
    }
}

async fn load_file(path: &Path) -> Result<Config> {
    let file = Kubeconfig::read_from(path)?;
    if file
        .current_context
        .as_deref()
        .unwrap_or_default()
        .is_empty()
    {
        return Err(Error::new(
            "it has no current-context; choose one with `kubectl config use-context`",
        ));
    }
    let names_proxy = file
        .clusters
        .iter()
        .flat_map(|named| &named.cluster)
        .any(|cluster| cluster.proxy_url.is_some());
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // As for kubectl, the environment's proxy is not for a server on this machine.
    if !names_proxy && config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    Ok(config)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubeconfig(path) => write!(f, "the kubeconfig {}", path.display()),
            Self::InCluster => f.write_str("the pod's service account"),
        }
    }
}
