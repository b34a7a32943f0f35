//! What Kubernetes' estimate knows of the size of a value.
//!
//! It decides which rules are accepted, so it is followed also where it is not a true bound.

use std::rc::Rc;

use super::declared::Declared;
use super::types::{STRING, Type};

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) min: u64,
    pub(super) max: u64,
}

impl Size {
    pub(super) const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub(super) const fn up_to(max: u64) -> Self {
        Self { min: 0, max }
    }

    pub(super) fn exactly(size: usize) -> Self {
        Self {
            min: size as u64,
            max: size as u64,
        }
    }

    /// One, for a type whose values have no size.
    pub(super) fn of_type(of: &Type) -> Option<Self> {
        match of.name() {
            "bool" | "double" | "duration" | "int" | "timestamp" | "uint" => Some(Self::exactly(1)),
            _ => Self::of_type(of.content()?),
        }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            min: self.min.saturating_add(other.min),
            max: self.max.saturating_add(other.max),
        }
    }

    pub(super) fn times(self, other: Self) -> Self {
        Self {
            min: self.min.saturating_mul(other.min),
            max: self.max.saturating_mul(other.max),
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}

/// The sizes of what is in a list or map that the expression builds.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub(super) is_list: bool,
    pub(super) key: Size,
    pub(super) value: Size,
}

impl Contents {
    pub(super) fn of_list(value: Size) -> Self {
        Self {
            is_list: true,
            key: Size::exactly(1),
            value,
        }
    }

    pub(super) fn either(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (a, b) = a.zip(b)?;
        Some(Self {
            key: a.key.or(b.key),
            value: a.value.or(b.value),
            ..a
        })
    }
}

/// Where in the schema a value comes from.
#[derive(Clone)]
pub(super) enum Origin {
    /// The expression made it.
    Computed,
    At(Rc<Declared>),
    /// It was reached by a step that the schema does not have.
    Lost,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Field(&'a str),
    /// To an item, or a map's value.
    Inner,
    Key,
}

impl Origin {
    pub(super) fn then(&self, step: Step<'_>, root: &Rc<Declared>) -> Self {
        let found = match (self, step) {
            // Kubernetes takes the first step of any path for `self`.
            (Self::Computed, _) => Some(root.clone()),
            (Self::Lost, _) => None,
            (Self::At(at), Step::Inner) => at.inner.clone(),
            (Self::At(at), Step::Key) => {
                (at.of.name() == "map").then(|| Rc::new(Declared::plain(STRING, 0, 2)))
            }
            (Self::At(at), Step::Field(name)) => match &at.of {
                Type::Object(object) => object.0.get(name).cloned(),
                _ => None,
            },
        };
        found.map_or(Self::Lost, Self::At)
    }

    pub(super) fn size(&self) -> Option<Size> {
        match self {
            Self::At(at) => Some(Size::up_to(at.max_size)),
            _ => None,
        }
    }
}

/// What is known of a part of an expression.
#[derive(Clone)]
pub(super) struct Typed {
    pub(super) of: Type,
    /// The most that its evaluation costs.
    pub(super) cost: u64,
    pub(super) known_size: Option<Size>,
    pub(super) contents: Option<Contents>,
    pub(super) origin: Origin,
}

impl Typed {
    pub(super) fn new(of: Type, cost: u64) -> Self {
        Self::from(Origin::Computed, of, cost)
    }

    pub(super) fn from(origin: Origin, of: Type, cost: u64) -> Self {
        let known_size = origin.size().or_else(|| Size::of_type(&of));
        Self {
            of,
            cost,
            known_size,
            contents: None,
            origin,
        }
    }

    pub(super) fn sized(self, size: Option<Size>) -> Self {
        Self {
            known_size: size.or(self.known_size),
            ..self
        }
    }

    pub(super) fn size(&self) -> Size {
        self.known_size.unwrap_or(Size::UNKNOWN)
    }
}

pub(super) fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}
