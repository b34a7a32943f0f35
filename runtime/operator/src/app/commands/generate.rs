//! `generate`, which is what `cargo xtask generate` runs.

use std::path::PathBuf;

use super::{chart, types};
use crate::app::failure::{CommandResult, Failure};
use crate::app::flag_values::namespace_name;
use crate::app::terminal;
use crate::generate::{Catalog, history};
use crate::{App, generate};

/// Writes CRDs, RBAC rules, JSON Schemas, reference pages and a chart from the derives, and types from CRDs
#[derive(clap::Args)]
pub(crate) struct Generate {
    /// Where the files are
    #[arg(long, default_value = "docs/generated")]
    dir: PathBuf,
    /// Where the Helm chart is [default: `chart` in --dir]
    #[arg(long, value_name = "DIR")]
    chart: Option<PathBuf>,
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
        let mut files = generate::files(&catalog).map_err(Failure::by_line)?;
        let is_control_plane = bundle.is_control_plane && bundle.only_stands_in();
        if is_control_plane {
            files.insert(
                "kubernetes-kinds.md".to_owned(),
                generate::support_page::page(&full.stored_kinds(), &catalog),
            );
        }
        let mut folders = Vec::new();
        // Neither a control plane nor an app whose name fits no object is installed on a cluster.
        if self.chart.is_some() || !is_control_plane && namespace_name(&app.name).is_ok() {
            folders.push(chart::folder(
                app,
                self.chart.unwrap_or_else(|| self.dir.join("chart")),
            )?);
        }
        for (crds, path) in &app.types {
            folders.push(types::kept_current(crds, path)?);
        }
        folders
            .iter()
            .try_for_each(|folder| folder.check_is_free())?;
        folders.push(generate::folder(self.dir.clone(), files.clone()));
        if !self.check {
            return folders
                .iter()
                .try_for_each(|folder| terminal::print(folder.update()?));
        }
        let mut problems = Vec::new();
        for folder in &folders {
            problems.extend(folder.stale()?.iter().map(|path| {
                format!(
                    "{} is out of date; run `cargo xtask generate`",
                    path.display()
                )
            }));
        }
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
