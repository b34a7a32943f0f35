//! On one real kube-apiserver, which takes too long to start for each check to have its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::TryStreamExt;
use serde_json::Value;
use trimtab::prelude::*;
use trimtab_controller::{Cluster, Manager};
use trimtab_core::backend::{
    Action, ApiReason, Backend, DeleteOptions, Effect, Filter, ListOptions, Patch, Write,
};
use trimtab_core::kinds::Lease;
use trimtab_core::resource::kind::{ConvertFn, KindSpec, VersionSpec};
use trimtab_core::resource::{Kind, Violation, ViolationKind};
use trimtab_fields::merge_patch;
use trimtab_test_support as test_support;

use crate::Kubernetes;

const OPERATOR: &str = "timer-operator";
const TIMERS: usize = 100;

#[derive(Resource, Clone)]
#[resource(group = "example.com", version = "v1")]
struct Timer {
    metadata: ObjectMeta,
    spec: TimerSpec,
    status: TimerStatus,
}

#[data]
struct TimerSpec {
    seconds: i32,
}

#[data(default)]
struct TimerStatus {
    seconds: i32,
}

#[derive(Controller)]
#[controller(resource = Timer, resync = "1s")]
struct Timers {
    leases: Owned<Lease>,
    status: StatusWriter<Timer>,
    #[controller(given)]
    passes: Arc<AtomicUsize>,
}

impl Handle for Timers {
    async fn handle(&self, timer: &Timer) -> Result<Outcome> {
        self.leases
            .apply(
                timer,
                json!({ "spec": { "leaseDurationSeconds": timer.spec.seconds } }),
            )
            .await?;
        self.status
            .update(timer, |status| status.seconds = timer.spec.seconds)
            .await?;
        self.passes.fetch_add(1, Ordering::SeqCst);
        Ok(Outcome::done())
    }
}

struct World {
    server: test_support::Kubernetes,
    admin: Kubernetes,
    audit_log: PathBuf,
    passes: Arc<AtomicUsize>,
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(300), wait)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting until {what}"));
}

fn key(name: &str) -> Key {
    Key::new("default", name)
}

impl World {
    async fn operator(&self) -> Manager {
        let backend = Kubernetes::connect(Some(&self.server.kubeconfig()), OPERATOR)
            .await
            .unwrap();
        let bundle = Bundle::new()
            .controller::<Timers>()
            .given(self.passes.clone());
        let manager = bundle
            .manager(Cluster::new(Arc::new(backend), Some("default".to_owned())))
            .unwrap();
        manager.start().unwrap();
        manager
    }

    async fn set(&self, index: usize, seconds: Value) {
        let name = format!("t{index}");
        let desired = json!({ "apiVersion": "example.com/v1", "kind": "Timer", "metadata": { "name": name }, "spec": { "seconds": seconds } });
        let write = Write::new(
            &Timer::kind(),
            key(&name),
            Action::Patch(Patch::Apply {
                desired,
                force: true,
            }),
        );
        self.admin
            .write(Write {
                manager: Some("admin".to_owned()),
                ..write
            })
            .await
            .unwrap();
    }

    async fn set_all_but_the_first(&self, seconds: i32) {
        futures::future::join_all((1..TIMERS).map(|index| self.set(index, seconds.into()))).await;
    }

    async fn until_reported(&self, seconds: i32, wanted: usize) {
        until(&format!("{wanted} timers report {seconds}"), async || {
            let page = self
                .admin
                .list(&Timer::kind(), ListOptions::default())
                .await;
            let items = page.into_iter().flat_map(|page| page.items);
            items
                .filter(|item| item.value().unwrap()["status"]["seconds"] == seconds)
                .count()
                == wanted
        })
        .await;
    }

