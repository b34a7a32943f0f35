//! `spec.conversion`.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use trimtab_core::resource::names::check_dns_subdomain;

use super::{Faults, is_set, items, names, text};
use crate::cel::is_url;

const CLIENT: &str = "spec.conversion.webhookClientConfig";
const VERSIONS: &str = "spec.conversion.conversionReviewVersions";

pub(super) fn check(spec: &Value, faults: &mut Faults) {
    let (strategy, webhook) = (
        &spec["conversion"]["strategy"],
        &spec["conversion"]["webhook"],
    );
    let (client, versions) = (
        &webhook["clientConfig"],
        &webhook["conversionReviewVersions"],
    );
    if strategy != "None" && spec["preserveUnknownFields"] == true {
        faults.invalid(
            "spec.conversion.strategy",
            strategy,
            "must be None if spec.preserveUnknownFields is true",
        );
    }
    faults.one_of("spec.conversion.strategy", strategy, &["None", "Webhook"]);
    if strategy != "Webhook" {
        for (at, is_there) in [(CLIENT, !client.is_null()), (VERSIONS, is_set(versions))] {
            if is_there {
                faults.forbidden(at, "should not be set when strategy is not set to Webhook");
            }
        }
        return;
    }
    match (client.get("url"), client.get("service")) {
        _ if client.is_null() => {
            faults.required(CLIENT, "required when strategy is set to Webhook")
        }
        (Some(url), None) => check_url(text(url), faults),
        (None, Some(service)) => check_service(service, faults),
        _ => faults.required(CLIENT, "exactly one of url or service is required"),
    }
    check_review_versions(versions, faults);
}

fn check_url(url: &str, faults: &mut Faults) {
    let (at, form) = (
        format!("{CLIENT}.url"),
        "desired format: https://host[/path]",
    );
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (scheme, rest) = url.split_once("://").unwrap_or(("", "/"));
    if !scheme.is_empty() && !is_url(url) {
        return faults.required(&at, format_args!("url must be a valid URL; {form}"));
    }
    let (query, authority) = (
        url.split_once('?').unwrap_or_default().1,
        rest.split(['/', '?']).next().unwrap_or_default(),
    );
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let rules = [
        (
            !scheme.eq_ignore_ascii_case("https"),
            scheme,
            format!("'https' is the only allowed URL scheme; {form}"),
        ),
        (
            host.is_empty(),
            host,
            format!("host must be specified; {form}"),
        ),
        (
            host != authority,
            user,
            "user information is not permitted in the URL".to_owned(),
        ),
        (
            !fragment.is_empty(),
            fragment,
            "fragments are not permitted in the URL".to_owned(),
        ),
        (
            !query.is_empty(),
            query,
            "query parameters are not permitted in the URL".to_owned(),
        ),
    ];
    for (_, part, why) in rules.into_iter().filter(|(is_broken, ..)| *is_broken) {
        faults.invalid(&at, &part.into(), why);
    }
}

fn check_service(service: &Value, faults: &mut Faults) {
    // Kubernetes reports each of the two under the other's name.
    for (field, reported) in [("namespace", "name"), ("name", "namespace")] {
        if !is_set(&service[field]) {
            faults.required(
                &format!("{CLIENT}.service.{reported}"),
                format_args!("the service needs a {field}"),
            );
        }
    }
    if service["port"]
        .as_i64()
        .is_some_and(|port| !(1..=65535).contains(&port))
    {
        let why = "port is not valid: must be between 1 and 65535, inclusive";
        faults.invalid(&format!("{CLIENT}.service.port"), &service["port"], why);
    }
    let (at, path) = (format!("{CLIENT}.service.path"), &service["path"]);
    let steps = match text(path).strip_prefix('/') {
        _ if matches!(text(path), "" | "/") => return,
        Some(steps) => steps.strip_suffix('/').unwrap_or(steps),
        None => return faults.invalid(&at, path, "must start with a '/'"),
    };
    let broken = steps
        .split('/')
        .enumerate()
        .find_map(|(index, step)| Some((index, step, check_dns_subdomain(step).err()?)));
    match broken {
        Some((index, "", _)) => {
            faults.invalid(&at, path, format_args!("segment[{index}] may not be empty"))
        }
        Some((index, _, rule)) => {
            faults.invalid(&at, path, format_args!("segment[{index}]: {rule}"))
        }
        None => {}
    }
}

fn check_review_versions(versions: &Value, faults: &mut Faults) {
    let mut seen = BTreeSet::new();
    for (index, version) in items(versions).iter().enumerate() {
        let at = format!("{VERSIONS}[{index}]");
        if seen.insert(text(version)) {
            names::check_word(&at, version, faults);
        } else {
            faults.invalid(&at, version, "duplicate version");
        }
    }
    if seen.is_empty() {
        faults.required(VERSIONS, "");
    } else if !seen.contains("v1") && !seen.contains("v1beta1") {
        faults.invalid(
            VERSIONS,
            versions,
            "must include at least one of v1, v1beta1",
        );
    }
}

/// A definition may be made with a placeholder, but one that is served may not go back to one.
pub(super) fn check_new_bundle(spec: &Value, old: &Value, faults: &mut Faults) {
    let is_unreadable = |spec: &Value| {
        let bundle = text(&spec["conversion"]["webhook"]["clientConfig"]["caBundle"]);
        let pem = BASE64_STANDARD.decode(bundle).unwrap_or_default();
        !pem.is_empty() && !String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----")
    };
    if is_unreadable(spec) && !is_unreadable(old) {
        let why = "unable to load root certificates: unable to parse bytes as PEM block";
        faults.invalid(
            &format!("{CLIENT}.caBundle"),
            &spec["conversion"]["webhook"]["clientConfig"]["caBundle"],
            why,
        );
    }
}
