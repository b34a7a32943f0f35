//! Takes the place of `serve/` in a build that listens on nothing.

use super::Process;
use crate::app::failure::CommandResult;

#[derive(clap::Args)]
pub(super) struct ServeFlags {}

pub(super) struct Servers;

pub(super) async fn start(_: &Process<'_>) -> CommandResult<Servers> {
    Ok(Servers)
}

impl Servers {
    pub(super) fn announce(&self) -> CommandResult {
        Ok(())
    }

    pub(super) async fn stop(self) {}
}
