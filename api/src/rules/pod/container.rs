//! The validation of one container.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab::resource::ViolationKind;

use super::{environment, resources, security};
use crate::rules::edit::{ByName, Json, by_name};
use crate::rules::field::{Field, NOT_NEGATIVE, PORTS, POSITIVE};
use crate::rules::formats::{dns_label, header_name, no_backsteps, port_name, relative_path};

/// Address, protocol and number.
type HostPorts = BTreeSet<(String, String, i64)>;

/// A pod's spec, with an index of what its containers may name.
pub(super) struct PodIndex<'a> {
    spec: &'a Value,
    volumes: ByName<'a>,
    claims: ByName<'a>,
}

impl<'a> PodIndex<'a> {
    pub(super) fn of(spec: &'a Value) -> Self {
        Self {
            spec,
            volumes: by_name(&spec["volumes"]),
            claims: by_name(&spec["resourceClaims"]),
        }
    }
}

pub(super) fn check(container: Field, pod: &PodIndex, host_ports: &mut HostPorts) {
    let spec = pod.spec;
    container.get("name").needed().format(dns_label);
    container.get("image").needed();
    container
        .get("imagePullPolicy")
        .one_of(&["Always", "IfNotPresent", "Never"]);
    container
        .get("terminationMessagePolicy")
        .one_of(&["File", "FallbackToLogsOnError"]);
    container
        .get("restartPolicy")
        .one_of(&["Always", "OnFailure", "Never"]);
    container
        .get("ports")
        .unique_by("name")
        .items()
        .for_each(|each| port(each, spec, host_ports));
    environment::check(container);
    resources::check(container.get("resources"));
    container.get("resources").each("claims", |claim| {
        names_one(claim.get("name"), &pod.claims, "claim")
    });
    container.with("securityContext", security::container);
    mounts(container, &pod.volumes);
    probes(container);
    container.with("lifecycle", |lifecycle| {
        lifecycle.with("postStart", |handler| lifecycle_handler(handler, spec));
        lifecycle.with("preStop", |handler| lifecycle_handler(handler, spec));
    });
    for policy in container
        .get("resizePolicy")
        .unique_by("resourceName")
        .items()
    {
        policy
            .get("resourceName")
            .needed()
            .one_of(&["cpu", "memory"]);
        policy
            .get("restartPolicy")
            .needed()
            .one_of(&["NotRequired", "RestartContainer"]);
    }
}

fn port(port: Field, spec: &Value, host_ports: &mut HostPorts) {
    let (inner, outer) = (port.get("containerPort"), port.get("hostPort"));
    port.get("name").format(port_name);
    match inner.number() {
        0 => inner.report(ViolationKind::Required, "must be set"),
        _ => _ = inner.in_range(PORTS),
    }
    let protocol = port.get("protocol").one_of(&["SCTP", "TCP", "UDP"]).text();
    if outer.in_range(PORTS).number() != 0 {
        outer.distinct(
            host_ports,
            (
                port.get("hostIP").text().to_owned(),
                protocol.to_owned(),
                outer.number(),
            ),
        );
        outer.must(
            spec["hostNetwork"] != true || outer.value == inner.value,
            "must match containerPort with hostNetwork",
        );
    }
}

fn names_one(name: Field, known: &ByName, what: &str) {
    name.needed();
    if !known.contains_key(name.text()) {
        name.report(
            ViolationKind::NotFound,
            format_args!("{}: the pod has no such {what}", name.value),
        );
    }
}

fn mounts(container: Field, volumes: &ByName) {
    let (mounts, devices) = (
        container.get("volumeMounts"),
        container.get("volumeDevices"),
    );
    let mut paths = BTreeSet::new();
    for mount in mounts.items() {
        names_one(mount.get("name"), volumes, "volume");
        mount.get("mountPath").needed().must(
            paths.insert(mount.value["mountPath"].text()),
            "must be unique",
        );
        mount.get("subPath").format(relative_path);
        mount
            .get("subPathExpr")
            .format(relative_path)
            .must(!mount.has("subPath"), "excludes subPath");
        let propagation = mount.get("mountPropagation");
        let is_shared = propagation
            .one_of(&["Bidirectional", "HostToContainer", "None"])
            .text()
            == "Bidirectional";
        let is_privileged = container.value["securityContext"]["privileged"] == true;
        propagation.forbidden_if(
            is_shared && !is_privileged,
            "Bidirectional needs a privileged container",
        );
        let recursive = mount.get("recursiveReadOnly");
        let is_on = recursive
            .one_of(&["Disabled", "Enabled", "IfPossible"])
            .text()
            != "Disabled";
        recursive.forbidden_if(is_on && !mount.has("readOnly"), "needs readOnly");
    }
    for device in devices.unique_by("name").items() {
        let name = device.get("name");
        names_one(name, volumes, "volume");
        let volume = volumes.get(name.text()).copied();
        let is_claim = |volume: &Value| {
            volume["persistentVolumeClaim"].is_object() || volume["ephemeral"].is_object()
        };
        name.must(volume.is_none_or(is_claim), "must be the volume of a claim");
        let is_free = paths.insert(device.value["devicePath"].text());
        device
            .get("devicePath")
            .needed()
            .format(no_backsteps)
            .must(is_free, "must be unique");
    }
}

fn probes(container: Field) {
    for (name, stops_it) in [
        ("livenessProbe", true),
        ("startupProbe", true),
        ("readinessProbe", false),
    ] {
        container.with(name, |probe| {
            action(probe, &["exec", "httpGet", "tcpSocket", "grpc"]);
            for name in [
                "initialDelaySeconds",
                "timeoutSeconds",
                "periodSeconds",
                "successThreshold",
                "failureThreshold",
            ] {
                probe.get(name).in_range(NOT_NEGATIVE);
            }
            probe.get("successThreshold").must(
                !stops_it || probe.value["successThreshold"] == 1,
                "must be 1",
            );
            probe
                .get("terminationGracePeriodSeconds")
                .in_range(POSITIVE)
                .must(stops_it, "must not be set for readiness");
        });
    }
}

fn lifecycle_handler(handler: Field, spec: &Value) {
    action(handler, &["exec", "httpGet", "tcpSocket", "sleep"]);
    let grace = spec["terminationGracePeriodSeconds"].as_i64().unwrap_or(0);
    handler.with("sleep", |sleep| {
        sleep.must(
            (0..=grace).contains(&sleep.get("seconds").number()),
            "must be from 0 to the pod's grace period",
        );
    });
}

fn action(action: Field, choices: &[&str]) {
    action.exactly_one_of(choices);
    action.with("exec", |exec| exec.needs(&["command"]));
    action.with("httpGet", |get| {
        get.get("scheme").one_of(&["HTTP", "HTTPS"]);
        get.each("httpHeaders", |header| {
            get.get("httpHeaders")
                .format_of(header.get("name").text(), header_name)
        });
    });
    for name in ["httpGet", "tcpSocket", "grpc"] {
        action.with(name, |target| match target.get("port") {
            port if port.value.is_string() => _ = port.always(port_name),
            port => _ = port.needed().in_range(PORTS),
        });
    }
}
