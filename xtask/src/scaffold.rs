//! `cargo xtask new` and `cargo xtask try-new`.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::{Result, build, shell};

pub(crate) fn new(arguments: &[OsString]) -> Result {
    shell::run(
        build::trimtab()?
            .arg("new")
            .args(arguments)
            .current_dir(std::env::current_dir()?),
    )
}

/// Scaffolds an operator outside the checkout and takes the first steps of its README.
pub(crate) fn try_new(parent: &Path) -> Result {
    let scratch = parent.join(format!("trimtab-new-{}", std::process::id()));
    fs::create_dir(&scratch)?;
    let result = first_steps(&scratch.join("bulletin"));
    fs::remove_dir_all(scratch)?;
    result
}

fn first_steps(folder: &Path) -> Result {
    new(&[folder.into()])?;
    // With the checkout's versions and target directory, most dependencies are built already.
    fs::copy(shell::root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let target = build::target_dir()?;
    let cargo = |arguments: &str| {
        let mut cargo = shell::cargo();
        cargo
            .args(arguments.split(' '))
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", &target);
        shell::output(cargo.env("CARGO_PROFILE_DEV_DEBUG", "false"))
    };
    let expect = |arguments: &str, wanted: &str| -> Result {
        let printed = cargo(arguments)?;
        print!("{printed}");
        if printed.contains(wanted) {
            Ok(())
        } else {
            Err(format!("`cargo {arguments}` did not print {wanted:?}").into())
        }
    };
    expect("test", "2 passed")?;
    expect(
        "run -- run --until-settled -f example.yaml",
        "Hello, world!",
    )?;
    // Another project's kind, as the README says.
    fs::create_dir(folder.join("crds"))?;
    let crd = shell::root().join("controllers/examples/database/crds/service_monitor.yaml");
    fs::copy(crd, folder.join("crds/service_monitor.yaml"))?;
    expect("xtask generate", "docs/generated/chart/Chart.yaml")?;
    let main = folder.join("src/main.rs");
    fs::write(&main, fs::read_to_string(&main)? + "\nmod crds;\n")?;
    cargo("xtask generate --check")?;

    for_kubernetes_alone(folder)?;
    let linked = cargo("tree --edges normal --prefix none")?;
    if let Some(part) = STORE_PARTS
        .iter()
        .find(|part| linked.lines().any(|line| line.starts_with(**part)))
    {
        return Err(format!("an operator for Kubernetes alone links {part}").into());
    }
    expect("test", "2 passed")?;
    expect("run -- manifests crds", "greetings.example.com")
}

const STORE_PARTS: [&str; 4] = [
    "trimtab-store ",
    "trimtab-server ",
    "trimtab-testing ",
    "rusqlite ",
];

/// Makes the changes that the manual gives for an operator without a store.
fn for_kubernetes_alone(folder: &Path) -> Result {
    let path = |part: &str| serde_json::json!(shell::root().join("runtime").join(part));
    let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
    let lines = manifest.lines().map(|line| match line {
        "[dev-dependencies]" => format!(
            "{line}\ntrimtab-testing = {{ path = {} }}\n",
            path("testing")
        ),
        _ if line.starts_with("trimtab = ") => {
            format!(
                "trimtab = {{ package = \"trimtab-operator\", path = {} }}\n",
                path("operator")
            )
        }
        _ => format!("{line}\n"),
    });
    fs::write(folder.join("Cargo.toml"), lines.collect::<String>())?;
    let main = folder.join("src/main.rs");
    Ok(fs::write(
        &main,
        fs::read_to_string(&main)?.replace("trimtab::testing", "trimtab_testing"),
    )?)
}