    /// Lists and watches are the caches' own.
    fn requests_of_passes(&self) -> usize {
        let log = std::fs::read_to_string(&self.audit_log).unwrap();
        let is_of_pass = |line: &&str| {
            line.contains(OPERATOR)
                && !line.contains(r#""verb":"watch""#)
                && !line.contains(r#""verb":"list""#)
        };
        log.lines().filter(is_of_pass).count()
    }

    async fn until_every_timer_had_more_passes(&self) {
        let wanted = self.passes.load(Ordering::SeqCst) + 2 * TIMERS;
        until("the timers are handled again", async || {
            self.passes.load(Ordering::SeqCst) >= wanted
        })
        .await;
    }

    async fn an_undecodable_object_holds_up_no_other(&self) -> Manager {
        self.set(0, "soon".into()).await;
        self.set_all_but_the_first(1).await;
        let first = self.operator().await;
        self.until_reported(1, TIMERS - 1).await;
        first.stop().await;
        drop(first);

        self.set_all_but_the_first(2).await;
        let second = self.operator().await;
        self.until_reported(2, TIMERS - 1).await;
        self.set(0, 2.into()).await;
        self.until_reported(2, TIMERS).await;
        second
    }

    async fn passes_that_change_nothing_send_nothing(&self) {
        self.until_every_timer_had_more_passes().await;
        let before = self.requests_of_passes();
        self.until_every_timer_had_more_passes().await;
        assert!(
            before >= 2 * TIMERS,
            "the audit log has only {before} requests"
        );
        assert_eq!(self.requests_of_passes(), before);
    }

    async fn work_goes_on_after_a_restart_of_the_server(&mut self) {
        self.set_all_but_the_first(3).await;
        tokio::task::block_in_place(|| self.server.restart_api_server());
        self.until_reported(3, TIMERS - 1).await;
        self.set(0, 3.into()).await;
        self.until_reported(3, TIMERS).await;
    }

    async fn lists_come_in_pages_and_their_items_know_their_kind(&self) {
        let (kind, filter) = (
            Lease::kind(),
            Filter {
                namespace: Some("default".to_owned()),
                ..Filter::default()
            },
        );
        let options = ListOptions {
            filter: filter.clone(),
            limit: Some(60),
            resume: None,
        };
        let first = self.admin.list(&kind, options.clone()).await.unwrap();
        let second = self
            .admin
            .list(
                &kind,
                ListOptions {
                    resume: first.resume,
                    ..options
                },
            )
            .await
            .unwrap();
        assert_eq!(
            (
                first.items.len(),
                second.items.len(),
                second.resume,
                second.revision
            ),
            (60, 40, None, first.revision)
        );
        assert_eq!(second.items[0].value().unwrap()["kind"], "Lease");

        let pages: Vec<_> = self
            .admin
            .list_pages(
                &kind,
                Filter {
                    metadata_only: true,
                    ..filter
                },
            )
            .try_collect()
            .await
            .unwrap();
        let items: Vec<_> = pages
            .iter()
            .flat_map(|page| &page.items)
            .map(|item| item.value().unwrap())
            .collect();
        assert_eq!((items.len(), items[0].get("spec")), (TIMERS, None));
    }

    async fn writes_say_what_became_of_the_object(&self) {
        let kind = self
            .admin
            .discover("v1", "ConfigMap")
            .await
            .unwrap()
            .unwrap();
        let write = |action| Write::new(&kind, key("held"), action);
        let effect = async |write| self.admin.write(write).await.unwrap().effect;
        let held = json!({ "metadata": { "name": "held", "finalizers": ["example.com/hold"] }, "typo": 1 });
        let created = self.admin.write(write(Action::Create(held))).await.unwrap();
        assert_eq!(
            (created.effect, created.warnings),
            (Effect::Created, vec![r#"unknown field "typo""#.to_owned()])
        );

        let (delete, release) = (
            Action::Delete(DeleteOptions::default()),
            json!({ "metadata": { "finalizers": null } }),
        );
        effect(Write {
            dry_run: true,
            ..write(delete.clone())
        })
        .await;
        assert!(
            !self
                .admin
                .get(&kind, &key("held"))
                .await
                .unwrap()
                .is_deleting()
        );
        assert_eq!(effect(write(delete.clone())).await, Effect::Changed);
        assert_eq!(
            effect(write(Action::Patch(Patch::Merge(release)))).await,
            Effect::Removed
        );
        assert!(
            self.admin
                .write(write(delete.clone()))
                .await
                .unwrap_err()
                .is(ApiReason::NotFound)
        );
        effect(write(Action::Create(
            json!({ "metadata": { "name": "held" } }),
        )))
        .await;
        assert_eq!(effect(write(delete)).await, Effect::Removed);
    }

    async fn an_apply_delivers_every_string_as_it_was(&self) {
        let spec = super::strings::awkward(true);
        let desired = json!({ "apiVersion": "example.com/v1", "kind": "Timer", "metadata": { "name": "odd" }, "spec": spec });
        let write = Write::new(
            &Timer::kind(),
            key("odd"),
            Action::Patch(Patch::Apply {
                desired,
                force: true,
            }),
        );
        let written = self
            .admin
            .write(Write {
                manager: Some("admin".to_owned()),
                ..write
            })
            .await
            .unwrap();
        assert_eq!(written.document.unwrap().value().unwrap()["spec"], spec);
    }

    async fn a_hub_that_is_not_served_is_converted_here(&self) {
        let kind = timers_in_minutes();
        let patch = Action::Patch(Patch::Merge(json!({ "spec": { "minutes": 2 } })));
        self.set(1, 60.into()).await;
        let written = self
            .admin
            .write(Write::new(&kind, key("t1"), patch))
            .await
            .unwrap()
            .document
            .unwrap();
        assert_eq!(written.value().unwrap()["spec"], json!({ "minutes": 2 }));
        assert_eq!(
            self.admin
                .get(&Timer::kind(), &key("t1"))
                .await
                .unwrap()
                .decode::<Timer>()
                .unwrap()
                .spec
                .seconds,
            120
        );

        let items = self
            .admin
            .list(&kind, ListOptions::default())
            .await
            .unwrap()
            .items;
        assert_eq!(
            (
                items.len(),
                items.iter().filter(|item| item.value().is_ok()).count()
            ),
            (TIMERS, 1)
        );
    }
}

/// A later version of Timer, which holds only whole minutes and is stored as v1.
fn timers_in_minutes() -> Kind {
    let convert = |version: &'static str,
                   from: &'static str,
                   to: &'static str,
                   scale: fn(i64) -> Option<i64>|
     -> ConvertFn {
        Arc::new(move |mut object| {
            let amount = object["spec"][from].as_i64().and_then(scale);
            let amount = amount.ok_or_else(|| {
                Violation::new(ViolationKind::Invalid, from, "is not whole minutes")
            })?;
            merge_patch(
                &mut object,
                &json!({ "apiVersion": version, "spec": { from: null, to: amount } }),
            );
            Ok(object)
        })
    };
    let spec = Timer::kind().spec().clone();
    let stored = VersionSpec {
        api_version: "example.com/v1".to_owned(),
        kind_names: vec!["Timer".to_owned()],
        flat: false,
        lenient: false,
        schema: spec.schema.clone().unwrap(),
        to_hub: convert("example.com/v2", "seconds", "minutes", |seconds| {
            (seconds % 60 == 0).then_some(seconds / 60)
        }),
        from_hub: convert("example.com/v1", "minutes", "seconds", |minutes| {
            Some(minutes * 60)
        }),
    };
    Kind::from_spec(KindSpec {
        version: "v2".to_owned(),
        storage_version: Some("v1".to_owned()),
        versions: vec![stored],
        ..spec
    })
}

/// It has no rules, so that the cluster takes what the Rust type cannot read.
fn definition() -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": { "status": {} } });
    let names = json!({ "kind": "Timer", "plural": "timers" });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "timers.example.com" },
        "spec": { "group": "example.com", "scope": "Namespaced", "names": names, "versions": [version] },
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_operator_works_on_kube_apiserver() {
    let dir = tempfile::tempdir().unwrap();
    let (policy, audit_log) = (dir.path().join("policy.json"), dir.path().join("audit.log"));
    let rule = json!({ "level": "Metadata", "users": ["admin"], "omitStages": ["ResponseStarted", "ResponseComplete"] });
    std::fs::write(
        &policy,
        json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule] }).to_string(),
    )
    .unwrap();
    let flags = [
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={}", audit_log.display()),
    ];
    let Some(server) = test_support::Kubernetes::start_with(&[&flags[0], &flags[1]]) else {
        return;
    };
    let admin = Kubernetes::connect(Some(&server.kubeconfig()), "admin")
        .await
        .unwrap();
    let missing = admin
        .list(&Timer::kind(), ListOptions::default())
        .await
        .unwrap_err();
    assert!(
        missing
            .to_string()
            .contains("install its CustomResourceDefinition"),
        "{missing}"
    );
    server.kubectl(&["create", "-f", "-"], &definition().to_string());
    let has_status = async || {
        admin
            .discover("example.com/v1", "Timer")
            .await
            .unwrap()
            .is_some_and(|kind| kind.spec().has_status)
    };
    until("timers are served", has_status).await;

    let mut world = World {
        server,
        admin,
        audit_log,
        passes: Arc::default(),
    };
    let operator = world.an_undecodable_object_holds_up_no_other().await;
    world.passes_that_change_nothing_send_nothing().await;
    world.work_goes_on_after_a_restart_of_the_server().await;
    operator.stop().await;
    world
        .lists_come_in_pages_and_their_items_know_their_kind()
        .await;
    world.writes_say_what_became_of_the_object().await;
    world.a_hub_that_is_not_served_is_converted_here().await;
    world.an_apply_delivers_every_string_as_it_was().await;
}
