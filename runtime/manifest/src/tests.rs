use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Manifest, parse, parse_body, printable, read, to_yaml};

fn values(content: impl AsRef<[u8]>) -> Vec<Value> {
    parse("f", content.as_ref())
        .unwrap()
        .into_iter()
        .map(Manifest::into_value)
        .collect()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, start: &str) {
    let message = parse("f", content.as_ref())
        .map(|manifests| manifests.len())
        .unwrap_err()
        .to_string();
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn every_way_of_saving_gives_the_same() {
    let clean = "kind: A\ntext: |\n  é\n  😀\n---\nkind: B\n";
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    for content in [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        marked.into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace("---\n", "---\n\u{feff}").into_bytes(),
        format!("# note\n---\n---\n{clean}...\n---\n# nothing\n\u{1a}").into_bytes(),
        r#"{"kind":"A","text":"\u00e9\n\ud83d\ude00\n"}{"kind":"B"}"#.into(),
        "{\n\t\"kind\": \"A\",\n\t\"text\": \"é\\n😀\\n\",\n}\n---\n{\"kind\":\t\"B\",}".into(),
    ] {
        assert_eq!(
            values(content),
            [
                json!({"kind": "A", "text": "é\n😀\n"}),
                json!({"kind": "B"})
            ]
        );
    }
}

#[test]
fn scalars_are_those_of_yaml_1_1() {
    let read = values(
        "on: [yes, n, 0644, 0o644, 0x1F, 1_000, 08, 2.0, -1.5, 1e3, ~, 12:30, 2030-01-01, 1.2.3, '1', !!str 1]",
    );
    let list = json!([
        true,
        false,
        420,
        420,
        31,
        1000,
        8,
        2,
        -1.5,
        1000,
        null,
        "12:30",
        "2030-01-01",
        "1.2.3",
        "1",
        "1"
    ]);
    assert_eq!(read, [json!({"true": list})]);
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let read = values(
        "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc:\n  p: 3\n  <<: [*a, *b]\nd: *a\n'<<': 1",
    );
    assert_eq!(read[0]["c"], json!({"p": 3, "q": 1, "r": 2}));
    assert_eq!((&read[0]["d"], &read[0]["<<"]), (&read[0]["a"], &json!(1)));
}

#[test]
fn lists_are_taken_apart() {
    let read = values(
        "{apiVersion: v1, kind: List, items: [{kind: PodList, items: [{id: a}]}, {kind: List}]}",
    );
    assert_eq!(
        read,
        [json!({"apiVersion": "v1", "kind": "Pod", "id": "a"})]
    );
    assert_eq!(
        values("{kind: AllowList, metadata: {name: a}, items: [1]}")[0]["items"],
        json!([1])
    );
}

#[test]
fn mistakes_get_their_line_and_cause() {
    assert_refused("a:\n\tb: 1\n", "f:2: a tab in the indentation");
    assert_refused("a:\n  b: 1\n\tc: 1\n", "f:3: a tab in the indentation");
    assert_refused("a: 1\n---\nb: 1\nb: 2\n", "f:4: duplicate key \"b\"");
    assert_refused(
        "{\"a\": 1}\n{\"b\": 1,\n\"b\": 2}",
        "f:3: duplicate key \"b\"",
    );
    assert_refused(
        b"a\0:\0 \x001\0",
        "f:1: a NUL byte, so the file is UTF-16 without a byte order mark",
    );
    assert_refused(b"\xff\xfea\0\n\0\0\xd8", "f:2: a byte that is not UTF-16LE");
    assert_refused(b"a: 1\nb: caf\xe9\n", "f:2: a byte that is not UTF-8");
    assert_refused("a:\n\u{a0}\u{a0}b: 1\n", "f:2: a no-break");
    assert_refused("a:\u{a0}1\nb: 1\n", "f:1: a no-break");
    assert_refused("```yaml\na: 1\n```\n", "f:1: a Markdown code fence");
    assert_refused(
        "// note\n{\n  \"a\": 1\n}",
        "f:1: a comment must start with `#`",
    );
    assert_refused("a: {{ name }}\n", "f:1: a key is a list or a map");
    assert_refused("a: !Ref b\n", "f:1: the tag !Ref is not known");
    assert_refused("a: &a [*a]\n", "f:1: an alias stands inside");
    assert_refused("a: .inf\n", "f:1: .inf is a number");
    assert_refused("\nhello\n", "f:2: expected an object");
    assert!(
        parse_body(b"a: 1\n---\nb: 1")
            .unwrap_err()
            .to_string()
            .contains("a second document")
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    assert_refused(
        format!("a0: &a0 x\n{}", levels.collect::<String>()),
        "f:6: aliases make",
    );
    assert_refused("[".repeat(100_000), "f:1: nested deeper");
    assert_refused("- ".repeat(100_000), "f:1: nested deeper");
    let (open, close) = ("[".repeat(60), "]".repeat(60));
    assert_refused(
        format!("a: &a {open}{close}\nb: {open}*a{close}"),
        "f:2: nested deeper",
    );
    assert_refused(
        format!("a: [{}]", "0,".repeat(200_000)),
        "f:1: the object has more",
    );
    assert_refused(
        vec![b' '; (64 << 20) + 1],
        "f: larger than the limit of 64 MiB",
    );
    assert_refused("\r".repeat(4_000_001), "f: more lines than the limit");
    assert_refused(
        "---\n".repeat(250_001),
        "f:250001: the file has more documents",
    );
    assert_refused(
        format!("{{\"a\":\"{}\"}}", "\x7f".repeat(11 << 20)),
        "f: larger than the limit of 64 MiB",
    );
}

#[test]
fn a_large_file_is_measured_to_its_end_before_it_is_built() {
    let large = format!("a: [{}]\n---\n", "0,".repeat(80_000)).repeat(2);
    let manifests = parse("f", format!("{large}b: &b [1]\nc: *b\n").as_bytes()).unwrap();
    assert_eq!(
        (
            manifests.len(),
            manifests[2].value(),
            manifests[2].line_of("c")
        ),
        (3, &json!({"b": [1], "c": [1]}), 6)
    );
    // Only building finds the duplicate.
    assert_refused(format!("{large}b: 1\nb: 2\n"), "f:6: duplicate key");
    assert_refused(
        format!("{large}b: 1\nb: 2\n---\n{}", "- ".repeat(101)),
        "f:8: nested deeper",
    );
}

#[test]
fn the_size_limit_is_for_each_item_of_a_list() {
    let item = format!("- metadata: {}\n", "x".repeat(1_600_000));
    assert_eq!(values(format!("kind: List\nitems:\n{item}{item}")).len(), 2);
    assert_refused(
        format!("kind: A\nspec:\n{item}{item}"),
        "f:4: the object is larger",
    );
}

#[test]
fn fields_know_their_lines() {
    let text = "# é\n  kind: A\n  b: 1\n---\nkind: List\nitems:\n- kind: B\n- labels:\n    app: x\n    app.io/b: yes\n  ports:\n  - 1\n  - name: z\n";
    let manifests = parse("f", text.as_bytes()).unwrap();
    assert_eq!(
        (manifests[0].line_of("b"), manifests[1].line_of("")),
        (3, 7)
    );
    for (field, line) in [
        ("labels.app.io/b", 10),
        ("labels[app.io/b]", 10),
        ("ports[1].name", 13),
        ("ports[7]", 11),
    ] {
        assert_eq!(manifests[2].line_of(field), line, "{field}");
    }
    assert_eq!(
        manifests[2]
            .origin
            .locate("labels[app.io/b]")
            .unquoted
            .as_deref(),
        Some("yes")
    );
}

#[test]
fn a_directory_gives_its_manifests_by_name() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["b.YML", "a.json", ".hidden.yaml", "notes.txt"] {
        std::fs::write(dir.path().join(name), format!("name: {name}")).unwrap();
    }
    let names: Vec<_> = read(dir.path())
        .unwrap()
        .iter()
        .map(|manifest| manifest.value()["name"].clone())
        .collect();
    assert_eq!(names, ["a.json", "b.YML"]);
    assert!(
        read(dir.path().join("gone"))
            .unwrap_err()
            .to_string()
            .contains("gone: cannot be read")
    );
}

#[test]
fn written_yaml_quotes_what_could_be_misread() {
    let value = json!({"a": [{"b": "on", "c": ["12:30", "100Mi", "1e3"]}], "d": "x\ny\n", "e": "\u{1b}\u{9b}", "f": {}});
    let yaml = "a:\n- b: \"on\"\n  c:\n  - \"12:30\"\n  - 100Mi\n  - \"1e3\"\nd: |\n  x\n  y\ne: \"\\u001b\\u009b\"\nf: {}\n";
    assert_eq!(to_yaml(&value), yaml);
    let long_key = json!({"k".repeat(2000): {"a": 1}});
    assert_eq!(values(to_yaml(&long_key)), [long_key]);
    assert_eq!(printable("a\u{1b}[2J\n\u{202e}"), "a\\u001b[2J\\n\\u202e");
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = "a|y|no|0|1|e|x|_|.|-|:|#| |\n|\t|\r|'|\"|\\|<<|---|~|&|*|!|%|[|]|{|}|,|?|>|é|\0|\u{7f}|\u{85}|\u{a0}|\u{2028}|\u{feff}";
    let piece = prop::sample::select(pieces.split('|').chain(["|"]).collect::<Vec<_>>());
    prop::collection::vec(piece, 0..7).prop_map(|pieces| pieces.concat())
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![4 => awkward_text().prop_map(Value::from), 1 => any::<Option<i64>>().prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 4, |inner| {
        let map =
            prop::collection::vec((awkward_text(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![
            map,
            prop::collection::vec(inner, 0..4).prop_map(Value::from)
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back(value in any_value()) {
        prop_assert_eq!(&parse_body(to_yaml(&value).as_bytes()).unwrap(), &value);
        prop_assert_eq!(&parse_body(format!("{value:#}").as_bytes()).unwrap(), &value);
    }

    #[test]
    fn any_text_is_read_or_refused_printably(pieces in prop::collection::vec(awkward_text(), 0..4)) {
        match parse("f", pieces.join(": ").as_bytes()) {
            Ok(manifests) => prop_assert!(manifests.iter().all(|manifest| manifest.line_of("a[0].y") >= 1)),
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }
}

#[test]
fn many_small_objects_count_against_the_file() {
    use super::limits::{Budget, Size};
    let mut budget = Budget::default();
    let mut spell = |_: &usize| {
        budget.start_object();
        budget.spell(Size::of_one(1), 0).is_ok()
    };
    assert_eq!((0..2_000_000).take_while(&mut spell).count(), 1_000_000);
}

#[test]
fn a_fuzzed_file_is_refused_printably_or_reads_back_from_what_is_written() {
    let samples = [
        "# note\nkind: A\nmetadata: &m\n  name: 'it''s'\n  labels: {a: \"\\u00e9\\n\", b: 0x1f}\nspec:\n  <<: *m\n  mode: 0644\n",
        "kind: List\nitems:\n- metadata: {name: a}\n  text: |+\n    one\n\n     two\n- id: b\n  text: >-\n    x\n---\na: !!str 1\n...\n",
        "%YAML 1.1\n---\n? a\n: [1_000, -.5e3, ~, yes, !!binary YQ==, 2030-01-01]\nb:\n  - - c\n    - d: e\n",
        "{\"kind\": \"A\", \"a\": [{\"y\": \"\\ud83d\\ude00\\/\"}, 1e3, -0.25, null, true], \"b\": {}}\n{\"c\":\t[]}",
    ];
    let pieces: Vec<_> =
        ": |- |? |\n|\n  |\r|\t| |#|&m |*m|<<: |!!|\"|'|\\|\\u|[|]|{|}|,|>|---|...|0|e|é|\u{85}|\u{feff}|\u{2028}|\x1b"
            .split('|')
            .chain(["|"])
            .collect();
    trimtab_test_support::fuzz::cases(5000, |rng| {
        let content = trimtab_test_support::fuzz::bytes(rng, &samples, &pieces);
        let shown = String::from_utf8_lossy(&content);
        let manifests = match parse("f", &content) {
            Ok(manifests) => manifests,
            Err(error) => {
                let message = error.to_string();
                assert!(!message.contains(char::is_control), "{shown:?}");
                let is_json = serde_json::from_slice::<serde_json::Map<_, _>>(&content).is_ok();
                assert!(
                    !is_json || message.contains("duplicate key") || message.contains("limit"),
                    "{shown:?}: {message}"
                );
                return false;
            }
        };
        for manifest in manifests {
            assert!(
                (1..=content.len()).contains(&manifest.line_of("a[0].y")),
                "{shown:?}"
            );
            assert_eq!(
                &parse_body(to_yaml(manifest.value()).as_bytes()).unwrap(),
                manifest.value(),
                "{shown:?}"
            );
        }
        true
    });
}
