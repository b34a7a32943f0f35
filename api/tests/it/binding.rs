//! Binding, bound pods, host ports and allocation, on the real registry.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab::convert::FromHub;
use trimtab::prelude::*;
use trimtab::testing::TestCluster;
use trimtab::{ApiError, ApiReason, Bundle, DeleteOptions};
use trimtab_api::{Binding, BoundPod, Container, Namespace, Pod, PodPhase, Service, ServiceType};

async fn cluster() -> TestCluster {
    TestCluster::start(App::new("test").with(Bundle::new().kinds(trimtab_api::kinds())))
        .await
        .unwrap()
}

fn pod(name: &str, port: serde_json::Value) -> Pod {
    let mut pod = Pod::new(name, Container::new("main", "app:1").with_port(80));
    pod.spec.containers[0].ports[0] = serde_json::from_value(port).unwrap();
    pod.spec.containers[0].ports[0].container_port = 80;
    pod
}

async fn bind(cluster: &TestCluster, pod: &Pod, node: &str) -> Result<Arc<Pod>, ApiError> {
    let pods = cluster.client::<Pod>();
    let stored = match pods.get(pod.name()).await? {
        Some(stored) => stored,
        None => pods.create(pod).await?,
    };
    pods.post(stored.key(), "binding", &Binding::new(&stored, node))
        .await?;
    Ok(pods.get(stored.key()).await?.unwrap())
}

#[tokio::test]
async fn a_pod_is_bound_once_and_its_bound_pod_follows_it() {
    let (cluster, plain) = (cluster().await, pod("a", json!({})));
    for bad in ["", "../other"] {
        assert_eq!(
            bind(&cluster, &plain, bad).await.unwrap_err().reason(),
            ApiReason::Invalid
        );
    }
    assert!(cluster.get::<BoundPod>("a").await.is_err());
    let bound = bind(&cluster, &plain, "one").await.unwrap();
    assert_eq!(
        bound.status.condition("PodScheduled").unwrap().status,
        true.into()
    );
    assert_eq!(
        bind(&cluster, &plain, "one").await.unwrap_err().reason(),
        ApiReason::Conflict
    );

    let edited = cluster
        .client()
        .update(&*bound, |pod| pod.spec.containers[0].image = "app:2".into())
        .await
        .unwrap();
    let companion = cluster.get::<BoundPod>("a").await.unwrap();
    let mut projected = BoundPod::down(&edited).unwrap();
    projected
        .metadata
        .resource_version
        .clone_from(&companion.metadata.resource_version);
    assert_eq!(
        (&*companion, companion.uid(), &companion.spec),
        (&projected, edited.uid(), &edited.spec)
    );
    cluster.client().delete(&*edited).await.unwrap();
    assert_eq!(
        cluster
            .get::<Pod>("a")
            .await
            .unwrap()
            .metadata
            .deletion_grace_period_seconds,
        Some(30)
    );
    cluster
        .client()
        .delete_with(&*edited, DeleteOptions::at_once())
        .await
        .unwrap();
    assert!(cluster.get::<BoundPod>("a").await.is_err());
}

