//! Medians, spreads and ratios, as a table and as a chart.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Result, shell};

const MARKS: [&str; 2] = ["<!-- written by `cargo xtask bench --write` -->\n", "<!-- end -->\n"];

/// One figure of one round.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sample {
    what: String,
    ours: f64,
    peer: Option<f64>,
    /// For the ratio to the peer, or without one for the figure itself.
    target: Target,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Sample {
    pub(super) fn beside(what: &str, ours: f64, peer: f64, target: Target) -> Self {
        Self { what: what.to_owned(), ours, peer: Some(peer), target }
    }

    pub(super) fn alone(what: &str, ours: f64, target: Target) -> Self {
        Self { what: what.to_owned(), ours, peer: None, target }
    }

    fn judged(&self) -> f64 {
        self.peer.map_or(self.ours, |peer| self.ours / peer)
    }
}

/// The value below which this share of the values lies.
pub(super) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let position = values.len().saturating_sub(1) as f64 * share;
    let at = |position: f64| values.get(position as usize).copied().unwrap_or(f64::NAN);
    at(position.floor()).midpoint(at(position.ceil()))
}

/// To three digits, or whole.
fn short(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    let text = format!("{value:.*}", decimals as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

fn spread(values: &[f64]) -> String {
    let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| short(quantile(values.iter().copied(), share)));
    match values {
        [] => String::new(),
        _ if low == high => middle,
        _ => format!("{middle} ({low} to {high})"),
    }
}

/// The rounds of each figure, in the order of their first appearance.
fn figures(samples: &[Sample]) -> Vec<Vec<&Sample>> {
    let firsts =
        samples.iter().enumerate().filter(|(at, one)| !samples[..*at].iter().any(|other| other.what == one.what));
    firsts.map(|(_, first)| samples.iter().filter(|one| one.what == first.what).collect()).collect()
}

pub(super) fn table(samples: &[Sample]) -> String {
    let mut table =
        "| Figure | Rounds | trimtab | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|---|\n".to_owned();
    for rounds in figures(samples) {
        let column =
            |of: fn(&Sample) -> Option<f64>| spread(&rounds.iter().filter_map(|one| of(one)).collect::<Vec<_>>());
        let judged = quantile(rounds.iter().map(|one| one.judged()), 0.5);
        let verdict = |met| if met { "yes" } else { "**no**" };
        let (target, met) = match rounds[0].target {
            Target::AtLeast(bound) => (format!("≥ {}", short(bound)), verdict(judged >= bound)),
            Target::AtMost(bound) => (format!("≤ {}", short(bound)), verdict(judged <= bound)),
            Target::None => (String::new(), ""),
        };
        let (ours, peer, ratio) =
            (column(|one| Some(one.ours)), column(|one| one.peer), column(|one| Some(one.ours / one.peer?)));
        _ = writeln!(table, "| {} | {} | {ours} | {peer} | {ratio} | {target} | {met} |", rounds[0].what, rounds.len());
    }
    table
}

/// How many times better than its peer each figure is, on a logarithmic scale, with a mark at its target.
fn chart(samples: &[Sample]) -> String {
    let x = |times: f64| 520.0 + 130.0 * times.clamp(0.3, 300.0).log10();
    let (mut shapes, mut y) = (String::new(), 30);
    for rounds in figures(samples).into_iter().filter(|rounds| rounds[0].peer.is_some()) {
        let ratio = quantile(rounds.iter().map(|one| one.judged()), 0.5);
        let (times, goal) = match rounds[0].target {
            Target::AtLeast(bound) => (ratio, bound),
            Target::AtMost(bound) => (1.0 / ratio, 1.0 / bound),
            Target::None => continue,
        };
        let (from, to) = (x(times).min(x(1.0)), x(times).max(x(1.0)));
        let colour = if times >= goal { "#2a7f62" } else { "#c8702a" };
        _ = writeln!(
            shapes,
            r##"<text x="440" y="{}" text-anchor="end">{}</text><rect x="{from:.0}" y="{y}" width="{:.0}" height="16" fill="{colour}"/><path d="M{:.0} {}v22" stroke="#000"/><text x="{:.0}" y="{0}">{}×</text>"##,
            y + 13,
            rounds[0].what,
            to - from,
            x(goal),
            y - 3,
            to.max(x(goal)) + 6.0,
            short(times),
        );
        y += 26;
    }
    let title = r#"<text x="520" y="16">times better than the peer (log scale; | is the target)</text>"#;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 900 {y}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"900\" height=\"{y}\" fill=\"#fff\"/>{title}\n{shapes}</svg>\n"
    )
}

pub(super) fn keep(folder: &Path, name: &str, samples: &[Sample]) -> Result {
    Ok(fs::write(folder.join(format!("{name}.json")), serde_json::to_vec(samples)?)?)
}

/// The latest samples of each workload that has been run.
pub(super) fn kept(folder: &Path, names: impl Iterator<Item = &'static str>) -> Vec<Sample> {
    let files = names.filter_map(|name| fs::read(folder.join(format!("{name}.json"))).ok());
    files.flat_map(|bytes| serde_json::from_slice::<Vec<Sample>>(&bytes).unwrap_or_default()).collect()
}

pub(super) fn write(samples: &[Sample]) -> Result {
    let page = shell::root().join("docs/performance.md");
    let (text, [start, end]) = (fs::read_to_string(&page)?, MARKS);
    let parts = text.split_once(start).and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) = parts.ok_or_else(|| format!("{} lacks the lines {MARKS:?}", page.display()))?;
    fs::write(&page, format!("{before}{start}\n{}\n{end}{after}", table(samples)))?;
    Ok(fs::write(page.with_extension("svg"), chart(samples))?)
}
