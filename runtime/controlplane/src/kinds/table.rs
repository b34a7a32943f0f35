//! The generated table of Kubernetes' resources. `resources.txt` describes its lines.

use trimtab_core::Kind;
use trimtab_core::resource::kind::{KindSpec, ScaleSpec};

pub(super) fn kinds() -> impl Iterator<Item = Kind> {
    include_str!("resources.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(kind)
}

fn kind(line: &str) -> Option<Kind> {
    let words: Vec<_> = line.split(' ').collect();
    let ([api_version, name, plural], facts) = words.split_first_chunk()?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let listed = |prefix: &str| {
        facts
            .iter()
            .filter_map(|fact| fact.strip_prefix(prefix))
            .map(str::to_owned)
            .collect()
    };
    let scale = || ScaleSpec {
        spec_replicas: "spec.replicas".to_owned(),
        status_replicas: "status.replicas".to_owned(),
        selector: Some("spec.selector".to_owned()),
    };
    Some(Kind::from_spec(KindSpec {
        group: group.to_owned(),
        version: version.to_owned(),
        name: (*name).to_owned(),
        plural: (*plural).to_owned(),
        short_names: listed("short="),
        categories: listed("category="),
        namespaced: facts.contains(&"namespaced"),
        has_status: facts.contains(&"status"),
        scale: facts.contains(&"scale").then(scale),
        read_only: facts.contains(&"read-only"),
        builtin: true,
        ..KindSpec::default()
    }))
}
