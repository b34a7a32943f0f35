//! Aggregated discovery, made from the older documents.

use http::HeaderMap;
use http::header::ACCEPT;
use serde_json::{Value, json};
use trimtab_core::resource::typed::drop_nulls;
use trimtab_http::Response;

use super::{named_groups, resource_list};
use crate::catalog::{Catalog, split};

/// Whether a client takes all groups and their resources in one document.
pub(crate) fn wants_aggregated(headers: &HeaderMap) -> bool {
    let offers = headers
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .split(',');
    let mut offers = offers.map(|offer| offer.split(';').map(str::trim).collect::<Vec<_>>());
    offers.any(|parts| AGGREGATED.split(';').all(|wanted| parts.contains(&wanted)))
}

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// That document, for the core group or for all others.
pub(crate) fn aggregated(catalog: &Catalog, is_core: bool) -> Response {
    let core = || {
        let versions = catalog.groups().remove("").into_iter().flatten();
        vec![
            json!({ "versions": versions.map(|(version, _)| json!({ "groupVersion": version })).collect::<Value>() }),
        ]
    };
    let version = |listed: &Value| {
        let api_version = listed["groupVersion"].as_str().unwrap_or_default();
        json!({ "version": split(api_version).1, "resources": nested(api_version, resource_list(catalog, api_version)), "freshness": "Current" })
    };
    let group = |group: &Value| {
        let metadata = group
            .get("name")
            .map_or(json!({}), |name| json!({ "name": name }));
        json!({ "metadata": metadata, "versions": group["versions"].as_array().into_iter().flatten().map(version).collect::<Value>() })
    };
    let items: Value = if is_core {
        core()
    } else {
        named_groups(catalog)
    }
    .iter()
    .map(group)
    .collect();
    let list = json!({ "kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items });
    trimtab_http::answer(200, AGGREGATED, list.to_string())
}

/// Entries of an APIResourceList, with each subresource within the resource before it.
fn nested(api_version: &str, listed: Vec<Value>) -> Vec<Value> {
    let ((group, version), mut resources) = (split(api_version), Vec::<Value>::new());
    for entry in listed {
        let or = |field: &str, own| entry[field].as_str().unwrap_or(own);
        let kind = json!({ "group": or("group", group), "version": or("version", version), "kind": entry["kind"] });
        let parent = resources
            .last_mut()
            .and_then(|parent| parent["subresources"].as_array_mut());
        if let Some(((_, name), siblings)) = or("name", "").split_once('/').zip(parent) {
            siblings.push(
                json!({ "subresource": name, "responseKind": kind, "verbs": entry["verbs"] }),
            );
            continue;
        }
        let mut resource = json!({
            "resource": entry["name"], "responseKind": kind, "singularResource": entry["singularName"], "verbs": entry["verbs"],
            "scope": if entry["namespaced"] == true { "Namespaced" } else { "Cluster" },
            "shortNames": entry["shortNames"], "categories": entry["categories"], "subresources": [],
        });
        drop_nulls(&mut resource);
        resources.push(resource);
    }
    resources
}
