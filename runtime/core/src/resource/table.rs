//! A kind's objects as rows, as `kubectl get` shows them.

use std::time::Duration;

use serde_json::Value;

use super::kind::Column;
use super::{Kind, Time, json_path};

/// The kind's columns, with Name first and Age before the wide ones unless it places those itself.
pub fn columns(kind: &Kind) -> Vec<Column> {
    let own = &kind.spec().columns;
    let unless_own = |name: &str, data_type: &str, path: &str| {
        let (data_type, json_path) = (data_type.to_owned(), Some(path.to_owned()));
        let column = Column {
            name: name.to_owned(),
            data_type,
            json_path,
            ..Column::default()
        };
        own.iter()
            .all(|own| !own.name.eq_ignore_ascii_case(name))
            .then_some(column)
    };
    let narrow = own
        .iter()
        .rposition(|column| !column.wide)
        .map_or(0, |last| last + 1);
    let (name, age) = (
        unless_own("Name", "string", ".metadata.name"),
        unless_own("Age", "date", ".metadata.creationTimestamp"),
    );
    name.into_iter()
        .chain(own[..narrow].to_vec())
        .chain(age)
        .chain(own[narrow..].to_vec())
        .collect()
}

/// A cell of the hub's JSON: text, a number, a boolean, or null for none. A date is its age.
pub fn cell(column: &Column, object: &Value) -> Value {
    let found = match (column.compute, &column.json_path) {
        (Some(compute), _) => compute(object),
        (None, path) => path
            .as_ref()
            .and_then(|path| json_path::first(path, object))
            .cloned()
            .unwrap_or_default(),
    };
    match (column.data_type.as_str(), found) {
        (_, Value::Null) => Value::Null,
        ("date", Value::String(text)) => text
            .parse()
            .map_or("<invalid>".to_owned(), |time| age(Time::now().since(time)))
            .into(),
        ("string", text @ Value::String(_)) => text,
        ("string", other) => other.to_string().into(),
        ("integer" | "number", number @ Value::Number(_)) => number,
        ("boolean", flag @ Value::Bool(_)) => flag,
        _ => Value::Null,
    }
}

/// Two or three digits of a duration, in the steps that kubectl's users know.
fn age(duration: Duration) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    const YEAR: u64 = 365 * DAY;
    let seconds = duration.as_secs();
    let ((size, unit), finer) = match seconds {
        _ if seconds < 2 * MINUTE => ((1, 's'), None),
        _ if seconds < 3 * HOUR => ((MINUTE, 'm'), (seconds < 10 * MINUTE).then_some((1, 's'))),
        _ if seconds < 2 * DAY => ((HOUR, 'h'), (seconds < 8 * HOUR).then_some((MINUTE, 'm'))),
        _ if seconds < 2 * YEAR => ((DAY, 'd'), (seconds < 8 * DAY).then_some((HOUR, 'h'))),
        _ => ((YEAR, 'y'), (seconds < 8 * YEAR).then_some((DAY, 'd'))),
    };
    match finer.map(|(finer, unit)| (seconds % size / finer, unit)) {
        Some((rest @ 1.., finer_unit)) => format!("{}{unit}{rest}{finer_unit}", seconds / size),
        _ => format!("{}{unit}", seconds / size),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_lose_detail_as_they_grow() {
        let seconds = [
            0, 119, 120, 125, 605, 10_860, 30_000, 180_000, 700_000, 63_200_000,
        ];
        let ages = [
            "0s", "119s", "2m", "2m5s", "10m", "3h1m", "8h", "2d2h", "8d", "2y1d",
        ];
        assert_eq!(
            seconds.map(|seconds| age(Duration::from_secs(seconds))),
            ages
        );
    }
}
