//! The table of `docs/reference/performance.md`, and the chart that is drawn from it.

use std::fmt::Write;
use std::fs;

use super::report::{HEAD, short};
use crate::{Result, shell};

const MARKS: [&str; 2] = [
    "<!-- written by `cargo xtask bench --write` -->\n",
    "<!-- end -->\n",
];

pub(super) fn update(fresh: Vec<String>) -> Result {
    let page = shell::root().join("docs/reference/performance.md");
    let (text, [start, end]) = (fs::read_to_string(&page)?, MARKS);
    let parts = text
        .split_once(start)
        .and_then(|(before, rest)| Some((before, rest.split_once(end)?)));
    let (before, (table, after)) =
        parts.ok_or_else(|| format!("{} lacks the lines {MARKS:?}", page.display()))?;
    let rows = merged(table, fresh);
    fs::write(
        &page,
        format!(
            "{before}{start}\n{HEAD}\n{}\n\n{end}{after}",
            rows.join("\n")
        ),
    )?;
    Ok(fs::write(page.with_extension("svg"), chart(&rows))?)
}

fn cells(row: &str) -> Vec<&str> {
    row.trim_matches('|').split('|').map(str::trim).collect()
}

/// The rows of a table, with each fresh one in the place of its figure, or else at the end.
fn merged(table: &str, fresh: Vec<String>) -> Vec<String> {
    let mut rows: Vec<String> = table
        .trim()
        .lines()
        .skip(HEAD.lines().count())
        .map(str::to_owned)
        .collect();
    for row in fresh {
        match rows.iter_mut().find(|old| cells(old)[0] == cells(&row)[0]) {
            Some(old) => *old = row,
            None => rows.push(row),
        }
    }
    rows
}

/// A figure, how many times better than its peer it is, and how many times better it should be.
fn advantage(row: &str) -> Option<(&str, f64, f64)> {
    let [what, _, _, _, ratio, target, _] = cells(row)[..] else {
        return None;
    };
    let (sign, bound) = target.split_once(' ')?;
    let (ratio, bound): (f64, f64) = (ratio.split(' ').next()?.parse().ok()?, bound.parse().ok()?);
    Some(if sign == "≥" {
        (what, ratio, bound)
    } else {
        (what, 1.0 / ratio, 1.0 / bound)
    })
}

/// A bar for each advantage, on a logarithmic scale, with a mark at its target.
fn chart(rows: &[String]) -> String {
    let x = |times: f64| 520.0 + 130.0 * times.clamp(0.3, 300.0).log10();
    let (mut shapes, mut y) = (String::new(), 30);
    for (what, times, goal) in rows.iter().filter_map(|row| advantage(row)) {
        let (from, to) = (x(times).min(x(1.0)), x(times).max(x(1.0)));
        let colour = if times >= goal { "#2a7f62" } else { "#c8702a" };
        _ = writeln!(
            shapes,
            r##"<text x="440" y="{}" text-anchor="end">{what}</text><rect x="{from:.0}" y="{y}" width="{:.0}" height="16" fill="{colour}"/><path d="M{:.0} {}v22" stroke="#000"/><text x="{:.0}" y="{0}">{}×</text>"##,
            y + 13,
            to - from,
            x(goal),
            y - 3,
            to.max(x(goal)) + 6.0,
            short(times),
        );
        y += 26;
    }
    let title =
        r#"<text x="520" y="16">times better than the peer (log scale; | is the target)</text>"#;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 900 {y}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"900\" height=\"{y}\" fill=\"#fff\"/>{title}\n{shapes}</svg>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::report::{Sample, Target, rows};

    #[test]
    fn a_figure_that_was_not_measured_again_stays_in_the_table_and_the_chart() {
        let time = |ours| Sample::beside("time", ours, 8.0, Target::AtMost(0.5));
        let old = rows(&[
            time(4.0),
            Sample::beside("rate", 30.0, 10.0, Target::AtLeast(5.0)),
        ]);
        let fresh = rows(&[
            time(1.0),
            time(2.0),
            time(4.0),
            Sample::alone("size", 7.0, Target::AtMost(9.0)),
        ]);
        let table = merged(&format!("\n{HEAD}\n{}\n\n", old.join("\n")), fresh);
        let advantages: Vec<_> = table.iter().map(|row| advantage(row)).collect();
        assert_eq!(
            advantages,
            [Some(("time", 4.0, 2.0)), Some(("rate", 3.0, 5.0)), None]
        );
    }
}
