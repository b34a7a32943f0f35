//! The Rust paths in the kinds' attributes, and their JSON spelling.

use trimtab::field_selector;
use trimtab_api::{Pod, PodPhase, Service, ServiceType};

#[test]
fn every_path_is_found() {
    for kind in trimtab_api::all_kinds() {
        kind.spec().schema.as_ref().unwrap()().unwrap();
    }
}

#[test]
fn selectors_are_spelled_as_in_v1() {
    let pods = field_selector!(
        Pod,
        spec.node_name == "a",
        status.pod_ip != "",
        status.phase != PodPhase::Failed
    );
    assert_eq!(
        pods.to_string(),
        "spec.nodeName=a,status.podIP!=,status.phase!=Failed"
    );
    assert_eq!(
        field_selector!(Service, spec.type_ == ServiceType::ClusterIp).to_string(),
        "spec.type=ClusterIP"
    );
}
