//! The image streams of other namespaces that an object has the controllers read or write.

use serde::Deserialize;
use serde_json::Value;
use trimtab::resource::Serving;
use trimtab::{Bundle, Resource};
use trimtab_api::ObjectReference;
use trimtab_api::openshift::{Build, BuildConfig, DeploymentConfig, ImageStream};

pub(super) fn bundle() -> Bundle {
    let kinds = [DeploymentConfig::kind(), BuildConfig::kind(), Build::kind()];
    kinds
        .into_iter()
        .map(|kind| Serving::of(kind).admin_only(foreign_tags))
        .fold(Bundle::new(), Bundle::serving)
}

/// A trigger counts even while it is paused or of another type, so that no later edit can bring it
/// to life.
fn foreign_tags(object: &Value) -> Vec<String> {
    let (spec, namespace) = (
        &object["spec"],
        object["metadata"]["namespace"].as_str().unwrap_or_default(),
    );
    let triggers = spec["triggers"].as_array().into_iter().flatten();
    let triggers =
        triggers.flat_map(|trigger| [&trigger["imageChangeParams"], &trigger["imageChange"]]);
    let strategies = spec["strategy"]
        .as_object()
        .into_iter()
        .flat_map(|strategy| strategy.values());
    let reads = triggers
        .chain(strategies)
        .map(|source| ("read", &source["from"]));
    let uses = reads
        .chain([("push to", &spec["output"]["to"])])
        .filter(|(_, reference)| !reference.is_null());
    let describe = |(verb, reference): (&str, &Value)| {
        let reference = ObjectReference::deserialize(reference).ok()?;
        let (stream, tag) = ImageStream::tag_of(&reference, namespace)?;
        (stream.namespace() != namespace)
            .then(|| format!("{verb} the image stream tag {stream}:{tag}"))
    };
    uses.filter_map(describe).collect()
}
