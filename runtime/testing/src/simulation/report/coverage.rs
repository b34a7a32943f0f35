//! How much a simulation has tried.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::simulation::Fault;
use crate::simulation::run::{Halt, RunReport};

/// What a simulation that passed has reached. It prints as a summary.
#[derive(Debug, Default)]
pub struct Coverage {
    runs: usize,
    abandoned: usize,
    faults: BTreeMap<Fault, usize>,
    /// Each write and call to a fake, and whether a fault struck at it.
    moments: BTreeMap<String, bool>,
    pub(in crate::simulation) edits: usize,
    /// Each field that `explore` changed, and whether that ever had an effect.
    pub(in crate::simulation) fields: BTreeMap<String, bool>,
    /// Those for which it tried no edit, since none was valid or the seeds ran out.
    pub(in crate::simulation) unreached: BTreeSet<String>,
}

impl Coverage {
    /// The fields whose change by [`Simulation::explore`](crate::Simulation::explore) never changed
    /// another object, a fake or a status. Each is a kind and a path, such as `Website spec.hosts`.
    pub fn fields_without_effect(&self) -> Vec<&str> {
        let idle = self.fields.iter().filter(|(_, has_effect)| !**has_effect);
        idle.map(|(field, _)| field.as_str()).collect()
    }

    /// How often a kind of fault struck.
    pub fn count(&self, fault: Fault) -> usize {
        self.faults.get(&fault).copied().unwrap_or(0)
    }

    pub(in crate::simulation) fn add(&mut self, ran: &RunReport) {
        self.runs += 1;
        self.abandoned += usize::from(matches!(ran.outcome, Err(Halt::Abandoned)));
        // Without generated names, which would make each run's writes new ones.
        let normalizer = crate::simulation::snapshot::Normalizer::new(&ran.log.generated);
        for moment in &ran.log.moments {
            let was_struck = ran.log.struck.iter().any(|(_, struck)| struck == moment);
            *self.moments.entry(normalizer.text(moment)).or_default() |= was_struck;
        }
        for (planned, _) in &ran.log.struck {
            *self.faults.entry(planned.fault).or_default() += 1;
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "the simulation passed {} runs with faults, and abandoned {}",
            self.runs - self.abandoned,
            self.abandoned
        )?;
        let faults = self
            .faults
            .iter()
            .map(|(fault, count)| format!("{fault:?} {count}"));
        writeln!(f, "faults: {}", Vec::from_iter(faults).join(", "))?;
        let struck = self
            .moments
            .values()
            .filter(|was_struck| **was_struck)
            .count();
        writeln!(
            f,
            "writes and calls: a fault struck at {struck} of {}",
            self.moments.len()
        )?;
        if self.edits + self.unreached.len() > 0 {
            writeln!(
                f,
                "edits: {} sequences, over {} fields",
                self.edits,
                self.fields.len()
            )?;
        }
        let unreached = self
            .unreached
            .iter()
            .filter(|field| !self.fields.contains_key(*field));
        for (title, fields) in [
            ("without effect", self.fields_without_effect()),
            ("not reached", unreached.map(String::as_str).collect()),
        ] {
            if !fields.is_empty() {
                writeln!(
                    f,
                    "fields {title}: {}",
                    trimtab_manifest::printable(&fields.join(", "))
                )?;
            }
        }
        Ok(())
    }
}
