//! What the name of an image implies.

use super::formats::is_made_of;

pub(super) fn default_pull_policy(image: &str) -> &'static str {
    if is_latest(image) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

/// Whether an image's tag is `latest`, or it has neither tag nor digest. A malformed name is
/// neither.
fn is_latest(image: &str) -> bool {
    let (named, digest) = image
        .split_once('@')
        .map_or((image, None), |(named, digest)| (named, Some(digest)));
    let (name, tag) = match named.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (named, None),
    };
    tag.map_or(digest.is_none(), |tag| tag == "latest") && is_repository(name)
}

fn is_repository(name: &str) -> bool {
    let path = match name.split_once('/') {
        Some((host, path)) if is_made_of(host, ".-:[]") => path,
        _ => name,
    };
    let is_plain = |each: char| each.is_ascii_lowercase() || each.is_ascii_digit();
    let is_separator =
        |run: &str| [".", "_", "__"].contains(&run) || run.bytes().all(|byte| byte == b'-');
    path.len() <= 255
        && path.split('/').all(|part| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part.split(is_plain).all(is_separator)
        })
}
