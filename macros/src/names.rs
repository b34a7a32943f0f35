//! The spelling of names.

pub(crate) const WORD_RULE: &str =
    "use up to 63 of a-z, 0-9 and '-', with a letter first and no '-' last";
pub(crate) const KIND_RULE: &str =
    "a kind is a capital letter and up to 62 more letters and digits";

/// A field's name as serde's `rename_all = "camelCase"` spells it.
pub(crate) fn camel_case(name: &str) -> String {
    let mut words = name.split('_').filter(|word| !word.is_empty());
    let mut spelled = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        spelled.extend(
            letters
                .next()
                .map(|first| first.to_ascii_uppercase())
                .into_iter()
                .chain(letters),
        );
    }
    spelled
}

/// `DeploymentConfigs` as `deployment-configs`, and `DNSRecords` as `dns-records`.
pub(crate) fn kebab_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut spelled = String::new();
    for (place, letter) in letters.iter().enumerate() {
        let after_lower = place > 0 && !letters[place - 1].is_uppercase();
        let before_lower = place > 0
            && letters
                .get(place + 1)
                .is_some_and(|next| next.is_lowercase());
        spelled.extend((letter.is_uppercase() && (after_lower || before_lower)).then_some('-'));
        spelled.extend(letter.to_lowercase());
    }
    spelled
}

/// The plural of a kind by the plain rules of English, in lower case.
pub(crate) fn plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"]
            .iter()
            .any(|end| word.ends_with(end)) =>
        {
            format!("{word}es")
        }
        _ => format!("{word}s"),
    }
}

fn is_dns_part(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || c == '-')
}

/// Whether it can be a version, a plural or a short name.
pub(crate) fn is_word(text: &str) -> bool {
    text.len() <= 63 && text.starts_with(|c: char| c.is_ascii_lowercase()) && is_dns_part(text)
}

/// Whether it can be a group.
pub(crate) fn is_domain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

/// Whether it is a domain, a slash and a name.
pub(crate) fn is_qualified(text: &str) -> bool {
    text.split_once('/').is_some_and(|(domain, name)| {
        is_domain(domain)
            && name.len() <= 63
            && is_dns_part(&name.to_ascii_lowercase().replace(['_', '.'], "-"))
    })
}

/// Whether it can be a kind.
pub(crate) fn is_kind(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_are_split_at_capitals() {
        let names =
            ["Scheduler", "DeploymentConfigs", "DNSRecords", "V2Sites"].map(super::kebab_case);
        assert_eq!(
            names,
            ["scheduler", "deployment-configs", "dns-records", "v2-sites"]
        );
        assert_eq!(
            ["pod_ip", "type_", "a"].map(super::camel_case),
            ["podIp", "type", "a"]
        );
    }

    #[test]
    fn plurals_follow_english() {
        let plurals = ["Pod", "Policy", "Gateway", "Ingress", "Mesh", "Box"].map(super::plural);
        assert_eq!(
            plurals,
            [
                "pods",
                "policies",
                "gateways",
                "ingresses",
                "meshes",
                "boxes"
            ]
        );
    }
}
