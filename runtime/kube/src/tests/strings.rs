//! What an apply must deliver as it was.

use serde_json::{Map, Value, json};

use crate::yaml::encode;

/// A map that has each awkward string as a key and as its value.
pub(super) fn awkward(with_long_keys: bool) -> Value {
    let others = [
        '\u{2028}',
        '\u{2029}',
        '\u{d7ff}',
        '\u{feff}',
        '\u{fffd}',
        '\u{fffe}',
        '\u{ffff}',
        '😀',
        char::MAX,
    ];
    let characters = ('\0'..='\u{a0}')
        .chain(others)
        .map(|c| format!("{c} a {c} b\\{c}"));
    let words = [
        "<<", "null", "~", "yes", "0644", "1e3", "---", "? a", "\\ud83d",
    ]
    .map(str::to_owned);
    let long = [
        "k".repeat(998),
        "k".repeat(1023),
        "\u{85}".repeat(200),
        "é😀".repeat(3000),
    ];
    let all = characters
        .chain(words)
        .chain(long.into_iter().filter(|_| with_long_keys));
    let mut map: Map<_, _> = all.map(|string| (string.clone(), string.into())).collect();
    map.insert(
        "scalars".to_owned(),
        json!([i64::MAX, -1, 0.5, 1e-7, 1e300, true, "", [], {}]),
    );
    map.into()
}

#[test]
fn an_apply_is_json_unless_a_key_is_long_and_our_own_server_reads_it_either_way() {
    assert_eq!(
        serde_json::from_str::<Value>(&encode(&awkward(false))).unwrap(),
        awkward(false)
    );
    assert_eq!(
        trimtab_manifest::parse_body(encode(&awkward(true)).as_bytes()).unwrap(),
        awkward(true)
    );
}
