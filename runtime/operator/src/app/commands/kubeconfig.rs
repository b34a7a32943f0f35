//! `kubeconfig`.

use std::path::PathBuf;

use trimtab_server::{Credentials, Scope};

use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;

/// Prints a kubeconfig for a running server that reaches only one node's or one namespace's objects
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scope").args(["node", "namespace"]).required(true))]
pub(crate) struct Kubeconfig {
    /// For the agent of this node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// For everything in this namespace
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// The server's data directory
    #[arg(
        long,
        env = "TRIMTAB_DATA_DIR",
        value_name = "DIR",
        default_value = ".trimtab"
    )]
    data_dir: PathBuf,
}

impl Kubeconfig {
    pub(crate) fn run(self) -> CommandResult {
        let scope = self.node.map_or_else(
            || Scope::Namespace(self.namespace.unwrap_or_default()),
            Scope::Node,
        );
        let text = Credentials::read(&self.data_dir)
            .and_then(|credentials| credentials.kubeconfig(&scope));
        terminal::print([text.map_err(Failure::usage)?])
    }
}
