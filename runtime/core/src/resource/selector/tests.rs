use trimtab_test_support::fuzz;

use super::{FieldSelector, Selector};

const PIECES: [&str; 19] = [
    "a", "1", "-", ".", "/", "=", "!", "!=", "==", "<", ">", ",", "(", ")", " ", " in ", " notin ",
    "\\", "\u{a0}",
];

#[test]
fn a_fuzzed_label_selector_is_refused_or_selects_and_reads_back() {
    let samples = [
        "a=b",
        "example.com/tier in (web, db),!canary",
        "a notin (),b",
        "rank>3,rank<-9",
        "a!=,b==c",
    ];
    fuzz::cases(10_000, |rng| {
        let text = fuzz::text(rng, &samples, &PIECES);
        let Ok(selector) = text.parse::<Selector>() else {
            return false;
        };
        assert_eq!(selector.is_empty(), text.trim().is_empty(), "{text:?}");
        assert_eq!(selector.to_string().parse(), Ok(selector), "{text:?}");
        true
    });
}

#[test]
fn a_fuzzed_field_selector_is_refused_or_selects_and_reads_back() {
    let samples = [
        "metadata.name=a",
        "spec.nodeName!=,status.phase==Failed",
        r"a=b\,c\=d\\",
    ];
    fuzz::cases(10_000, |rng| {
        let text = fuzz::text(rng, &samples, &PIECES);
        let Ok(selector) = text.parse::<FieldSelector>() else {
            return false;
        };
        assert_eq!(
            selector.is_empty(),
            text.trim_matches(',').is_empty(),
            "{text:?}"
        );
        assert_eq!(selector.to_string().parse(), Ok(selector), "{text:?}");
        true
    });
}

#[test]
fn a_space_inside_an_operator_is_refused_and_does_not_turn_the_test_round() {
    assert!(
        "a! =b"
            .parse::<FieldSelector>()
            .unwrap_err()
            .to_string()
            .contains("without a space")
    );
}
