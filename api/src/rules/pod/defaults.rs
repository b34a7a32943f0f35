//! The defaults of a pod's spec.

use serde_json::{Map, Value};

use super::{environment, resources, volume};
use crate::rules::edit::Json;
use crate::rules::image::default_pull_policy;

/// The priority classes that every cluster has.
pub(crate) const PRIORITIES: [(&str, i32); 2] = [
    ("system-cluster-critical", 2_000_000_000),
    ("system-node-critical", 2_000_001_000),
];

pub(crate) fn template(template: &mut Value) {
    template.within("spec", shared);
}

/// A pod has more defaults than its template, so that an edit of the template need not repeat
/// itself.
pub(super) fn pod_spec(spec: &mut Value) {
    shared(spec);
    spec.fill("enableServiceLinks", true);
    if spec["terminationGracePeriodSeconds"].as_i64() < Some(0) {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    if let Some((_, priority)) = PRIORITIES
        .iter()
        .find(|class| spec["priorityClassName"] == class.0)
    {
        spec.fill("priority", *priority);
    }
    let on_host = spec["hostNetwork"] == true;
    each_container(spec, |container| {
        container.edit("resources", resources::request_limits);
        for port in container.list_mut("ports").iter_mut().filter(|_| on_host) {
            port.fill("hostPort", port["containerPort"].clone());
        }
    });
    resources::default_pod_requests(spec);
}

fn each_container(spec: &mut Value, mut edit: impl FnMut(&mut Value)) {
    spec.list_mut("initContainers")
        .iter_mut()
        .for_each(&mut edit);
    spec.list_mut("containers").iter_mut().for_each(&mut edit);
}

fn shared(spec: &mut Value) {
    spec.fill("dnsPolicy", "ClusterFirst");
    spec.fill("restartPolicy", "Always");
    spec.fill("schedulerName", "default-scheduler");
    spec.fill("securityContext", Map::new());
    spec.fill("terminationGracePeriodSeconds", 30);
    spec.fill("serviceAccountName", spec["serviceAccount"].clone());
    spec.set("serviceAccount", spec["serviceAccountName"].clone());
    spec.edit("overhead", resources::round);
    spec.edit("resources", resources::round_requirements);
    each_container(spec, container);
    spec.list_mut("volumes").iter_mut().for_each(volume::fill);
}

fn container(container: &mut Value) {
    if container["imagePullPolicy"].is_null() {
        container.set(
            "imagePullPolicy",
            default_pull_policy(container["image"].text()),
        );
    }
    container.fill("terminationMessagePath", "/dev/termination-log");
    container.fill("terminationMessagePolicy", "File");
    container.edit("resources", resources::round_requirements);
    container
        .list_mut("ports")
        .iter_mut()
        .for_each(|port| port.fill("protocol", "TCP"));
    container
        .list_mut("env")
        .iter_mut()
        .for_each(|variable| variable.edit("valueFrom", environment::fill_source));
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        container.edit(name, probe);
    }
    container.edit("lifecycle", |lifecycle| {
        lifecycle.edit("postStart", action);
        lifecycle.edit("preStop", action);
    });
}

fn probe(probe: &mut Value) {
    for (name, value) in [
        ("timeoutSeconds", 1),
        ("periodSeconds", 10),
        ("successThreshold", 1),
        ("failureThreshold", 3),
    ] {
        probe.fill(name, value);
    }
    action(probe);
}

fn action(action: &mut Value) {
    action.edit("grpc", |grpc| grpc.fill("service", ""));
    action.edit("httpGet", |get| {
        get.fill("path", "/");
        get.fill("scheme", "HTTP");
    });
}
