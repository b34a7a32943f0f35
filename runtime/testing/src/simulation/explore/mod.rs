//! Tries the edits that a kind's schema allows, after the author's script.

mod edits;
mod values;

use std::ops::RangeInclusive;

use serde_json::Value;
use trimtab_core::Kind;

use self::edits::{Edit, Editor};
use super::Step;
use super::history::Specs;
use super::report::{Coverage, Failure};
use super::run::Script;
use super::search::Baseline;

/// An edit may make this many objects more than the script has.
const MOST_NEW_OBJECTS: usize = 60;
/// Of the simulation's seeds: one for each pair of edits, and one for each run with faults.
const SEEDS_FOR_A_PAIR: usize = 10;
const SEEDS_FOR_FAULTS: usize = 4;
const MOST_WITH_FAULTS: usize = 500;

#[derive(Clone)]
pub(super) struct Explored {
    pub(super) kind: Kind,
    /// The name of its Rust type.
    pub(super) name: &'static str,
}

struct Explorer<'a> {
    base: &'a Baseline<'a>,
    editor: Editor<'a>,
    name: &'static str,
}

pub(super) fn explore(
    script: &Script<'_>,
    explored: &Explored,
    seeds: RangeInclusive<u64>,
    budget: usize,
    coverage: &mut Coverage,
) -> Result<(), Failure> {
    let (simulation, kind) = (script.simulation, &explored.kind);
    // A script often ends by deleting its objects.
    let mut script = script.clone();
    let (base, object) = loop {
        let base = Baseline::run(script.clone())?;
        let specs = base
            .as_ref()
            .and_then(|base| Specs::after(simulation, &base.ending.user_writes));
        if let Some(found) =
            base.zip(specs.and_then(|specs| specs.objects().find(|object| object.kind() == kind)))
        {
            break found;
        }
        let Some(at) = script
            .steps
            .iter()
            .rposition(|step| matches!(step, Step::Delete(..) | Step::Act(..)))
        else {
            return Err(Failure::before_any_run(format!(
                "the script makes no {} to explore; `apply` one",
                kind.name()
            )));
        };
        script.steps.truncate(at);
    };
    let editor = Editor {
        simulation,
        user_writes: &base.ending.user_writes,
        object,
    };
    Explorer {
        base: &base,
        editor,
        name: explored.name,
    }
    .run(seeds, budget, coverage)
}

