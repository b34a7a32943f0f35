//! The rules of webhook configurations.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FAILURE_POLICIES, matching};
use crate::rules::edit::Json;
use crate::rules::field::{Field, PORTS};
use crate::rules::formats::{dns_subdomain, is_made_of, service_name};
use crate::rules::plain::Rules;

pub(crate) const VALIDATING_WEBHOOK_CONFIGURATION: Rules = Rules {
    defaults: |all| all.list_mut("webhooks").iter_mut().for_each(defaults),
    check: |all| {
        all.get("webhooks")
            .unique_by("name")
            .items()
            .for_each(check)
    },
    ..Rules::with_generations("validatingwebhookconfiguration")
};

pub(crate) const MUTATING_WEBHOOK_CONFIGURATION: Rules = Rules {
    name: "mutatingwebhookconfiguration",
    defaults: |all| {
        for webhook in all.list_mut("webhooks") {
            defaults(webhook);
            webhook.fill("reinvocationPolicy", "Never");
        }
    },
    ..VALIDATING_WEBHOOK_CONFIGURATION
};

fn defaults(webhook: &mut Value) {
    matching::defaults(webhook);
    webhook.fill("failurePolicy", "Fail");
    webhook.fill("timeoutSeconds", 10);
    webhook.edit("clientConfig", |client| {
        client.edit("service", |service| service.fill("port", 443))
    });
}

fn check(webhook: Field) {
    let name = webhook.get("name").needed().format(dns_subdomain);
    name.must(
        name.is_empty() || name.text().split('.').count() >= 3,
        "should be a domain with at least three segments separated by dots",
    );
    matching::check(webhook);
    matching::conditions(webhook.get("matchConditions"));
    webhook
        .get("failurePolicy")
        .if_set_one_of(&FAILURE_POLICIES);
    webhook
        .get("reinvocationPolicy")
        .if_set_one_of(&["IfNeeded", "Never"]);
    webhook.get("timeoutSeconds").in_range(1..=30);
    let effects = webhook
        .get("sideEffects")
        .if_set_one_of(&["None", "NoneOnDryRun"]);
    if effects.value.is_null() {
        effects.required("must specify one of None, NoneOnDryRun");
    }
    versions(webhook.get("admissionReviewVersions").needed());
    let client = webhook.get("clientConfig");
    match (client.has("url"), client.has("service")) {
        (true, false) => url(client.get("url")),
        (false, true) => service(client.get("service")),
        _ => client.required("exactly one of url or service is required"),
    }
}

fn versions(versions: Field) {
    let mut seen = BTreeSet::new();
    for version in versions.items() {
        version
            .always(service_name)
            .must(seen.insert(version.text().to_owned()), "duplicate version");
    }
    versions.must(
        seen.is_empty() || seen.contains("v1") || seen.contains("v1beta1"),
        "must include at least one of v1, v1beta1",
    );
}

fn url(url: Field) {
    let (scheme, rest) = url.text().split_once("://").unwrap_or(("", url.text()));
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = match scheme {
        "" => ("", rest),
        _ => rest.split_once('/').unwrap_or((rest, "")),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
    let is_escape = |after: &str| {
        after
            .get(..2)
            .is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let is_readable = (host.is_empty() || is_made_of(host, "-._~:[]!$&'()*+,;="))
        && port.is_none_or(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))
        && path.split('%').skip(1).all(is_escape)
        && !path.contains(char::is_control);
    if !is_readable {
        return url.required("url must be a valid URL: https://host[/path]");
    }
    url.must(
        scheme.eq_ignore_ascii_case("https"),
        "'https' is the only allowed URL scheme",
    )
    .must(!host.is_empty(), "host must be specified")
    .must(
        host == authority,
        "user information is not permitted in the URL",
    )
    .must(
        fragment.is_empty(),
        "fragments are not permitted in the URL",
    )
    .must(
        query.is_empty(),
        "query parameters are not permitted in the URL",
    );
}

fn service(service: Field) {
    // Kubernetes reports each of these at the other's path.
    for (name, path) in [("name", "namespace"), ("namespace", "name")] {
        if service.get(name).is_empty() {
            service
                .get(path)
                .required(format_args!("service {name} is required"));
        }
    }
    service.get("port").in_range(PORTS);
    let path = service.get("path");
    if !matches!(path.text(), "" | "/") {
        let steps = path.text().strip_prefix('/');
        path.must(steps.is_some(), "must start with a '/'");
        let steps = steps.unwrap_or(path.text());
        for step in steps.strip_suffix('/').unwrap_or(steps).split('/') {
            path.format_of(step, dns_subdomain);
        }
    }
}
