//! Takes the place of `store/` in an operator for Kubernetes alone. Its stores are types without
//! values.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use trimtab_core::backend::{ApiResult, Backend, Document};
use trimtab_core::resource::Kind;

use crate::app::failure::{CommandResult, Failure};

#[derive(clap::Args)]
pub(crate) struct StoreFlags {}

impl StoreFlags {
    pub(super) const HEADING: &str = "Where objects live";
    pub(super) const CHOICES: [&str; 0] = [];

    pub(super) async fn open(&self, _: &Path, _: Vec<Kind>) -> CommandResult<OpenStore> {
        Err(Failure::usage(
            "this program runs only on Kubernetes; give --kubeconfig or --in-cluster",
        ))
    }

    pub(super) fn would_be_new(&self, _: &Path) -> bool {
        false
    }

    pub(super) fn claim_data_dir(&self, _: &Path) -> CommandResult<Option<(PathBuf, File)>> {
        Ok(None)
    }
}

#[derive(Clone)]
pub(crate) enum OpenStore {}

impl OpenStore {
    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        match *self {}
    }

    #[cfg(feature = "http")]
    pub(crate) fn health(&self) -> (Option<trimtab_core::ApiError>, Option<u64>) {
        match *self {}
    }

    pub(crate) async fn start_control_plane(
        &self,
        _: &crate::Bundle,
        _: &[String],
    ) -> CommandResult {
        match *self {}
    }

    pub(crate) fn fence(&self) -> Option<Fence> {
        match *self {}
    }

    pub(crate) async fn adopt_record(&self, _: &Kind) -> ApiResult<()> {
        match *self {}
    }

    pub(super) async fn close(self) {
        match self {}
    }
}

pub(crate) enum Fence {}

impl Fence {
    pub(crate) fn backend(&self) -> Arc<dyn Backend> {
        match *self {}
    }

    pub(crate) async fn begin_term(&self, _: &Document) -> ApiResult<()> {
        match *self {}
    }

    pub(crate) async fn until_term_is_void(&self) {
        match *self {}
    }
}
