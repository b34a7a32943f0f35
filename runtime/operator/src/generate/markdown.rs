//! The few forms of Markdown that the reference pages use.

use std::fmt::Display;

pub(super) fn code(text: impl Display) -> String {
    format!("`{text}`")
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

pub(super) fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let cell = |text: String| {
        text.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace('|', "\\|")
    };
    let rows = [head.map(String::from), ["---"; N].map(String::from)]
        .into_iter()
        .chain(rows);
    rows.map(|row| format!("| {} |\n", row.map(cell).join(" | ")))
        .collect()
}
