//! Identifiers from any text.

use std::collections::BTreeSet;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super trait true \
    try type typeof unsafe unsized use virtual where while yield";

const SYMBOLS: [(char, &str); 11] = [
    ('=', "Equal"),
    ('!', "Not"),
    ('<', "Less"),
    ('>', "Greater"),
    ('~', "Tilde"),
    ('*', "Star"),
    ('+', "Plus"),
    ('-', "Minus"),
    ('/', "Slash"),
    ('.', "Dot"),
    ('%', "Percent"),
];

pub(super) fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').any(|keyword| keyword == name)
}

/// In lower case: `podIPs` is `pod` and `ips`, and `HTTPRoute` is `http` and `route`.
pub(super) fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for run in text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::as_bytes)
    {
        for (at, letter) in run.iter().enumerate() {
            let ends_acronym = match &run[at + 1..] {
                [b's'] | [b's', b'A'..=b'Z', ..] | [b'v', b'0'..=b'9', ..] => false,
                rest => rest.first().is_some_and(u8::is_ascii_lowercase),
            };
            if at == 0
                || letter.is_ascii_uppercase()
                    && (!run[at - 1].is_ascii_uppercase() || ends_acronym)
            {
                words.push(String::new());
            }
            words
                .iter_mut()
                .next_back()
                .into_iter()
                .for_each(|word| word.push(letter.to_ascii_lowercase().into()));
        }
    }
    words
}

/// It may be a keyword.
pub(in crate::generate) fn snake_case(text: &str) -> String {
    match words(text).join("_") {
        name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => name,
        name => format!("field_{name}").trim_end_matches('_').to_owned(),
    }
}

/// A name in snake case as code has it.
pub(super) fn escaped(name: String) -> String {
    match name.as_str() {
        "crate" | "self" | "super" => name + "_",
        _ if is_keyword(&name) => format!("r#{name}"),
        _ => name,
    }
}

/// It is a valid identifier, unless it is `Self`.
pub(super) fn pascal_case(text: &str) -> String {
    let mut name = String::new();
    for word in words(text) {
        let (first, rest) = word.split_at(1);
        let is_digit = |c: char| c.is_ascii_digit();
        // `1.2` is not `12`.
        name.extend((name.ends_with(is_digit) && first.starts_with(is_digit)).then_some('_'));
        name.extend([&first.to_ascii_uppercase(), rest]);
    }
    if name.is_empty() {
        name.extend(
            text.chars()
                .filter_map(|c| Some(SYMBOLS.iter().find(|(symbol, _)| *symbol == c)?.1)),
        );
    }
    match name.chars().next() {
        None if text.is_empty() => "Empty".to_owned(),
        None => "Word".to_owned(),
        Some('0'..='9') => format!("V{name}"),
        // Clippy takes `ABC`, from `a-b-c`, for an acronym.
        Some(first) if !name.contains(|c: char| c.is_ascii_lowercase()) => {
            format!("{first}{}", name[1..].to_ascii_lowercase())
        }
        Some(_) => name,
    }
}

/// The JSON name that `#[data]` gives a field.
pub(super) fn serde_name(identifier: &str) -> String {
    let mut words = identifier
        .trim_start_matches("r#")
        .split('_')
        .filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words
        .map(|word| word.split_at(1))
        .fold(first, |name, (first, rest)| {
            name + &first.to_ascii_uppercase() + rest
        })
}

/// The name of one item of a list, by the plain rules of English.
pub(super) fn singular(name: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    match name.strip_suffix("ies") {
        Some(stem) if !ends(&["ookies", "eries"]) || ends(&["ueries"]) => format!("{stem}y"),
        _ if ends(&["sses", "xes", "tches", "shes", "tuses", "liases"]) => {
            name[..name.len() - 2].to_owned()
        }
        _ if ends(&["ss", "us", "is", "Tls", "Dns", "eries"]) || name.len() < 3 => name.to_owned(),
        _ => name.strip_suffix('s').unwrap_or(name).to_owned(),
    }
}

/// Takes the first name that is free, or else the first with a number.
pub(super) fn first_free(
    candidates: impl IntoIterator<Item = String>,
    taken: &mut BTreeSet<String>,
) -> String {
    let candidates: Vec<_> = candidates.into_iter().collect();
    let first = candidates.first().cloned().unwrap_or_default();
    let joint = if first.ends_with(|c: char| c.is_ascii_digit()) {
        "_"
    } else {
        ""
    };
    let numbered = (2..).map(|number| format!("{first}{joint}{number}"));
    candidates
        .into_iter()
        .chain(numbered)
        .find(|name| taken.insert(name.clone()))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_an_identifier() {
        let fields = [
            "podIPs",
            "HTTPRoute",
            "hostIPv6",
            "x5c",
            "a-b.c",
            "1st",
            "名",
            "type",
            "self",
        ];
        assert_eq!(
            fields.map(|name| escaped(snake_case(name))),
            [
                "pod_ips",
                "http_route",
                "host_ipv6",
                "x5c",
                "a_b_c",
                "field_1st",
                "field",
                "r#type",
                "self_"
            ]
        );
        let words = ["GET", "TLS 1.2", "1.2", "", "!=", "名", "a-b-c"];
        assert_eq!(
            words.map(pascal_case),
            ["Get", "Tls1_2", "V1_2", "Empty", "NotEqual", "Word", "Abc"]
        );
        let lists = [
            "Policies",
            "Addresses",
            "Matches",
            "Caches",
            "Statuses",
            "Rules",
            "Tls",
            "Queries",
        ];
        assert_eq!(
            lists.map(singular),
            [
                "Policy", "Address", "Match", "Cache", "Status", "Rule", "Tls", "Query"
            ]
        );
    }
}
