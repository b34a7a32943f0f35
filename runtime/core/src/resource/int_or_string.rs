//! A value that is a number or a text, such as a port or a share of the replicas.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A number or a text, such as `8080`, `"http"` or `"25%"`. It is written in the form in which it
/// was read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a 32-bit whole number or a string")]
pub enum IntOrString {
    /// A number.
    Int(i32),
    /// A name or a percentage.
    String(String),
}

impl IntOrString {
    /// The number in a text such as `25%`.
    pub fn percent(&self) -> Option<u32> {
        let Self::String(text) = self else {
            return None;
        };
        text.strip_suffix('%')
            .filter(|digits| !digits.starts_with('+'))?
            .parse()
            .ok()
    }

    /// The number, or the percentage of `total` rounded up. It is `None` for any other text.
    pub fn of_rounded_up(&self, total: i32) -> Option<i32> {
        self.of(total, 99)
    }

    /// The number, or the percentage of `total` rounded down. It is `None` for any other text.
    pub fn of_rounded_down(&self, total: i32) -> Option<i32> {
        self.of(total, 0)
    }

    fn of(&self, total: i32, bias: i64) -> Option<i32> {
        if let Self::Int(number) = self {
            return Some(*number);
        }
        let share = (i64::from(self.percent()?) * i64::from(total) + bias).div_euclid(100);
        Some(i32::try_from(share).unwrap_or(if share < 0 { i32::MIN } else { i32::MAX }))
    }
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl From<i32> for IntOrString {
    fn from(number: i32) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for IntOrString {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for IntOrString {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "IntOrString".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_form_that_was_sent() {
        let text = r#"[8080,"8080","http"]"#;
        let values: Vec<IntOrString> = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&values).unwrap(), text);
        assert!(serde_json::from_str::<IntOrString>("4294967296").is_err());
    }

    #[test]
    fn takes_a_share_without_overflow() {
        let shares =
            |value: IntOrString, total| (value.of_rounded_down(total), value.of_rounded_up(total));
        assert_eq!(shares("25%".into(), 10), (Some(2), Some(3)));
        assert_eq!(shares(4.into(), 10), (Some(4), Some(4)));
        assert_eq!(
            shares("4294967295%".into(), i32::MAX),
            (Some(i32::MAX), Some(i32::MAX))
        );
        assert_eq!(shares("25".into(), 10), (None, None));
    }
}
