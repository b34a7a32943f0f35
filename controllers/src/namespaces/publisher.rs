//! Keeps the ConfigMap `kube-root-ca.crt` in every namespace.

use trimtab::RootCa;
use trimtab::prelude::*;
use trimtab_api::{ConfigMap, Namespace};

use crate::terminating::unless_terminating;

const DESCRIPTION: (&str, &str) = (
    "kubernetes.io/description",
    "Contains a CA bundle that can be used to verify the API server.",
);

/// Keeps the ConfigMap `kube-root-ca.crt` in every namespace.
#[derive(Controller)]
#[controller(resource = Namespace, name = "root-ca-cert-publisher", backoff(max = "60s"))]
pub(super) struct RootCaPublisher {
    #[controller(fields = "metadata.name=kube-root-ca.crt")]
    config_maps: Cache<ConfigMap>,
    #[controller(verbs(create, update))]
    client: Client<ConfigMap>,
    #[controller(given)]
    root_ca: RootCa,
}

fn publish(config_map: &mut ConfigMap, pem: &str) {
    // A run that serves nothing leaves what an earlier one published.
    if !pem.is_empty() || !config_map.data.contains_key("ca.crt") {
        config_map.data = [("ca.crt".to_owned(), pem.to_owned())].into();
    }
    let annotations = &mut config_map.metadata.annotations;
    (annotations.entry(DESCRIPTION.0.to_owned())).or_insert_with(|| DESCRIPTION.1.to_owned());
}

impl Handle for RootCaPublisher {
    async fn handle(&self, namespace: &Namespace) -> Result<Outcome> {
        let mut new = ConfigMap {
            metadata: ObjectMeta::named("kube-root-ca.crt").in_namespace(namespace.name()),
            ..ConfigMap::default()
        };
        let edit = |config_map: &mut ConfigMap| publish(config_map, self.root_ca.pem());
        match self.config_maps.get(new.key()) {
            Some(stored) => drop(self.client.update(&stored, edit).await?),
            None => {
                edit(&mut new);
                unless_terminating(self.client.create(&new).await)?;
            }
        }
        Ok(Outcome::done())
    }
}
