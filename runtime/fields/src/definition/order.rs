//! The order in which a group's versions are preferred.

/// Kubernetes' order of versions: stable above beta above alpha, then by number. Other names come
/// last.
pub fn rank_of_version(version: &str) -> Option<(u8, u32, u32)> {
    let numbers = version.strip_prefix('v')?;
    let staged = |word, stage| {
        numbers
            .split_once(word)
            .map(|(major, minor)| (stage, major, minor))
    };
    let (stage, major, minor) = staged("alpha", 0)
        .or(staged("beta", 1))
        .unwrap_or((2, numbers, "0"));
    Some((stage, major.parse().ok()?, minor.parse().ok()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_rank_as_in_kubernetes() {
        let order = [
            "v10",
            "v2",
            "v1",
            "v11beta2",
            "v10beta3",
            "v3beta1",
            "v12alpha1",
            "v11alpha2",
            "foo1",
        ];
        assert!(order.map(super::rank_of_version).is_sorted_by(|a, b| a > b));
    }
}
