//! `generate`, which is what `cargo xtask generate` runs.

use std::path::PathBuf;

use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;
use crate::generate::{Catalog, folder, history};
use crate::{App, generate};

/// Writes CRDs, RBAC rules, JSON Schemas and reference pages from the derives
#[derive(clap::Args)]
pub(crate) struct Generate {
    /// Where the files are
    #[arg(long, default_value = "docs/generated")]
    dir: PathBuf,
    /// Writes nothing, and fails if a file is out of date
    #[arg(long)]
    check: bool,
    /// Also fails on a change that breaks the schemas of this commit
    #[arg(long, requires = "check", value_name = "GIT_REF")]
    against: Option<String>,
}

impl Generate {
    pub(crate) fn run(self, app: &App) -> CommandResult {
        let bundle = app.bundle.for_kubernetes(&[]);
        let controllers: Vec<_> = bundle.specs().collect();
        let full = bundle.in_full();
        let on_request = full.specs().skip(controllers.len()).collect();
        let catalog = Catalog {
            name: app.name.clone(),
            kinds: full.all_kinds(),
            controllers,
            on_request,
            admissions: bundle.admissions.clone(),
        };
        let mut files = generate::files(&catalog)?;
        if bundle.is_control_plane && bundle.only_stands_in() {
            files.insert(
                "kubernetes-kinds.md".to_owned(),
                generate::support_page::page(&full.stored_kinds(), &catalog),
            );
        }
        let path = |name: &String| self.dir.join(name).display().to_string();
        if !self.check {
            return terminal::print(
                folder::update(&files, &self.dir)?
                    .iter()
                    .map(|name| path(name) + "\n"),
            );
        }
        let stale = folder::stale(&files, &self.dir)?;
        let mut problems: Vec<_> = stale
            .iter()
            .map(|name| format!("{} is out of date; run `cargo xtask generate`", path(name)))
            .collect();
        if let Some(revision) = &self.against {
            let changes =
                history::breaking_changes(&files, &self.dir, revision).map_err(Failure::usage)?;
            problems.extend(
                changes
                    .iter()
                    .map(|change| format!("breaks {revision}: {change}")),
            );
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Failure::all_failed(problems))
        }
    }
}
