use std::collections::{BTreeMap, BTreeSet};

use trimtab::prelude::*;
use trimtab::resource::{Rest, Violation, ViolationKind, Violations};

use super::legacy;
use crate::ObjectReference;

/// The tags of a repository, each with the images that it has named.
#[derive(Resource, Clone, Debug, Default, PartialEq)]
#[resource(
    group = "image.openshift.io",
    version = "v1",
    short = "is",
    also(legacy::ImageStream)
)]
#[resource(default = publish_repository, validate = check_tags)]
#[resource(column(name = "Repository", path = spec.docker_image_repository), column(name = "Tags", with = tag_names))]
pub struct ImageStream {
    /// Its name, labels and annotations.
    pub metadata: ObjectMeta,
    /// Where its images come from.
    #[serde(default)]
    pub spec: ImageStreamSpec,
    /// The images that are known.
    pub status: ImageStreamStatus,
}

/// Where the images of a stream come from.
#[data(sparse)]
pub struct ImageStreamSpec {
    /// The repository whose tags are imported, such as `registry.example.com/shop/web`.
    pub docker_image_repository: String,
    /// What is said of single tags.
    pub tags: Vec<TagReference>,
    /// Kept, and not acted on.
    pub lookup_policy: Option<Rest>,
}

/// What is said of one tag.
#[data(sparse)]
pub struct TagReference {
    /// The tag.
    pub name: String,
    /// Notes on it.
    pub annotations: BTreeMap<String, String>,
    /// Its own source. Such a tag is not imported from the stream's repository.
    pub from: Option<ObjectReference>,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

/// The images that a stream knows.
#[data(sparse)]
pub struct ImageStreamStatus {
    /// The repository to which builds push.
    pub docker_image_repository: String,
    /// The history of each tag, in name order.
    pub tags: Vec<TagHistory>,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

/// The images that one tag has named.
#[data(sparse)]
pub struct TagHistory {
    /// The tag.
    pub tag: String,
    /// The newest first.
    pub items: Vec<TagEvent>,
    /// The other fields.
    #[serde(flatten)]
    pub rest: Rest,
}

/// An image that a tag has named.
#[data(sparse)]
pub struct TagEvent {
    /// When that was found.
    pub created: Option<Time>,
    /// The name by which it is pulled, with its digest.
    pub docker_image_reference: String,
    /// Its digest.
    pub image: String,
    /// The generation of the stream at that time.
    pub generation: i64,
}

impl ImageStream {
    /// The repository to which builds push, if it has one.
    pub fn repository(&self) -> Option<&str> {
        let known = [
            &self.spec.docker_image_repository,
            &self.status.docker_image_repository,
        ];
        known
            .into_iter()
            .map(String::as_str)
            .find(|name| !name.is_empty())
    }

    /// The name by which the newest image of a tag is pulled.
    pub fn newest(&self, tag: &str) -> Option<&str> {
        let newest = self
            .status
            .tags
            .iter()
            .find(|history| history.tag == tag)?
            .items
            .first()?;
        Some(newest.docker_image_reference.as_str()).filter(|name| !name.is_empty())
    }

    /// The stream and the tag that a reference to an `ImageStreamTag` names, as seen from a namespace.
    pub fn tag_of<'a>(reference: &'a ObjectReference, namespace: &str) -> Option<(Key, &'a str)> {
        let (stream, tag) = reference
            .name
            .split_once(':')
            .unwrap_or((&reference.name, "latest"));
        let namespace = if reference.namespace.is_empty() {
            namespace
        } else {
            &reference.namespace
        };
        let is_tag = matches!(reference.kind.as_str(), "" | "ImageStreamTag") && !stream.is_empty();
        is_tag.then(|| (Key::new(namespace, stream), tag))
    }
}

fn publish_repository(stream: &mut ImageStream) {
    stream.status.docker_image_repository = stream.repository().unwrap_or_default().to_owned();
}

fn tag_names(stream: &ImageStream) -> String {
    crate::columns::listed(stream.status.tags.iter().map(|history| &history.tag))
}

fn check_tags(stream: &ImageStream, _: Option<&ImageStream>, violations: &mut Violations) {
    let mut seen = BTreeSet::new();
    for (index, tag) in stream.spec.tags.iter().enumerate() {
        let field = format_args!("spec.tags[{index}].name");
        if tag.name.is_empty() {
            violations.required(field, "must be set");
        } else if !seen.insert(&tag.name) {
            violations.push(Violation::new(
                ViolationKind::Duplicate,
                field,
                format_args!("{:?}", tag.name),
            ));
        }
    }
}
