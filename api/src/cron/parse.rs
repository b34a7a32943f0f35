//! Reads a schedule, in the dialect that Kubernetes takes.

use std::time::Duration;

use super::{Calendar, Schedule, Values};

/// The bounds of a field, and the names of its values from the least.
struct Scale(u64, u64, &'static [&'static str]);

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/// The error says what is wrong.
pub(crate) fn parse(text: &str) -> Result<Schedule, String> {
    if let Some(period) = text.strip_prefix("@every ") {
        let seconds = seconds(period).ok_or_else(|| format!("failed to parse duration {text}"))?;
        return Ok(Schedule::Every(Duration::from_secs(
            (seconds as u64).max(1),
        )));
    }
    let text = match text {
        "@yearly" | "@annually" => "0 0 1 1 *",
        "@monthly" => "0 0 1 * *",
        "@weekly" => "0 0 * * 0",
        "@daily" | "@midnight" => "0 0 * * *",
        "@hourly" => "0 * * * *",
        _ if text.starts_with('@') => return Err(format!("unrecognized descriptor: {text}")),
        _ => text,
    };
    let fields: Vec<_> = text.split_whitespace().collect();
    let [minutes, hours, days, months, weekdays] = fields[..] else {
        return Err(format!(
            "expected exactly 5 fields, found {}: [{}]",
            fields.len(),
            fields.join(" ")
        ));
    };
    Ok(Schedule::Calendar(Calendar {
        minutes: Scale(0, 59, &[]).list(minutes)?,
        hours: Scale(0, 23, &[]).list(hours)?,
        days: Scale(1, 31, &[]).list(days)?,
        months: Scale(1, 12, &MONTHS).list(months)?,
        weekdays: Scale(0, 6, &WEEKDAYS).list(weekdays)?,
    }))
}

impl Scale {
    fn list(&self, text: &str) -> Result<Values, String> {
        let mut all = Values::default();
        for part in text.split(',').filter(|part| !part.is_empty()) {
            let values = self.range(part)?;
            all.bits |= values.bits;
            all.is_any |= values.is_any;
        }
        Ok(all)
    }

    fn range(&self, text: &str) -> Result<Values, String> {
        let Self(least, most, _) = *self;
        let (span, step) = match text.split_once('/') {
            Some((span, step)) => (span, Some(number(step)?)),
            None => (text, None),
        };
        let is_any = matches!(span.split('-').next(), Some("*" | "?"));
        let (first, last) = match span.split_once('-') {
            _ if is_any => (least, most),
            Some((first, last)) => (self.value(first)?, self.value(last)?),
            None if step.is_some() => (self.value(span)?, most),
            None => (self.value(span)?, self.value(span)?),
        };
        let step = usize::try_from(step.unwrap_or(1)).unwrap_or(usize::MAX);
        let fault = match () {
            () if first < least => format!("beginning of range ({first}) below minimum ({least})"),
            () if last > most => format!("end of range ({last}) above maximum ({most})"),
            () if first > last => {
                format!("beginning of range ({first}) beyond end of range ({last})")
            }
            () if step == 0 => "step of range should be a positive number".to_owned(),
            () => {
                let bits = (first..=last).step_by(step).map(|value| 1 << value).sum();
                return Ok(Values {
                    bits,
                    is_any: is_any && step == 1,
                });
            }
        };
        Err(format!("{fault}: {text}"))
    }

    fn value(&self, text: &str) -> Result<u64, String> {
        let named = (self.0..)
            .zip(self.2)
            .find(|(_, name)| name.eq_ignore_ascii_case(text));
        named.map_or_else(|| number(text), |(value, _)| Ok(value))
    }
}

fn number(text: &str) -> Result<u64, String> {
    let number = text
        .parse::<i64>()
        .ok()
        .and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("failed to parse int from {text}"))
}

/// A duration as Go writes it, such as `1h30m`.
fn seconds(text: &str) -> Option<f64> {
    let is_digit = |each: char| each.is_ascii_digit() || each == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }
    let mut nanos = 0.0;
    loop {
        let (amount, tail) = rest.split_at(rest.find(|each| !is_digit(each))?);
        let (unit, tail) = tail.split_at(tail.find(is_digit).unwrap_or(tail.len()));
        let size = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanos += (amount.parse::<f64>().ok()? * size).round();
        rest = tail;
        if rest.is_empty() {
            let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
            return (nanos <= i64::MAX as f64).then_some(sign * nanos / 1e9);
        }
    }
}
