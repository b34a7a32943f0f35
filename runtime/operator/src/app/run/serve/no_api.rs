//! Takes the place of `api.rs` without the feature `server`.

use trimtab_http::{Listener, Probes};

use super::Process;
use crate::app::backend::OpenStore;
use crate::app::failure::CommandResult;

#[derive(clap::Args)]
pub(super) struct ApiFlags {}

impl ApiFlags {
    pub(super) async fn start(
        &self,
        _: &Process<'_>,
        _: &OpenStore,
        _: Listener,
        _: Probes,
    ) -> CommandResult<Option<Server>> {
        Ok(None)
    }
}

pub(super) enum Server {}

impl Server {
    pub(super) fn announce(&self) -> trimtab_core::Result<()> {
        match *self {}
    }

    pub(super) async fn stop(self) {
        match self {}
    }
}
