//! The checks of a thorough simulation, what may be declared for them, and its reports.

use std::time::Duration;

use trimtab::admission::Admission;
use trimtab::prelude::*;
use trimtab::testing::{Fault, Simulation};
use trimtab_api::{ConfigMap, Deployment, Pod, Secret};
use trimtab_controllers::{control_plane, simulated_nodes};

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1")]
struct Shop {
    metadata: ObjectMeta,
    spec: ShopSpec,
    status: ShopStatus,
}

#[data(rule("self.least <= self.most"))]
struct ShopSpec {
    motto: String,
    #[field(default, immutable)]
    region: String,
    #[field(default = 1, min = 0, max = 9)]
    least: i32,
    #[field(default = 2)]
    most: i32,
    unused: Option<bool>,
}

#[data(default)]
struct ShopStatus {
    mottos: Vec<String>,
}

const SHOP: &str = "{apiVersion: example.com/v1, kind: Shop, metadata: {name: a}, spec: {motto: one, region: north}}";

/// What the one controller of these tests does.
#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Plain,
    KeepsMottos,
    NeverRestarts,
    KeepsPassword,
    RenewsPassword,
    FailsWithoutMotto,
    /// Its finalizer waits for the ConfigMap `tenant` to go: by a cache, or by polling.
    WaitsForTenant {
        polls: bool,
    },
}

#[derive(Controller)]
#[controller(resource = Shop, finalizer = "example.com/shop")]
struct Shops {
    configs: Owned<ConfigMap>,
    all_configs: Cache<ConfigMap>,
    secrets: Owned<Secret>,
    deployments: Owned<Deployment>,
    status: StatusWriter<Shop>,
    #[controller(given)]
    habit: Habit,
}

impl Handle for Shops {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let ShopSpec {
            motto, least, most, ..
        } = &shop.spec;
        assert!(
            least <= most && shop.spec.region == "north",
            "an edit was not valid"
        );
        let range = format!("{least} to {most}");
        self.configs
            .apply(
                shop,
                ConfigMap::new(shop.name(), [("motto", motto), ("range", &range)]),
            )
            .await?;
        match self.habit {
            Habit::KeepsMottos => {
                let keep = |status: &mut ShopStatus| {
                    if !status.mottos.contains(motto) {
                        status.mottos.push(motto.clone())
                    }
                };
                self.status.update(shop, keep).await?;
            }
            Habit::NeverRestarts => {
                let labels = json!({ "shop": shop.name() });
                let container = json!({ "name": "a", "image": "a", "envFrom": [{ "configMapRef": { "name": shop.name() } }] });
                let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
                self.deployments.apply(shop, json!({ "spec": { "selector": { "matchLabels": labels }, "template": template } })).await?;
            }
            Habit::KeepsPassword | Habit::RenewsPassword => {
                let old = self.secrets.peek(shop.key()).filter(|old| {
                    self.habit == Habit::KeepsPassword || old.label("motto") == Some(motto)
                });
                let mut secret = Secret::new(
                    shop.name(),
                    [("password", format!("hush{}", trimtab::random()))],
                );
                secret.metadata.labels.insert("motto".into(), motto.clone());
                match (self.habit, old) {
                    (_, Some(old)) => drop(
                        self.secrets
                            .update(&old, |it| {
                                drop(it.metadata.labels.insert("motto".into(), motto.clone()))
                            })
                            .await?,
                    ),
                    (Habit::KeepsPassword, None) => drop(self.secrets.create(shop, &secret).await?),
                    _ => drop(self.secrets.apply(shop, secret).await?),
                }
            }
            Habit::FailsWithoutMotto if motto.is_empty() => return Err(Error::new("no motto")),
            _ => {}
        }
        Ok(Outcome::done())
    }

    async fn finalize(&self, shop: &Shop) -> Result<Outcome> {
        Ok(
            match (
                self.habit,
                self.all_configs.get(shop.key().sibling("tenant")),
            ) {
                (Habit::WaitsForTenant { polls: true }, Some(_)) => {
                    Outcome::busy("it has a tenant", Duration::from_secs(60))
                }
                (Habit::WaitsForTenant { .. }, Some(_)) => Outcome::waiting("it has a tenant"),
                _ => Outcome::done(),
            },
        )
    }
}

fn app(habit: Habit) -> App {
    App::new("shops").given(habit).controller::<Shops>()
}

fn renamed(app: App) -> Simulation {
    Simulation::new(app)
        .apply(SHOP)
        .settle()
        .update("a", |shop: &mut Shop| shop.spec.motto = "two".into())
        .seeds(10)
}

fn problem(simulation: Simulation) -> String {
    simulation.run().unwrap_err().problem().to_owned()
}

