//! Timestamps and durations as Go reads and writes them.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};

pub(super) const SECOND: i64 = 1_000_000_000;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// From the year 1 to the end of 9999, which is more than jiff's timestamps hold.
#[derive(Clone, Copy)]
pub(super) struct Timestamp {
    pub(super) seconds: i64,
    nanos: i32,
    /// Seconds east of UTC. It shows only in the text.
    offset: i32,
}

impl Timestamp {
    pub(super) fn from_nanos(nanos: i128) -> Option<Self> {
        let seconds = i64::try_from(nanos.div_euclid(SECOND.into())).ok()?;
        let nanos = nanos.rem_euclid(SECOND.into()) as i32;
        (-62_135_596_800..=253_402_300_799)
            .contains(&seconds)
            .then_some(Self {
                seconds,
                nanos,
                offset: 0,
            })
    }

    pub(super) fn nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.nanos)
    }

    pub(super) fn plus(self, nanos: i128) -> Option<Self> {
        Some(Self {
            offset: self.offset,
            ..Self::from_nanos(self.nanos() + nanos)?
        })
    }

    /// RFC 3339.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (local, offset) = match text.strip_suffix(['Z', 'z']) {
            Some(local) => (local, 0),
            None => {
                let (local, zone) = text.split_at_checked(text.len().checked_sub(6)?)?;
                (
                    local,
                    parse_offset(zone).filter(|_| zone.starts_with(['+', '-']))?,
                )
            }
        };
        let (whole, fraction) = local.split_at_checked(19)?;
        let is_digits =
            |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if whole.as_bytes()[16] != b':'
            || !(fraction.is_empty() || is_digits(fraction.strip_prefix('.')?))
        {
            return None;
        }
        let local: DateTime = local[..local.len().min(29)].parse().ok()?;
        let nanos =
            local.duration_since(EPOCH).as_nanos() - i128::from(offset) * i128::from(SECOND);
        Some(Self {
            offset,
            ..Self::from_nanos(nanos)?
        })
    }

    pub(super) fn parse_date(text: &str) -> Option<Self> {
        Self::from_nanos(
            DateTime::from(text.parse::<Date>().ok()?)
                .duration_since(EPOCH)
                .as_nanos(),
        )
    }

    pub(super) fn civil(self, offset: i32) -> DateTime {
        EPOCH.saturating_add(SignedDuration::new(
            self.seconds + i64::from(offset),
            self.nanos,
        ))
    }

    pub(super) fn text(self) -> String {
        let (local, minutes) = (self.civil(self.offset), self.offset.abs() / 60);
        match self.offset {
            0 => format!("{local}Z"),
            offset => format!(
                "{local}{}{:02}:{:02}",
                if offset < 0 { '-' } else { '+' },
                minutes / 60,
                minutes % 60
            ),
        }
    }
}

/// Seconds for a text such as `-08:00`.
pub(super) fn parse_offset(text: &str) -> Option<i32> {
    let (hours, minutes) = text.strip_prefix('-').unwrap_or(text).split_once(':')?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds =
        (hours <= 24 && minutes < 60).then(|| i32::from(hours) * 3600 + i32::from(minutes) * 60)?;
    Some(if text.starts_with('-') {
        -seconds
    } else {
        seconds
    })
}

/// Nanoseconds for a text such as `1h30m`. A field with the format `duration` may also have days
/// and weeks.
pub(crate) fn parse_duration(text: &str, is_field: bool) -> Option<i64> {
    let (mut rest, mut total) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0_i128);
    if rest == "0" || rest.is_empty() {
        return (rest == "0").then_some(0);
    }
    let is_numeric = |next: char| next.is_ascii_digit() || next == '.';
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|next| !is_numeric(next))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match if is_field { unit.trim() } else { unit } {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ if !is_field => return None,
            "sec" | "second" | "seconds" => SECOND,
            "min" | "minute" | "minutes" => 60 * SECOND,
            "hr" | "hour" | "hours" => 3600 * SECOND,
            "d" | "day" | "days" => 86_400 * SECOND,
            "w" | "wk" | "week" | "weeks" => 604_800 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        total = total
            .checked_add(digits.checked_mul(unit.into())? / 10_i128.pow(fraction.len() as u32))?;
    }
    i64::try_from(if text.starts_with('-') { -total } else { total }).ok()
}
