//! The built-in kinds and controllers are written as a user's would be.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        _ if path.ends_with("tests") => Vec::new(),
        Ok(entries) => entries
            .flat_map(|entry| sources(entry.unwrap().path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|end| end == "rs")
                .then_some(path),
        ),
    }
}

#[test]
fn the_built_in_kinds_and_controllers_name_nothing_hidden() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = ["api/src", "controllers/src", "controllers/examples"]
        .map(|folder| sources(root.join(folder)));
    assert!(files.iter().all(|folder| !folder.is_empty()));
    for file in files.concat() {
        let code = fs::read_to_string(&file).unwrap();
        let hidden = [
            "__private",
            "trimtab_core::",
            "trimtab::backend",
            "trimtab::env",
            "kind().spec()",
        ];
        assert_eq!(
            hidden.into_iter().find(|name| code.contains(name)),
            None,
            "{}",
            file.display()
        );
    }
}