#[test]
fn a_past_that_is_meant_can_be_declared() {
    let script = || renamed(app(Habit::KeepsMottos));
    script().run().unwrap();
    assert!(problem(script().thorough()).contains(r#"status.mottos[0] is "one", not "two""#));
    script()
        .thorough()
        .ignore_history::<Shop>(&["status.mottos"])
        .run()
        .unwrap();
}

#[test]
fn a_pod_must_restart_for_a_new_config_map_unless_it_reloads() {
    let script = || {
        renamed(
            app(Habit::NeverRestarts)
                .with(control_plane())
                .with(simulated_nodes(1)),
        )
        .thorough()
    };
    assert!(problem(script()).contains("its copy of ConfigMap default/a is outdated, not current"));
    script().reloads(|_: &ConfigMap| true).run().unwrap();
}

#[test]
fn a_generated_value_may_differ_between_runs_but_not_change() {
    renamed(app(Habit::KeepsPassword))
        .thorough()
        .seeds(40)
        .run()
        .unwrap();
    let failure = renamed(app(Habit::RenewsPassword))
        .thorough()
        .run()
        .unwrap_err();
    assert!(
        failure
            .problem()
            .contains(r#"a generated value changes: "password" of Secret default/a"#)
    );
    renamed(app(Habit::RenewsPassword))
        .thorough()
        .ignore_history::<Secret>(&["data.password"])
        .run()
        .unwrap();
}

#[test]
fn a_finalizer_may_wait_for_another_object() {
    for (polls, is_thorough) in [(false, false), (true, false), (false, true), (true, true)] {
        let script = Simulation::new(app(Habit::WaitsForTenant { polls }))
            .apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: tenant}}")
            .apply(SHOP)
            .seeds(15);
        let coverage = if is_thorough {
            script.thorough()
        } else {
            script
        }
        .coverage()
        .unwrap();
        assert!(coverage.count(Fault::Recreation) > 0, "{coverage}");
    }
}

#[test]
fn every_fault_strikes_and_ends() {
    let marking = Admission::<Pod>::mutating("mark.example.com", |mut review| async move {
        review
            .object
            .metadata
            .annotations
            .insert("seen".into(), "yes".into());
        Ok(review.allow())
    });
    let app = app(Habit::NeverRestarts)
        .admission(marking)
        .with(control_plane())
        .with(simulated_nodes(1));
    let coverage = Simulation::new(app)
        .apply(SHOP)
        .thorough()
        .seeds(80)
        .coverage()
        .unwrap();
    use Fault::*;
    for fault in [
        StaleRestart,
        LateWrite,
        PodFailure,
        UnreadyPod,
        Eviction,
        SlowTermination,
        LostNode,
        SlowCollector,
        WebhookDown,
    ] {
        assert!(coverage.count(fault) > 0, "{fault:?}: {coverage}");
    }
}

#[test]
fn exploring_keeps_to_the_rules_and_lists_the_fields_without_effect() {
    let coverage = Simulation::new(app(Habit::Plain))
        .apply(SHOP)
        .delete::<Shop>("a")
        .explore::<Shop>()
        .seeds(40)
        .coverage()
        .unwrap();
    assert_eq!(coverage.fields_without_effect(), ["Shop spec.unused"]);
    assert!(
        coverage
            .to_string()
            .contains("fields not reached: Shop spec.region\n"),
        "{coverage}"
    );
    assert!(
        problem(Simulation::new(app(Habit::Plain)).explore::<Shop>()).contains("makes no Shop")
    );
}

#[test]
fn a_failure_of_exploring_prints_as_a_test() {
    let script = || {
        Simulation::new(app(Habit::FailsWithoutMotto))
            .apply(SHOP)
            .seeds(40)
    };
    let failure = script().explore::<Shop>().run().unwrap_err();
    let code =
        "    .edit::<Shop>(\"default/a\", json!({\"spec\": {\"motto\": \"\"}}))\n    .thorough()\n";
    assert!(
        failure.problem().contains("does not settle") && failure.to_string().contains(code),
        "{failure}"
    );
    assert_eq!(
        problem(
            script()
                .edit::<Shop>("default/a", json!({"spec": {"motto": ""}}))
                .thorough()
        ),
        failure.problem()
    );
}

#[test]
fn the_page_has_lanes_and_differences_but_no_markup_of_users_and_no_secret() {
    let failure = Simulation::new(app(Habit::RenewsPassword))
        .apply(SHOP)
        .apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {a: '<script>alert(1)</script>'}}")
        .act("<img src=x>", |_| async { Ok(()) })
        .run()
        .unwrap_err();
    let page = std::fs::read_to_string(failure.page().unwrap()).unwrap();
    for part in [
        "<th>user</th><th>shops</th>",
        "&lt;script&gt;",
        "&lt;img",
        "data.password <ins>(hidden)</ins>",
        "data.motto <ins>\"one\"</ins>",
    ] {
        assert!(page.contains(part), "{part}: {page}");
    }
    // The second is the start of the password in base64.
    for part in ["<script", "<img", "hush", "aHVza"] {
        assert!(
            !page.contains(part) && (part.starts_with('<') || !failure.to_string().contains(part)),
            "{part}"
        );
    }
}
