//! Sends mutations of valid objects to a test cluster and to kube-apiserver, and compares the
//! verdicts, the fields named, the stored objects and their tables.
//!
//! `TRIMTAB_DIFFERENTIAL_SEEDS=0..40` runs other seeds than the first, and
//! `TRIMTAB_DIFFERENTIAL_KINDS=Job,CronJob` only those kinds.

mod cases;
mod compare;
mod known;
mod servers;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use self::cases::{Case, Verb};
use self::servers::{Answer, Ours, Theirs};

const CASES_PER_SEED: usize = 2000;

/// Valid objects. One with a status gets it in a second write.
pub(crate) fn samples() -> Vec<Value> {
    let files = ["access", "core", "network", "pods", "storage", "workloads"]
        .into_iter()
        .flat_map(|name| {
            let path = format!(
                "{}/tests/it/differential/samples/{name}.yaml",
                env!("CARGO_MANIFEST_DIR")
            );
            trimtab::manifest::parse(name, &std::fs::read(path).unwrap()).unwrap()
        });
    files.map(|sample| sample.value().clone()).collect()
}

fn seeds() -> Range<usize> {
    let text = std::env::var("TRIMTAB_DIFFERENTIAL_SEEDS").unwrap_or("0..1".to_owned());
    let (first, end) = text.split_once("..").expect("a range, such as 0..40");
    first.parse().unwrap()..end.parse().unwrap()
}

fn is_chosen(sample: &Value) -> bool {
    let kinds = std::env::var("TRIMTAB_DIFFERENTIAL_KINDS").ok();
    kinds.is_none_or(|kinds| kinds.split(',').any(|kind| sample["kind"] == kind))
}

struct Comparison {
    ours: Ours,
    theirs: Theirs,
    /// For each difference, the cases that show it.
    differences: BTreeMap<String, Vec<String>>,
    accepted: usize,
    refused: usize,
}

impl Comparison {
    async fn send(
        &mut self,
        verb: Verb,
        objects: &[Value; 2],
        dry_run: bool,
        what: &str,
    ) -> [Answer; 2] {
        let ours = self.ours.write(verb, &objects[0], dry_run).await;
        let theirs = self.theirs.write(verb, &objects[1], dry_run);
        match &theirs {
            Ok(_) => self.accepted += 1,
            Err(_) => self.refused += 1,
        }
        if !known::is_excused(&objects[0], &ours, &theirs) {
            let mut found = compare::answers(&ours, &theirs);
            found.extend(theirs.iter().flat_map(types::losses));
            self.note(&objects[0], found, what);
        }
        [ours, theirs]
    }

    fn note(&mut self, object: &Value, found: Vec<String>, what: &str) {
        if !found.is_empty() {
            let difference = format!("{}: {}", object["kind"], found.join("; "));
            self.differences
                .entry(difference)
                .or_default()
                .push(what.to_owned());
        }
    }

    /// Stores a sample on both servers, and gives it as each has it.
    async fn store(&mut self, sample: &Value) -> Option<[Value; 2]> {
        let what = format!("the sample {}", sample["metadata"]["name"]);
        let mut stored = [sample.clone(), sample.clone()];
        let has_status = sample.get("status").map(|_| Verb::Status);
        for verb in [Verb::Create].into_iter().chain(has_status) {
            if verb == Verb::Status {
                stored
                    .iter_mut()
                    .for_each(|it| it["status"] = sample["status"].clone());
            }
            match self.send(verb, &stored, false, &what).await {
                [Ok(ours), Ok(theirs)] => stored = [ours, theirs],
                answers => {
                    let why = answers
                        .into_iter()
                        .filter_map(Result::err)
                        .map(|it| it.message);
                    self.note(sample, why.collect(), &what);
                    return None;
                }
            }
        }
        let [ours, theirs] = [self.ours.row(sample).await, self.theirs.row(sample)];
        self.note(sample, compare::rows(ours, theirs), &what);
        if sample["kind"] == "HorizontalPodAutoscaler" {
            for version in ["autoscaling/v1", "autoscaling/v2"] {
                let mut key = sample.clone();
                key["apiVersion"] = version.into();
                let found = compare::objects(&self.ours.get(&key).await, &self.theirs.get(&key));
                self.note(sample, found, &format!("{what} as {version}"));
            }
        }
        Some(stored)
    }

    async fn run(&mut self, case: &Case, sample: &Value, stored: &[Value; 2]) {
        let mut objects = stored.clone();
        for object in &mut objects {
            if case.verb == Verb::Create {
                object.clone_from(sample);
                object["metadata"]["name"] = json!("new");
            }
            case.edits.iter().for_each(|edit| edit.apply(object));
        }
        let what = format!("{} {case}", sample["metadata"]["name"]);
        _ = self.send(case.verb, &objects, true, &what).await;
    }
}

#[tokio::test]
async fn mutated_objects_are_refused_for_the_same_fields_or_stored_the_same_as_by_kubernetes() {
    let Some(theirs) = Theirs::start() else {
        return;
    };
    let mut both = Comparison {
        ours: Ours::start().await,
        theirs,
        differences: BTreeMap::new(),
        accepted: 0,
        refused: 0,
    };
    let samples: Vec<_> = samples().into_iter().filter(is_chosen).collect();
    let mut stored = Vec::new();
    for sample in &samples {
        stored.push(both.store(sample).await);
    }
    let (singles, seeds) = (cases::singles(&samples), seeds());
    for number in seeds.start * CASES_PER_SEED..seeds.end * CASES_PER_SEED {
        let case = cases::nth(&singles, number);
        if let Some(stored) = &stored[case.sample] {
            both.run(&case, &samples[case.sample], stored).await;
        }
    }
    println!(
        "{} samples have {} single mutations; Kubernetes accepted {} writes and refused {}",
        samples.len(),
        singles.len(),
        both.accepted,
        both.refused
    );
    let report = |(difference, cases): (&String, &Vec<String>)| {
        format!(
            "{difference}\n    {} times, first {}\n",
            cases.len(),
            cases[0]
        )
    };
    let report: String = both.differences.iter().map(report).collect();
    assert!(report.is_empty(), "{report}");
    assert!(both.accepted > samples.len() * 2 && both.refused > 0);
}
