//! What the API server does for the built-in kinds beyond the routes that every kind has.

use serde_json::Value;
use trimtab::kinds::{Event, Lease};
use trimtab::resource::{NodeRule, Serving};
use trimtab::{Bundle, Kind, Resource};
use trimtab_api::{
    Binding, BoundPod, ConfigMap, Node, PersistentVolumeClaim, Pod, Secret, Service, v1beta1,
};

use crate::node_lifecycle::MIRROR_ANNOTATION;

const NODE_NAME: &str = "spec.nodeName";
const READ: &[&str] = &["get", "list", "watch"];

pub(crate) fn bundle() -> Bundle {
    let pods = Serving::of(Pod::kind())
        .returns_deleted()
        .request("binding", Binding::kind());
    let routes = [pods, Serving::of(Service::kind()).returns_deleted()]
        .into_iter()
        .chain(v1beta1::servings());
    let rights = node_rights()
        .into_iter()
        .map(|(kind, rule)| Serving::of(kind).nodes_may(rule));
    routes.chain(rights).fold(Bundle::new(), Bundle::serving)
}

/// An agent keeps a claim's directory under the claim's uid.
pub(crate) fn claims_bundle() -> Bundle {
    let uses = |pod: &Value, name: &str| !is_mirror(pod) && claims(pod).any(|used| used == name);
    let rule = NodeRule::new(&["get"]).used_by(Pod::kind(), NODE_NAME, uses);
    Bundle::new().serving(Serving::of(PersistentVolumeClaim::kind()).nodes_may(rule))
}

/// All that a node's agent needs, and no way to read what another node's pods were given.
fn node_rights() -> Vec<(Kind, NodeRule)> {
    let own = |verbs| NodeRule::new(verbs).whose("metadata.name");
    let used = |uses| NodeRule::new(&["get"]).used_by(Pod::kind(), NODE_NAME, uses);
    let upkeep = &[
        "get",
        "list",
        "watch",
        "create",
        "update",
        "patch",
        "update/status",
        "patch/status",
    ];
    let of_pods = &[
        "get",
        "list",
        "watch",
        "delete",
        "update/status",
        "patch/status",
    ];
    vec![
        (Node::kind(), own(upkeep)),
        (Lease::kind(), own(upkeep).in_namespace("kube-node-lease")),
        (Pod::kind(), NodeRule::new(of_pods).whose(NODE_NAME)),
        (
            Pod::kind(),
            NodeRule::new(&["create"])
                .whose(NODE_NAME)
                .only(is_harmless_mirror),
        ),
        (BoundPod::kind(), NodeRule::new(READ).whose(NODE_NAME)),
        (Service::kind(), NodeRule::new(READ)),
        (Event::kind(), NodeRule::new(&["create", "update", "patch"])),
        (
            ConfigMap::kind(),
            used(|pod, name| references(pod, CONFIG_MAPS).any(|used| used == name)),
        ),
        (
            Secret::kind(),
            used(|pod, name| references(pod, SECRETS).any(|used| used == name)),
        ),
    ]
}

fn is_mirror(pod: &Value) -> bool {
    pod["metadata"]["annotations"][MIRROR_ANNOTATION].is_string()
}

/// A node could otherwise read any Secret or claim, by making a pod that uses it.
fn is_harmless_mirror(pod: &Value) -> bool {
    is_mirror(pod)
        && references(pod, CONFIG_MAPS)
            .chain(references(pod, SECRETS))
            .chain(claims(pod))
            .next()
            .is_none()
}

/// The fields by which `env` and `envFrom` name an object. Volumes are not listed, since no agent
/// mounts them.
type Referrers = (&'static str, &'static str);
const CONFIG_MAPS: Referrers = ("configMapKeyRef", "configMapRef");
const SECRETS: Referrers = ("secretKeyRef", "secretRef");

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn claims(pod: &Value) -> impl Iterator<Item = &Value> {
    let sources = items(&pod["spec"]["volumes"]).map(|volume| &volume["persistentVolumeClaim"]);
    sources
        .filter(|source| !source.is_null())
        .map(|source| &source["claimName"])
}

fn references(pod: &Value, (one_key, whole): Referrers) -> impl Iterator<Item = &Value> {
    let containers = items(&pod["spec"]["initContainers"]).chain(items(&pod["spec"]["containers"]));
    let sources = containers.flat_map(move |container| {
        let keys = items(&container["env"]).map(move |variable| &variable["valueFrom"][one_key]);
        keys.chain(items(&container["envFrom"]).map(move |source| &source[whole]))
    });
    sources
        .filter(|source| !source.is_null())
        .map(|source| &source["name"])
}
