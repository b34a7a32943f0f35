//! `chart`.

use std::path::PathBuf;

use super::manifests::catalog;
use crate::App;
use crate::app::failure::{CommandResult, Failure};
use crate::app::terminal;
use crate::generate::chart;
use crate::generate::folder::Folder;

/// Writes a Helm chart that installs this operator
#[derive(clap::Args)]
pub(crate) struct Chart {
    /// The chart's folder; files of your own in it stay
    dir: PathBuf,
}

impl Chart {
    pub(crate) fn run(self, app: &App) -> CommandResult {
        let folder = folder(app, self.dir)?;
        folder.check_is_free().map_err(Failure::usage)?;
        terminal::print(folder.update()?)
    }
}

pub(super) fn folder(app: &App, path: PathBuf) -> CommandResult<Folder> {
    chart::folder(path, &catalog(app, &[])?, app.version.as_deref()).map_err(Failure::by_line)
}
