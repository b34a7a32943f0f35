//! Medians, spreads and ratios, as the rows of a table.

pub(super) const HEAD: &str =
    "| Figure | Rounds | trimtab | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|---|";

/// One figure of one round.
#[derive(Clone)]
pub(super) struct Sample {
    what: String,
    ours: f64,
    peer: Option<f64>,
    /// For the ratio to the peer, or without one for the figure itself.
    target: Target,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

impl Sample {
    pub(super) fn beside(what: &str, ours: f64, peer: f64, target: Target) -> Self {
        Self {
            what: what.to_owned(),
            ours,
            peer: Some(peer),
            target,
        }
    }

    pub(super) fn alone(what: &str, ours: f64, target: Target) -> Self {
        Self {
            what: what.to_owned(),
            ours,
            peer: None,
            target,
        }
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
pub(super) fn short(value: f64) -> String {
    let decimals = if value == 0.0 {
        0.0
    } else {
        (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0)
    };
    let text = format!("{value:.*}", decimals as usize);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

fn spread(values: &[f64]) -> String {
    let [low, middle, high] =
        [0.0, 0.5, 1.0].map(|share| short(quantile(values.iter().copied(), share)));
    match values {
        [] => String::new(),
        _ if low == high => middle,
        _ => format!("{middle} ({low} to {high})"),
    }
}

/// The rounds of each figure, in the order of their first appearance.
fn figures(samples: &[Sample]) -> Vec<Vec<&Sample>> {
    let firsts = samples
        .iter()
        .enumerate()
        .filter(|(at, one)| !samples[..*at].iter().any(|other| other.what == one.what));
    firsts
        .map(|(_, first)| {
            samples
                .iter()
                .filter(|one| one.what == first.what)
                .collect()
        })
        .collect()
}

pub(super) fn rows(samples: &[Sample]) -> Vec<String> {
    let row = |rounds: Vec<&Sample>| {
        let column = |of: fn(&Sample) -> Option<f64>| {
            spread(&rounds.iter().filter_map(|one| of(one)).collect::<Vec<_>>())
        };
        let judged = quantile(rounds.iter().map(|one| one.judged()), 0.5);
        let verdict = |met| if met { "yes" } else { "**no**" };
        let (target, met) = match rounds[0].target {
            Target::AtLeast(bound) => (format!("≥ {}", short(bound)), verdict(judged >= bound)),
            Target::AtMost(bound) => (format!("≤ {}", short(bound)), verdict(judged <= bound)),
            Target::None => (String::new(), ""),
        };
        let (ours, peer, ratio) = (
            column(|one| Some(one.ours)),
            column(|one| one.peer),
            column(|one| Some(one.ours / one.peer?)),
        );
        format!(
            "| {} | {} | {ours} | {peer} | {ratio} | {target} | {met} |",
            rounds[0].what,
            rounds.len()
        )
    };
    figures(samples).into_iter().map(row).collect()
}
