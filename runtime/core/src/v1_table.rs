//! The generated table of the fields of Kubernetes' own types, as text. `v1.txt` describes its
//! lines.

use std::sync::LazyLock;

/// One struct of Kubernetes' API.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Such as `core.PodSpec`.
    pub name: &'static str,
    /// Such as `io.k8s.api.core.v1`.
    pub package: &'static str,
    /// Present if it is a kind.
    pub api_version: Option<&'static str>,
    /// Whether a field manager owns it whole.
    pub atomic: bool,
    /// A line for each field.
    pub fields: &'static str,
}

pub fn entries() -> impl Iterator<Item = Entry> {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| read().collect());
    ENTRIES.iter().copied()
}

fn read() -> impl Iterator<Item = Entry> {
    include_str!("v1.txt")
        .split("\npackage ")
        .skip(1)
        .flat_map(|section| {
            let mut blocks = section.split("\ntype ");
            let package = blocks
                .next()
                .and_then(|line| line.split_whitespace().nth(1))
                .unwrap_or_default();
            blocks.map(move |block| entry(package, block))
        })
}

fn entry(package: &'static str, block: &'static str) -> Entry {
    let (head, fields) = block.split_once('\n').unwrap_or((block, ""));
    let mut words = head.split_whitespace();
    Entry {
        name: words.next().unwrap_or_default(),
        package,
        api_version: words.clone().find_map(|word| word.strip_prefix("kind=")),
        atomic: words.any(|word| word == "atomic"),
        fields,
    }
}

/// One level of a v1 type as a schema: the names of its fields, and their types.
pub(crate) fn outline(name: &str) -> Option<serde_json::Value> {
    let property = |line: &str| {
        let mut words = line.split_whitespace();
        let (name, word) = words.next().zip(words.next())?;
        let (json_type, format) = match word {
            "string" | "boolean" | "number" => (word, None),
            "int32" | "int64" => ("integer", None),
            "Time" | "MicroTime" => ("string", Some("date-time")),
            _ => ("object", None),
        };
        Some((
            name.to_owned(),
            serde_json::json!({ "type": json_type, "format": format, crate::resource::schema::V1_TYPE: word }),
        ))
    };
    let properties: serde_json::Map<_, _> = entries()
        .find(|entry| entry.name == name)?
        .fields
        .lines()
        .filter_map(property)
        .collect();
    Some(serde_json::json!({ "properties": properties }))
}
