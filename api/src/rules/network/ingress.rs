//! The rules of Ingresses and IngressClasses.

use crate::rules::edit::Json;
use crate::rules::field::{Field, PORTS};
use crate::rules::formats::{
    absolute_path, dns_label, dns_subdomain, host_name, host_pattern, ip, path_segment, port_name,
    prefixed_path, service_name,
};
use crate::rules::plain::Rules;

pub(crate) const INGRESS: Rules = Rules {
    check: |ingress| check(ingress.get("spec")),
    check_create: one_class,
    check_status: |ingress, _| {
        ingress
            .get("status")
            .get("loadBalancer")
            .each("ingress", |address| {
                address.get("ip").format(ip);
                address.get("hostname").format(host_name);
            });
    },
    ..Rules::with_generations("ingress")
};

pub(crate) const INGRESS_CLASS: Rules = Rules {
    defaults: |class| {
        class.edit("spec", |spec| {
            spec.edit("parameters", |it| it.fill("scope", "Cluster"))
        })
    },
    check: |class| {
        let spec = class.get("spec");
        spec.get("controller")
            .needed()
            .at_most(250)
            .format(prefixed_path);
        spec.with("parameters", parameters);
    },
    check_update: |class, old| {
        class
            .get("spec")
            .get("controller")
            .immutable(&old["spec"]["controller"])
    },
    ..Rules::with_generations("ingressclass")
};

fn one_class(ingress: Field) {
    const CLASS: &str = "kubernetes.io/ingress.class";
    let field = &ingress.value["spec"]["ingressClassName"];
    let annotations = ingress.child_with("annotations", &ingress.value["metadata"]["annotations"]);
    let note = annotations.get(CLASS);
    note.must(
        field.is_null() || note.value == field,
        "must match `ingressClassName` when both are specified",
    );
}

fn check(spec: Field) {
    spec.must(
        spec.has("defaultBackend") || spec.has("rules"),
        "either `defaultBackend` or `rules` must be specified",
    );
    spec.get("ingressClassName").if_set(dns_subdomain);
    spec.with("defaultBackend", backend);
    spec.each("tls", |tls| {
        tls.each("hosts", |host| _ = host.always(host_pattern));
        tls.get("secretName").format(dns_subdomain);
    });
    spec.each("rules", |rule| {
        let host = rule.get("host").format(host_pattern);
        host.must(
            ip(host.text()).is_err(),
            "must be a DNS name, not an IP address",
        );
        rule.with("http", |http| {
            http.get("paths").needed().items().for_each(route)
        });
    });
}

fn route(route: Field) {
    let (type_, path) = (route.get("pathType"), route.get("path"));
    if !route.has("pathType") {
        return type_.required("pathType must be specified");
    }
    match type_
        .if_set_one_of(&["Exact", "ImplementationSpecific", "Prefix"])
        .text()
    {
        "Exact" | "Prefix" => {
            let text = path.always(absolute_path).text();
            for part in ["//", "/./", "/../", "%2f", "%2F"]
                .iter()
                .filter(|it| text.contains(**it))
            {
                path.invalid(format_args!("must not contain '{part}'"));
            }
            for end in ["/..", "/."].iter().filter(|it| text.ends_with(**it)) {
                path.invalid(format_args!("cannot end with '{end}'"));
            }
        }
        "ImplementationSpecific" => _ = path.format(absolute_path),
        _ => {}
    }
    backend(route.get("backend"));
}

fn backend(backend: Field) {
    match (backend.has("resource"), backend.has("service")) {
        (true, true) => backend.invalid("cannot set both resource and service backends"),
        (false, false) => backend.invalid("resource or service backend is required"),
        (true, false) => reference(backend.get("resource")),
        (false, true) => {
            let service = backend.get("service");
            service.get("name").needed().format(service_name);
            let port = service.get("port");
            match (port.has("name"), port.has("number")) {
                (true, true) => backend.invalid("cannot set both port name & port number"),
                (false, false) => backend.required("port name or number is required"),
                (true, false) => _ = port.get("name").format(port_name),
                (false, true) => _ = port.get("number").in_range(PORTS),
            }
        }
    }
}

fn reference(reference: Field) {
    reference.get("apiGroup").if_set(dns_subdomain);
    reference.get("kind").needed().format(path_segment);
    reference.get("name").needed().format(path_segment);
}

fn parameters(parameters: Field) {
    reference(parameters);
    let namespace = parameters.get("namespace");
    match parameters
        .get("scope")
        .if_set_one_of(&["Cluster", "Namespace"])
        .text()
    {
        "Namespace" if namespace.value.is_null() => {
            namespace.required("`parameters.scope` is set to 'Namespace'")
        }
        "Namespace" => _ = namespace.always(dns_label),
        "Cluster" if parameters.has("namespace") => {
            namespace.forbidden("`parameters.scope` is set to 'Cluster'")
        }
        _ => {}
    }
}
