//! Tries plans of faults until one fails, then shrinks that plan and reports it.

use std::fmt;

use super::Simulation;
use super::faults::{Counts, Planned};
use super::run::{RunReport, run};
use super::snapshot::Snapshot;
use super::world::Line;

/// The timeline shows this many lines before and after each fault, and at its end.
const CONTEXT: [usize; 3] = [2, 6, 8];

/// A bug that a simulation found. It prints as a report.
pub struct Failure {
    seed: Option<u64>,
    problem: String,
    faults: Vec<String>,
    timeline: String,
}

impl Failure {
    /// The seed that replays it; `None` if it was found without one.
    pub fn seed(&self) -> Option<u64> {
        self.seed
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The faults that it takes.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    pub(super) fn before_any_run(problem: String) -> Self {
        Self {
            seed: None,
            problem,
            faults: Vec::new(),
            timeline: String::new(),
        }
    }

    fn of(seed: Option<u64>, problem: String, ran: &RunReport) -> Self {
        let faults = ran
            .log
            .struck
            .iter()
            .map(|(_, text)| text.clone())
            .collect();
        Self {
            seed,
            problem,
            faults,
            timeline: excerpt(&ran.log.timeline),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "the simulation failed: {}", self.problem)?;
        if let Some(seed) = self.seed {
            writeln!(f, "seed: {seed} (replay it with {}={seed})", super::SEED)?;
        }
        writeln!(
            f,
            "faults that matter:{}",
            if self.faults.is_empty() { " none" } else { "" }
        )?;
        self.faults
            .iter()
            .try_for_each(|fault| writeln!(f, "  {fault}"))?;
        write!(f, "timeline:\n{}", self.timeline)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

/// The run without faults, which the others are compared with.
pub(super) struct Baseline<'a> {
    simulation: &'a Simulation,
    snapshot: Snapshot,
    pub(super) counts: Counts,
}

impl<'a> Baseline<'a> {
    pub(super) fn run(simulation: &'a Simulation) -> Result<Self, Failure> {
        let ran = run(simulation, 0, &[], None);
        match &ran.outcome {
            Ok(snapshot) => Ok(Self {
                simulation,
                snapshot: snapshot.clone(),
                counts: ran.log.counts,
            }),
            Err(problem) => Err(Failure::of(None, problem.clone(), &ran)),
        }
    }

    /// Without a seed, timing is that of the baseline.
    pub(super) fn attempt(&self, seed: Option<u64>, plan: &[Planned]) -> RunReport {
        run(
            self.simulation,
            seed.unwrap_or(0),
            plan,
            Some(&self.snapshot),
        )
    }

    pub(super) fn check(&self, seed: Option<u64>, plan: &[Planned]) -> Result<(), Failure> {
        let mut ran = self.attempt(seed, plan);
        // Leave out one fault at a time, for as long as it still fails.
        while let Err(problem) = &ran.outcome {
            let struck: Vec<_> = ran.log.struck.iter().map(|(planned, _)| *planned).collect();
            let without = |left_out| [&struck[..left_out], &struck[left_out + 1..]].concat();
            let mut smaller =
                (0..struck.len()).map(|left_out| self.attempt(seed, &without(left_out)));
            match smaller.find(|ran| ran.outcome.is_err()) {
                Some(smaller) => ran = smaller,
                None => return Err(Failure::of(seed, problem.clone(), &ran)),
            }
        }
        Ok(())
    }
}

pub(super) fn show(line: &Line) -> String {
    let text = trimtab_manifest::printable(&line.text);
    format!(
        "{:>9.3}s {} {text}",
        line.at.as_secs_f64(),
        if line.is_fault { "!" } else { " " }
    )
}

fn excerpt(timeline: &[Line]) -> String {
    let [before, after, end] = CONTEXT;
    // A write that fails again and again hides what led to its first failure.
    let last_failure = timeline
        .iter()
        .rev()
        .take(end)
        .find(|line| line.text.contains("(failed"));
    let first_failure =
        last_failure.and_then(|last| timeline.iter().position(|line| line.text == last.text));
    let is_shown = |index: usize| {
        let near = &timeline[index.saturating_sub(after)..timeline.len().min(index + before + 1)];
        index + end >= timeline.len()
            || first_failure.is_some_and(|first| (index..index + end).contains(&first))
            || near.iter().any(|line| line.is_fault)
    };
    let lines = timeline
        .iter()
        .enumerate()
        .map(|(index, line)| is_shown(index).then(|| show(line)));
    let mut lines: Vec<_> = lines.collect();
    lines.dedup_by(|one, other| one.is_none() && other.is_none());
    lines
        .into_iter()
        .map(|line| line.unwrap_or_else(|| format!("{:>10}", "...")) + "\n")
        .collect()
}