impl Explorer<'_> {
    fn run(
        &self,
        seeds: RangeInclusive<u64>,
        budget: usize,
        coverage: &mut Coverage,
    ) -> Result<(), Failure> {
        let (by_field, mut rng) = (self.editor.edits(), fastrand::Rng::with_seed(0));
        let title = |field: &str| format!("{} {field}", self.editor.object.kind().name());
        coverage.unreached.extend(
            by_field
                .keys()
                .filter(|field| !field.starts_with("metadata"))
                .map(|field| title(field)),
        );
        // Each field gets its first edit before any gets a second.
        let mut singles: Vec<_> = by_field
            .iter()
            .flat_map(|(field, edits)| {
                edits
                    .iter()
                    .enumerate()
                    .map(move |(nth, edit)| (nth, field, edit))
            })
            .collect();
        rng.shuffle(&mut singles);
        singles.sort_by_key(|(nth, ..)| *nth);
        singles.truncate(budget);

        let mut cases: Vec<(Option<&String>, Edit)> = Vec::new();
        for (_, field, edit) in &singles {
            cases.push((
                Some(field)
                    .filter(|field| !field.starts_with("metadata"))
                    .copied(),
                edit.to_vec(),
            ));
            cases.extend(self.editor.restoring(edit).map(|edit| (None, edit)));
        }
        for _ in 0..(budget / SEEDS_FOR_A_PAIR).min(singles.len()) {
            let pair: Edit = (0..2)
                .filter_map(|_| rng.choice(&singles))
                .flat_map(|(.., edit)| edit.to_vec())
                .collect();
            let pair = if rng.bool() {
                self.editor.restoring(&pair)
            } else {
                self.editor.patched(&pair).map(|_| pair)
            };
            cases.extend(pair.map(|pair| (None, pair)));
        }

        let (mut seeds, with_faults) = (
            seeds.cycle(),
            budget.div_ceil(SEEDS_FOR_FAULTS).min(MOST_WITH_FAULTS),
        );
        for (number, (field, patches)) in cases.iter().enumerate() {
            let share = |number| with_faults * number / cases.len();
            let seeds: Vec<_> = seeds
                .by_ref()
                .take(share(number + 1) - share(number))
                .collect();
            let has_effect = match self.try_out(patches, &seeds, field.is_some(), coverage) {
                Ok(has_effect) => has_effect,
                Err(failure) => return Err(self.shrink(patches.clone(), failure)),
            };
            if let Some((field, has_effect)) = field.zip(has_effect) {
                *coverage.fields.entry(title(field)).or_default() |= has_effect;
            }
        }
        Ok(())
    }

    fn steps(&self, patches: &[Value]) -> Vec<Step> {
        let (kind, key) = (self.editor.object.kind(), self.editor.object.key());
        patches
            .iter()
            .map(|patch| Step::Edit {
                kind: kind.clone(),
                key: key.clone(),
                patch: patch.clone(),
                is_generated: true,
            })
            .collect()
    }

    fn script<'a>(&'a self, added: &'a [Step]) -> Script<'a> {
        let mut script = self.base.script.clone();
        // An edit that overtook the script could rightly change what it does once, such as a Job.
        script.steps.push(&Step::Settle);
        script.steps.extend(added);
        Script {
            most_objects: self.base.ending.objects + MOST_NEW_OBJECTS,
            ..script
        }
    }

    /// If asked to, it tells whether the last patch had an effect.
    fn try_out(
        &self,
        patches: &[Value],
        seeds: &[u64],
        asks_effect: bool,
        coverage: &mut Coverage,
    ) -> Result<Option<bool>, Failure> {
        let steps = self.steps(patches);
        let Some(baseline) = Baseline::run(self.script(&steps))? else {
            return Ok(None);
        };
        coverage.edits += 1;
        // Where a spec that does not work leaves things depends on how far the one before it got.
        let works = !baseline
            .ending
            .troubles
            .go_beyond(&baseline.ending.usual_troubles);
        for seed in seeds.iter().filter(|_| works) {
            baseline.check(Some(*seed), &baseline.plan(*seed), coverage)?;
        }
        Ok(asks_effect.then(|| !works || self.has_effect(&baseline, &steps)))
    }

    fn has_effect(&self, after: &Baseline<'_>, steps: &[Step]) -> bool {
        let prepared =
            (steps.len() > 1).then(|| self.script(&steps[..steps.len() - 1]).run(0, &[], None));
        let (ending, log) = match &prepared {
            Some(ran) if let Ok(ending) = &ran.outcome => (ending, &ran.log),
            _ => (&self.base.ending, &self.base.log),
        };
        let own = super::journal::name(&self.editor.object);
        let is_compared = |name: &str, path: &str| {
            (name != own || path.starts_with("status")) && !after.is_generated(name, path)
        };
        // What a field changes may show only at the deletion, as a last backup does.
        !after
            .ending
            .snapshot
            .differences(&ending.snapshot, is_compared, |_, _| false)
            .is_empty()
            || after.log.created_names() != log.created_names()
    }

    /// Leaves out one patch at a time, for as long as it still fails.
    fn shrink(&self, mut patches: Vec<Value>, mut failure: Failure) -> Failure {
        loop {
            let without = |at: usize| [&patches[..at], &patches[at + 1..]].concat();
            let shorter = (0..patches.len()).map(without).flat_map(|fewer| {
                let restored = fewer
                    .split_last()
                    .and_then(|(_, edits)| self.editor.restoring(edits));
                [Some(fewer), restored]
            });
            let mut valid = shorter
                .flatten()
                .filter(|fewer| !fewer.is_empty() && self.editor.patched(fewer).is_some());
            let seeds = Vec::from_iter(failure.seed());
            let found = valid.find_map(|fewer| {
                Some((
                    self.try_out(&fewer, &seeds, false, &mut Coverage::default())
                        .err()?,
                    fewer,
                ))
            });
            match found {
                Some(smaller) => (failure, patches) = smaller,
                None => break,
            }
        }
        let step = |patch: &Value| {
            format!(
                ".edit::<{}>({:?}, json!({}))",
                self.name,
                self.editor.object.key().as_str(),
                in_rust(patch)
            )
        };
        let steps = [".settle()".to_owned()]
            .into_iter()
            .chain(patches.iter().map(step));
        failure.after(steps.chain([".thorough()".to_owned()]).collect())
    }
}

/// As the argument of `json!`, whose strings have Rust's escapes.
fn in_rust(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(in_rust)).join(", "))
        }
        Value::Object(fields) => format!(
            "{{{}}}",
            Vec::from_iter(
                fields
                    .iter()
                    .map(|(name, field)| format!("{name:?}: {}", in_rust(field)))
            )
            .join(", ")
        ),
        other => other.to_string(),
    }
}
