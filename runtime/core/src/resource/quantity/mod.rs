//! Exact amounts, such as `500m` or `1.5Gi`.

#[cfg(test)]
mod tests;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
pub use text::QuantityError;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;
const MAX_NANOS: i128 = 10i128.pow(38);

/// An exact amount, such as `500m` or `1.5Gi`.
///
/// It is compared by value and written in Kubernetes' canonical form. It resolves 10⁻⁹, rounding
/// away from zero, and stops at ±10²⁹: no operation wraps or panics.
///
/// ```
/// use trimtab::resource::Quantity;
///
/// let half: Quantity = "0.5".parse()?;
/// assert_eq!((half * 3).to_string(), "1500m");
/// assert_eq!("1Ki".parse::<Quantity>()?.value(), 1024);
/// # Ok::<(), trimtab::resource::QuantityError>(())
/// ```
#[derive(Clone, Copy, Default)]
// The alignment of an `i128` would add a third to every list of resources.
#[repr(Rust, packed(8))]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self {
        nanos: 0,
        notation: Notation::Decimal,
    };

    fn new(nanos: i128, notation: Notation) -> Self {
        Self {
            nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS),
            notation,
        }
    }

    /// Thousandths, such as millicores.
    pub fn from_millis(millis: i64) -> Self {
        Self::new(i128::from(millis) * MILLI, Notation::Decimal)
    }

    /// Whole units that are written with a binary suffix, such as `Mi`.
    pub fn from_bytes(bytes: i64) -> Self {
        Self::new(i128::from(bytes) * UNIT, Notation::Binary)
    }

    /// Whole units, rounded away from zero and capped at the limits of an `i64`.
    pub fn value(self) -> i64 {
        self.count(UNIT)
    }

    /// Thousandths, rounded away from zero and capped at the limits of an `i64`.
    pub fn millis(self) -> i64 {
        self.count(MILLI)
    }

    /// The exact amount, in billionths.
    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// Whether it is zero.
    pub fn is_zero(self) -> bool {
        self.nanos() == 0
    }

    /// Whether it is less than zero.
    pub fn is_negative(self) -> bool {
        self.nanos() < 0
    }

    /// Rounds away from zero to thousandths, as Kubernetes does in lists of resources.
    #[must_use]
    pub fn round_to_millis(self) -> Self {
        Self::new(self.steps(MILLI) * MILLI, self.notation)
    }

    fn steps(self, step: i128) -> i128 {
        self.nanos / step + (self.nanos % step).signum()
    }

    fn count(self, step: i128) -> i64 {
        i64::try_from(self.steps(step)).unwrap_or(if self.is_negative() {
            i64::MIN
        } else {
            i64::MAX
        })
    }
}

impl From<i64> for Quantity {
    fn from(units: i64) -> Self {
        Self::new(i128::from(units) * UNIT, Notation::Decimal)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos() == other.nanos()
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos().cmp(&other.nanos())
    }
}

impl Hash for Quantity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.nanos().hash(state);
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let notation = if self.is_zero() {
            other.notation
        } else {
            self.notation
        };
        Self::new(self.nanos().saturating_add(other.nanos), notation)
    }
}

impl Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.nanos, self.notation)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.neg())
    }
}

impl Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self::new(self.nanos().saturating_mul(factor.into()), self.notation)
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

struct TextOrNumber;

impl de::Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity, such as 2, \"500m\" or \"1.5Gi\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        Ok(Quantity::new(i128::from(number) * UNIT, Notation::Decimal))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber)
    }
}

impl JsonSchema for Quantity {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-trimtab-v1-type": "Quantity",
            "pattern": r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        })
    }
}
