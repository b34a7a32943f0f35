//! The rules for names, labels and their values. Each check gives the rule that was broken.
//!
//! ```
//! use trimtab::resource::names::check_dns_label;
//!
//! assert!(check_dns_label("web-1").is_ok());
//! assert!(check_dns_label("Web").is_err_and(|rule| rule.starts_with("must be")));
//! ```

fn is_token(text: &str, inner: impl Fn(u8) -> bool, edge: impl Fn(u8) -> bool) -> bool {
    let bytes = text.as_bytes();
    bytes
        .first()
        .zip(bytes.last())
        .is_some_and(|(first, last)| edge(*first) && edge(*last))
        && bytes.iter().all(|byte| edge(*byte) || inner(*byte))
}

fn is_dns_part(text: &str) -> bool {
    is_token(
        text,
        |byte| byte == b'-',
        |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
    )
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63
        && is_token(
            text,
            |byte| b"-_.".contains(&byte),
            |byte| byte.is_ascii_alphanumeric(),
        )
}

fn rule(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

/// The name of a namespace or a container.
pub fn check_dns_label(text: &str) -> Result<(), &'static str> {
    rule(
        text.len() <= 63 && is_dns_part(text),
        "must be 1 to 63 of a-z, 0-9 and '-', with a letter or digit at both ends",
    )
}

/// The name of most objects.
pub fn check_dns_subdomain(text: &str) -> Result<(), &'static str> {
    rule(
        text.len() <= 253 && text.split('.').all(is_dns_part),
        "must be 1 to 253 of a-z, 0-9, '-' and '.', with a letter or digit at both ends of each part",
    )
}

/// The key of a label, or a finalizer.
pub fn check_label_key(text: &str) -> Result<(), &'static str> {
    let holds = match text.split_once('/') {
        Some((prefix, name)) => check_dns_subdomain(prefix).is_ok() && is_label_word(name),
        None => is_label_word(text),
    };
    rule(
        holds,
        "must be an optional DNS name and '/', then 1 to 63 letters, digits, '-', '_' and '.', \
         with a letter or digit at both ends",
    )
}

/// The value of a label.
pub fn check_label_value(text: &str) -> Result<(), &'static str> {
    rule(
        text.is_empty() || is_label_word(text),
        "must be at most 63 letters, digits, '-', '_' and '.', with a letter or digit at both ends",
    )
}
