//! Builds and runs a commit's tests, examples, doctests and scaffold against today's crates.
//!
//! They become packages beside today's, in a copy of the working tree. That keeps the times of its
//! files and the features of its dependencies, so cargo builds only the released programs.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::left_out;
use crate::{Result, build, programs, shell};

/// The folders of a release that hold programs of the kind that users write. The scaffold is an
/// example of the last.
const FOLDERS: [&str; 3] = ["runtime", "api", "controllers"];

pub(super) fn check(commit: &str, work: &Path) -> Result {
    let (copy, binary) = (work.join("today"), build::trimtab()?);
    copy_working_tree(&copy)?;
    let released = copy.join("released");
    super::unpack(commit, &released)?;
    leave_out(&released)?;

    let (today, mut runs) = (super::packages(&copy)?, Vec::new());
    let locked = fs::read_to_string(copy.join("Cargo.lock"))?;
    for package in super::packages(&released)? {
        let manifest = Path::new(text(&package["manifest_path"]));
        if let Some(folder) = FOLDERS
            .into_iter()
            .find(|folder| manifest.parent() == Some(&released.join(folder)))
        {
            fs::write(
                manifest.with_file_name("doctests.rs"),
                doctests(&released.join(folder).join("src"))?,
            )?;
            let mut targets = Vec::new();
            fs::write(
                manifest,
                manifest_of(&package, folder, &today, &locked, &mut targets)?,
            )?;
            runs.push((folder, targets));
        }
    }
    fs::remove_file(released.join("Cargo.toml"))?;
    let members = FOLDERS
        .map(|folder| format!("\"released/{folder}\", "))
        .concat();
    let workspace = fs::read_to_string(copy.join("Cargo.toml"))?;
    fs::write(
        copy.join("Cargo.toml"),
        workspace.replacen("\nmembers = [", &format!("\nmembers = [{members}"), 1),
    )?;

    let (target, path) = (build::target_dir()?, programs::find()?.path);
    let test = || -> Result<Command> {
        let mut cargo = build::everything("test")?;
        cargo
            .args(["--offline", "--no-fail-fast", "--target-dir"])
            .arg(&target)
            .current_dir(&copy);
        cargo
            .env("PATH", &path)
            .env("CARGO_BIN_EXE_trimtab", binary.get_program());
        Ok(cargo)
    };
    let skipped = left_out::TESTS.map(|(name, _)| format!("--skip={name}"));
    // By path, since naming packages would change the features of their dependencies.
    let mut result = shell::run(test()?.args(["--doc", "released/"]));
    for (folder, targets) in runs {
        // The simulations run again with today's tests, and here only show that the programs still work.
        let seeds = (folder == "controllers").then_some(("TRIMTAB_SEEDS", "2"));
        result = shell::run(test()?.envs(seeds).args(targets).arg("--").args(&skipped)).and(result);
    }
    result
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn copy_working_tree(copy: &Path) -> Result {
    super::empty(copy)?;
    let listed = [
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ];
    for file in shell::output(shell::command("git").args(listed))?.split('\0') {
        let (from, to) = (shell::root().join(file), copy.join(file));
        if from.is_file() {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::copy(&from, &to)?;
            fs::File::options()
                .write(true)
                .open(to)?
                .set_modified(from.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

fn leave_out(released: &Path) -> Result {
    for (file, reason) in left_out::FILES
        .into_iter()
        .filter(|(file, _)| released.join(file).exists())
    {
        eprintln!("left out {file}: {reason}");
        fs::write(released.join(file), "")?;
    }
    left_out::TESTS
        .iter()
        .for_each(|(test, reason)| eprintln!("left out {test}: {reason}"));
    for (old, new, reason) in left_out::EDITS {
        eprintln!("replaced `{old}`: {reason}");
        for file in super::files(released, "rs")? {
            fs::write(&file, fs::read_to_string(&file)?.replace(old, new))?;
        }
    }
    Ok(())
}

/// A package with the tests and examples of a released one, which depends on today's package of
/// that name.
///
/// It adds the flags that select them to `targets`.
fn manifest_of(
    package: &Value,
    folder: &str,
    today: &[Value],
    locked: &str,
    targets: &mut Vec<String>,
) -> Result<String> {
    let mut manifest = format!(
        "[package]\nname = \"released-{folder}\"\nedition = {}\nautobins = false\nautoexamples = false\nautotests = false\n\
         [lints.rust]\nwarnings = \"allow\"\n[lib]\npath = \"doctests.rs\"\n[features]\n",
        package["edition"]
    );
    for feature in package["features"]
        .as_object()
        .into_iter()
        .flat_map(|features| features.keys())
    {
        writeln!(manifest, "{feature:?} = []")?;
    }
    manifest += "[dependencies]\n";
    let mut named = BTreeSet::new();
    for dependency in [package].into_iter().chain(items(&package["dependencies"])) {
        let name = text(&dependency["name"]);
        let source = match today.iter().find(|package| package["name"] == name) {
            Some(own) => format!(
                "path = {:?}",
                Path::new(text(&own["manifest_path"])).with_file_name("")
            ),
            None if locked.contains(&format!("name = {name:?}")) => {
                format!("version = {}", dependency["req"])
            }
            // If a test needs it, the build says so.
            None => continue,
        };
        if named.insert(name) {
            writeln!(
                manifest,
                "{name} = {{ {source}, default-features = false }}"
            )?;
        }
    }
    for target in items(&package["targets"])
        .filter(|target| matches!(text(&target["kind"][0]), "test" | "example"))
    {
        let (kind, path) = (text(&target["kind"][0]), text(&target["src_path"]));
        let name = format!("released-{folder}-{}", text(&target["name"]));
        let has_harness = kind == "example" || !fs::read_to_string(path)?.contains("\nfn main(");
        writeln!(
            manifest,
            "[[{kind}]]\nname = {name:?}\npath = {path:?}\nharness = {has_harness}"
        )?;
        targets.push(format!("--{kind}={name}"));
    }
    Ok(manifest)
}

/// A library of nothing but the doc comments below a folder that have code, and of the manual if it
/// is there.
fn doctests(src: &Path) -> Result<String> {
    let mut library = String::new();
    if src.join("manual.rs").exists() {
        library += "#[cfg(doctest)]\n#[path = \"src/manual.rs\"]\nmod manual;\n";
    }
    for file in super::files(src, "rs")? {
        let (source, name) = (
            fs::read_to_string(&file)?,
            file.strip_prefix(src)?.display().to_string(),
        );
        let lines: Vec<_> = source.lines().map(str::trim_start).map(doc_text).collect();
        for (index, comment) in lines.split(Option::is_none).enumerate() {
            if comment
                .iter()
                .flatten()
                .any(|line| line.trim_start().starts_with("```"))
            {
                comment
                    .iter()
                    .flatten()
                    .try_for_each(|line| writeln!(library, "///{line}"))?;
                writeln!(
                    library,
                    "mod {}_{index} {{}}",
                    name.replace(|c: char| !c.is_alphanumeric(), "_")
                )?;
            }
        }
    }
    Ok(library)
}

fn doc_text(line: &str) -> Option<&str> {
    line.strip_prefix("///").or(line.strip_prefix("//!"))
}
