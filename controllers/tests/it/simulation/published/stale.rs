//! After a restart, an old spec has the operator delete what a newer one needs.

use trimtab_api::Service;

use super::*;

/// Deletes a claim: whichever has the name, or only the one that the cache shows.
async fn delete_claim(
    version: Version,
    cache: &Cache<PersistentVolumeClaim>,
    client: &Client<PersistentVolumeClaim>,
    key: Key,
) -> Result<()> {
    let found = match (version, cache.get(&key)) {
        (Buggy, _) => client.get(key).await?,
        (Mended, cached) => cached,
    };
    if let Some(claim) = found {
        client.delete(&claim).await?;
    }
    Ok(())
}

/// Instaclustr's operator for Cassandra, 402: its finalizer deletes claims by their names.
#[derive(Controller)]
#[controller(resource = Ring, finalizer = "example.com/claims")]
struct CleanUp {
    sets: Owned<StatefulSet>,
    claims: Cache<PersistentVolumeClaim>,
    claim_writer: Client<PersistentVolumeClaim>,
    #[controller(given)]
    version: Version,
}

impl Handle for CleanUp {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        self.sets.apply(ring, members(ring)).await?;
        Ok(Outcome::done())
    }

    async fn finalize(&self, ring: &Ring) -> Result<Outcome> {
        // A set that still runs would make its claim again.
        if let Some(set) = self.sets.of(ring).first() {
            let mut options = trimtab::DeleteOptions::default();
            options.propagation = Some(trimtab::Propagation::Foreground);
            self.sets.delete_with(set, options).await?;
            return Ok(Outcome::waiting("its StatefulSet is being deleted"));
        }
        delete_claim(
            self.version,
            &self.claims,
            &self.claim_writer,
            claim_key(ring, 0),
        )
        .await?;
        Ok(Outcome::done())
    }
}

#[test]
fn a_finalizer_deletes_the_claim_of_its_successor() {
    check::<CleanUp>("data-db-0", |script| {
        script
            .apply(ring(1))
            .settle()
            .delete::<Ring>("db")
            .settle()
            .apply(ring(1))
    });
}

/// The same operator, 407: after scaling down it deletes claims by their names.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Shrinking {
    sets: Owned<StatefulSet>,
    claims: Cache<PersistentVolumeClaim>,
    claim_writer: Client<PersistentVolumeClaim>,
    #[controller(given)]
    version: Version,
}

impl Handle for Shrinking {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        self.sets.apply(ring, members(ring)).await?;
        for ordinal in ring.spec.replicas..2 {
            delete_claim(
                self.version,
                &self.claims,
                &self.claim_writer,
                claim_key(ring, ordinal),
            )
            .await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn a_delete_that_meets_a_successor_does_not_bring_it_into_the_cache() {
    use trimtab::testing::Fault::*;
    let app = App::new("test")
        .with(control_plane())
        .with(simulated_nodes(1))
        .given(Mended);
    // Other faults would thin out the restarts.
    let others = [
        CrashBefore,
        CrashAfter,
        Hurry,
        Recreation,
        PodFailure,
        UnreadyPod,
        Eviction,
        LostNode,
    ];
    let script = Simulation::new(app.controller::<Shrinking>())
        .apply(ring(2))
        .update("db", scale(1))
        .update("db", scale(2));
    others
        .into_iter()
        .fold(script, Simulation::without)
        .thorough()
        .seeds(60)
        .run()
        .unwrap();
}

#[test]
fn an_old_size_deletes_the_claim_of_a_new_member() {
    check::<Shrinking>("data-db-1", |script| {
        script
            .apply(ring(2))
            .settle()
            .update("db", scale(1))
            .settle()
            .update("db", scale(2))
    });
}

/// Yugabyte's operator, 36: it deletes the console's Service by its name.
#[derive(Controller)]
#[controller(resource = Ring)]
struct Console {
    services: Owned<Service>,
    service_writer: Client<Service>,
    #[controller(given)]
    version: Version,
}

impl Handle for Console {
    async fn handle(&self, ring: &Ring) -> Result<Outcome> {
        let wanted = ring
            .spec
            .has_console
            .then(|| Service::new(ring.name(), [("ring", ring.name())], 80));
        if self.version == Mended || wanted.is_some() {
            self.services.apply_all(ring, wanted).await?;
        } else if let Some(service) = self.service_writer.get(ring.key()).await? {
            self.service_writer.delete(&service).await?;
        }
        Ok(Outcome::done())
    }
}

#[test]
fn an_old_switch_deletes_a_service_that_is_in_use() {
    let console = |is_on| move |ring: &mut Ring| ring.spec.has_console = is_on;
    check::<Console>("it destroys Service default/db", |script| {
        script
            .apply(ring(1))
            .settle()
            .update("db", console(false))
            .settle()
            .update("db", console(true))
    });
}
