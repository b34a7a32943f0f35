use trimtab::{Propagation, Rollout, checksum, prelude::*};
use trimtab_api::*;

use super::children::{self, LABEL, PASSWORD};
use super::database::{Database, DatabaseStatus};
use super::types::service_monitor::ServiceMonitor;

/// Runs each Database.
#[derive(Controller)]
#[controller(resource = Database, finalizer = "example.com/backup", condition = "Reconciled")]
#[controller(adopt = false, rule(resources(pods), verbs(get, list)))]
pub struct Databases {
    secrets: Owned<Secret>,
    configs: Owned<ConfigMap>,
    accounts: Owned<ServiceAccount>,
    roles: Owned<Role>,
    bindings: Owned<RoleBinding>,
    services: Owned<Service>,
    budgets: Owned<PodDisruptionBudget>,
    sets: Owned<StatefulSet>,
    #[controller(verbs(get))]
    live_sets: Client<StatefulSet>,
    schedules: Owned<CronJob>,
    jobs: Owned<Job>,
    #[controller(optional)]
    monitors: Owned<ServiceMonitor>,
    claims: Cache<PersistentVolumeClaim>,
    #[controller(verbs(create, update))]
    claim_writer: Client<PersistentVolumeClaim>,
    status: StatusWriter<Database>,
}

impl Handle for Databases {
    async fn handle(&self, db: &Database) -> Result<Outcome> {
        self.secrets.generate(db, db.name(), &[PASSWORD]).await?;
        let config = ConfigMap::new(db.name(), [("CONFIG", db.spec.config.join("\n"))]);
        self.configs.apply(db, config).await?;
        self.accounts.apply(db, Desired::new()).await?;
        self.roles.apply(db, children::role()).await?;
        self.bindings.apply(db, children::binding(db)).await?;
        self.services.apply(db, children::service(db)).await?;
        let budget = PodDisruptionBudget::new(db.name(), [(LABEL, db.name())], 1);
        self.budgets.apply(db, budget).await?;
        self.schedules.apply(db, children::schedule(db)).await?;
        if self.monitors.is_served() {
            let monitor = db.spec.exporter.as_ref().map(|_| children::monitor(db));
            self.monitors.apply_all(db, monitor).await?;
        }
        if self.claims.get(children::backups(db).key()).is_none() {
            self.claim_writer.create(&children::backups(db)).await?;
        }

        let server = children::server(db);
        let sum = checksum(&server, db.namespace(), &[&self.secrets, &self.configs])?;
        let set = children::stateful_set(db, server, &sum);
        // A claim template is immutable, so a new size takes a new set. The pod stays.
        let set = self.sets.apply_or_replace(db, set, Propagation::Orphan);
        let Some(set) = set.await? else {
            return Ok(Outcome::waiting("its StatefulSet is being replaced"));
        };
        self.grow_volume(db).await?;

        let ready = Rollout::ready(db, [Rollout::of(&*set)]);
        let report = |status: &mut DatabaseStatus| status.conditions.set(ready.clone());
        self.status.update(db, report).await?;
        Ok(ready.into())
    }

    async fn finalize(&self, db: &Database) -> Result<Outcome> {
        // A deletion in the foreground, or of the namespace, leaves no server to back up.
        // A cache that lags must not decide that.
        if !db.spec.final_backup || self.live_sets.get(db.key()).await?.is_none() {
            return Ok(Outcome::done());
        }
        let job = Desired::named(format!("{}-final", db.name())).set("spec", children::backup(db));
        let job = self.jobs.apply(db, job).await?;
        Ok(Rollout::ready(db, [Rollout::of(&*job)]).into())
    }
}

impl Databases {
    async fn grow_volume(&self, db: &Database) -> Result<()> {
        let key = db.key().sibling(&format!("data-{}-0", db.name()));
        if let Some(claim) = self
            .claims
            .get(key)
            .filter(|it| Rollout::of(&**it).is_done())
        {
            let grow = |it: &mut PersistentVolumeClaim| {
                it.spec
                    .resources
                    .requests
                    .insert("storage", db.spec.storage)
            };
            self.claim_writer.update(&claim, grow).await?;
        }
        Ok(())
    }
}
