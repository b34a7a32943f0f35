//! A timeline as text.

use crate::simulation::world::Line;

/// The timeline shows this many lines before and after each fault, and at its end.
const CONTEXT: [usize; 3] = [2, 6, 8];

pub(in crate::simulation) fn show(line: &Line) -> String {
    let text = trimtab_manifest::printable(&line.text);
    let at = line.at.as_secs_f64();
    match line.is_fault() {
        true => format!("{at:>9.3}s ! {text}"),
        false => format!("{at:>9.3}s   {}: {text}", line.who),
    }
}

pub(super) fn excerpt(timeline: &[Line]) -> String {
    let [before, after, end] = CONTEXT;
    // A write that fails again and again hides what led to its first failure.
    let last_failure = timeline.iter().rev().take(end).find(|line| line.has_failed);
    let first_failure =
        last_failure.and_then(|last| timeline.iter().position(|line| line.text == last.text));
    let is_shown = |index: usize| {
        let near = &timeline[index.saturating_sub(after)..timeline.len().min(index + before + 1)];
        index + end >= timeline.len()
            || first_failure.is_some_and(|first| (index..index + end).contains(&first))
            || near.iter().any(|line| line.is_fault())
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
