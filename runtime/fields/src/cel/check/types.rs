//! The types of expressions, and what fits what.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use super::declared::Declared;
use crate::budget::Budget;

/// More than a schema can have. It bounds the recursion of whatever walks or drops a type.
const MAX_NESTING: usize = 160;

pub(super) const BOOL: Type = Type::Plain("bool");
pub(super) const INT: Type = Type::Plain("int");
pub(super) const STRING: Type = Type::Plain("string");

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Dyn,
    /// That of a part whose error has been reported. It fits everywhere, so no others follow.
    Error,
    Variable(usize),
    Plain(&'static str),
    /// `list`, `map`, `optional_type` or `type`, with its parameters.
    Generic(&'static str, Rc<[Type]>),
    Object(Object),
}

/// Its fields, by the names that a rule writes. Two places in a schema never have the same type.
#[derive(Clone)]
pub(super) struct Object(pub(super) Rc<BTreeMap<String, Rc<Declared>>>);

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Type {
    pub(super) fn list(item: Self) -> Self {
        Self::Generic("list", Rc::new([item]))
    }

    pub(super) fn map(key: Self, value: Self) -> Self {
        Self::Generic("map", Rc::new([key, value]))
    }

    pub(super) fn optional(inner: Self) -> Self {
        Self::Generic("optional_type", Rc::new([inner]))
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Dyn | Self::Variable(_) => "dyn",
            Self::Error => "!error!",
            Self::Plain(name) | Self::Generic(name, _) => name,
            Self::Object(_) => "selfType",
        }
    }

    pub(super) fn parameters(&self) -> &[Self] {
        match self {
            Self::Generic(_, parameters) => parameters,
            _ => &[],
        }
    }

    /// What it holds, if it is an optional.
    pub(super) fn content(&self) -> Option<&Self> {
        self.parameters()
            .first()
            .filter(|_| self.name() == "optional_type")
    }

    fn takes_null(&self) -> bool {
        !matches!(
            self.name(),
            "bool" | "bytes" | "double" | "int" | "list" | "map" | "string" | "type" | "uint"
        )
    }

    fn is_at_most_as_specific_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Variable(_), _) => true,
            (Self::Generic(a, these), Self::Generic(b, those)) if a == b => {
                *a == "type"
                    || these
                        .iter()
                        .zip(&**those)
                        .all(|(a, b)| a.is_at_most_as_specific_as(b))
            }
            _ => self == other,
        }
    }

    pub(super) fn more_general(self, other: Self) -> Self {
        if self.is_at_most_as_specific_as(&other) {
            self
        } else {
            other
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parameters() {
            [] if self.name() == "null_type" => f.write_str("null"),
            [] => f.write_str(self.name()),
            parameters => write!(f, "{}({})", self.name(), listed(parameters)),
        }
    }
}

pub(super) fn listed(types: &[Type]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut types = types.iter().enumerate();
        types.try_for_each(|(index, it)| write!(f, "{}{it}", if index == 0 { "" } else { ", " }))
    })
}

/// What is known of the type variables.
///
/// A type can double with each macro, so every step is paid. Once `steps` has run out the answers
/// mean nothing, and the caller refuses the expression.
pub(super) struct Unifier {
    bindings: Vec<Option<Type>>,
    /// What the attempt under way has replaced.
    trail: Vec<(usize, Option<Type>)>,
    pub(super) steps: Budget,
}

impl Unifier {
    pub(super) fn new(steps: Budget) -> Self {
        Self {
            bindings: Vec::new(),
            trail: Vec::new(),
            steps,
        }
    }

    pub(super) fn variable(&mut self) -> Type {
        self.bindings.push(None);
        Type::Variable(self.bindings.len() - 1)
    }

    fn may_go_on(&mut self, depth: usize) -> bool {
        self.steps
            .spend(if depth > MAX_NESTING { usize::MAX } else { 4 })
            .is_ok()
    }

    /// Whether each fits its counterpart. Variables are bound only if all do.
    pub(super) fn fit(&mut self, these: &[Type], those: &[Type]) -> bool {
        let fits = self.all_fit(these, those, 0);
        while let Some((variable, before)) = self.trail.pop() {
            if !fits {
                self.bindings[variable] = before;
            }
        }
        fits
    }

    fn all_fit(&mut self, these: &[Type], those: &[Type], depth: usize) -> bool {
        these.len() == those.len() && these.iter().zip(those).all(|(a, b)| self.fits(a, b, depth))
    }

    fn fits(&mut self, a: &Type, b: &Type, depth: usize) -> bool {
        if !self.may_go_on(depth) {
            return false;
        }
        match (a, b) {
            (Type::Variable(a), Type::Variable(b)) if a == b => true,
            (_, Type::Variable(variable)) if self.bindings[*variable].is_some() => {
                self.bind(*variable, a, depth)
            }
            (_, Type::Variable(variable)) if self.bind(*variable, a, depth) => true,
            (Type::Variable(variable), _) => self.bind(*variable, b, depth),
            (Type::Dyn | Type::Error, _) | (_, Type::Dyn | Type::Error) => true,
            (Type::Plain("null_type"), other) | (other, Type::Plain("null_type")) => {
                other.takes_null()
            }
            (Type::Generic(a, these), Type::Generic(b, those)) => {
                a == b && (*a == "type" || self.all_fit(these, those, depth + 1))
            }
            _ => a == b,
        }
    }

    fn bind(&mut self, variable: usize, to: &Type, depth: usize) -> bool {
        let (to, was_bound) = match self.bindings[variable].clone() {
            Some(bound) if self.fits(to, &bound, depth + 1) => {
                (to.clone().more_general(bound), true)
            }
            Some(_) => return false,
            None => (to.clone(), false),
        };
        if self.occurs(variable, &to, depth) {
            return was_bound;
        }
        let before = self.bindings[variable].replace(to);
        self.trail.push((variable, before));
        true
    }

    fn occurs(&mut self, variable: usize, within: &Type, depth: usize) -> bool {
        if !self.may_go_on(depth) || *within == Type::Variable(variable) {
            return true;
        }
        match within {
            Type::Variable(other) => self.bindings[*other]
                .clone()
                .is_some_and(|it| self.occurs(variable, &it, depth + 1)),
            _ => within
                .parameters()
                .iter()
                .any(|it| self.occurs(variable, it, depth + 1)),
        }
    }

    /// With what is known in place of the variables.
    pub(super) fn resolved(&mut self, of: &Type) -> Type {
        self.substitute(of, false, 0)
    }

    /// As `resolved`, and `dyn` where nothing is known.
    pub(super) fn settled(&mut self, of: &Type) -> Type {
        self.substitute(of, true, 0)
    }

    fn substitute(&mut self, of: &Type, settles: bool, depth: usize) -> Type {
        if !self.may_go_on(depth) {
            return Type::Error;
        }
        match of {
            Type::Variable(variable) => match self.bindings[*variable].clone() {
                Some(bound) => self.substitute(&bound, settles, depth + 1),
                None if settles => Type::Dyn,
                None => of.clone(),
            },
            Type::Generic(name, parameters) => {
                let parameters = parameters
                    .iter()
                    .map(|it| self.substitute(it, settles, depth + 1));
                Type::Generic(name, parameters.collect())
            }
            _ => of.clone(),
        }
    }
}
