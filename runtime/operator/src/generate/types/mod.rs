//! Rust types from CustomResourceDefinitions.
//!
//! `shapes` reads the schemas into types, `naming` names those, and `render` writes them.

mod comments;
mod definition;
mod embedded;
mod literals;
pub(super) mod names;
mod naming;
mod options;
mod render;
mod root;
mod shapes;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub(crate) use self::definition::Definition;
use self::shapes::Shapes;
use super::Files;
use super::folder::{Folder, NOTICE_OF_OWN_FOLDER as NOTICE};

const INDEX: &str = "mod.rs";

/// Whose the kinds are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    /// Another project installs their CRDs.
    External,
    /// The types are to give the CRDs.
    Own,
}

/// One module for all of them. What it cannot say is added to `warnings`.
pub(crate) fn module(
    definitions: &[Definition],
    owner: Owner,
    warnings: &mut Vec<String>,
) -> String {
    let mut shapes = Shapes::new(owner);
    let roots = root::read_all(definitions, &mut shapes, warnings);
    let header = match owner {
        Owner::External => NOTICE,
        Owner::Own => {
            "These types define their kinds. They were made by `trimtab types --own`, and are yours to edit."
        }
    };
    format!("// {header}\n{}", render::all(&roots, &shapes))
}

/// A module for each, which needs no other, and a `mod.rs`. With `keeps_others`, the modules of an
/// earlier run stay.
pub(crate) fn folder(
    path: PathBuf,
    definitions: &[Definition],
    owner: Owner,
    keeps_others: bool,
    warnings: &mut Vec<String>,
) -> Folder {
    let mut folder = Folder {
        path,
        files: Files::new(),
        notice: NOTICE,
        swept: if keeps_others { &[] } else { &[""] },
    };
    let mut taken = BTreeSet::from(["mod".to_owned(), "lib".to_owned(), "main".to_owned()]);
    let mut modules = BTreeSet::new();
    for definition in definitions {
        let candidates = [
            definition.kind().to_owned(),
            format!("{} {}", definition.kind(), definition.group()),
        ];
        let name = names::first_free(candidates.map(|name| names::snake_case(&name)), &mut taken);
        let name = if names::is_keyword(&name) {
            format!("{name}_")
        } else {
            name
        };
        folder.files.insert(
            format!("{name}.rs"),
            module(std::slice::from_ref(definition), owner, warnings),
        );
        modules.insert(name);
    }
    let index = folder
        .content(INDEX)
        .filter(|_| keeps_others)
        .unwrap_or_default();
    let earlier = index
        .lines()
        .filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
    modules.extend(
        earlier
            .filter(|name| folder.path.join(format!("{name}.rs")).exists())
            .map(str::to_owned),
    );
    // Otherwise `cargo fmt` would put the files out of date.
    let skip = if owner == Owner::External {
        "#[rustfmt::skip]\n"
    } else {
        ""
    };
    let lines: String = modules
        .iter()
        .map(|name| format!("{skip}pub mod {name};\n"))
        .collect();
    if !lines.is_empty() {
        folder
            .files
            .insert(INDEX.to_owned(), format!("// {NOTICE}\n\n{lines}"));
    }
    folder
}
