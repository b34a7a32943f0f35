//! The operator counts on seeing a state that passes.

use trimtab_api::Pod;

use super::*;

/// Instaclustr's operator for Cassandra, 398: it deletes a claim when it sees its pod terminating.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Departures {
    sets: Owned<StatefulSet>,
    pods: Cache<Pod>,
    claims: Cache<PersistentVolumeClaim>,
    claim_writer: Client<PersistentVolumeClaim>,
    #[controller(given)]
    version: Version,
}

impl Handle for Departures {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        self.sets.apply(ring, members(ring)).await?;
        for ordinal in ring.spec.replicas..2 {
            let is_terminating = self
                .pods
                .get(pod_key(ring, ordinal))
                .is_some_and(|pod| pod.metadata.is_deleting());
            if let Some(claim) = self
                .claims
                .get(claim_key(ring, ordinal))
                .filter(|_| is_terminating || self.version == Mended)
            {
                self.claim_writer.delete(&claim).await?;
            }
        }
        Ok(Outcome::done())
    }
}

#[test]
fn a_pod_goes_unseen_and_its_claim_stays() {
    check::<Departures>("data-db-1: 1 of it, not 0", |script| {
        script.apply(ring(2)).settle().update("db", scale(1))
    });
}

/// RabbitMQ's cluster operator, 758: it passes over a smaller size, so the result depends on the
/// sizes that it happened to see.
#[derive(Controller)]
#[controller(resource = Ring)]
struct OnlyUp {
    sets: Owned<StatefulSet>,
    #[controller(given)]
    version: Version,
}

impl Handle for OnlyUp {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        let would_shrink = self
            .sets
            .peek(ring.key())
            .is_some_and(|set| set.spec.replicas > ring.spec.replicas);
        if !would_shrink || self.version == Mended {
            self.sets.apply(ring, members(ring)).await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn the_size_depends_on_earlier_sizes() {
    check::<OnlyUp>("the past matters", |script| {
        script
            .apply(ring(1))
            .settle()
            .update("db", scale(3))
            .settle()
            .update("db", scale(2))
    });
}
