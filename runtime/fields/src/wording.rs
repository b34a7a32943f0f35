//! The parts of Kubernetes' messages that several checks share.

use std::fmt;

use serde_json::Value;
use trimtab_core::resource::names::check_dns_label;
use trimtab_core::resource::violation::clipped;

/// The field of a violation that is about the whole object.
pub(super) const NO_FIELD: &str = "<nil>";
pub(super) const NOT_A_WORD: &str = "a DNS-1035 label must consist of lower case alphanumeric \
    characters or '-', start with an alphabetic character, and end with an alphanumeric character \
    (e.g. 'my-name',  or 'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
/// It goes before `NOT_A_WORD`.
pub(super) const NOT_A_KIND: &str = "may have mixed case, but should otherwise match: ";
/// It leaves room in a violation for the reason that follows.
const MAX_SHOWN: usize = 400;

/// A DNS label that starts with a letter.
pub(super) fn is_word(text: &str) -> bool {
    check_dns_label(text).is_ok() && text.starts_with(|first: char| first.is_ascii_lowercase())
}

/// A value as Go writes it. A long one is cut.
pub(super) fn shown(value: &Value) -> impl fmt::Display {
    fmt::from_fn(move |f| match value.as_f64().filter(|_| value.is_f64()) {
        Some(number) => f.write_str(&double_text(number)),
        None => f.write_str(&clipped(value, MAX_SHOWN)),
    })
}

pub(super) fn too_many(count: usize, most: u64) -> String {
    format!(
        "{count}: must have at most {most} item{}",
        if most == 1 { "" } else { "s" }
    )
}

/// Go's `%g`.
pub(super) fn double_text(number: f64) -> String {
    match number.abs() {
        f64::INFINITY => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
        size if size >= 1e6 || (size > 0.0 && size < 1e-4) => {
            let (digits, exponent) = split_exponent(format!("{number:e}"));
            format!("{digits}e{exponent:+03}")
        }
        _ => number.to_string(),
    }
}

/// The two parts of what `{:e}` writes.
pub(super) fn split_exponent(mut text: String) -> (String, i32) {
    let exponent = text.split_off(text.find('e').unwrap_or(text.len()));
    (text, exponent.trim_start_matches('e').parse().unwrap_or(0))
}
