use std::collections::BTreeMap;

use serde_json::Value;
use trimtab::Cluster;
use trimtab::prelude::*;
use trimtab::testing::Simulation;
use trimtab_api::{Deployment, EndpointSlice, Endpoints, Pod, PodPhase, Service};

use super::backend::Frontend;
use super::slice_plan::pod_name;
use super::subset_plan::{self, Members};
use crate::selected::Tally;
use crate::test_support::*;

fn service(mut spec: Value) -> Value {
    spec["selector"] = json!({"app": "web"});
    if spec["ports"].is_null() {
        spec["ports"] = json!([{"name": "web", "port": 80}]);
    }
    manifest::<Service>("web", json!({"spec": spec}))
}

/// A pod on a node that does not exist, so that only the test reports on it.
async fn add_pod(cluster: &Cluster, name: &str, address: &str, ready: bool, mut spec: Value) {
    spec["nodeName"] = "n".into();
    let pod: Pod = serde_json::from_value(pod(name, spec)).unwrap();
    cluster.client().create(&pod).await.unwrap();
    edit_status::<Pod>(cluster, name, |status| {
        (status.phase, status.pod_ip) = (PodPhase::Running, address.to_owned());
        status.set_condition("Ready", ready, "", "");
    })
    .await;
}

/// Whether each pod is ready, serving and terminating.
async fn conditions(cluster: &Cluster) -> BTreeMap<String, [bool; 3]> {
    let (slices, mut found) = (all::<EndpointSlice>(cluster).await, BTreeMap::new());
    for endpoint in slices.iter().flat_map(|slice| &slice.endpoints) {
        let it = &endpoint.conditions;
        let conditions = [it.ready, it.serving, it.terminating].map(Option::unwrap);
        let earlier = found.insert(pod_name(endpoint).to_owned(), conditions);
        assert_eq!(earlier, None);
    }
    found
}

/// The ready and the unready addresses.
async fn addresses(cluster: &Cluster) -> [Vec<String>; 2] {
    let mut found = [Vec::new(), Vec::new()];
    for subset in get::<Endpoints>(cluster, "web").await.subsets {
        found[0].extend(subset.addresses.into_iter().map(|it| it.ip));
        found[1].extend(subset.not_ready_addresses.into_iter().map(|it| it.ip));
    }
    found
}

