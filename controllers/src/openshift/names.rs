//! Names and label values that are made from the names of other objects.

use crate::web::tls::digest;

pub(super) const LABEL_LIMIT: usize = 63;
pub(super) const NAME_LIMIT: usize = 253;
const HASH_DIGITS: usize = 10;

/// `name` and then `suffix`. If that is too long, a hash of the name stands for its end, so that
/// names stay distinct.
pub(super) fn fitted(name: &str, suffix: &str, limit: usize) -> String {
    if name.len() + suffix.len() <= limit {
        return format!("{name}{suffix}");
    }
    let room = limit.saturating_sub(suffix.len() + HASH_DIGITS + 1);
    let start = name[..name.floor_char_boundary(room)].trim_end_matches(['-', '.']);
    format!(
        "{start}-{}{suffix}",
        &digest(name.as_bytes())[..HASH_DIGITS]
    )
}

/// The value of a label that stands for an object.
pub(super) fn label_value(name: &str) -> String {
    fitted(name, "", LABEL_LIMIT)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use trimtab::resource::names::check_dns_subdomain;

    use super::*;

    #[test]
    fn a_name_that_fits_stays_and_the_others_are_valid_and_distinct() {
        let mut seen = BTreeSet::new();
        for (length, pattern) in
            (0..NAME_LIMIT).flat_map(|length| ["b.", "c-", "d"].map(|each| (length, each)))
        {
            let name = pattern.chars().cycle().take(length).collect::<String>() + &pattern[..1];
            for (suffix, limit) in [
                ("", LABEL_LIMIT),
                ("-9223372036854775807", LABEL_LIMIT),
                ("-build", NAME_LIMIT),
            ] {
                let (made, plain) = (fitted(&name, suffix, limit), format!("{name}{suffix}"));
                assert!(
                    made.len() <= limit && check_dns_subdomain(&made).is_ok(),
                    "{made}"
                );
                assert_eq!(made == plain, plain.len() <= limit);
                assert!(seen.insert(made));
            }
        }
    }
}
