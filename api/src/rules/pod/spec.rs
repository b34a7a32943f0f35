//! The validation of a pod's spec as a whole.

use std::collections::BTreeSet;

use super::{container, placement, resources, security, volume};
use crate::rules::edit::Json;
use crate::rules::field::Field;
use crate::rules::formats::{dns_label, dns_subdomain, ip, label_key};
use crate::rules::labels;

/// The template of pods that are to keep running.
pub(crate) fn template(template: Field) {
    any_template(template);
    let spec = template.get("spec");
    // Any other word has been refused already.
    if matches!(spec.get("restartPolicy").text(), "OnFailure" | "Never") {
        spec.get("restartPolicy").one_of(&["Always"]);
    }
    spec.get("activeDeadlineSeconds")
        .forbidden_if(true, "the pods of this kind have no deadline");
}

pub(crate) fn any_template(template: Field) {
    // Kubernetes names these without `metadata`.
    let metadata = &template.value["metadata"];
    labels::labels(template.child_with("labels", &metadata["labels"]));
    labels::annotations(template.child_with("annotations", &metadata["annotations"]));
    shared(template.get("spec"));
}

pub(super) fn pod(spec: Field) {
    shared(spec);
    spec.get("nodeName").forbidden_if(
        spec.has("schedulingGates"),
        "cannot be set while there are scheduling gates",
    );
    for name in ["initContainers", "containers"] {
        spec.each(name, |container| {
            let image = container.get("image");
            image.must(
                image.text().trim() == image.text(),
                "must not have leading or trailing whitespace",
            );
        });
    }
}

fn shared(spec: Field) {
    spec.get("restartPolicy")
        .one_of(&["Always", "OnFailure", "Never"]);
    spec.get("activeDeadlineSeconds")
        .in_range(1..=i32::MAX.into());
    containers(spec);
    spec.get("volumes")
        .unique_by("name")
        .items()
        .for_each(volume::check);
    placement::check(spec);
    security::pod(spec);
    names(spec);
    dns(spec);
    spec.with("overhead", resources::check_list);
    spec.with("resources", |own| {
        resources::check_pod_level(own, spec.value)
    });
    spec.with("os", |os| {
        _ = os.get("name").needed().one_of(&["linux", "windows"])
    });
    spec.get("preemptionPolicy")
        .one_of(&["Never", "PreemptLowerPriority"]);
    spec.each("readinessGates", |gate| {
        _ = gate.get("conditionType").always(label_key)
    });
    for claim in spec.get("resourceClaims").unique_by("name").items() {
        claim.get("name").needed().format(dns_label);
        claim.exactly_one_of(&["resourceClaimName", "resourceClaimTemplateName"]);
    }
}

fn containers(spec: Field) {
    let (main, init) = (spec.get("containers"), spec.get("initContainers"));
    let (mut names, mut host_ports) = (BTreeSet::new(), BTreeSet::new());
    let pod = container::PodIndex::of(spec.value);
    main.needed();
    for each in main.items() {
        container::check(each, &pod, &mut host_ports);
    }
    for each in init.items() {
        // These run one at a time, so they may use the same ports.
        container::check(each, &pod, &mut BTreeSet::new());
        for name in [
            "lifecycle",
            "livenessProbe",
            "readinessProbe",
            "startupProbe",
        ] {
            let is_sidecar = each.get("restartPolicy").text() == "Always";
            each.get(name).forbidden_if(
                !is_sidecar,
                "may not be set for init containers without restartPolicy=Always",
            );
        }
    }
    for each in main.items().chain(init.items()) {
        each.get("name")
            .distinct(&mut names, each.value["name"].text());
    }
    spec.get("ephemeralContainers")
        .forbidden_if(true, "cannot be set here");
}

fn names(spec: Field) {
    for name in [
        "serviceAccountName",
        "nodeName",
        "priorityClassName",
        "runtimeClassName",
    ] {
        spec.get(name).format(dns_subdomain);
    }
    spec.get("hostname").format(dns_label);
    spec.get("subdomain").format(dns_label);
    spec.each("hostAliases", |alias| {
        alias.get("ip").always(ip);
        alias.each("hostnames", |name| {
            name.format_of(name.text(), dns_subdomain)
        });
    });
}

fn dns(spec: Field) {
    let config = spec.get("dnsConfig");
    let (servers, searches) = (config.get("nameservers"), config.get("searches"));
    if spec
        .get("dnsPolicy")
        .one_of(&["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"])
        .text()
        == "None"
    {
        if spec.has("dnsConfig") {
            servers
        } else {
            config
        }
        .needed();
    }
    servers.must(
        servers.value.list().len() <= 3,
        "must not have more than 3 entries",
    );
    servers
        .items()
        .for_each(|server| server.format_of(server.text(), ip));
    searches.must(
        searches.value.list().len() <= 32,
        "must not have more than 32 entries",
    );
    for search in searches.items().filter(|search| search.text() != ".") {
        search.format_of(
            &search.text().trim_end_matches('.').replace('_', "a"),
            dns_subdomain,
        );
    }
    config.each("options", |option| {
        if !option.has("name") {
            option.required("must have a name");
        }
    });
}
