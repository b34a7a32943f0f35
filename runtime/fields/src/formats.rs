//! The `format` of a schema. A format that is not known here allows everything, as in Kubernetes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use trimtab_core::resource::Time;

pub(super) fn fits_number(format: &str, value: &Value) -> bool {
    match format {
        "int32" => value
            .as_i64()
            .is_some_and(|number| i32::try_from(number).is_ok()),
        "int64" => !value.is_u64() || value.is_i64(),
        _ => true,
    }
}

pub(super) fn fits_text(format: &str, text: &str) -> bool {
    let hex_groups = |separator: char, lengths: &[usize]| {
        text.split(separator)
            .map(str::len)
            .eq(lengths.iter().copied())
            && text
                .chars()
                .all(|character| character == separator || character.is_ascii_hexdigit())
    };
    match format {
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "cidr" => is_cidr(text),
        "date" => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
        "date-time" | "datetime" => text.parse::<Time>().is_ok(),
        "email" => text
            .rsplit_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty()),
        "hostname" => text.len() <= 255 && text.split('.').all(is_host_label),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "mac" => [':', '-']
            .into_iter()
            .any(|separator| hex_groups(separator, &[2; 6]) || hex_groups(separator, &[2; 8])),
        "uri" => {
            text.starts_with('/')
                || text
                    .split_once(':')
                    .is_some_and(|(scheme, _)| is_scheme(scheme))
        }
        "uuid" | "uuid3" | "uuid4" | "uuid5" => {
            hex_groups('-', &[8, 4, 4, 4, 12]) || hex_groups('-', &[32])
        }
        _ => true,
    }
}

fn is_cidr(text: &str) -> bool {
    let parts = text
        .split_once('/')
        .map(|(address, bits)| (address.parse::<IpAddr>(), bits.parse::<u8>()));
    matches!(
        parts,
        Some((Ok(IpAddr::V4(_)), Ok(..=32)) | (Ok(IpAddr::V6(_)), Ok(..=128)))
    )
}

fn is_host_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && label.trim_matches('-') == label
        && label
            .chars()
            .all(|character| character.is_alphanumeric() || character == '-')
}

fn is_scheme(scheme: &str) -> bool {
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
}
