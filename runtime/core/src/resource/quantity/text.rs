//! Reads and writes quantities.

use std::fmt;
use std::str::FromStr;

use super::{MAX_NANOS, Notation, Quantity, UNIT};

/// Powers of 1000, from 10⁻⁹.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Powers of 1024.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A text that is not a quantity.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a quantity: write a number and an optional suffix, such as 2, 500m, 1.5Gi or 1e6"
)]
pub struct QuantityError(String);

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text).ok_or_else(|| QuantityError(text.chars().take(80).collect()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let (whole, after) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = after.strip_prefix('.').map_or(("", after), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let (notation, tens, factor) = read_suffix(suffix)?;
    let digits = whole
        .bytes()
        .chain(fraction.bytes())
        .map(|digit| i128::from(digit - b'0'));
    let mut nanos = scale(
        digits,
        tens + 9 - i64::try_from(fraction.len()).ok()?,
        factor,
    );
    if notation == Notation::Binary {
        // Kubernetes caps this notation alone.
        nanos = nanos.min(i128::from(i64::MAX) * UNIT);
    }
    Some(Quantity::new(
        if text.starts_with('-') { -nanos } else { nanos },
        notation,
    ))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, the power of ten and the further factor that a suffix stands for.
fn read_suffix(suffix: &str) -> Option<(Notation, i64, i128)> {
    if let Some((_, tens)) = DECIMAL
        .iter()
        .zip((-9..).step_by(3))
        .find(|(name, _)| **name == suffix)
    {
        return Some((Notation::Decimal, tens, 1));
    }
    if let Some(power) = BINARY.iter().position(|name| *name == suffix) {
        return Some((Notation::Binary, 0, 1 << (10 * power)));
    }
    let tens: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((Notation::Exponent, tens.into(), 1))
}

fn power_of_ten(tens: i64) -> i128 {
    u32::try_from(tens)
        .ok()
        .and_then(|tens| 10i128.checked_pow(tens))
        .unwrap_or(MAX_NANOS)
}

/// `digits × 10^tens × factor`, rounded up. It is long multiplication, so any number of digits is
/// exact.
fn scale(digits: impl DoubleEndedIterator<Item = i128>, tens: i64, factor: i128) -> i128 {
    let (mut total, mut carry, mut inexact, mut place) = (0i128, 0, false, tens);
    let mut digits = digits.rev().fuse();
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        let product = digit * factor + carry;
        carry = product / 10;
        if place < 0 {
            inexact |= product % 10 != 0;
        } else {
            total = total.saturating_add((product % 10).saturating_mul(power_of_ten(place)));
        }
        place += 1;
    }
    total.saturating_add(inexact.into())
}

/// Divides by `base` as often as that is exact, at most `limit` times.
fn reduce(mut number: i128, base: i128, limit: usize) -> (i128, usize) {
    let mut times = 0;
    while times < limit && number % base == 0 {
        number /= base;
        times += 1;
    }
    (number, times)
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.nanos();
        let fits_binary =
            || nanos % UNIT == 0 && (1024..=i64::MAX.into()).contains(&(nanos / UNIT).abs());
        match self.notation {
            _ if nanos == 0 => f.write_str("0"),
            Notation::Binary if fits_binary() => {
                let (number, power) = reduce(nanos / UNIT, 1024, BINARY.len() - 1);
                write!(f, "{number}{}", BINARY[power])
            }
            Notation::Exponent => match reduce(nanos, 1000, usize::MAX) {
                (number, 3) => write!(f, "{number}"),
                (number, power) => write!(f, "{number}e{}", 3 * power.cast_signed() - 9),
            },
            Notation::Binary | Notation::Decimal => {
                let (number, power) = reduce(nanos, 1000, DECIMAL.len() - 1);
                write!(f, "{number}{}", DECIMAL[power])
            }
        }
    }
}