#[tokio::test]
async fn host_ports_clash_by_node_port_protocol_and_address() {
    let cluster = cluster().await;
    let table = [
        ("one", json!({"hostPort": 80}), true),
        ("one", json!({"hostPort": 80, "hostIP": "10.0.0.1"}), false),
        ("one", json!({"hostPort": 80, "protocol": "UDP"}), true),
        ("two", json!({"hostPort": 80}), true),
        ("one", json!({"hostPort": 8, "hostIP": "10.0.0.1"}), true),
        ("one", json!({"hostPort": 8, "hostIP": "10.0.0.2"}), true),
        ("one", json!({"hostPort": 8, "hostIP": "10.0.0.2"}), false),
        ("one", json!({"hostPort": 8}), false),
        ("one", json!({}), true),
        ("one", json!({}), true),
    ];
    for (index, (node, port, fits)) in table.into_iter().enumerate() {
        let name = format!("p{index}");
        let refusal = bind(&cluster, &pod(&name, port), node)
            .await
            .err()
            .map(|error| error.reason());
        assert_eq!(refusal, (!fits).then_some(ApiReason::Conflict), "{name}");
        assert_eq!(
            cluster.get::<BoundPod>(&*name).await.is_ok(),
            fits,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_port_is_free_once_each_pod_that_holds_it_has_ended_or_gone() {
    let (cluster, on_port) = (cluster().await, |name| pod(name, json!({"hostPort": 80})));
    let first = bind(&cluster, &on_port("first"), "one").await.unwrap();
    let mut forced = on_port("forced");
    forced.spec.node_name = "one".into();
    let forced = cluster.client().create(&forced).await.unwrap();
    cluster
        .client()
        .update_status(&*first, |status| status.phase = PodPhase::Failed)
        .await
        .unwrap();
    assert!(bind(&cluster, &on_port("next"), "one").await.is_err());
    cluster
        .client()
        .delete_with(&*forced, DeleteOptions::at_once())
        .await
        .unwrap();
    bind(&cluster, &on_port("next"), "one").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn of_racing_binds_to_one_port_one_wins() {
    let (cluster, mut binds) = (cluster().await, tokio::task::JoinSet::new());
    for index in 0..20 {
        let pod = pod(&format!("p{index}"), json!({"hostPort": 80}));
        let pod = cluster.client().create(&pod).await.unwrap();
        let pods = cluster.client::<Pod>();
        binds.spawn(async move {
            pods.post(pod.key(), "binding", &Binding::new(&pod, "one"))
                .await
                .is_ok()
        });
    }
    assert_eq!(
        binds
            .join_all()
            .await
            .into_iter()
            .filter(|won| *won)
            .count(),
        1
    );
}

fn service(namespace: &str, name: &str, address: &str) -> Service {
    let mut service = Service::new(name, [("app", "a")], 6379);
    (service.metadata.namespace, service.spec.cluster_ip) = (namespace.into(), address.into());
    service
}

#[tokio::test]
async fn a_bound_pod_has_the_variables_of_its_namespaces_services_as_they_were() {
    let cluster = cluster().await;
    cluster
        .client()
        .create(&Namespace::new("shop"))
        .await
        .unwrap();
    let mut redis = service("shop", "redis-master", "10.96.0.11");
    redis.spec.ports[0].name = "main-port".into();
    let others = [
        ("shop", "headless", "None"),
        ("default", "foreign", ""),
        ("default", "kubernetes", "10.96.0.1"),
    ];
    for service in others
        .map(|(namespace, name, address)| service(namespace, name, address))
        .into_iter()
        .chain([redis])
    {
        cluster.client().create(&service).await.unwrap();
    }
    let mut pod = Pod::new(
        "a",
        Container::new("main", "app:1").with_env("KUBERNETES_PORT", "own"),
    );
    (pod.metadata.namespace, pod.spec.node_name) = ("shop".into(), "one".into());
    let pod = cluster.client().create(&pod).await.unwrap();
    cluster
        .client()
        .create(&service("shop", "later", ""))
        .await
        .unwrap();
    cluster
        .client()
        .update(&*pod, |pod| pod.spec.active_deadline_seconds = Some(9))
        .await
        .unwrap();

    let bound = cluster.get::<BoundPod>(pod.key()).await.unwrap();
    let variables: Vec<_> = bound.spec.containers[0]
        .env
        .iter()
        .map(|it| format!("{}={}", it.name, it.value))
        .collect();
    let (api, redis) = variables.split_at(7);
    assert_eq!(
        api[..2],
        ["KUBERNETES_PORT=own", "KUBERNETES_SERVICE_HOST=10.96.0.1"]
    );
    let expected = [
        "SERVICE_HOST=10.96.0.11",
        "SERVICE_PORT=6379",
        "SERVICE_PORT_MAIN_PORT=6379",
        "PORT=tcp://10.96.0.11:6379",
        "PORT_6379_TCP=tcp://10.96.0.11:6379",
        "PORT_6379_TCP_PROTO=tcp",
        "PORT_6379_TCP_PORT=6379",
        "PORT_6379_TCP_ADDR=10.96.0.11",
    ];
    assert_eq!(
        redis,
        expected.map(|variable| format!("REDIS_MASTER_{variable}"))
    );
}

#[tokio::test]
async fn every_node_port_is_given_once_and_comes_back_with_its_service() {
    let cluster = cluster().await;
    let (services, mut given) = (cluster.client::<Service>(), BTreeSet::new());
    let with_ports = |name: String, count| {
        let mut service = service("default", &name, "");
        let port = |port| {
            serde_json::from_value(json!({"name": format!("p{port}"), "port": port})).unwrap()
        };
        (service.spec.type_, service.spec.ports) =
            (ServiceType::NodePort, (1..=count).map(port).collect());
        service
    };
    for index in 0..173 {
        let stored = services
            .create(&with_ports(format!("s{index}"), 16))
            .await
            .unwrap();
        given.extend(stored.spec.ports.iter().map(|port| port.node_port));
    }
    assert!(given.into_iter().eq(30000..=32767));
    let refusal = services
        .create(&with_ports("more".into(), 1))
        .await
        .unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("all of 30000-32767 is allocated"),
        "{refusal}"
    );

    let first = cluster.get::<Service>("s0").await.unwrap();
    services.delete(&first).await.unwrap();
    let mut heir = with_ports("heir".into(), 16);
    heir.spec.cluster_ip = first.spec.cluster_ip.clone();
    services.create(&heir).await.unwrap();
}
