use std::collections::{BTreeMap, BTreeSet};

use trimtab::prelude::*;
use trimtab_api::ObjectReference;
use trimtab_api::openshift::{
    BuildConfig, BuildConfigStatus, BuildRequest, ImageStream, ImageTrigger,
};

use crate::openshift::unless_gone;

/// Asks for a build of each config that follows a stream, once for each new image.
#[derive(Controller)]
#[controller(resource = ImageStream, name = "build-image-change", resync = "2m")]
#[controller(retry(limit = 60), rate(per_second = 1, burst = 10))]
pub(super) struct BuildImageChange {
    #[controller(wakes = |config: &BuildConfig, _: &Cache<ImageStream>| followed_streams(config))]
    configs: Cache<BuildConfig>,
    #[controller(subresources(status))]
    status: Client<BuildConfig>,
}

/// Each tag that starts builds, with the image that the spec says it last did so for.
fn followed_tags(config: &BuildConfig) -> impl Iterator<Item = (&ObjectReference, &str)> {
    config
        .spec
        .triggers
        .iter()
        .filter(|trigger| trigger.type_ == "ImageChange")
        .filter_map(|trigger| {
            let settings = trigger.image_change.as_ref();
            let from =
                settings
                    .and_then(|it| it.from.as_ref())
                    .or(config.spec.build.strategy.base())?;
            let last = settings.map_or("", |it| &it.last_triggered_image_id);
            (!settings.is_some_and(|it| it.paused)).then_some((from, last))
        })
}

fn followed_streams(config: &BuildConfig) -> Vec<Key> {
    followed_tags(config)
        .filter_map(|(from, _)| Some(ImageStream::tag_of(from, config.namespace())?.0))
        .collect()
}

fn followed_names(config: &BuildConfig) -> Vec<String> {
    followed_streams(config)
        .iter()
        .map(Key::to_string)
        .collect()
}

impl Handle for BuildImageChange {
    async fn handle(&self, stream: &ImageStream) -> Result<Outcome> {
        let mut failures = Vec::new();
        for config in self.configs.by(followed_names, &stream.key().to_string()) {
            let written = self
                .status
                .update_status(&config, |status| request_builds(&config, stream, status))
                .await;
            if let Err(error) = unless_gone(written) {
                failures.push(format!("build config {}: {error}", config.key()));
            }
        }
        if failures.is_empty() {
            Ok(Outcome::done())
        } else {
            Err(Error::new(failures.join("; ")))
        }
    }
}

/// The image and the request are one write, so an image gives neither two builds nor none.
fn request_builds(config: &BuildConfig, stream: &ImageStream, status: &mut BuildConfigStatus) {
    let own_tag = |reference: &ObjectReference| {
        let (key, tag) = ImageStream::tag_of(reference, config.namespace())?;
        (key == stream.key()).then(|| tag.to_owned())
    };
    let seen_tag = |seen: &ImageTrigger| own_tag(seen.from.as_ref()?);
    let seen = status.image_change_triggers.iter().rev();
    let mut last_images: BTreeMap<_, _> = seen
        .filter_map(|seen| Some((seen_tag(seen)?, seen.last_triggered_image_id.clone())))
        .collect();
    let base_tag = config.spec.build.strategy.base().and_then(own_tag);
    let (mut fired_tags, mut fired) = (BTreeSet::new(), Vec::new());
    for (from, last_in_spec) in followed_tags(config).filter(|_| stream.repository().is_some()) {
        let Some(tag) = own_tag(from) else { continue };
        let last = last_images.get(&tag).map_or(last_in_spec, String::as_str);
        let Some(image) = stream.newest(&tag).filter(|newest| *newest != last) else {
            continue;
        };
        last_images.insert(tag.clone(), image.to_owned());
        fired.push(ImageTrigger {
            from: Some(from.clone()),
            last_triggered_image_id: image.to_owned(),
            paused: false,
        });
        let is_base = base_tag.as_ref() == Some(&tag);
        let (message, image) = (
            format!("Image change: {image}"),
            if is_base { image } else { "" }.to_owned(),
        );
        status.request(BuildRequest {
            message,
            image,
            ..Default::default()
        });
        fired_tags.insert(tag);
    }
    status
        .image_change_triggers
        .retain(|seen| seen_tag(seen).is_none_or(|tag| !fired_tags.contains(&tag)));
    status.image_change_triggers.extend(fired);
}
