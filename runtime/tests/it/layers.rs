//! The runtime's modules depend one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A module may use only those before it, so there is no cycle.
const LAYERS: &str = "env error resource convert backend fields declaration kinds store registry manifest client \
    kubernetes cache controller offers leadership housekeeping definitions migrate generate http server webhook app \
    testing private";

fn layer(module: &str) -> usize {
    let layer = LAYERS.split_whitespace().position(|layer| layer == module);
    layer.unwrap_or_else(|| panic!("give the module `{module}` its place in LAYERS"))
}

/// Without comments, and without the tests at its end.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        _ if path.file_stem().is_some_and(|name| name.to_string_lossy().ends_with("tests")) => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

/// The first name of each path in `a::b` or `{a::{b, c}, d}`, at the start of a text.
fn heads(text: &str) -> Vec<&str> {
    fn word(text: &str) -> &str {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    if !text.starts_with('{') {
        return vec![word(text)];
    }
    let (mut depth, mut heads) = (0, Vec::new());
    for (at, c) in text.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => heads.push(word(&text[at + 1..])),
            _ => {}
        }
    }
    heads.retain(|head| !head.is_empty());
    heads
}

/// The module behind each name that the root exports.
fn exports(root: &str) -> BTreeMap<&str, &str> {
    let uses = root.split("\npub use ").skip(1).filter_map(|rest| rest.split_once("::"));
    let exported = uses.flat_map(|(module, names)| heads(names).into_iter().map(move |name| (name, module)));
    exported.filter(|(_, module)| *module != "trimtab_macros").chain([("__private", "private")]).collect()
}

#[test]
fn no_module_uses_a_later_layer() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = code(&src.join("lib.rs"));
    let exports = exports(&root);
    assert_eq!((exports["App"], heads("{a::{b, c}, D};")), ("app", vec!["a", "D"]));

    let mut upward = BTreeSet::new();
    for file in sources(src.clone()) {
        let relative = file.strip_prefix(&src).unwrap();
        let module = relative.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        // These two only export, and from every layer.
        if matches!(module, "lib" | "private") {
            continue;
        }
        let depth = relative.iter().count() - usize::from(relative.ends_with("mod.rs"));
        let code = code(&file).replace(&"super::".repeat(depth), "crate::");
        for name in code.split("crate::").skip(1).flat_map(heads) {
            let used = exports.get(name).copied().unwrap_or(name);
            // The rest are derives and the prelude.
            let is_module = src.join(used).is_dir() || src.join(format!("{used}.rs")).is_file();
            if layer(module) < if is_module { layer(used) } else { 0 } {
                upward.insert(format!("{} uses {used}", relative.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn the_built_in_kinds_and_controllers_name_nothing_hidden() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = ["api/src", "controllers/src", "controllers/examples"].map(|folder| sources(root.join(folder)));
    assert!(files.iter().all(|folder| !folder.is_empty()));
    for file in files.concat() {
        assert!(!code(&file).contains("__private"), "{}", file.display());
    }
}
