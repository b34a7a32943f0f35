//! Names that are made from a node's, which may itself be as long as a name can be.

use crate::web::tls;

pub(super) const MAX_NAME: usize = 253;
pub(super) const MAX_LABEL_VALUE: usize = 63;
const DIGEST_LENGTH: usize = 16;

/// A name that is too long keeps its start, and a digest of the whole tells it from others that
/// start alike.
pub(super) fn shortened(name: &str, most: usize) -> String {
    if name.len() <= most {
        return name.to_owned();
    }
    let start = &name[..name.floor_char_boundary(most - 1 - DIGEST_LENGTH)];
    format!(
        "{}-{}",
        start.trim_end_matches('.'),
        &tls::digest(name.as_bytes())[..DIGEST_LENGTH]
    )
}

#[cfg(test)]
mod tests {
    use trimtab::resource::names::{check_dns_subdomain, check_label_value};

    use super::*;

    #[test]
    fn a_name_that_fits_stays_and_longer_ones_become_valid_and_stay_distinct() {
        let mut seen = std::collections::BTreeSet::new();
        for name in (0..260)
            .flat_map(|parts| ["b", "bb"].map(|start| format!("{start}{}", ".a".repeat(parts))))
        {
            let (long, short) = (
                shortened(&name, MAX_NAME),
                shortened(&name, MAX_LABEL_VALUE),
            );
            assert_eq!(
                (check_dns_subdomain(&long), check_label_value(&short)),
                (Ok(()), Ok(())),
                "{name}"
            );
            assert_eq!(
                (long == name, short == name),
                (name.len() <= 253, name.len() <= 63)
            );
            assert!(seen.insert(short));
        }
    }
}
