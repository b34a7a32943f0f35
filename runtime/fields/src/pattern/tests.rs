use std::sync::Arc;

use super::{Budget, Exhausted, Patterns, Program, Syntax, check};

fn compiled(pattern: &str) -> Arc<Program> {
    Patterns::default()
        .get(pattern, Syntax::GoOrRust, &mut Budget::default())
        .unwrap()
        .unwrap()
}

fn found<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    compiled(pattern)
        .find(text, 0, &mut Budget::default())
        .unwrap()
        .map(|range| &text[range])
}

#[test]
fn a_pattern_means_what_it_means_in_go() {
    let cases = [
        (r"\d+|\w", "٣é12", Some("12")),
        (r"\s", "\x0b\u{a0}", None),
        (r"\bb", "éb", Some("b")),
        (r"[a&&b]+", "a&b", Some("a&b")),
        (r"[[a]+", "[a]", Some("[a")),
        (r"[]\w-.]+", " ]a-.", Some("]a-.")),
        (r"a{,2}b{x", "a{,2}b{x", Some("a{,2}b{x")),
        (r"\Q.*\E+\101", "a.**A", Some(".**A")),
        (r"(?i)k\p{^Lu}", "\u{212a}a\u{212a}1", Some("\u{212a}1")),
        (r"a|ab", "ab", Some("a")),
        (r"a+?(?U)b+", "aabb", Some("aab")),
        (r"a$", "a\n", None),
        (r"(?m)^b$", "a\nb\n", Some("b")),
        (r"\p{Greek}\pN", "aα٣", Some("α٣")),
    ];
    for (pattern, text, wanted) in cases {
        assert_eq!(
            (check(pattern, Syntax::Go), found(pattern, text)),
            (Ok(()), wanted),
            "{pattern}"
        );
    }
}

#[test]
fn what_only_the_regex_crate_takes_works_but_may_not_be_new() {
    let many = "a".repeat(1001);
    for (pattern, text) in [
        (r"\u00e9", "é"),
        ("(?x) a b", "ab"),
        ("^a{1001}", many.as_str()),
        (r"\p{Alphabetic}", "a"),
    ] {
        assert_eq!(found(pattern, text), Some(text), "{pattern}");
        assert!(
            Patterns::default()
                .get(pattern, Syntax::Go, &mut Budget::default())
                .unwrap()
                .is_err(),
            "{pattern}"
        );
    }
}

#[test]
fn malformed_and_boundless_patterns_are_refused() {
    let large = [
        "(".repeat(50_000),
        "a*".to_owned() + &"(?i)*".repeat(10_000),
        "a{1000}".repeat(1000),
    ];
    let malformed = [
        "(",
        ")",
        "[a",
        "[b-a]",
        "*",
        "a**",
        "a{2,1}",
        "(a{50}){50}",
        r"\1",
        "\\",
        "(?=a)",
        "[[:b:]]",
    ];
    for pattern in large.iter().map(String::as_str).chain(malformed) {
        assert!(check(pattern, Syntax::Go).is_err(), "{pattern:.20}");
    }
    let deepest = format!("{}a{}", "(b|".repeat(250), ")*".repeat(250));
    assert_eq!(found(&deepest, "ab"), Some("ab"));
}

#[test]
fn a_counted_unicode_class_is_small_and_shared() {
    let (pattern, mut patterns, mut budget) =
        (r"^[\p{L}\p{N}]{1,256}$", Patterns::default(), Budget(5000));
    let copies: Vec<_> = (0..200)
        .map(|_| {
            patterns
                .get(pattern, Syntax::Go, &mut budget)
                .unwrap()
                .unwrap()
        })
        .collect();
    assert!(Arc::ptr_eq(&copies[0], &copies[199]));
    assert_eq!(
        copies[0].is_match(&"é".repeat(256), &mut Budget(2000)),
        Ok(true)
    );
    assert_eq!(
        copies[0].is_match(&"é".repeat(257), &mut Budget(2000)),
        Ok(false)
    );
}

#[test]
fn a_search_is_linear_and_can_be_cut_off() {
    let text = "a".repeat(10_000);
    assert_eq!(
        compiled("(a*)*b").is_match(&text, &mut Budget(100_000)),
        Ok(false)
    );
    assert_eq!(
        compiled(".{1000}b").is_match(&text, &mut Budget(100_000)),
        Err(Exhausted)
    );
}
