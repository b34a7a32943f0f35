//! What an operator's author waits for: builds, tests and simulations.

use std::time::Instant;

use super::{Round, Samples};
use crate::bench::api::{Fallible, ensure};
use crate::bench::programs::{Crate, Framework, Operator, plain};
use crate::bench::report::{Sample, Target};
use crate::{build, shell};

pub(super) fn build_time(round: &Round<'_>) -> Samples {
    let [ours, theirs] = [Framework::Trimtab, Framework::KubeRs].map(|framework| {
        (round.programs.operator(framework, Operator::Echo)?).seconds_of_clean_build()
    });
    let what = "Clean release build of the echo operator, s";
    Ok(vec![Sample::beside(
        what,
        ours?,
        theirs?,
        Target::AtMost(1.15),
    )])
}

pub(super) fn edit_and_test(round: &Round<'_>) -> Samples {
    let ours = round.programs.scaffold()?;
    let theirs = round
        .programs
        .operator(Framework::KubeRs, Operator::Sites)?;
    let (test, line) = ("its_config_map", "Desired::named(greeting.name())");
    let label = |value: &str| format!("{line}.label(\"{value}\", \"yes\")");
    seconds_of_tests(&ours, test, 1)?;
    seconds_of_tests(&theirs, test, 1)?;

    ours.edit(line, &label("edited"))?;
    let one = seconds_of_tests(&ours, test, 1)?;
    ours.edit(line, &label("again"))?;
    let both = seconds_of_tests(&ours, "", 2)?;
    theirs.edit("\"replicas\": 2", "\"replicas\": 3")?;
    let peer = seconds_of_tests(&theirs, test, 1)?;
    Ok(vec![
        Sample::beside(
            "Edit a line and run a test, beside kube-rs: s",
            one,
            peer,
            Target::AtMost(0.5),
        ),
        Sample::beside(
            "The same with the scaffold's simulation too: s",
            both,
            peer,
            Target::None,
        ),
    ])
}

fn seconds_of_tests(operator: &Crate, filter: &str, count: usize) -> Fallible<f64> {
    let started = Instant::now();
    let output = plain(shell::output(operator.cargo("test").args(["--", filter])))?;
    ensure(output.contains(&format!("ok. {count} passed")), || output)?;
    Ok(started.elapsed().as_secs_f64())
}

pub(super) fn simulation(_: &Round<'_>) -> Samples {
    [
        (
            "simulation_of_the_controller_alone",
            "Simulated runs a second: the Website controller",
        ),
        (
            "simulation_with_pods",
            "The same with the built-in controllers, a node and pods",
        ),
    ]
    .into_iter()
    .map(|(test, what)| {
        Ok(Sample::alone(
            what,
            runs_per_second(test)?,
            Target::AtLeast(200.0),
        ))
    })
    .collect()
}

fn runs_per_second(test: &str) -> Fallible<f64> {
    const SEEDS: u32 = 1000;
    let mut cargo = plain(build::everything("test"))?;
    cargo.args([
        "--profile",
        build::SIMULATION,
        "--example",
        "website",
        "--",
        test,
    ]);
    let output = plain(shell::output(cargo.env("TRIMTAB_SEEDS", SEEDS.to_string())))?;
    let seconds: f64 = output
        .lines()
        .find(|line| line.starts_with("test result: ok. 1 passed"))
        .and_then(|line| line.rsplit(' ').next()?.strip_suffix('s')?.parse().ok())
        .ok_or(format!(
            "the website example has not exactly one test {test}"
        ))?;
    Ok(f64::from(SEEDS) / seconds)
}
