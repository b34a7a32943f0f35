//! A package of generated modules, with a program that decodes and encodes objects.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::corpus::{Corpus, type_id};
use super::equivalence::first_difference;
use crate::{Result, build, shell};

const MAIN: &str = r#"
fn main() -> std::process::ExitCode {
    if std::env::args().len() > 1 {
        return APP;
    }
    for line in std::io::stdin().lines() {
        let line = line.unwrap();
        let (id, object) = line.split_once('\t').unwrap();
        let written = match id {
            ARMS
            _ => Ok(serde_json::json!("no type")),
        };
        println!("{}", written.unwrap_or_else(|error: serde_json::Error| error.to_string().into()));
    }
    std::process::ExitCode::SUCCESS
}
"#;

pub(super) struct Module {
    pub(super) crd: String,
    pub(super) text: String,
    /// The path of the type for each `apiVersion` and kind.
    pub(super) roots: Vec<(String, String)>,
}

pub(super) struct Package {
    name: &'static str,
    folder: PathBuf,
    modules: Vec<Module>,
    /// The modules that do not compile.
    broken: BTreeSet<usize>,
    took: Duration,
}

impl Package {
    /// Ours must also be free of warnings, clippy's among them.
    pub(super) fn build(
        name: &'static str,
        needs: &str,
        modules: Vec<Module>,
        is_ours: bool,
    ) -> Result<Self> {
        let folder = build::target_dir()?.join("types").join(name);
        fs::create_dir_all(folder.join("src"))?;
        let manifest = format!(
            "[package]\nname = \"{name}-types\"\nedition = \"2024\"\n\n[lib]\nname = \"types\"\n\n\
             [dependencies]\nserde_json = \"1\"\n{needs}\n\n[profile.dev]\ndebug = false\n\n\
             [profile.dev.package.{name}-types]\nincremental = false\n\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        // With the checkout's versions and target directory, most dependencies are built already.
        fs::copy(shell::root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::write(folder.join("src/lib.rs"), "")?;
        let mut package = Self {
            name,
            folder,
            modules,
            broken: BTreeSet::new(),
            took: Duration::ZERO,
        };
        shell::run(&mut package.cargo("build --quiet --lib")?)?;
        for (index, module) in package.modules.iter().enumerate() {
            fs::write(
                package.folder.join(format!("src/m{index}.rs")),
                &module.text,
            )?;
        }
        while !package.compile(is_ours)? {}
        Ok(package)
    }

    fn cargo(&self, arguments: &str) -> Result<Command> {
        let mut cargo = shell::cargo();
        cargo.args(arguments.split(' ')).current_dir(&self.folder);
        cargo
            .env("CARGO_TARGET_DIR", build::target_dir()?)
            .env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
        cargo.env("RUSTDOCFLAGS", "-D warnings");
        Ok(cargo)
    }

    fn working(&self) -> impl Iterator<Item = (usize, &Module)> {
        self.modules
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.broken.contains(index))
    }

    /// Builds the program, or finds more modules that do not compile.
    fn compile(&mut self, is_ours: bool) -> Result<bool> {
        let (mut library, mut arms) = (
            format!("#![{}(warnings)]\n", if is_ours { "deny" } else { "allow" }),
            String::new(),
        );
        let mut app = "trimtab::App::new(\"types\")".to_owned();
        for (index, module) in self.working() {
            library += &format!("pub mod m{index};\n");
            for (id, root) in &module.roots {
                arms += &format!(
                    "{id:?} => serde_json::from_str::<types::m{index}::{root}>(object).and_then(serde_json::to_value),\n"
                );
                app.extend(
                    (!root.contains(':'))
                        .then(|| format!(".resource::<types::m{index}::{root}>()")),
                );
            }
        }
        let app = if is_ours {
            app + ".main()"
        } else {
            "std::process::ExitCode::FAILURE".to_owned()
        };
        fs::write(self.folder.join("src/lib.rs"), library)?;
        fs::write(
            self.folder.join("src/main.rs"),
            MAIN.replace("APP", &app).replace("ARMS", &arms),
        )?;
        let started = Instant::now();
        let built = self
            .cargo("build --quiet --message-format short")?
            .output()?;
        self.took = started.elapsed();
        let messages = String::from_utf8_lossy(&built.stderr);
        let blamed = messages.lines().filter_map(|line| {
            line.strip_prefix("src/m")?
                .split('.')
                .next()?
                .parse::<usize>()
                .ok()
        });
        let before = self.broken.len();
        self.broken.extend(blamed);
        eprint!("{messages}");
        match built.status.success() {
            false if self.broken.len() == before => {
                Err(format!("the {} types do not build", self.name).into())
            }
            is_built => Ok(is_built),
        }
    }

    fn program(&self) -> Result<Command> {
        Ok(Command::new(
            build::target_dir()?.join(format!("debug/{}-types", self.name)),
        ))
    }

    /// Its row of the table, and what does not compile or survive.
    pub(super) fn judge(&self, corpus: &Corpus) -> Result<(String, Vec<String>)> {
        let input = self.folder.join("examples");
        fs::write(
            &input,
            String::from_iter(
                corpus
                    .examples
                    .iter()
                    .map(|object| format!("{}\t{object}\n", type_id(object))),
            ),
        )?;
        let output = shell::output(self.program()?.stdin(Stdio::from(fs::File::open(input)?)))?;
        let mut faults = Vec::new();
        for (object, line) in corpus.examples.iter().zip(output.lines()) {
            let difference = first_difference(object, &serde_json::from_str(line)?);
            faults.extend(difference.map(|place| {
                format!(
                    "{}: {} {}{place}",
                    self.name,
                    type_id(object),
                    object["metadata"]["name"]
                )
            }));
        }
        let (examples, crds) = (corpus.examples.len(), corpus.crds.len());
        let survived = output.lines().count() - faults.len();
        let broken: BTreeSet<_> = self
            .broken
            .iter()
            .map(|index| &self.modules[*index].crd)
            .collect();
        faults.extend(
            broken
                .iter()
                .map(|crd| format!("{}: {crd} does not compile", self.name)),
        );
        let lines = || {
            self.modules
                .iter()
                .flat_map(|module| module.text.lines())
                .map(str::trim)
                .filter(|line| !line.is_empty())
        };
        let row = format!(
            "| {} | {} of {crds} | {survived} of {examples} | {} | {} | {:.0} s |",
            self.name,
            crds - broken.len(),
            lines().count(),
            lines().filter(|line| !line.starts_with("//")).count(),
            self.took.as_secs_f64()
        );
        Ok((row, faults))
    }

    pub(super) fn definitions(&self) -> Result<Value> {
        Ok(serde_json::from_str(&shell::output(
            self.program()?.args(["manifests", "crds", "-o", "json"]),
        )?)?)
    }

    pub(super) fn check_docs(&self) -> Result {
        shell::run(&mut self.cargo("doc --quiet --lib --no-deps")?)?;
        match shell::output(&mut self.cargo("test --quiet --doc -- --list")?)? {
            listed if listed.contains(": test") => {
                Err(format!("descriptions became doctests:\n{listed}").into())
            }
            _ => Ok(()),
        }
    }
}
