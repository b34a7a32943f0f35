//! Which applies a restarted operator sends again.

use trimtab_api::Deployment;

use super::*;

/// The pod's spec that the running release of the operator wants.
type Release = Arc<Mutex<Value>>;

#[derive(Controller)]
#[controller(resource = Shop)]
struct Deployer {
    deployments: Owned<Deployment>,
    #[controller(given)]
    release: Release,
}

impl Handle for Deployer {
    async fn handle(&self, shop: &Shop) -> Result<Outcome> {
        let template =
            json!({ "metadata": { "labels": { "app": "shop" } }, "spec": *self.release.lock() });
        let desired = Desired::new()
            .set("spec.selector.matchLabels.app", "shop")
            .set("spec.template", template);
        self.deployments.apply(shop, desired).await?;
        Ok(Outcome::done())
    }
}

fn first_release() -> Value {
    json!({
        "hostNetwork": false,
        "securityContext": {},
        "tolerations": [{ "key": "gpu", "operator": "Exists", "effect": "NoSchedule" }],
        "containers": [{
            "name": "main",
            "image": "shop:1",
            "args": ["a", "b"],
            "ports": [{ "containerPort": 80 }],
            "resources": { "limits": { "cpu": "0.5" } },
            "env": [{ "name": "A", "value": "1" }, { "name": "B", "value": "2" }],
        }],
    })
}

/// `meanwhile` is what somebody else does to the child while the operator is away.
async fn applies_after_restart(next: Value, meanwhile: fn(&mut Deployment)) -> Result<usize> {
    let release = Release::new(first_release().into());
    let app = App::new("shops")
        .given(release.clone())
        .controller::<Deployer>();
    let mut cluster = TestCluster::start(app).await?;
    apply(&cluster, [shop("a", "")]).await?;
    let child = cluster.get::<Deployment>("a").await?;
    cluster.take_writes();
    cluster.restart()?;
    *release.lock() = next;
    cluster.client().update(&*child, meanwhile).await?;
    cluster.settle().await?;
    Ok(cluster.take_writes().len())
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_the_child_holds_is_not_sent_again() -> Result<()> {
    assert_eq!(applies_after_restart(first_release(), |_| {}).await?, 0);
    let scale = |child: &mut Deployment| child.spec.replicas = 5;
    assert_eq!(applies_after_restart(first_release(), scale).await?, 0);
    let tamper = |child: &mut Deployment| child.spec.template.spec.containers[0].image = "x".into();
    assert_eq!(applies_after_restart(first_release(), tamper).await?, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_differs_in_any_way_is_sent() -> Result<()> {
    let (a, b) = (
        json!({ "name": "A", "value": "1" }),
        json!({ "name": "B", "value": "2" }),
    );
    for (place, value) in [
        ("/hostNetwork", json!(true)),
        ("/securityContext", json!({ "runAsUser": 0 })),
        (
            "/tolerations/0",
            json!({ "key": "gpu", "operator": "Exists" }),
        ),
        ("/containers/0/image", json!("shop:2")),
        ("/containers/0/args", json!(["a"])),
        ("/containers/0/ports", json!([])),
        ("/containers/0/resources", json!({})),
        ("/containers/0/env", json!([a])),
        ("/containers/0/env", json!([b, a])),
        ("/containers/0/env/1", json!({ "name": "B" })),
    ] {
        let mut next = first_release();
        *next.pointer_mut(place).unwrap() = value;
        assert_eq!(applies_after_restart(next, |_| {}).await?, 1, "{place}");
    }
    Ok(())
}
