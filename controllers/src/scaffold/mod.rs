//! `trimtab new`: the folder of a new operator.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use trimtab::{Bundle, Error, Result};

/// Each file by its place in the new folder. `main.rs` is also built and tested as an example of
/// this crate.
const FILES: [(&str, &str); 8] = [
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    (".cargo/config.toml", include_str!("template/config.toml")),
    (".gitignore", IGNORED),
    (".dockerignore", IGNORED),
    ("Containerfile", include_str!("template/Containerfile")),
    ("README.md", include_str!("template/README.md.in")),
    ("example.yaml", include_str!("template/example.yaml")),
    ("src/main.rs", include_str!("template/main.rs")),
];
const IGNORED: &str = "/target\n.trimtab\n";
/// Longest so that `NAME-webhook` is still a DNS label.
const MAX_NAME: usize = 55;

/// Makes the folder of a new operator, with a kind, a controller and tests
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trimtab new greeter\n  trimtab new greeter --git https://example.com/trimtab.git"
)]
struct New {
    /// A new or empty folder, whose name becomes the operator's
    #[arg(value_name = "DIR", value_parser = target)]
    target: Target,
    /// Depends on this checkout of trimtab [default: the trimtab that this program was built from]
    #[arg(long, value_name = "DIR", value_parser = checkout)]
    path: Option<PathBuf>,
    /// Depends on trimtab in this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// The commit or tag for --git
    #[arg(long, requires = "git")]
    rev: Option<String>,
}

#[derive(Clone)]
struct Target {
    folder: PathBuf,
    name: String,
}

pub(crate) fn bundle() -> Bundle {
    Bundle::new().command("new", |new: New, _| async move { new.write() })
}

fn target(text: &str) -> Result<Target, String> {
    let folder = std::path::absolute(text).map_err(|error| error.to_string())?;
    if folder.exists() && fs::read_dir(&folder).map_or(true, |mut entries| entries.next().is_some())
    {
        return Err("it exists, and is not an empty folder".into());
    }
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .replace(['_', ' ', '.'], "-");
    let is_label = trimtab::resource::names::check_dns_label(&name).is_ok();
    if !is_label || name.len() > MAX_NAME || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        return Err(format!(
            "its name must be a letter and then letters, digits and dashes, at most {MAX_NAME} in all"
        ));
    }
    // Cargo refuses these, as its own folders or as the names of the operator's dependencies.
    if [
        "build",
        "deps",
        "examples",
        "incremental",
        "trimtab",
        "trimtab-api",
        "tokio",
    ]
    .contains(&name.as_str())
    {
        return Err(format!(
            "cargo cannot build a program named {name:?} here; choose another name"
        ));
    }
    Ok(Target { folder, name })
}

fn checkout(text: &str) -> Result<PathBuf, &'static str> {
    let has_crates = |folder: &PathBuf| {
        ["runtime", "api"]
            .iter()
            .all(|name| folder.join(name).join("Cargo.toml").is_file())
    };
    fs::canonicalize(text)
        .ok()
        .filter(has_crates)
        .ok_or("it is not the top folder of a checkout of trimtab")
}

fn own_checkout() -> Option<PathBuf> {
    checkout(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("..")
            .to_string_lossy(),
    )
    .ok()
}

impl New {
    fn write(&self) -> Result<()> {
        let Target { folder, name } = &self.target;
        let values = [
            ("{{name}}", name.clone()),
            ("{{runtime}}", self.source("runtime")),
            ("{{api}}", self.source("api")),
        ];
        for (file, template) in FILES {
            let text = values
                .iter()
                .fold(template.to_owned(), |text, (blank, value)| {
                    text.replace(blank, value)
                });
            let path = folder.join(file);
            let written = fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&path, text));
            written.map_err(|error| {
                Error::new(error).context(format!("cannot write {}", path.display()))
            })?;
        }
        eprintln!(
            "Made {name}. In {folder:?}, try:\n  cargo test\n  cargo run -- run -f example.yaml --until-settled"
        );
        // Cargo leaves this mark in the copy from which `cargo install --git` builds.
        if self.git.is_none()
            && self.path.is_none()
            && own_checkout().is_some_and(|own| own.join(".cargo-ok").exists())
        {
            eprintln!(
                "It depends on a copy of trimtab that cargo may clear from its cache; --git URL is more lasting."
            );
        }
        Ok(())
    }

    /// Where cargo finds one of trimtab's crates. A JSON string is also one of TOML.
    fn source(&self, folder: &str) -> String {
        match (
            &self.git,
            &self.rev,
            self.path.clone().or_else(own_checkout),
        ) {
            (Some(url), Some(rev), _) => format!("git = {}, rev = {}", json!(url), json!(rev)),
            (Some(url), None, _) => format!("git = {}", json!(url)),
            (None, _, Some(checkout)) => {
                format!("path = {}", json!(checkout.join(folder).to_string_lossy()))
            }
            (None, _, None) => format!("version = {}", json!(env!("CARGO_PKG_VERSION"))),
        }
    }
}
