//! Gives a cluster that has nodes of trimtab's a default storage class.

use trimtab::prelude::*;
use trimtab::{ApiReason, Change};
use trimtab_api::{Node, StorageClass};

use super::own_nodes::is_own;
use super::plan::{STANDARD, standard_class};
use crate::volumes::classes::default_class;

/// Creates the class `standard` unless there is a default class.
#[derive(Controller)]
#[controller(resource = Node, name = "trimtab-provisioner", only = is_own, workers = 1)]
pub(super) struct DefaultClass {
    classes: Cache<StorageClass>,
    #[controller(verbs(create))]
    client: Client<StorageClass>,
    trigger: Trigger<Node>,
}

fn is_missing(classes: &Cache<StorageClass>) -> bool {
    classes.peek(STANDARD).is_none() && default_class(classes).is_none()
}

impl Handle for DefaultClass {
    async fn start(&self) -> Result<()> {
        let (classes, trigger) = (self.classes.clone(), self.trigger.clone());
        self.classes.observe(move |change| {
            if !matches!(change, Change::Added(_)) && is_missing(&classes) {
                trigger.wake_all();
            }
        });
        Ok(())
    }

    async fn handle(&self, _: &Node) -> Result<Outcome> {
        if is_missing(&self.classes)
            && let Err(error) = self.client.create(&standard_class()).await
            && !error.is(ApiReason::AlreadyExists)
        {
            return Err(error.into());
        }
        Ok(Outcome::done())
    }
}
