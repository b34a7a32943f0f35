//! Takes the place of `webhook.rs` without the feature `kubernetes`.

use super::Process;
use crate::app::failure::CommandResult;

#[derive(clap::Args)]
pub(super) struct WebhookFlags {}

impl WebhookFlags {
    pub(super) async fn start(&self, _: &Process<'_>) -> CommandResult<Option<Webhook>> {
        Ok(None)
    }
}

pub(super) enum Webhook {}

impl Webhook {
    pub(super) async fn stop(self) {
        match self {}
    }
}
