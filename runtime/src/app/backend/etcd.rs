//! `--etcd`.

use std::sync::Arc;

use crate::app::failure::{Done, Failure};
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct EtcdFlags {
    /// In etcd, at these endpoints
    #[arg(long, env = "TRIMTAB_ETCD", value_name = "URL[,URL]", value_delimiter = ',')]
    etcd: Vec<String>,
}

impl EtcdFlags {
    pub(super) fn is_chosen(&self) -> bool {
        !self.etcd.is_empty()
    }

    pub(super) async fn open(&self) -> Done<Arc<dyn Store>> {
        Err(Failure::usage("this program was built without etcd; install `protoc` and build it with `--features etcd`"))
    }
}
