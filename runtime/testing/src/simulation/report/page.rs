//! A run as one web page, which has no script and loads nothing.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use trimtab_core::backend::Document;

use crate::simulation::snapshot::{Leaves, Normalizer, is_secret, unequal};
use crate::simulation::world::{Line, Log, USER};

/// A run that loops hot has thousands of lines, and its end tells as much.
const MOST_LINES: usize = 1500;
const MOST_VALUE_CHARS: usize = 300;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn normalizer(log: &Log) -> Normalizer<'_> {
    Normalizer::new(&log.generated)
}

/// The name of the object that a line changed, and the state that it left.
fn state(log: &Log, line: &Line) -> Option<(String, Option<Leaves>)> {
    let [before, after] = &line.change;
    let object = after.as_ref().or(before.as_ref())?;
    let leaves = after
        .as_ref()
        .map(|after| normalizer(log).leaves(&after.shared_value()));
    Some((normalizer(log).name(object), leaves))
}

/// The first write after a fault that makes a state which the run without faults never had, or makes
/// it more often.
fn departure(log: &Log, clean: &Log) -> Option<usize> {
    let mut known: Vec<_> = clean
        .timeline
        .iter()
        .filter_map(|line| state(clean, line))
        .collect();
    let first_fault = log.timeline.iter().position(Line::is_fault).unwrap_or(0);
    log.timeline.iter().enumerate().position(|(index, line)| {
        let Some(state) = state(log, line) else {
            return false;
        };
        let found = known.iter().position(|known| *known == state);
        found.map(|at| known.swap_remove(at)).is_none() && index > first_fault
    })
}

pub(super) fn table(log: &Log, clean: Option<&Log>) -> String {
    // Before the user's first step, Kubernetes only sets itself up.
    let start = log
        .timeline
        .iter()
        .position(|line| line.is_fault() || line.is_operators || line.who == USER.0);
    let skipped = log
        .timeline
        .len()
        .saturating_sub(MOST_LINES)
        .max(start.unwrap_or(0));
    let shown = || log.timeline.iter().enumerate().skip(skipped);
    let mut seen = BTreeSet::from(["", USER.0]);
    let others = shown()
        .filter(|(_, line)| line.is_operators)
        .chain(shown())
        .map(|(_, line)| line.who.as_str())
        .filter(|who| seen.insert(who));
    let lanes: Vec<_> = [USER.0].into_iter().chain(others).collect();
    let departure = clean.and_then(|clean| departure(log, clean));

    let mut html = match (clean, departure) {
        (_, Some(_)) => "<p><a href=\"#departure\">Where it leaves the run without faults</a></p>".to_owned(),
        (Some(_), None) => "<p>Each of its writes is also in the run without faults. Look for one that is missing.</p>".to_owned(),
        (None, None) => String::new(),
    };
    html += "<table><thead><tr><th>time</th>";
    html.extend(
        lanes
            .iter()
            .map(|lane| format!("<th>{}</th>", escaped(lane))),
    );
    html += "</tr></thead><tbody>\n";
    let across = |html: &mut String, row: &str, time: &str, text: &str| {
        let _ = writeln!(
            html,
            "<tr {row}><th>{time}</th><td colspan=\"{}\">{}</td></tr>",
            lanes.len(),
            escaped(text)
        );
    };
    if skipped > 0 {
        across(
            &mut html,
            "",
            "",
            &format!("{skipped} earlier lines are left out"),
        );
    }
    for (index, line) in shown() {
        let time = format!("{:.3}s", line.at.as_secs_f64());
        if Some(index) == departure {
            across(
                &mut html,
                "id=\"departure\"",
                "",
                "The run without faults does not have the next write",
            );
        }
        if line.is_fault() {
            across(
                &mut html,
                "class=\"fault\"",
                &time,
                &format!("Fault: {}", line.text),
            );
            continue;
        }
        let cells = lanes.iter().map(|lane| {
            if *lane == line.who {
                cell(line, Some(index) == departure)
            } else {
                "<td></td>".to_owned()
            }
        });
        let _ = writeln!(
            html,
            "<tr><th>{time}</th>{}</tr>",
            cells.collect::<String>()
        );
    }
    html + "</tbody></table>"
}

fn cell(line: &Line, is_open: bool) -> String {
    let (class, text) = (
        if line.has_failed { "failed" } else { "write" },
        escaped(&line.text),
    );
    let [before, Some(after)] = &line.change else {
        return format!("<td class=\"{class}\">{text}</td>");
    };
    let none = Default::default();
    let plain = Normalizer::new(&none);
    let leaves = |object: &Document| plain.leaves(&object.shared_value());
    let (name, old, new) = (
        plain.name(after),
        before.as_ref().map(leaves).unwrap_or_default(),
        leaves(after),
    );
    let mut changes = String::new();
    for (path, values) in unequal(&old, &new) {
        changes += &escaped(path);
        for (tag, value) in ["del", "ins"].into_iter().zip(values) {
            let value = value.map(|value| {
                if is_secret(&name, path) {
                    "(hidden)"
                } else {
                    value
                }
            });
            changes.extend(value.map(|value| {
                format!(
                    " <{tag}>{}</{tag}>",
                    escaped(&String::from_iter(value.chars().take(MOST_VALUE_CHARS)))
                )
            }));
        }
        changes.push('\n');
    }
    let open = if is_open { " open" } else { "" };
    format!(
        "<td class=\"{class}\"><details{open}><summary>{text}</summary><pre>{changes}</pre></details></td>"
    )
}

/// Writes it under the test's name, in the build's directory.
pub(super) fn save(summary: &str, table: &str) -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    let own = program.parent()?;
    let is_of_cargo = own.ends_with("deps") || own.ends_with("examples");
    let folder = own
        .parent()
        .filter(|_| is_of_cargo)
        .unwrap_or(own)
        .join("simulations");
    let thread = std::thread::current();
    let name = thread.name().unwrap_or("simulation").replace("::", ".");
    let name = name.replace(
        |letter: char| !letter.is_alphanumeric() && !"._".contains(letter),
        "-",
    );
    let page = format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=\"viewport\" content=\"width=device-width\"><title>{name}</title>\n<style>{}</style>\n\
         <h1>{name}</h1><pre>{}</pre>\n{table}</html>\n",
        include_str!("page.css"),
        escaped(summary)
    );
    let path = folder.join(format!("{name}.html"));
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&path, page))
        .ok()?;
    Some(path)
}
