//! Holds the attribute reference to the macros.

use std::fs;

use super::root;

/// The names of the fields of each struct that reads an attribute.
fn options(source: &str) -> Vec<&str> {
    let structs = source
        .split("FromMeta)]\n")
        .skip(1)
        .filter_map(|rest| rest.split_once('}'));
    let fields = structs
        .flat_map(|(body, _)| body.lines())
        .filter_map(|line| line.split_once(": "));
    let names = fields.filter_map(|(start, _)| start.split_whitespace().next_back());
    names
        .map(|name| if name == "data_type" { "type" } else { name })
        .collect()
}

#[test]
fn each_option_of_a_macro_is_in_its_tables() {
    let reference = fs::read_to_string(root().join("docs/reference/attributes.md")).unwrap();
    for (heading, file) in [
        ("`derive(Resource)`", "resource/attributes.rs"),
        ("`#[data]`", "data/mod.rs"),
        ("`#[data]`", "data/attributes.rs"),
        ("`derive(Convert)`", "convert/attributes.rs"),
        ("`derive(Controller)`", "controller/attributes.rs"),
    ] {
        let section = reference
            .split("\n## ")
            .find(|section| section.starts_with(heading))
            .unwrap();
        let first_cells = section
            .lines()
            .filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
        let words: Vec<_> = first_cells
            .flat_map(|cell| cell.split(|c: char| !c.is_alphabetic() && c != '_'))
            .collect();
        let source = fs::read_to_string(root().join("macros/src").join(file)).unwrap();
        let options = options(&source);
        assert!(!options.is_empty(), "{file} has no options");
        for option in options {
            assert!(
                words.contains(&option),
                "docs/reference/attributes.md lacks `{option}` of {heading}"
            );
        }
    }
}
