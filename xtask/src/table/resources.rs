//! Turns discovery into the lines that `runtime/controlplane/src/kinds/table.rs` reads.

use serde_json::Value;

use super::text;

/// They show the objects of the core group under other names.
const ALIASES: [&str; 1] = ["events.k8s.io/v1"];

/// `lists` has an APIResourceList for the preferred version of each group.
pub fn table(version: &str, lists: &[Value]) -> String {
    let stored = lists
        .iter()
        .filter(|list| !ALIASES.contains(&text(&list["groupVersion"])));
    let mut lines: Vec<_> = stored
        .flat_map(|list| {
            items(&list["resources"])
                .iter()
                .filter_map(move |resource| line(list, resource))
        })
        .collect();
    lines.sort();
    format!(
        "# The stored kinds of Kubernetes {version}. Written by `cargo xtask table`; do not edit.\n\
         # API-VERSION KIND PLURAL [namespaced] [read-only] [status] [scale] [short=NAME]... [category=NAME]...\n{}",
        lines.concat()
    )
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn line(list: &Value, resource: &Value) -> Option<String> {
    let (plural, verbs) = (text(&resource["name"]), items(&resource["verbs"]));
    verbs.contains(&"list".into()).then_some(())?;
    let has = |subresource: &str| {
        items(&list["resources"])
            .iter()
            .any(|other| other["name"] == format!("{plural}/{subresource}"))
    };
    let flags = [
        ("namespaced", resource["namespaced"] == true),
        ("read-only", !verbs.contains(&"create".into())),
        ("status", has("status")),
        ("scale", has("scale")),
    ];
    let mut line = format!(
        "{} {} {plural}",
        text(&list["groupVersion"]),
        text(&resource["kind"])
    );
    line.extend(
        flags
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(flag, _)| format!(" {flag}")),
    );
    for (fact, field) in [("short", "shortNames"), ("category", "categories")] {
        line.extend(
            items(&resource[field])
                .iter()
                .map(|name| format!(" {fact}={}", text(name))),
        );
    }
    Some(line + "\n")
}