#[tokio::test(start_paused = true)]
async fn endpoints_follow_the_pods_and_go_with_the_service() {
    let cluster = start(app(0)).await;
    apply(&cluster, [service(json!({}))]).await;
    let [placeholder] = &all::<EndpointSlice>(&cluster).await[..] else {
        panic!("there must be one slice");
    };
    assert!(placeholder.endpoints.is_empty() && placeholder.ports.is_empty());
    for (name, address, ready) in [
        ("a", "192.0.2.1", true),
        ("b", "192.0.2.2", false),
        ("c", "192.0.2.3", true),
        ("d", "192.0.2.4", true),
        ("e", "", true),
        ("f", "2001:db8::1", true),
    ] {
        add_pod(&cluster, name, address, ready, json!({})).await;
    }
    waiting(&cluster).await;
    delete::<Pod>(&cluster, "c").await;
    edit(&cluster, "d", |pod: &mut Pod| pod.metadata.labels.clear()).await;
    waiting(&cluster).await;
    let expected = [
        ("a", [true, true, false]),
        ("b", [false, false, false]),
        ("c", [false, true, true]),
    ];
    let expected = BTreeMap::from(expected.map(|(name, it)| (name.to_owned(), it)));
    assert_eq!(conditions(&cluster).await, expected);
    assert_eq!(addresses(&cluster).await, [["192.0.2.1"], ["192.0.2.2"]]);

    edit(&cluster, placeholder.name(), |it: &mut EndpointSlice| {
        it.endpoints.clear()
    })
    .await;
    delete::<Endpoints>(&cluster, "web").await;
    waiting(&cluster).await;
    assert_eq!(conditions(&cluster).await, expected);
    assert_eq!(addresses(&cluster).await[0], ["192.0.2.1"]);

    delete::<Service>(&cluster, "web").await;
    waiting(&cluster).await;
    assert!(all::<EndpointSlice>(&cluster).await.is_empty());
    assert!(all::<Endpoints>(&cluster).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_headless_service_publishes_unready_peers_by_their_own_ports() {
    let cluster = start(app(0)).await;
    for (name, address, port) in [("a", "192.0.2.1", 8080), ("b", "192.0.2.2", 9090)] {
        let ports = json!([{"name": "http", "containerPort": port}]);
        let containers = json!([{"name": "main", "image": "app:1", "ports": ports}]);
        let subdomain = if name == "a" { "web" } else { "other" };
        let spec = json!({"containers": containers, "hostname": name, "subdomain": subdomain});
        add_pod(&cluster, name, address, false, spec).await;
    }
    let ports = json!([{"port": 80, "targetPort": "http"}]);
    let spec = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "ports": ports});
    apply(&cluster, [service(spec)]).await;
    let mut found = Vec::new();
    for slice in all::<EndpointSlice>(&cluster).await {
        assert_eq!(slice.label("service.kubernetes.io/headless"), Some(""));
        assert_eq!(slice.label("kubernetes.io/service-name"), Some("web"));
        found.push((slice.ports[0].port, slice.endpoints[0].hostname.clone()));
    }
    found.sort();
    assert_eq!(found, [(Some(8080), Some("a".into())), (Some(9090), None)]);
    assert_eq!(conditions(&cluster).await["a"], [true, false, false]);
    assert_eq!(addresses(&cluster).await[0], ["192.0.2.1", "192.0.2.2"]);
    assert_eq!(get::<Endpoints>(&cluster, "web").await.subsets.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_change_of_one_pod_of_many_rewrites_one_slice() {
    let cluster = start(app(2)).await;
    apply(&cluster, [service(json!({})), deployment(130)]).await;
    let slices = all::<EndpointSlice>(&cluster).await;
    let mut sizes = Vec::from_iter(slices.iter().map(|slice| slice.endpoints.len()));
    sizes.sort();
    assert_eq!(sizes, [30, 100]);

    cluster.take_writes();
    let name = pod_name(&slices[0].endpoints[0]);
    edit(&cluster, name, simulate("unready")).await;
    waiting(&cluster).await;
    let writes = cluster.take_writes().into_iter().map(|it| it.to_string());
    assert_eq!(writes.filter(|it| it.contains("EndpointSlice")).count(), 1);
    let conditions = conditions(&cluster).await;
    assert_eq!((conditions.len(), conditions[name]), (130, [false; 3]));
}

#[test]
fn endpoints_keep_a_thousand_addresses_and_the_ready_ones_first() {
    let service = Service::new("web", [("app", "web")], 80);
    let (frontend, mut members) = (Frontend::of(&service), Members::default());
    for number in 0..1010 {
        let mut pod = Pod {
            metadata: ObjectMeta::named(format!("p{number:04}")),
            ..Pod::default()
        };
        pod.status.pod_ip = format!("10.0.{}.{}", number / 256, number % 256);
        pod.status.set_condition("Ready", number >= 20, "", "");
        members.see(&pod.key(), Some(&pod.into()));
    }
    let mut endpoints = Endpoints::default();
    subset_plan::write(&mut endpoints, &frontend, &members.published(&frontend));
    let subset = &endpoints.subsets[0];
    assert_eq!(
        [subset.addresses.len(), subset.not_ready_addresses.len()],
        [990, 10]
    );
    let mark = endpoints.annotation("endpoints.kubernetes.io/over-capacity");
    assert_eq!(mark, Some("truncated"));
}

#[test]
fn endpoints_follow_a_deployment_under_faults() {
    Simulation::new(app(2))
        .apply(service(json!({})))
        .apply(deployment(3))
        .update("web", |it: &mut Deployment| it.spec.replicas = 2)
        .update("web", |it: &mut Service| {
            it.spec.ports[0].target_port = 81.into()
        })
        .settle()
        .act("compare with the pods", |cluster| async move {
            let pods = all::<Pod>(&cluster).await;
            let names = Vec::from_iter(conditions(&cluster).await.into_keys());
            assert_eq!(names, Vec::from_iter(pods.iter().map(Pod::name)));
            let ips = Vec::from_iter(pods.into_iter().map(|pod| pod.status.pod_ip));
            assert_eq!(addresses(&cluster).await, [ips, Vec::new()]);
            Ok(())
        })
        .seeds(12)
        .run()
        .unwrap();
}
