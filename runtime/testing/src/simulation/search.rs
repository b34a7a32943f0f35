//! Tries plans of faults until one fails, and then shrinks that plan.

use super::Step;
use super::expected::{Expected, Generated};
use super::faults::{self, Fault, Planned};
use super::history::Specs;
use super::report::{Coverage, Failure};
use super::run::{Ending, Halt, RunReport, Script};
use super::world::Log;

/// The run without faults, which the others are compared with.
pub(super) struct Baseline<'a> {
    pub(super) script: Script<'a>,
    pub(super) ending: Ending,
    pub(super) log: Log,
    expected: Expected,
}

impl<'a> Baseline<'a> {
    /// It is `None` if the run was abandoned.
    pub(super) fn run(script: Script<'a>) -> Result<Option<Self>, Failure> {
        let Some((ending, log)) = finished(script.run(0, &[], None))? else {
            return Ok(None);
        };
        // With another seed, what the operator generates comes out otherwise.
        let other = (!ending.secrets.is_empty()).then(|| script.run(1, &[], None).outcome.ok());
        let generated = other
            .flatten()
            .map(|other| Generated::between(&ending, &other))
            .unwrap_or_default();
        if let Err(Halt::Failed(problem)) = generated.check_none_changed(&ending) {
            return Err(Failure::of(None, problem, &log, None));
        }
        let baseline = Self {
            expected: Expected::like(&ending, &generated),
            script,
            ending,
            log,
        };
        if baseline.script.simulation.is_thorough {
            baseline.check_history(&generated)?;
        }
        Ok(Some(baseline))
    }

    fn check_history(&self, generated: &Generated) -> Result<(), Failure> {
        let script = &self.script;
        let Some(specs) = Specs::after(script.simulation, &self.ending.user_writes) else {
            return Ok(());
        };
        let begin = Step::Begin(specs.last(&script.steps));
        let fresh = Script {
            steps: vec![&begin],
            ..script.clone()
        }
        .run(0, &[], None);
        let fresh = finished(fresh)
            .map_err(|failure| failure.at("on a cluster that got only the last spec"))?;
        let Some((fresh, _)) = fresh else {
            return Ok(());
        };
        let expected = Expected::timeless(&fresh, &self.ending, generated);
        if expected.check(&self.ending.timeless).is_err() {
            // Once more, now with time for resyncs.
            finished(script.run(0, &[], Some(&expected)))?;
        }
        Ok(())
    }

    pub(super) fn is_generated(&self, name: &str, path: &str) -> bool {
        self.expected.is_generated(name, path)
    }

    pub(super) fn plan(&self, seed: u64) -> Vec<Planned> {
        let simulation = self.script.simulation;
        let mut excluded = simulation.excluded.clone();
        if !self
            .log
            .journal
            .created
            .iter()
            .any(|name| name.starts_with("Pod "))
        {
            excluded.extend(Fault::OF_PODS);
        }
        excluded.extend((!simulation.app.bundle.has_admissions()).then_some(Fault::WebhookDown));
        faults::plan(seed, &self.log.counts, &excluded, simulation.is_thorough)
    }

    /// Without a seed, timing is that of the baseline.
    pub(super) fn attempt(&self, seed: Option<u64>, plan: &[Planned]) -> RunReport {
        self.script
            .run(seed.unwrap_or(0), plan, Some(&self.expected))
    }

    pub(super) fn check(
        &self,
        seed: Option<u64>,
        plan: &[Planned],
        coverage: &mut Coverage,
    ) -> Result<(), Failure> {
        let mut ran = self.attempt(seed, plan);
        coverage.add(&ran);
        // Leave out one fault at a time, for as long as it still fails.
        while let Some(problem) = ran.problem() {
            let struck: Vec<_> = ran.log.struck.iter().map(|(planned, _)| *planned).collect();
            let without = |left_out| [&struck[..left_out], &struck[left_out + 1..]].concat();
            let mut smaller =
                (0..struck.len()).map(|left_out| self.attempt(seed, &without(left_out)));
            match smaller.find(|ran| ran.problem().is_some()) {
                Some(smaller) => ran = smaller,
                None => {
                    return Err(Failure::of(
                        seed,
                        problem.to_owned(),
                        &ran.log,
                        Some(&self.log),
                    ));
                }
            }
        }
        Ok(())
    }
}

fn finished(ran: RunReport) -> Result<Option<(Ending, Log)>, Failure> {
    match ran.outcome {
        Ok(ending) => Ok(Some((ending, ran.log))),
        Err(Halt::Abandoned) => Ok(None),
        Err(Halt::Failed(problem)) => Err(Failure::of(None, problem, &ran.log, None)),
    }
}
