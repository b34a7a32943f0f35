//! Keeps the ServiceAccount `default` in every namespace.

use trimtab::Metadata;
use trimtab::prelude::*;
use trimtab_api::{Namespace, ServiceAccount};

use crate::terminating::unless_terminating;

/// Keeps the ServiceAccount `default` in every namespace.
#[derive(Controller)]
#[controller(resource = Namespace, name = "serviceaccount", backoff(max = "60s"))]
pub(super) struct DefaultAccounts {
    #[controller(fields = "metadata.name=default")]
    accounts: Cache<Metadata<ServiceAccount>>,
    #[controller(verbs(create))]
    client: Client<ServiceAccount>,
}

impl Handle for DefaultAccounts {
    async fn handle(&self, namespace: &Namespace) -> Result<Outcome> {
        let mut account = ServiceAccount::new("default");
        namespace.name().clone_into(&mut account.metadata.namespace);
        if self.accounts.get(account.key()).is_none() {
            unless_terminating(self.client.create(&account).await)?;
        }
        Ok(Outcome::done())
    }
}
