//! Words that the enums do not know.

use serde_json::{Value, from_value, json};
use trimtab::testing::TestCluster;
use trimtab::{ApiReason, App, Bundle};
use trimtab_api::{Container, Deployment, Node, Pod, QosClass, Service};

fn newer_pod() -> Value {
    let ports = json!([{"containerPort": 1, "protocol": "QUIC"}]);
    let container = json!({"name": "c", "image": "i", "ports": ports, "resources": {}, "terminationMessagePolicy": "Socket"});
    let tolerations = json!([{"key": "k", "operator": "Gt", "value": "5", "effect": "NoEntry"}]);
    let spec = json!({"containers": [container], "restartPolicy": "Twice", "dnsPolicy": "Near", "tolerations": tolerations});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec, "status": {"phase": "Dormant"}})
}

#[test]
fn an_unknown_word_is_written_as_it_was_read() {
    let pod: Pod = from_value(newer_pod()).unwrap();
    assert_eq!(pod.spec.tolerations[0].operator.unwrap().as_str(), "Gt");
    assert_eq!(
        (&json!(pod)["spec"], &json!(pod)["status"]),
        (&newer_pod()["spec"], &newer_pod()["status"])
    );
    let with = |spec: Value| json!({"metadata": {"name": "a"}, "spec": spec});
    let service: Service = from_value(with(json!({"type": "Mesh"}))).unwrap();
    assert_eq!(json!(service)["spec"]["type"], "Mesh");
    let deployment: Deployment =
        from_value(with(json!({"strategy": {"type": "InPlace"}}))).unwrap();
    assert_eq!(json!(deployment)["spec"]["strategy"]["type"], "InPlace");
    #[cfg(feature = "openshift")]
    assert!(
        !from_value::<trimtab_api::openshift::BuildPhase>(json!("Queued"))
            .unwrap()
            .has_ended()
    );
}

#[test]
fn only_so_many_words_of_an_enum_are_kept() {
    let read = |word: String| from_value::<QosClass>(word.into()).unwrap().as_str();
    assert_eq!(read("x".repeat(257)), "<unknown>");
    assert_eq!(
        (0..1000)
            .filter(|number| read(format!("W{number}")) != "<unknown>")
            .count(),
        256
    );
    assert_eq!(read("W0".to_owned()), "W0");
    assert_eq!(
        from_value::<trimtab_api::Protocol>(json!("DCCP"))
            .unwrap()
            .as_str(),
        "DCCP"
    );
}

#[tokio::test]
async fn our_own_server_refuses_them() {
    let cluster =
        TestCluster::start(App::new("test").with(Bundle::new().kinds(trimtab_api::kinds())))
            .await
            .unwrap();
    let (pods, newer) = (
        cluster.client::<Pod>(),
        from_value::<Pod>(newer_pod()).unwrap(),
    );
    let refusal = pods.create(&newer).await.unwrap_err().to_string();
    for word in ["QUIC", "Socket", "Gt", "NoEntry", "Twice", "Near"] {
        assert!(refusal.contains(word), "{word}: {refusal}");
    }
    let pod = pods
        .create(&Pod::new("a", Container::new("c", "i")))
        .await
        .unwrap();
    let refusal = pods
        .update_status(&pod, |status| status.phase = newer.status.phase)
        .await
        .unwrap_err();
    assert_eq!(refusal.reason(), ApiReason::Invalid);

    let mut node = json!(Node::ready("a", []));
    node["status"]["conditions"][0]["status"] = json!("Maybe");
    assert!(!from_value::<Node>(node.clone()).unwrap().is_ready());
    let refusal = trimtab::manifest::admit::<Node>(node)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("Maybe"), "{refusal}");
}
