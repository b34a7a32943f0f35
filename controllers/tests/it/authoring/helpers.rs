//! Generated Secrets, checksums, rollouts and replacements, under faults.

use trimtab::testing::{Simulation, State};
use trimtab::{Propagation, Rollout, checksum};
use trimtab_api::{
    ConfigMap, Container, DaemonSet, Deployment, Job, Pod, PodTemplateSpec, Secret, StatefulSet,
};
use trimtab_controllers::{control_plane, simulated_nodes};

use super::*;

#[derive(Controller)]
#[controller(resource = Shop, adopt = false)]
struct Shops {
    #[controller(labels = "app=shop")]
    secrets: Owned<Secret>,
    configs: Cache<ConfigMap>,
    sets: Owned<StatefulSet>,
    status: StatusWriter<Shop>,
}

impl Handle for Shops {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        self.secrets
            .generate(shop, shop.name(), &["password"])
            .await?;
        let sources = json!([{ "secretRef": { "name": shop.name() } }, { "configMapRef": { "name": "settings" } }]);
        let container: Container =
            serde_json::from_value(json!({ "name": "main", "image": "shop", "envFrom": sources }))?;
        let mut template = PodTemplateSpec::new([("app", shop.name())], container);
        let sum = checksum(&template, shop.namespace(), &[&self.secrets, &self.configs])?;
        template.metadata.annotations.insert("sum".into(), sum);
        let mut set = StatefulSet::new(shop.name(), 2, template);
        set.spec.service_name.clone_from(&shop.spec.word);
        let dependents = if shop.spec.word == "restart" {
            Propagation::Foreground
        } else {
            Propagation::Orphan
        };
        let Some(set) = self.sets.apply_or_replace(shop, set, dependents).await? else {
            return Ok(Outcome::waiting("it is being replaced"));
        };
        let ready = Rollout::ready(shop, [Rollout::of(&*set)]);
        self.status
            .update(shop, |status| status.conditions.set(ready.clone()))
            .await?;
        Ok(ready.into())
    }
}

fn app() -> App {
    App::new("shops")
        .controller::<Shops>()
        .with(control_plane())
        .with(simulated_nodes(1))
}

fn settings(colour: &str) -> Value {
    object(
        "v1",
        "ConfigMap",
        "settings",
        json!({ "data": { "colour": colour } }),
    )
}

