//! The names of repositories, tags and digests.

use std::str::FromStr;

use hyper::http::uri::Authority;

#[derive(Debug, PartialEq)]
pub(super) struct Repository {
    /// The host that serves it, with any port.
    pub(super) registry: String,
    pub(super) path: String,
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (registry, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => ("docker.io", name),
        };
        let is_plain = |each: char| each.is_ascii_lowercase() || each.is_ascii_digit();
        let is_part = |part: &str| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part
                    .chars()
                    .all(|each| is_plain(each) || "._-".contains(each))
        };
        let is_host = !registry.contains('@') && registry.parse::<Authority>().is_ok();
        if name.len() > 255 || !is_host || !path.split('/').all(is_part) {
            let name = &name[..name.floor_char_boundary(255)];
            return Err(format!(
                "{name:?} is no repository: write it as in registry.example.com/shop/web, without a tag"
            ));
        }
        let (registry, folder) = match registry {
            "docker.io" | "index.docker.io" => (
                "registry-1.docker.io",
                if path.contains('/') { "" } else { "library/" },
            ),
            other => (other, ""),
        };
        Ok(Self {
            registry: registry.to_owned(),
            path: format!("{folder}{path}"),
        })
    }
}

pub(super) fn is_tag(text: &str) -> bool {
    let is_word = |each: char| each.is_ascii_alphanumeric() || each == '_';
    text.len() <= 128
        && text.starts_with(is_word)
        && text
            .chars()
            .all(|each| is_word(each) || ".-".contains(each))
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |hex: &str| hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split_once(':').is_some_and(|(name, hex)| {
        matches!((name, hex.len()), ("sha256", 64) | ("sha512", 128)) && is_hex(hex)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_registry_and_path() {
        let table = [
            ("nginx", "registry-1.docker.io", "library/nginx"),
            ("docker.io/shop/web", "registry-1.docker.io", "shop/web"),
            ("localhost/web", "localhost", "web"),
            ("[::1]:5000/a/b/c", "[::1]:5000", "a/b/c"),
        ];
        for (name, registry, path) in table {
            assert_eq!(
                name.parse(),
                Ok(Repository {
                    registry: registry.into(),
                    path: path.into()
                })
            );
        }
        for bad in [
            "Web",
            "web:1",
            "a.b/web@sha256:0",
            "a.b/../web",
            "a.b/web?x",
            "u@a.b/web",
            "http://a.b/web",
            "a.b/",
        ] {
            assert!(bad.parse::<Repository>().is_err(), "{bad}");
        }
    }
}
