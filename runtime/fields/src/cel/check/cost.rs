//! Kubernetes' estimate for a call: the most that it costs, and the size of its result.

use super::size::{Origin, Size, Typed};
use super::types::{STRING, Type};
use crate::cel::library::authz::CHECK_COST;

pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    pub(super) is_method: bool,
    /// A method's receiver is the first.
    pub(super) arguments: &'a [Typed],
    /// The last argument, if it is an integer that is written out.
    pub(super) last_integer: Option<i64>,
}

/// Kubernetes computes these in floating point too.
fn scaled(size: u64, factor: f64) -> u64 {
    (size as f64 * factor).ceil() as u64
}

fn reading(size: Size) -> u64 {
    scaled(size.max, 0.1)
}

impl Call<'_> {
    fn size(&self, index: usize) -> Size {
        self.arguments.get(index).map_or(Size::UNKNOWN, Typed::size)
    }

    /// For the overload with these types, and without the arguments' own cost.
    pub(super) fn estimate(&self, signature: &[Type]) -> (u64, Option<Size>) {
        let (first, second) = (self.size(0), self.size(1));
        let takes = |index: usize| signature.get(index).map_or("", Type::name);
        let made = |cost, max| (cost, Some(Size::up_to(max)));
        match (self.name, takes(0)) {
            ("_+_", "list") => (1, Some(first.plus(second))),
            ("_+_", "string" | "bytes") => (reading(first.plus(second)), Some(first.plus(second))),
            ("_?_:_", _) => (0, Some(second.or(self.size(2)))),
            ("bytes", "string") => (
                reading(first),
                Some(Size {
                    max: first.max.wrapping_mul(4),
                    ..first
                }),
            ),
            ("string", "bytes") => (
                reading(first),
                Some(Size {
                    min: first.min / 4,
                    ..first
                }),
            ),
            ("strings.quote", _) => {
                let max = first.max.wrapping_mul(2).wrapping_add(2);
                (
                    reading(first),
                    Some(Size {
                        min: first.min.saturating_add(2),
                        max,
                    }),
                )
            }
            ("url" | "lowerAscii" | "upperAscii" | "substring" | "trim", _) => {
                (reading(first), Some(first))
            }
            ("replace", _) => (
                scaled(first.max, 0.2),
                Some(replaced(first, second, self.size(2))),
            ),
            ("split", _) => made(
                scaled(first.max, 0.2),
                self.last_integer.map_or(first.max, i64::cast_unsigned),
            ),
            ("find" | "findAll", _) => made(self.search(), first.max),
            ("join", _) => (reading(self.joined()), Some(self.joined())),
            _ => (self.cost([takes(0), takes(1)]), None),
        }
    }

    fn cost(&self, takes: [&str; 2]) -> u64 {
        let (first, second) = (self.size(0), self.size(1));
        let parsing = if takes[1] == STRING.name() {
            reading(second)
        } else {
            0
        };
        let pairs = first.max.saturating_mul(second.max);
        match (self.name, takes[0]) {
            ("_==_", _) => self.equality(),
            ("_!=_", _) | ("_<_" | "_<=_" | "_>_" | "_>=_", "string" | "bytes") => {
                reading(first).min(reading(second))
            }
            ("@in", _) if takes[1] == "list" => scaled(second.max, 1.0),
            ("startsWith" | "endsWith", _) => reading(second),
            ("contains", _) => reading(first).saturating_mul(reading(second)),
            ("matches", _) if self.is_method => self.search(),
            ("isSorted" | "sum" | "max" | "min" | "indexOf" | "lastIndexOf", _) => {
                match self.item() {
                    Some(("string" | "bytes", item)) => first.max.saturating_mul(1 + reading(item)),
                    Some(_) => first.max,
                    None => reading(first),
                }
            }
            ("sets.contains" | "sets.intersects", _) => scaled(pairs, 1.0).saturating_add(1),
            ("sets.equivalent", _) => scaled(pairs, 2.0).saturating_add(1),
            (
                "format" | "ip" | "isIP" | "cidr" | "isCIDR" | "quantity" | "isQuantity" | "semver"
                | "isSemver",
                "string",
            ) => reading(first),
            ("ip.isCanonical", _) => scaled(first.max, 0.2),
            ("containsIP", _) => 4 + parsing,
            ("containsCIDR", _) => 7 + parsing,
            ("validate", _) => scaled(parsing, 32.0),
            ("check", _) => CHECK_COST as u64,
            _ => 1,
        }
    }

    fn equality(&self) -> u64 {
        let common = match self.arguments {
            [a, b] if a.of.name() == b.of.name() => a.of.name(),
            _ => "",
        };
        match common {
            "net.IP" | "net.CIDR" | "kubernetes.Quantity" | "kubernetes.Semver" => 1,
            "kubernetes.NamedFormat" => 7,
            "kubernetes.URL" => self.arguments[1].known_size.map_or(1, reading),
            _ => reading(self.size(0)).min(reading(self.size(1))),
        }
    }

    fn search(&self) -> u64 {
        reading(self.size(0).plus(Size::exactly(1))).saturating_mul(scaled(self.size(1).max, 0.25))
    }

    /// The type and size of the receiver's items. Only the schema can tell their size.
    fn item(&self) -> Option<(&'static str, Size)> {
        let list = self.arguments.first()?;
        let declared = match &list.origin {
            Origin::At(list) => list.inner.as_ref().map(|item| Size::up_to(item.max_size)),
            _ => None,
        };
        Some((
            list.of.parameters().first()?.name(),
            declared.unwrap_or(Size::UNKNOWN),
        ))
    }

    fn joined(&self) -> Size {
        let (count, nothing) = (self.size(0), Size::exactly(0));
        let gaps = Size {
            min: count.min.saturating_sub(1),
            max: count.max.saturating_sub(1),
        };
        let separator = self.arguments.get(1).map_or(nothing, Typed::size);
        count
            .times(self.item().map_or(nothing, |(_, item)| item))
            .plus(gaps.times(separator))
    }
}

fn replaced(text: Size, old: Size, new: Size) -> Size {
    // What is left of a text if each match is as long as `old`, and is replaced by `new`.
    let bound = |text: u64, old: u64, new: u64, stays: bool| match old {
        0 => text
            .saturating_add(1)
            .saturating_mul(new)
            .saturating_add(text),
        _ if stays => text,
        _ => text.div_ceil(old).saturating_mul(new),
    };
    Size {
        min: bound(text.min, old.max, new.min, old.max <= new.min),
        max: bound(text.max, old.min, new.max, new.max <= old.min),
    }
}
