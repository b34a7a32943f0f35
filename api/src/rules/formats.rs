//! The forms of texts. Each check gives the rule that was broken.

use std::net::IpAddr;

pub(super) use trimtab::resource::names::{
    check_dns_label as dns_label, check_dns_subdomain as dns_subdomain,
    check_label_key as label_key, check_label_value as label_value,
};

type CheckResult = Result<(), &'static str>;
pub(crate) type Format = fn(&str) -> CheckResult;

fn rule(holds: bool, rule: &'static str) -> CheckResult {
    if holds { Ok(()) } else { Err(rule) }
}

pub(super) fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|each| each.is_ascii_alphanumeric() || others.contains(each))
}

pub(super) fn service_name(text: &str) -> CheckResult {
    dns_label(text).and(rule(
        text.starts_with(|first: char| first.is_ascii_lowercase()),
        "must start with a letter",
    ))
}

pub(super) fn port_name(text: &str) -> CheckResult {
    let has_letter = text.bytes().any(|byte| byte.is_ascii_lowercase());
    rule(
        text.len() <= 15 && dns_label(text).is_ok() && has_letter && !text.contains("--"),
        "must be at most 15 of a-z, 0-9 and single inner '-', with at least one letter",
    )
}

pub(super) fn variable_name(text: &str) -> CheckResult {
    rule(
        text.bytes()
            .all(|byte| matches!(byte, b' '..=b'~') && byte != b'='),
        "must be printable ASCII without '='",
    )
}

pub(super) fn data_key(text: &str) -> CheckResult {
    rule(
        text.len() <= 253 && is_made_of(text, "-._") && text != "." && !text.starts_with(".."),
        "must be 1 to 253 letters, digits, '-', '_' and '.', and neither be '.' nor start with '..'",
    )
}

pub(super) fn header_name(text: &str) -> CheckResult {
    rule(is_made_of(text, "-"), "must be letters, digits and '-'")
}

pub(super) fn ip(text: &str) -> CheckResult {
    rule(
        text.parse::<IpAddr>().is_ok(),
        "must be an IP address, such as 10.9.8.7 or 2001:db8::1",
    )
}

pub(super) fn cidr(text: &str) -> CheckResult {
    let fits = |(address, bits): (&str, &str)| {
        Some(
            bits.parse::<u8>().ok()?
                <= if address.parse::<IpAddr>().ok()?.is_ipv4() {
                    32
                } else {
                    128
                },
        )
    };
    rule(
        text.split_once('/').and_then(fits) == Some(true),
        "must be an address range, such as 10.9.8.0/24",
    )
}

pub(super) fn no_backsteps(text: &str) -> CheckResult {
    rule(
        text.split('/').all(|part| part != ".."),
        "must not contain '..'",
    )
}

pub(super) fn relative_path(text: &str) -> CheckResult {
    rule(!text.starts_with('/'), "must be a relative path").and(no_backsteps(text))
}

pub(super) fn file_in_volume(text: &str) -> CheckResult {
    relative_path(text).and(rule(!text.starts_with(".."), "must not start with '..'"))
}

pub(super) fn absolute_path(text: &str) -> CheckResult {
    rule(text.starts_with('/'), "must be an absolute path")
}

pub(super) fn sysctl_name(text: &str) -> CheckResult {
    let is_part = |part: &str| dns_subdomain(&part.replace('_', "-")).is_ok();
    rule(
        text.len() <= 253 && text.split(['.', '/']).all(is_part),
        "must be a name such as net.core.somaxconn",
    )
}

/// A name that can stand in a URL.
pub(super) fn path_segment(text: &str) -> CheckResult {
    rule(
        !matches!(text, "." | "..") && !text.contains(['/', '%']),
        "may not be '.' or '..', nor contain '/' or '%'",
    )
}

pub(super) fn prefixed_path(text: &str) -> CheckResult {
    let fits =
        |(domain, path)| dns_subdomain(domain).is_ok() && is_made_of(path, "/-._~%!$&'()*+,;=:");
    rule(
        text.split_once('/').is_some_and(fits),
        r#"must be a domain-prefixed path (such as "acme.io/foo")"#,
    )
}

pub(super) fn domain_name(text: &str) -> CheckResult {
    let text = text.strip_suffix('.').unwrap_or(text);
    dns_subdomain(text)?;
    text.split('.').try_for_each(dns_label)?;
    rule(
        text.contains('.'),
        "should be a domain with at least two segments separated by dots",
    )
}

pub(super) fn host_name(text: &str) -> CheckResult {
    dns_subdomain(text).and(rule(
        ip(text).is_err(),
        "must be a DNS name, not an IP address",
    ))
}

/// A host name, which may start with `*.`.
pub(super) fn host_pattern(text: &str) -> CheckResult {
    dns_subdomain(
        text.strip_prefix("*.")
            .filter(|_| text.len() <= 253)
            .unwrap_or(text),
    )
}
