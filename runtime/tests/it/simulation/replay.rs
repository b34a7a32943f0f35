//! A seed stands for one run.

use std::process::Command;

use super::planted::{Version, sowing};

const PRINTING: &str = "simulation::replay::traces_differ_from_seed_to_seed";
const FAILING: &str = "simulation::replay::crashing_at_every_write_finds_a_bug_without_a_seed";

fn output_of(test: &str) -> String {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    text.split("<<<")
        .nth(1)
        .and_then(|rest| rest.split(">>>").next())
        .unwrap()
        .to_owned()
}

#[test]
fn traces_differ_from_seed_to_seed() {
    let traces: Vec<_> = (1..=12)
        .map(|seed| sowing(Version::Mended).trace(seed).unwrap())
        .collect();
    assert!(traces.windows(2).all(|pair| pair[0] != pair[1]));
    assert!(traces.iter().any(|trace| trace.contains("! a crash")));
    println!("<<<{}>>>", traces.concat());
}

#[test]
fn crashing_at_every_write_finds_a_bug_without_a_seed() {
    let failure = sowing(Version::Buggy).crash_at_every_write().unwrap_err();
    assert_eq!(
        failure.faults(),
        ["a crash after `create Plant default/a-*`"]
    );
    println!("<<<{failure}>>>");
}

#[test]
fn separate_processes_give_the_same_bytes() {
    assert_eq!(output_of(PRINTING), output_of(PRINTING));
    assert_eq!(output_of(FAILING), output_of(FAILING));
}
