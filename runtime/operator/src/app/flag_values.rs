//! Parsers for the values of flags.

use std::time::Duration;

/// Reads the value of a flag that is a time, such as `90s` or `1h30m`:
/// `#[arg(value_parser = duration)]`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok());
    parsed.ok_or("write a time with its unit: 90s, 5m, 1h30m")
}

/// Checks the value of a `--namespace`.
pub(super) fn namespace_name(text: &str) -> Result<String, &'static str> {
    trimtab_core::resource::names::check_dns_label(text).map(|()| text.to_owned())
}

/// Checks the name of an object.
pub(super) fn object_name(text: &str) -> Result<String, &'static str> {
    trimtab_core::resource::names::check_dns_subdomain(text).map(|()| text.to_owned())
}
