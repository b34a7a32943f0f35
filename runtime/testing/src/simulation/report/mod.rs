//! What a simulation tells its author.

mod coverage;
mod page;
mod text;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::coverage::Coverage;
pub(super) use self::text::show;
use super::world::Log;

/// A bug that a simulation found. It prints as a report.
pub struct Failure(Box<Report>);

#[derive(Default)]
struct Report {
    seed: Option<u64>,
    problem: String,
    faults: Vec<String>,
    /// The steps that `explore` added, as code.
    steps: Vec<String>,
    timeline: String,
    /// The timeline in HTML.
    table: String,
    page: Option<PathBuf>,
}

impl Failure {
    /// The seed that replays it; `None` if it was found without one.
    pub fn seed(&self) -> Option<u64> {
        self.0.seed
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// The faults that it takes.
    pub fn faults(&self) -> &[String] {
        &self.0.faults
    }

    /// The file that shows the run as a web page, if one could be written.
    pub fn page(&self) -> Option<&Path> {
        self.0.page.as_deref()
    }

    pub(super) fn before_any_run(problem: String) -> Self {
        Self(Box::new(Report {
            problem,
            ..Report::default()
        }))
    }

    pub(super) fn of(seed: Option<u64>, problem: String, log: &Log, clean: Option<&Log>) -> Self {
        Self(Box::new(Report {
            seed,
            problem,
            faults: log
                .struck
                .iter()
                .map(|(planned, moment)| format!("{planned} {moment}"))
                .collect(),
            timeline: text::excerpt(&log.timeline),
            table: page::table(log, clean),
            ..Report::default()
        }))
    }

    pub(super) fn at(mut self, place: &str) -> Self {
        self.0.problem = format!("{place}, {}", self.0.problem);
        self
    }

    pub(super) fn after(mut self, steps: Vec<String>) -> Self {
        self.0.steps = steps;
        self
    }

    pub(super) fn with_page(mut self) -> Self {
        if !self.0.table.is_empty() {
            self.0.page = page::save(&self.summary(), &self.0.table);
        }
        self
    }

    fn summary(&self) -> String {
        let Report {
            seed,
            problem,
            faults,
            steps,
            ..
        } = &*self.0;
        let mut lines = vec![format!("the simulation failed: {problem}")];
        lines.extend(
            seed.map(|seed| format!("seed: {seed} (replay it with {}={seed})", super::SEED)),
        );
        lines.push(format!(
            "faults that matter:{}",
            if faults.is_empty() { " none" } else { "" }
        ));
        lines.extend(faults.iter().map(|fault| format!("  {fault}")));
        if !steps.is_empty() {
            lines.push("to make it a test, paste this in place of `explore`, before any step that deletes the object:".to_owned());
            lines.extend(steps.iter().map(|step| format!("    {step}")));
        }
        lines
            .iter()
            .flat_map(|line| line.lines())
            .map(|line| trimtab_manifest::printable(line).to_string() + "\n")
            .collect()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}timeline:\n{}", self.summary(), self.0.timeline)?;
        self.page().map_or(Ok(()), |page| {
            writeln!(f, "the whole run: {}", page.display())
        })
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
