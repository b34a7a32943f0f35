//! A pass that is cut short leaves a state from which the next does not go on.

use trimtab::{Propagation, checksum};
use trimtab_api::{ConfigMap, Pod, Secret};

use super::*;

/// Percona's operator for MongoDB, K8SPSMDB-578: it makes two certificates, and looks only for the first.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Certificates {
    secrets: Owned<Secret>,
    #[controller(given)]
    version: Version,
}

impl Handle for Certificates {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        let has = |name| self.secrets.peek(ring.key().sibling(name)).is_some();
        let has_first = has("tls");
        for name in ["tls", "tls-internal"] {
            if !(if self.version == Buggy {
                has_first
            } else {
                has(name)
            }) {
                let key = format!("{:x}", trimtab::random());
                self.secrets
                    .create(ring, &Secret::new(name, [("key", key)]))
                    .await?;
            }
        }
        Ok(Outcome::done())
    }
}

#[test]
fn the_second_of_two_secrets_is_never_made() {
    check::<Certificates>("tls-internal: 0 of it", |script| {
        script.apply(ring(1)).settle()
    });
}

/// NiFiKop, 49: it restarts a pod only in the pass that changed the configuration.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Restarts {
    configs: Owned<ConfigMap>,
    pods: Owned<Pod>,
    #[controller(given)]
    version: Version,
}

impl Handle for Restarts {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        let has_changed = self
            .configs
            .peek(ring.key())
            .is_some_and(|old| old.data["all"] != ring.spec.config);
        self.configs
            .apply(
                ring,
                ConfigMap::new(ring.name(), [("all", &ring.spec.config)]),
            )
            .await?;
        let spec = json!({ "containers": [{ "name": "db", "image": "db:1", "envFrom": [{ "configMapRef": { "name": ring.name() } }] }] });
        let sum = match self.version {
            Buggy => String::new(),
            Mended => checksum(&spec, ring.namespace(), &[&self.configs])?,
        };
        match self.pods.peek(ring.key()) {
            Some(pod) if has_changed || pod.annotation("sum") != Some(&sum) => {
                self.pods.delete(&pod).await?
            }
            Some(_) => {}
            None => {
                let pod = json!({ "metadata": { "name": ring.name(), "annotations": { "sum": sum } }, "spec": spec });
                self.pods
                    .create(ring, &serde_json::from_value(pod)?)
                    .await?;
            }
        }
        Ok(Outcome::done())
    }
}

#[test]
fn a_pod_keeps_its_old_configuration() {
    check::<Restarts>("its copy of ConfigMap default/db is outdated", |script| {
        script
            .apply(ring(1))
            .settle()
            .update("db", |ring: &mut Ring| ring.spec.config = "b".into())
    });
}

/// RabbitMQ's cluster operator, 782: it tells by the StatefulSet whether the claims must grow, and
/// deletes that first.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Growth {
    sets: Owned<StatefulSet>,
    claims: Cache<PersistentVolumeClaim>,
    claim_writer: Client<PersistentVolumeClaim>,
    #[controller(given)]
    version: Version,
}

impl Handle for Growth {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        let is_replaced = self
            .sets
            .apply_or_replace(ring, members(ring), Propagation::Orphan)
            .await?
            .is_none();
        let is_too_small = |claim: &PersistentVolumeClaim| {
            claim.spec.resources.requests.get("storage") < Some(ring.spec.storage)
        };
        let claim = self
            .claims
            .get(claim_key(ring, 0))
            .filter(|claim| trimtab::Rollout::of(&**claim).is_done() && is_too_small(claim));
        if let Some(claim) = claim.filter(|_| is_replaced || self.version == Mended) {
            self.claim_writer
                .update(&claim, |claim| {
                    claim
                        .spec
                        .resources
                        .requests
                        .insert("storage", ring.spec.storage)
                })
                .await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn a_claim_does_not_grow() {
    check::<Growth>(r#"storage is "1Gi", not "2Gi""#, |script| {
        script
            .apply(ring(1))
            .settle()
            .update("db", |ring: &mut Ring| {
                ring.spec.storage = "2Gi".parse().unwrap()
            })
    });
}

/// CassKop, 370: it notes that a member has left, and only then deletes its claim.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Decommission {
    sets: Owned<StatefulSet>,
    claims: Cache<PersistentVolumeClaim>,
    claim_writer: Client<PersistentVolumeClaim>,
    status: StatusWriter<Ring>,
    #[controller(given)]
    version: Version,
}

impl Handle for Decommission {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        self.sets.apply(ring, members(ring)).await?;
        self.status
            .update(ring, |status| status.members = ring.spec.replicas)
            .await?;
        let had = if self.version == Buggy {
            ring.status.members
        } else {
            2
        };
        for claim in (ring.spec.replicas..had)
            .filter_map(|ordinal| self.claims.get(claim_key(ring, ordinal)))
        {
            self.claim_writer.delete(&claim).await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn the_claim_of_a_member_that_left_stays() {
    check::<Decommission>("data-db-1: 1 of it, not 0", |script| {
        script.apply(ring(2)).settle().update("db", scale(1))
    });
}
