//! Three releases of one kind, for the tests of migration and of the webhook.

use serde_json::Value;
use trimtab_core::Kind;

use crate::prelude::*;

#[derive(Resource, Clone, Debug)]
#[resource(group = "example.com", version = "v1", also(OldSite), default = fill, validate = check)]
struct Site {
    metadata: ObjectMeta,
    spec: Spec,
}

#[data]
struct Spec {
    image: String,
    scale: Scale,
    hosts: Vec<String>,
}

#[data]
struct Scale {
    min: u32,
    max: Option<u32>,
}

#[data]
#[derive(Convert)]
#[convert(hub = Site, version = "v1alpha1")]
struct OldSite {
    metadata: ObjectMeta,
    spec: OldSpec,
}

#[data]
#[derive(Convert)]
#[convert(hub = Spec, within(scale: Scale), lacks(scale.max))]
struct OldSpec {
    image: String,
    #[convert(path = scale.min)]
    replicas: u32,
    hosts: Vec<String>,
}

fn fill(site: &mut Site) {
    if site.spec.hosts.is_empty() {
        site.spec
            .hosts
            .push(format!("{}.example.com", site.metadata.name));
    }
}

fn check(site: &Site, _: Option<&Site>, violations: &mut Violations) {
    assert_ne!(site.spec.image, "panic");
    if site
        .spec
        .scale
        .max
        .is_some_and(|max| max < site.spec.scale.min)
    {
        violations.invalid("spec.scale.max", "must not be below min");
    }
}

/// The first stores v1alpha1, the second stores v1, and the third has only v1.
pub(crate) fn releases() -> [Kind; 3] {
    let (mut first, mut third) = (Site::kind().spec().clone(), Site::kind().spec().clone());
    first.storage_version = Some("v1alpha1".to_owned());
    third.versions.clear();
    [Kind::from_spec(first), Site::kind(), Kind::from_spec(third)]
}

pub(crate) fn old_site(name: &str, replicas: u32) -> Value {
    let spec = json!({ "image": "app:1", "replicas": replicas });
    json!({ "apiVersion": "example.com/v1alpha1", "kind": "Site", "metadata": { "name": name }, "spec": spec })
}

pub(crate) fn new_site(name: &str, scale: Value) -> Value {
    let spec = json!({ "image": "app:1", "scale": scale });
    json!({ "apiVersion": "example.com/v1", "kind": "Site", "metadata": { "name": name }, "spec": spec })
}
