//! The documents by which clients learn what is served.

mod aggregated;

use serde_json::{Value, json};
use trimtab_core::backend::ApiResult;
use trimtab_http::Response;

pub(crate) use self::aggregated::{aggregated, wants_aggregated};
use super::catalog::{ApiResource, Catalog, Collection, split};
use super::reviews::Review;
use super::route::no_such_path;
use super::status::json_answer;

/// The release of Kubernetes whose behaviour is served.
const MINOR: &str = "34";

pub(super) fn git_version() -> String {
    format!("v1.{MINOR}.0+trimtab.{}", env!("CARGO_PKG_VERSION"))
}

pub(super) fn version() -> Response {
    let platform = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let version = json!({
        "major": "1", "minor": MINOR, "gitVersion": git_version(), "platform": platform, "compiler": "rustc",
        "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "",
    });
    json_answer(200, &version)
}

pub(super) fn core_versions(catalog: &Catalog) -> Response {
    let versions: Vec<_> = catalog
        .groups()
        .remove("")
        .into_iter()
        .flatten()
        .map(|(version, _)| version)
        .collect();
    json_answer(
        200,
        &json!({ "kind": "APIVersions", "versions": versions, "serverAddressByClientCIDRs": [] }),
    )
}

pub(super) fn groups(catalog: &Catalog) -> Response {
    json_answer(
        200,
        &json!({ "kind": "APIGroupList", "apiVersion": "v1", "groups": named_groups(catalog) }),
    )
}

pub(super) fn group(catalog: &Catalog, name: &str) -> ApiResult<Response> {
    let mut group = named_groups(catalog)
        .into_iter()
        .find(|group| group["name"] == name)
        .ok_or_else(no_such_path)?;
    (group["kind"], group["apiVersion"]) = ("APIGroup".into(), "v1".into());
    Ok(json_answer(200, &group))
}

fn named_groups(catalog: &Catalog) -> Vec<Value> {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for (name, versions) in catalog
        .groups()
        .into_iter()
        .filter(|(name, _)| !name.is_empty())
    {
        groups.push((
            name,
            versions
                .into_iter()
                .map(|(api_version, _)| api_version)
                .collect(),
        ));
    }
    groups
        .extend(Review::ALL.map(|review| (split(review.api_version).0, vec![review.api_version])));
    groups.dedup();
    // Of two kinds with one name, clients take the first, which should be the one that Kubernetes
    // has.
    groups.sort_by_key(|(name, _)| name.contains('.') && !name.ends_with(".k8s.io"));
    let version = |api_version: &&str| json!({ "groupVersion": api_version, "version": split(api_version).1 });
    let describe = |(name, versions): (&str, Vec<&str>)| {
        let versions: Vec<_> = versions.iter().map(version).collect();
        json!({ "name": name, "preferredVersion": versions.first(), "versions": versions })
    };
    groups.into_iter().map(describe).collect()
}

fn resource_list(catalog: &Catalog, api_version: &str) -> Vec<Value> {
    let reviews = Review::ALL
        .into_iter()
        .filter(|review| review.api_version == api_version);
    let mut resources: Vec<_> = reviews
        .map(|review| {
            resource(
                review.plural,
                review.kind,
                review.is_namespaced(),
                &["create"],
            )
        })
        .collect();
    let entry = catalog.0.get(api_version).filter(|entry| !entry.flat);
    for (plural, collection) in entry.into_iter().flat_map(|entry| &entry.collections) {
        match collection {
            Collection::Objects(served) => resources.extend(resources_of(served)),
            Collection::Requests(served, subresource) => {
                let name = served.request(subresource).map_or("", |kind| kind.name());
                resources.push(resource(
                    plural,
                    name,
                    served.kind.is_namespaced(),
                    &["create"],
                ));
            }
        }
    }
    resources
}

pub(super) fn resources(catalog: &Catalog, api_version: &str) -> ApiResult<Response> {
    let resources = resource_list(catalog, api_version);
    if resources.is_empty() {
        return Err(no_such_path());
    }
    let list = json!({ "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources });
    Ok(json_answer(200, &list))
}

fn resource(name: &str, kind: &str, namespaced: bool, verbs: &[&str]) -> Value {
    let singular = if name.contains('/') {
        String::new()
    } else {
        kind.to_lowercase()
    };
    json!({ "name": name, "singularName": singular, "namespaced": namespaced, "kind": kind, "verbs": verbs })
}

fn resources_of(served: &ApiResource) -> impl Iterator<Item = Value> {
    let spec = served.kind.spec();
    let mut main = resource(&spec.plural, &served.name, spec.namespaced, served.verbs());
    main["singularName"] = served.kind.singular().into();
    for (field, names) in [
        ("shortNames", &spec.short_names),
        ("categories", &spec.categories),
    ] {
        if !names.is_empty() {
            main[field] = json!(names);
        }
    }
    let subresources = served.subresources().map(|(name, verbs)| {
        let kind = served
            .request(name)
            .map_or(served.name.as_str(), |kind| kind.name());
        let mut entry = resource(
            &format!("{}/{name}", spec.plural),
            kind,
            spec.namespaced,
            verbs,
        );
        let foreign = match (name, served.request(name)) {
            ("scale", _) => Some(("autoscaling", "v1", "Scale")),
            ("token", _) if served.issues_tokens() => {
                Some(("authentication.k8s.io", "v1", "TokenRequest"))
            }
            (_, body) => body
                .filter(|body| body.group() != spec.group)
                .map(|body| (body.group(), body.version(), body.name())),
        };
        if let Some((group, version, kind)) = foreign {
            (entry["group"], entry["version"], entry["kind"]) =
                (group.into(), version.into(), kind.into());
        }
        entry
    });
    [main].into_iter().chain(subresources)
}