#[tokio::test(start_paused = true)]
async fn pods_roll_with_their_configuration_and_outlive_a_replacement_if_asked() -> Result<()> {
    let cluster = TestCluster::start(app()).await?;
    apply(&cluster, [settings("red"), shop("a", "one")]).await?;
    let mut labelled = settings("red");
    labelled["metadata"]["labels"] = json!({ "only": "metadata" });
    for (change, keeps_set, keeps_pod) in [
        (labelled, true, true),
        (settings("blue"), true, false),
        (shop("a", "two"), false, true),
        (shop("a", "restart"), false, false),
    ] {
        let (set, pod) = (
            cluster.get::<StatefulSet>("a").await?,
            cluster.get::<Pod>("a-0").await?,
        );
        apply(&cluster, [change.clone()]).await?;
        let kept = (
            cluster.get::<StatefulSet>("a").await?.uid() == set.uid(),
            cluster.get::<Pod>("a-0").await?.uid() == pod.uid(),
        );
        assert_eq!(kept, (keeps_set, keeps_pod), "{change}");
    }
    // What could not be created either is no reason to delete.
    let set = cluster.get::<StatefulSet>("a").await?;
    cluster.apply(shop("a", "Not A Name")).await?;
    cluster.advance(std::time::Duration::from_secs(5)).await;
    assert_eq!(
        cluster.get::<StatefulSet>("a").await?.metadata,
        set.metadata
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_checksum_never_changes_and_a_users_password_is_used_as_it_is() -> Result<()> {
    let cluster = TestCluster::start(app()).await?;
    let mut secret = object(
        "v1",
        "Secret",
        "a",
        json!({ "stringData": { "password": "mine" } }),
    );
    secret["metadata"]["labels"] = json!({ "app": "shop" });
    apply(&cluster, [secret, settings("red"), shop("a", "one")]).await?;
    assert_eq!(
        cluster.get::<Pod>("a-0").await?.annotation("sum"),
        Some("a69004d9c4c3c606fe6273f4e146d7b3432f328ba7efedca4bc60bcc0b505f12")
    );
    delete::<Shop>(&cluster, "a").await?;
    assert_eq!(
        cluster.get::<Secret>("a").await?.data["password"].0,
        b"mine"
    );
    Ok(())
}

#[test]
fn under_faults_the_password_stays_and_ready_is_never_early() {
    let mut written = None;
    let is_written_once = move |state: &State| {
        let (Some(shop), secret) = (state.get::<Shop>("a"), state.get::<Secret>("a")) else {
            return Ok(());
        };
        let own = secret.filter(|it| it.metadata.owner_references[0].uid == shop.uid());
        let now = (
            shop.uid().to_owned(),
            own.map(|it| it.metadata.resource_version.clone()),
        );
        let before: Option<(String, Option<String>)> = written.replace(now.clone());
        if before.is_some_and(|before| before.0 == now.0 && before.1.is_some() && before != now) {
            Err("it was written again".to_owned())
        } else {
            Ok(())
        }
    };
    let is_not_early = |state: &State| {
        let is_ready = |shop: &Arc<Shop>| {
            shop.status
                .conditions
                .get("Ready")
                .is_some_and(|it| it.is_true() && it.is_current(&**shop))
        };
        match state.get::<Shop>("a").filter(is_ready) {
            Some(shop)
                if state
                    .get::<StatefulSet>("a")
                    .is_none_or(|set| set.spec.service_name != shop.spec.word) =>
            {
                Err("the set is old".to_owned())
            }
            _ => Ok(()),
        }
    };
    Simulation::new(app())
        .invariant("the password is written once", is_written_once)
        .invariant("ready is for the applied generation", is_not_early)
        .apply(settings("red"))
        .apply(shop("a", "one"))
        .settle()
        .apply(shop("a", "two"))
        .settle()
        .apply(settings("blue"))
        .settle()
        .apply(shop("a", "restart"))
        .settle()
        .delete::<Shop>("a")
        .seeds(15)
        .run()
        .unwrap();
}

#[test]
fn a_rollout_is_judged_by_the_status_of_the_present_generation() {
    fn judge<K: Resource>(spec: Value, status: Value) -> String {
        let object =
            json!({ "metadata": { "name": "a", "generation": 2 }, "spec": spec, "status": status });
        format!(
            "{:?}",
            Rollout::of(&serde_json::from_value::<K>(object).unwrap())
        )
    }
    let two = || json!({ "replicas": 2 });
    let pods = |observed, all, updated, available| json!({ "observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available });
    let conditions = |kind, reason| json!({ "observedGeneration": 2, "conditions": [{ "type": kind, "status": "True", "reason": reason }] });
    let partitioned =
        json!({ "replicas": 2, "updateStrategy": { "rollingUpdate": { "partition": 1 } } });
    for (found, expected) in [
        (judge::<Deployment>(two(), pods(1, 2, 2, 2)), "has not seen"),
        (
            judge::<Deployment>(two(), pods(2, 3, 1, 2)),
            "1 of 2 pods are updated",
        ),
        (judge::<Deployment>(two(), pods(2, 3, 2, 2)), "old pods"),
        (
            judge::<Deployment>(two(), pods(2, 2, 2, 1)),
            "1 of 2 pods are available",
        ),
        (judge::<Deployment>(two(), pods(2, 2, 2, 2)), "Done"),
        (
            judge::<Deployment>(two(), conditions("Progressing", "ProgressDeadlineExceeded")),
            "Failed",
        ),
        (
            judge::<StatefulSet>(two(), pods(2, 2, 1, 2)),
            "1 of 2 pods are updated",
        ),
        (judge::<StatefulSet>(partitioned, pods(2, 2, 1, 2)), "Done"),
        (
            judge::<DaemonSet>(
                json!({}),
                json!({ "observedGeneration": 2, "desiredNumberScheduled": 1 }),
            ),
            "0 of 1",
        ),
        (
            judge::<Job>(json!({}), conditions("SuccessCriteriaMet", "")),
            "has not finished",
        ),
        (judge::<Job>(json!({}), conditions("Complete", "")), "Done"),
        (
            judge::<Job>(json!({}), conditions("Failed", "Late")),
            "Failed(\"Job a: Late\")",
        ),
        (
            judge::<Shop>(json!({}), json!({})),
            "Shop a: it is not ready",
        ),
        (judge::<Shop>(json!({}), conditions("Ready", "")), "Done"),
    ] {
        assert!(found.contains(expected), "{found} lacks {expected}");
    }
}
